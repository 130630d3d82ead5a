"""The dinov2 back end with every answer kept on disk, so that benchmarks of detection share their backbone passes."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.data import cached, digest, image_digest
from benchmarks.memo import memo_backend
from novelty_perception.boxes import Boxes
from novelty_perception.models.backbone import Backbone
from novelty_perception.models.box_head import SHIPPED, BoxHead
from novelty_perception.models.dinov2 import Dinov2
from novelty_perception.models.weights import load_weights, weights_file


class FrameMemo:
    """`head` is the box head to use, and may be changed between frames."""

    def __init__(self, head: Path = SHIPPED) -> None:
        self.head = head
        self._backbone = Backbone(load_weights(weights_file()))
        self._by_head: dict[Path, tuple[Dinov2, str]] = {}
        self._shared = memo_backend()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._shared, name)

    def describe(self, image: NDArray[np.uint8], patches: int, threads: int) -> '_Remembered':
        if self.head not in self._by_head:
            self._by_head[self.head] = Dinov2(self._backbone, BoxHead(self.head)), digest(self.head.read_bytes())
        backend, head = self._by_head[self.head]
        key = f'{backend.model_id}-{head}/{image_digest(image, patches)}'
        return _Remembered(key, lambda: backend.describe(image, patches, threads))


class _Remembered:
    def __init__(self, key: str, read: Callable[[], Any]) -> None:
        self._key, self._read = key, read

    @cached_property
    def _features(self) -> Any:
        return self._read()

    @cached_property
    def descriptors(self) -> NDArray[np.float32]:
        half = cached(f'{self._key}-descriptors', lambda: self._features.descriptors.astype(np.float16))
        return half.astype(np.float32)

    @cached_property
    def centres(self) -> NDArray[np.float32]:
        return cached(f'{self._key}-centres', lambda: self._features.centres)

    def propose(self, most: int) -> Any:
        return cached(f'{self._key}-propose-{most}', lambda: self._features.propose(most))

    def wholeness(self, boxes: Boxes, weights: NDArray[np.float32]) -> Any:
        return cached(f'{self._key}-wholeness-{digest(boxes.tobytes())}',
                      lambda: self._features.wholeness(boxes, weights))

    def regions(self, boxes: Boxes) -> Any:
        return cached(f'{self._key}-regions-{digest(boxes.tobytes())}', lambda: self._features.regions(boxes))
