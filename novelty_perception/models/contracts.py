"""One small contract for each job of a model. Boxes here are fractions of the image that the model was given."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes
from novelty_perception.vectors import Vectors

ASSETS = Path(__file__).parents[1] / 'assets'
STARTER_SET = ASSETS / 'starter'
PATCH = 14  # pixels on a side
PHOTO_PATCHES = 256  # the detail at which examples and whole images are read
SAME_VIEW = 0.93  # the cosine from which two embeddings show nothing different


@dataclass(frozen=True)
class Regions:
    """k boxes of one image."""

    embeddings: Vectors  # (k, D), unit length
    weights: NDArray[np.float32]  # (k, n): a soft mask over the descriptors; a row sums to 1, or to 0 if empty


class BoxProposer(Protocol):
    """Class-agnostic boxes for one image."""

    def propose(self, most: int) -> tuple[Boxes, NDArray[np.float32]]:
        """Up to `most` boxes that may hold a thing of any kind, and their objectness from 0 to 1."""


class RegionEmbedder(Protocol):
    """Embeddings for a batch of one image's regions."""

    @property
    def descriptors(self) -> Vectors:
        """(n, d) local descriptors of unit length. A blank image may have none."""

    @property
    def centres(self) -> NDArray[np.float32]:
        """(n, 2) x, y of each descriptor."""

    def regions(self, boxes: Boxes, hidden: NDArray[np.bool_] | None = None) -> Regions:
        """One pooling serves examples, whole images and boxes, so that thresholds hold for all of them.

        Each box is pooled without the descriptors that are `hidden` (k, n) from it.
        """

    def persons(self) -> NDArray[np.float32] | None:
        """The chance that each descriptor lies on a person, (n,); None if there is no telling."""


class Features(BoxProposer, RegionEmbedder, Protocol):
    """One image after one pass of the backbone, which both jobs share."""


class Towers(Protocol):
    """Pictures and texts in one space, as unit vectors (k, E)."""

    def embed_pictures(self, pictures: Sequence[NDArray[np.uint8]], threads: int) -> Vectors: ...

    def embed_regions(self, picture: NDArray[np.uint8], boxes: Boxes, threads: int) -> Vectors:
        """Each box of one picture, in its context, from a single pass."""

    def embed_texts(self, texts: Sequence[str], threads: int) -> Vectors: ...

    def knows_word(self, word: str) -> bool:
        """Whether it is a common word of some language, and so no typo."""


class ImageTextModel(Protocol):
    """Towers that keep to the caller's share of the threads."""

    def embed_pictures(self, pictures: Sequence[NDArray[np.uint8]]) -> Vectors: ...

    def embed_regions(self, picture: NDArray[np.uint8], boxes: Boxes) -> Vectors: ...

    def embed_texts(self, texts: Sequence[str]) -> Vectors: ...

    def knows_word(self, word: str) -> bool: ...


class Segmenter(Protocol):
    def __call__(self, image: NDArray[np.uint8], threads: int) -> Callable[[Boxes], tuple[NDArray[np.float32], float]]:
        """Read a BGR image. For a box (4,) or a point (2,), the result gives a grid of logits, and its quality."""


@dataclass(frozen=True)
class Background:
    """What images of nothing in particular look like: the negatives that users do not have to collect."""

    embeddings: Vectors  # (images, D)
    descriptors: Vectors  # (some images, per image, d), drawn by their weight in the whole image
    context_dims: int = 0  # how many of an embedding's last numbers describe the object's setting and not itself


class Backend(Protocol):
    """A feature model, with the statistics that belong to it."""

    @property
    def model_id(self) -> str:
        """FAMILY-POOLING-DIGEST. It changes whenever stored descriptors or embeddings would no longer match."""

    @property
    def background(self) -> Background: ...

    @property
    def codebook_sizes(self) -> tuple[int, ...]:
        """The numbers of words worth trying, ascending."""

    @property
    def descriptors_per_view(self) -> int:
        """How many of a region's descriptors give a codebook a steady vote."""

    @property
    def boxes_whole_things(self) -> bool:
        """Whether its boxes come from a head that has learned what a thing is."""

    @property
    def kinship(self) -> float:
        """The usual cosine between the embeddings of two photos of one category: the prior when examples are few."""

    @property
    def person_threshold(self) -> float:
        """For each pixel of a box's side, the share of its mask on a person from which its picture is not kept.

        A small person is easily overlooked, so a small box needs less.
        """

    def describe(self, image: NDArray[np.uint8], patches: int, threads: int) -> Features:
        """Read a BGR image (H, W, 3), scaled to the area of about `patches` patches."""


def model_family(model_id: str) -> str:
    """The value of the setting `features` that the model belongs to."""
    return model_id.partition('-')[0]


def asset_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def load_asset(path: Path) -> tuple[Mapping[str, NDArray[Any]], str]:
    """A shipped file's arrays as float32, and a short digest of it for the model id."""
    arrays = {name: array.astype(np.float32) for name, array in safetensors.numpy.load_file(path).items()}
    return arrays, asset_digest(path)
