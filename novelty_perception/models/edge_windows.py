"""Class-agnostic boxes with no trained model: windows that hold many edges and are surrounded by few."""

from functools import cache
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, suppress

_GRID = 48  # cells each way
_SIDES = (8, 12, 17, 24, 32, 40, 48)  # in cells
_SURROUND = 0.15  # of the window's side
_NOISE = 2.0  # Sobel magnitude; windows of a blank image must not stand out
_SHORTLIST = 600
_SAME_BOX = 0.55


def edge_windows(grey: NDArray[np.uint8], most: int) -> tuple[Boxes, NDArray[np.float32]]:
    """Up to `most` boxes, as fractions of the image (H, W), and their objectness from 0 to 1, best first."""
    edges = np.hypot(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    density = cv2.resize(edges, (_GRID, _GRID), interpolation=cv2.INTER_AREA)
    # Beyond the image lies half its mean density, so that a thing which fills the frame stands out too.
    integral = np.asarray(cv2.integral(np.pad(density, _GRID, constant_values=density.mean() / 2)), np.float64)
    windows = _windows()
    margin = np.ceil(_SURROUND * (windows[:, 2:] - windows[:, :2]))
    wider = windows + np.hstack([-margin, margin])
    held, held_wider = (_sums(integral, boxes + _GRID) for boxes in (windows, wider))
    inside, around = held / areas(windows), (held_wider - held) / (areas(wider) - areas(windows))
    contrast = ((inside - around) / (inside + around + _NOISE)).clip(0, 1)
    objectness = np.sqrt(contrast * np.sqrt(held / (density.sum() + _NOISE))).clip(0, 1).astype(np.float32)
    best = np.argsort(-objectness, kind='stable')[:_SHORTLIST]
    kept = best[suppress(windows[best], objectness[best], _SAME_BOX, most)]
    return windows[kept] / np.float32(_GRID), objectness[kept]


def _sums(integral: NDArray[np.float64], boxes: Boxes) -> NDArray[np.float64]:
    x0, y0, x1, y1 = boxes.astype(int).T
    return (integral[y1, x1] - integral[y0, x1] - integral[y1, x0] + integral[y0, x0]).clip(0)


@cache
def _windows() -> Boxes:
    """In cells, each moved in steps of about a fifth of its side."""
    spans = [(start, start + side) for side in _SIDES
             for start in np.linspace(0, _GRID - side, 1 + round(5 * (_GRID - side) / side)).round()]
    return np.array([(x0, y0, x1, y1) for (x0, x1), (y0, y1) in product(spans, spans)
                     if 1 / 3 <= (x1 - x0) / (y1 - y0) <= 3], np.float32)
