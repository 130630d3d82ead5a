"""What the models saw in one region. Detections, tracks and instances all carry it, and all are decided from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from novelty_perception.vectors import Vectors, unit

PHOTO = 1.0  # the framing of a whole photo of one thing
COLOUR_BINS = 256


@dataclass(frozen=True, eq=False)
class View:
    """One region's features, or the mean of several views of one object. It holds no category."""

    embedding: Vectors  # (D,): of unit length, or shorter if it is the mean of views that differ
    descriptors: NDArray[np.int8]  # (n, d), drawn by their weight in the region; only their directions count
    objectness: float  # 0 to 1: how well the box fits one whole thing
    framing: float  # the cosine with its whole frame's embedding: low in clutter, and PHOTO only for a whole photo
    pixels: float  # the geometric mean of the box's sides
    second_look: Vectors | None = None  # (768,): SigLIP 2's embedding of its picture, if it has been read
    colours: Vectors | None = None  # (COLOUR_BINS,): a root histogram at unit length; None from a grey camera
    person: float = 0.0  # 0 to 1: the share of its mask that lies on a person. It is not stored

    @cached_property
    def direction(self) -> Vectors:
        """The embedding at unit length, for comparing views."""
        return unit(self.embedding)


@dataclass(frozen=True)
class SimilarityConfig:
    remote: float = 0.5  # times a model's kinship
    same: float = 0.35  # the power of its kinship


@dataclass(frozen=True)
class Similarity:
    """Cosines between two views that say whether they show one object, scaled to a model by its `kinship`."""

    kinship: float
    config: SimilarityConfig = SimilarityConfig()

    @property
    def remote(self) -> float:
        """Below this, two views are not of one object from any two sides."""
        return self.config.remote * self.kinship

    @property
    def related(self) -> float:
        """Enough for two views at one place."""
        return self.kinship

    @property
    def same(self) -> float:
        """Enough wherever they were seen."""
        return float(self.kinship**self.config.same)


def fuse(views: Sequence[View], weights: ArrayLike) -> View:
    """The weighted mean. Scores are linear in the embedding, so this fuses them for every category, later ones too.

    A view whose box fits badly lowers the objectness, but has little say in what the thing looks like.
    """
    if len(views) == 1:
        return views[0]
    given = np.asarray(weights, np.float32)
    objectness, framing, pixels, person = np.array([(view.objectness, view.framing, view.pixels, view.person)
                                                    for view in views]).T
    shares = (given * (objectness + 1e-6)).astype(np.float32)
    shares /= shares.sum()
    counts = np.array([len(view.descriptors) for view in views])
    rows = draw(np.repeat(shares / counts.clip(1), counts), counts.max())
    return View(shares @ np.array([view.embedding for view in views]),
                np.concatenate([view.descriptors for view in views])[rows], float(given @ objectness / given.sum()),
                float(np.clip(shares @ framing, framing.min(), framing.max())), float(shares @ pixels),
                _mean_direction([view.second_look for view in views], shares),
                _mean_direction([view.colours for view in views], shares), float(shares @ person))


def _mean_direction(vectors: Sequence[Vectors | None], shares: Vectors) -> Vectors | None:
    given = [share * one for share, one in zip(shares, vectors, strict=True) if one is not None]
    return unit(np.sum(given, axis=0)) if given else None


def draw(weights: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """`count` indices at even steps of the summed weight, so that their plain mean stands for the weighted one."""
    if not weights.any():
        return np.zeros(0, np.intp)
    summed = np.cumsum(weights)
    return np.searchsorted(summed, (np.arange(count) + 0.5) / count * summed[-1])


def quantized(descriptors: Vectors) -> NDArray[np.int8]:
    """The directions of the rows, in a quarter of the space."""
    scale = 127 / np.abs(descriptors).max(axis=-1, keepdims=True, initial=1e-9)
    return np.rint(descriptors * scale).astype(np.int8)
