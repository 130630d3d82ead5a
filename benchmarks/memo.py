"""The product's own back end, with each image read only once. Accuracy benchmarks reuse photos many times over."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.data import cached, image_digest
from benchmarks.frame_memo import Remembered
from novelty_perception.api import Perception
from novelty_perception.boxes import WHOLE_IMAGE, Boxes
from novelty_perception.models.box_head import SHIPPED
from novelty_perception.models.contracts import PHOTO_PATCHES, Backend, Regions, asset_digest
from novelty_perception.models.loading import load_backend
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings

_HEAD = asset_digest(SHIPPED)


@dataclass(frozen=True)
class WholeImage:
    """Features that answer only for the whole image."""

    descriptors: NDArray[np.float32]
    whole: Regions
    centres = np.zeros((0, 2), np.float32)  # only an instance's colours would need them

    def regions(self, boxes: Boxes) -> Regions:
        assert boxes is WHOLE_IMAGE
        return self.whole


class MemoBackend:
    """Keeps features on disk, under the model id and a digest of the pixels."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def describe(self, image: NDArray[np.uint8], patches: int, threads: int) -> WholeImage | Remembered:
        def read() -> tuple[NDArray[np.floating], ...]:
            features = self._backend.describe(image, patches, threads)
            whole = features.regions(WHOLE_IMAGE)
            return features.descriptors.astype(np.float16), whole.embeddings, whole.weights

        key = f'{self._backend.model_id}-photos/{image_digest(image, patches)}'
        if patches != PHOTO_PATCHES:  # a lesson seeks its object
            return Remembered(f'{key}-{_HEAD}', lambda: self._backend.describe(image, patches, threads))
        descriptors, *whole = cached(key, read)
        return WholeImage(descriptors.astype(np.float32), Regions(*whole))


def memo_backend(features: str = 'dinov2') -> Any:
    return MemoBackend(load_backend(Settings(features=features), Progress()))


@contextmanager
def empty_store(backend: Any = None, towers: Any = None, **settings: Any) -> Iterator[Perception]:
    """The product on a new store, optionally with models in place of those that it would load."""
    with TemporaryDirectory() as store:
        yield Perception(Settings(store=store, **settings), backend=backend, towers=towers)
