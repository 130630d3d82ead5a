"""Class-agnostic boxes from the backbone's tokens, by a small shipped network."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, cell_centres, iou, suppress
from novelty_perception.features.backbone import Tokens
from novelty_perception.features.runtime import CPU, OnnxModel
from novelty_perception.vectors import squash

SHIPPED = Path(__file__).parents[1] / 'assets' / 'box_head.onnx'
_LEAST_OBJECTNESS = 0.04
_MOST_PATCHES = 500
_FULL_AGREEMENT = 0.3
_SAME_BOX = 0.6  # IoU above which two patches are taken to mean one box


class BoxHead:
    def __init__(self, model: Path = SHIPPED, provider: str = CPU) -> None:
        self._model = OnnxModel(model.read_bytes, provider)

    def __call__(self, tokens: Tokens, most: int, threads: int) -> tuple[Boxes, NDArray[np.float32]]:
        """Up to `most` boxes, as fractions of the image, and their objectness from 0 to 1, best first."""
        rows, cols = tokens.patches.shape[:2]
        inputs = {'tokens': np.dstack([tokens.patches, tokens.detail]), 'places': patch_places(rows, cols)}
        boxes, logits = self._model.run(inputs, ('boxes', 'quality'), threads)
        objectness = squash(logits)
        best = np.argsort(-objectness)[:int(np.clip((objectness > _LEAST_OBJECTNESS).sum(), 1, _MOST_PATCHES))]
        boxes = (boxes[best] / np.array([cols, rows, cols, rows], np.float32) + 0.5).clip(0, 1)
        objectness = objectness[best]
        kept = suppress(boxes, objectness, _SAME_BOX, 2 * most)
        # Many patches see each object, and their mean box is better and steadier than any one of them.
        votes = (iou(boxes[kept], boxes) - _SAME_BOX).clip(0) * objectness**2
        votes[np.arange(len(kept)), kept] += 1e-6
        merged = votes @ boxes / votes.sum(axis=1, keepdims=True)
        # One patch can be sure of a wrong box; a real object's patches agree on theirs.
        agreement = (iou(merged, boxes) - 0.5).clip(0) @ objectness / (areas(merged) * rows * cols + 2)
        objectness = objectness[kept] * (agreement / _FULL_AGREEMENT + 0.03).clip(max=1)**0.3
        order = np.argsort(-objectness, kind='stable')[:most]
        return merged[order], objectness[order]


def patch_places(rows: int, cols: int) -> NDArray[np.float32]:
    """x, y of each patch, (rows * cols, 2), in patches from the image's centre."""
    return (cell_centres(rows, cols) - 0.5) * np.array([cols, rows], np.float32)
