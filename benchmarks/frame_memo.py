"""The models with every answer kept on disk, so that benchmarks of detection share their passes."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.data import cached, digest, image_digest
from novelty_perception.boxes import Boxes
from novelty_perception.models import box_head, dinov2
from novelty_perception.models.backbone import Backbone
from novelty_perception.models.box_head import SHIPPED, BoxHead
from novelty_perception.models.dinov2 import Dinov2
from novelty_perception.models.siglip2 import Siglip2
from novelty_perception.models.weights import SIGLIP2, SIGLIP2_TOKENIZER, load_weights, weights_file


class FrameMemo:
    def __init__(self, head: Path = SHIPPED) -> None:
        self._backend = Dinov2(Backbone(load_weights(weights_file())), BoxHead(head))
        code = b''.join(Path(module.__file__).read_bytes() for module in (box_head, dinov2))
        self._folder = f'{self._backend.model_id}-{digest(head.read_bytes() + code)}'

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def describe(self, image: NDArray[np.uint8], patches: int, threads: int) -> 'Remembered':
        return Remembered(f'{self._folder}/{image_digest(image, patches)}',
                           lambda: self._backend.describe(image, patches, threads))


class TowersMemo:
    """SigLIP 2, which reads each picture only once."""

    def __init__(self) -> None:
        self._towers = Siglip2(SIGLIP2.fetched(), SIGLIP2_TOKENIZER.fetched())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._towers, name)

    def embed_pictures(self, pictures: Sequence[NDArray[np.uint8]], threads: int) -> NDArray[np.float32]:
        read = partial(self._towers.embed_pictures, threads=threads)
        return np.vstack([cached(f'siglip2/{image_digest(one, 0)}', partial(read, [one])) for one in pictures])


class Remembered:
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

    def persons(self) -> Any:
        return dinov2.person_chances(self.descriptors)

    def regions(self, boxes: Boxes, hidden: NDArray[np.bool_] | None = None) -> Any:
        key = digest(boxes.tobytes() + (b'' if hidden is None else hidden.tobytes()))
        return cached(f'{self._key}-regions-{key}', lambda: self._features.regions(boxes, hidden))
