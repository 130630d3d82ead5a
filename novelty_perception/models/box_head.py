"""Class-agnostic boxes from the backbone's tokens, by a small shipped network. tools/box_head trains it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, suppress
from novelty_perception.models.accelerators import dequantized
from novelty_perception.models.backbone import Tokens
from novelty_perception.models.contracts import ASSETS
from novelty_perception.models.runtime import CPU, OnnxModel

SHIPPED = ASSETS / 'box_head.onnx'
_SAME_BOX = 0.6  # IoU above which two boxes are taken to mean one thing


@dataclass(frozen=True)
class Proposals:
    """What the head sees in one image. Boxes are fractions of it."""

    boxes: Boxes  # (k, 4), some of them nearly the same
    objectness: NDArray[np.float32]  # (k,) from 0 to 1: that the box holds one whole thing, and holds it tightly

    def best(self, most: int) -> tuple[Boxes, NDArray[np.float32]]:
        """Up to `most` different boxes and their objectness, best first."""
        kept = suppress(self.boxes, self.objectness, _SAME_BOX, most)
        return self.boxes[kept], self.objectness[kept]


class BoxHead:
    def __init__(self, model: Path = SHIPPED, provider: str = CPU) -> None:
        stored = model.read_bytes()
        self._model = OnnxModel(lambda: stored if provider == CPU else dequantized(stored), provider)

    def __call__(self, tokens: Tokens, threads: int) -> Proposals:
        return Proposals(*self._model.run({'patches': tokens.patches, 'detail': tokens.detail},
                                          ('boxes', 'objectness'), threads))
