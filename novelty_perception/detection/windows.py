"""Where else to look in a frame: tiles for small things, and closer looks at doubtful ones. Boxes are fractions."""

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, intersections, suppress
from novelty_perception.models.contracts import PATCH
from novelty_perception.vectors import Scores

_OVERLAP = 0.33  # of a tile's side, so that a thing on one tile's edge is whole in the next
_MOST_TILES_A_SIDE = 5
_CONTEXT = 2.2  # a closer look's side, in sides of its box: things are recognised better in their setting


def tiles(width: int, height: int, patches: int) -> Boxes:
    """Overlapping windows of `patches` patches each that show the frame at its full resolution, up to about 1440p."""
    zoom = np.sqrt(width * height / patches) / PATCH
    count = int(np.clip(np.ceil((zoom - _OVERLAP) / (1 - _OVERLAP)), 2, _MOST_TILES_A_SIDE))
    side = 1 / (count - (count - 1) * _OVERLAP)
    starts = np.linspace(0, 1 - side, count)
    return np.array([(x, y, x + side, y + side) for y in starts for x in starts], np.float32)


def closer_looks(boxes: Boxes, promise: Scores, aspect: float, most: int) -> Boxes:
    """Square windows around the most promising boxes that are small in a frame of this width over height."""
    to_square = np.array([aspect, 1], np.float32)
    half = (_CONTEXT / 2 * ((boxes[:, 2:] - boxes[:, :2]) * to_square).max(axis=1)).clip(0.1)[:, None] / to_square
    half = half.clip(max=0.5)
    middle = ((boxes[:, :2] + boxes[:, 2:]) / 2).clip(half, 1 - half)
    windows = np.hstack([middle - half, middle + half])
    small = np.flatnonzero(areas(windows) < 0.35)
    return windows[small[suppress(windows[small], promise[small], 0.4, most)]]


def uncut(boxes: Boxes, window: Boxes) -> NDArray[np.bool_]:
    """Which boxes, as fractions of `window` (1, 4), keep clear of those of its edges that lie inside the frame."""
    inner = np.abs(window[0] - [0, 0, 1, 1]) > 1e-3
    clear = np.array([[0, 0, 1, 1]], np.float32) + 0.015 * inner * np.array([1, 1, -1, -1], np.float32)
    return intersections(boxes, clear)[:, 0] >= 0.999 * areas(boxes)
