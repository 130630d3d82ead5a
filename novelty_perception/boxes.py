"""Arithmetic on boxes: arrays (n, 4) of x0, y0, x1, y1, in any one unit."""

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float32]

WHOLE_IMAGE: Boxes = np.array([[0, 0, 1, 1]], np.float32)


def areas(boxes: Boxes) -> NDArray[np.float32]:
    return (boxes[:, 2] - boxes[:, 0]).clip(0) * (boxes[:, 3] - boxes[:, 1]).clip(0)


def pixel_scale(shape: tuple[int, ...]) -> NDArray[np.int_]:
    """Width, height, width, height of an image of this shape: it takes a box from fractions to pixels."""
    return np.tile(shape[1::-1], 2)


def intersections(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    """Shared area of every pair, (len(first), len(second))."""
    width = np.minimum(first[:, 2, None], second[:, 2]) - np.maximum(first[:, 0, None], second[:, 0])
    height = np.minimum(first[:, 3, None], second[:, 3]) - np.maximum(first[:, 1, None], second[:, 1])
    return width.clip(0) * height.clip(0)


def contains(outer: Boxes, inner: Boxes, share: float = 0.9) -> NDArray[np.bool_]:
    """Whether over this share of each inner box lies in each outer one, (len(outer), len(inner))."""
    return intersections(outer, inner) > share * areas(inner)


def iou(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    """Intersection over union of every pair, (len(first), len(second))."""
    shared = intersections(first, second)
    return shared / (areas(first)[:, None] + areas(second) - shared).clip(1e-12)


def suppress(boxes: Boxes, scores: NDArray[np.float32], overlap: float, most: int | None = None) -> NDArray[np.intp]:
    """Indices of the boxes, best first, that overlap no better kept box by more than an IoU of `overlap`."""
    order = np.argsort(-scores, kind='stable')
    clashes = iou(boxes[order], boxes[order]) > overlap
    free = np.ones(len(order), bool)
    kept: list[int] = []
    for rank in range(len(order)):
        if free[rank]:
            kept.append(rank)
            if len(kept) == most:
                break
            free &= ~clashes[rank]
    return order[kept]


def coverage(boxes: Boxes, rows: int, cols: int) -> NDArray[np.float32]:
    """The share of each grid cell that lies in each box, (n, rows * cols). Boxes are fractions of the grid."""
    def along(start: NDArray[np.float32], end: NDArray[np.float32], cells: int) -> NDArray[np.float32]:
        edges = np.arange(cells, dtype=np.float32)
        return (np.minimum(end[:, None] * cells, edges + 1) - np.maximum(start[:, None] * cells, edges)).clip(0, 1)

    down, across = along(boxes[:, 1], boxes[:, 3], rows), along(boxes[:, 0], boxes[:, 2], cols)
    return (down[:, :, None] * across[:, None]).reshape(len(boxes), rows * cols)


def cell_centres(rows: int, cols: int) -> NDArray[np.float32]:
    """x, y of each cell of a grid in reading order, (rows * cols, 2), as fractions of it."""
    y, x = np.mgrid[:rows, :cols].reshape(2, -1)
    return np.stack([(x + 0.5) / cols, (y + 0.5) / rows], axis=1).astype(np.float32)
