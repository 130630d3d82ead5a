"""Where else to look, in pixels: the parts of a long or large frame, and the places that promise small things."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, intersections
from novelty_perception.models.contracts import PATCH
from novelty_perception.vectors import Scores


@dataclass(frozen=True)
class WindowConfig:
    longest: float = 2.4  # a frame's long side over its short one, from which it is read in parts
    part_aspect: float = 2.2  # the same of one part
    overlap: float = 0.33  # of a part's side, so that a thing on one part's edge is whole in the next
    strip_overlap: float = 0.55  # the same in a panorama, where a thing may be as wide as the frame is high
    most_parts: int = 12  # along a side
    coarsest: float = 1.6 * PATCH  # pixels of the frame in a patch's side, past which small things give no hint
    most_zoom: float = 3.0  # of the parts of a large frame
    patches: int = 256  # of a window
    zoom: float = 2.0  # how many times finer than the pass before it a window's patches are
    finest: float = 0.75 * PATCH  # pixels of the frame in a patch's side; magnifying further shows nothing new
    steps: int = 4  # places tried along one side of a window
    small: tuple[float, float] = (2.5, 6.0)  # a box's side in patches, from where a window helps most to not at all
    edge: float = 0.015  # of a window's side: a box this near an inner edge is cut off


CONFIG = WindowConfig()


def cover(frame: Boxes, patches: int, *, for_small_things: bool) -> Boxes:
    """Overlapping parts of `frame` (1, 4), each for a pass of `patches`; none where one pass over all of it serves.

    A panorama is always read in parts, and a large frame is if small things are sought.
    """
    size = frame[0, 2:]
    is_strip = size.max() > CONFIG.longest * size.min()
    part = size.clip(max=CONFIG.part_aspect * size.min()) if is_strip else size
    if for_small_things and not is_strip:
        part = part * np.clip(CONFIG.coarsest * np.sqrt(patches / part.prod()), 1 / CONFIG.most_zoom, 1)
    stride = 1 - (CONFIG.strip_overlap if is_strip else CONFIG.overlap)
    part = np.maximum(part, size / (1 + (CONFIG.most_parts - 1) * stride))
    counts = 1 + (np.ceil if is_strip else np.round)((size - part) / (stride * part)).astype(int)
    if counts.prod() == 1:
        return frame[:0]
    part = size / (1 + (counts - 1) * stride)
    xs, ys = (np.linspace(0, free, count) for free, count in zip(size - part, counts, strict=True))
    return np.array([(x, y, x + part[0], y + part[1]) for y in ys for x in xs], np.float32)


def promising(frame: Boxes, patch_side: float, boxes: Boxes, promise: Scores, most: int) -> Boxes:
    """Up to `most` square windows that between them hold the most `promise` of small boxes, best first.

    The boxes come from a pass over `frame` (1, 4) with patches of `patch_side` pixels.
    """
    side = min(max(patch_side / CONFIG.zoom, CONFIG.finest) * np.sqrt(CONFIG.patches), frame[0, 2:].min())
    if patch_side <= CONFIG.finest or not len(boxes):
        return frame[:0]
    xs, ys = (np.linspace(0, length - side, 1 + int(np.ceil(CONFIG.steps * (length - side) / side)))
              for length in frame[0, 2:])
    windows = np.array([(x, y, x + side, y + side) for y in ys for x in xs], np.float32)
    holds = np.array([uncut(boxes, window[None], frame) for window in windows])
    left = promise * np.interp(np.sqrt(areas(boxes)) / patch_side, CONFIG.small, (1, 0))
    # Of two windows that hold a box, the one with the box in its middle sees more of its setting.
    offsets = (boxes[:, :2] + boxes[:, 2:] - windows[:, None, :2] - windows[:, None, 2:]) / (2 * side)
    worth, chosen = holds * (1 - (offsets**2).sum(axis=2)), []
    for _ in range(most):
        best = int((worth @ left).argmax())
        if worth[best] @ left <= 0:
            break
        chosen.append(best)
        left = left * ~holds[best]
    return windows[chosen]


def uncut(boxes: Boxes, window: Boxes, frame: Boxes) -> NDArray[np.bool_]:
    """Which boxes lie in `window` (1, 4), clear of those of its edges that lie inside `frame` (1, 4)."""
    inward = CONFIG.edge * np.tile(window[0, 2:] - window[0, :2], 2) * np.array([1, 1, -1, -1], np.float32)
    clear = window + inward * (np.abs(window - frame) > 1)
    return intersections(boxes, clear)[:, 0] >= (1 - 1e-3) * areas(boxes)
