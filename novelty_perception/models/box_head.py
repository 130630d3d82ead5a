"""Class-agnostic boxes from the backbone's tokens, by a small shipped network."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, cell_centres, iou, suppress
from novelty_perception.models.backbone import Tokens
from novelty_perception.models.runtime import CPU, OnnxModel
from novelty_perception.vectors import squash

SHIPPED = Path(__file__).parents[1] / 'assets' / 'box_head.onnx'
_MOST_PATCHES = 400
_SAME_BOX = 0.6  # IoU above which two patches are taken to mean one box
_FULL_AGREEMENT = 0.8


@dataclass(frozen=True)
class PatchBoxes:
    """Each patch's idea of the box of the thing that it lies on. Boxes are fractions of the image."""

    boxes: Boxes  # (n, 4)
    objectness: NDArray[np.float32]  # (n,) from 0 to 1

    def best(self, most: int) -> tuple[Boxes, NDArray[np.float32]]:
        """Up to `most` different boxes and their objectness, best first."""
        surest = np.argsort(-self.objectness)[:_MOST_PATCHES]
        boxes, objectness = self.boxes[surest], self.objectness[surest]
        kept = suppress(boxes, objectness, _SAME_BOX, most)
        # Many patches see each object, and their mean box is better and steadier than any one of them.
        votes = (iou(boxes[kept], boxes) - _SAME_BOX).clip(0) * objectness**2
        votes[np.arange(len(kept)), kept] += 1e-6
        return votes @ boxes / votes.sum(axis=1, keepdims=True), objectness[kept]

    def agreement(self, boxes: Boxes, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """From 0 to 1: whether the patches that carry each box's embedding, by `weights` (k, n), name that box too."""
        return ((weights * iou(boxes, self.boxes)).sum(axis=1) / _FULL_AGREEMENT).clip(max=1)


class BoxHead:
    def __init__(self, model: Path = SHIPPED, provider: str = CPU) -> None:
        self._model = OnnxModel(model.read_bytes, provider)

    def __call__(self, tokens: Tokens, threads: int) -> PatchBoxes:
        rows, cols = tokens.patches.shape[:2]
        inputs = {'tokens': np.dstack([tokens.patches, tokens.detail]), 'places': patch_places(rows, cols)}
        boxes, logits = self._model.run(inputs, ('boxes', 'quality'), threads)
        return PatchBoxes((boxes / np.array([cols, rows, cols, rows], np.float32) + 0.5).clip(0, 1), squash(logits))


def patch_places(rows: int, cols: int) -> NDArray[np.float32]:
    """x, y of each patch, (rows * cols, 2), in patches from the image's centre."""
    return (cell_centres(rows, cols) - 0.5) * np.array([cols, rows], np.float32)
