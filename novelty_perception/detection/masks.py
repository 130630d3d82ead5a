"""Masks for a frame's detections, and the further things that masks bring out of a heap."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, coverage, iou, pixel_scale
from novelty_perception.detection.reader import cut, whole_frame
from novelty_perception.results import Detection, Mask, Verdict
from novelty_perception.vectors import Scores

Grid = NDArray[np.bool_]
Segment = Callable[[Boxes], tuple[Scores, float]]  # as Segmenter gives it


@dataclass(frozen=True)
class MaskConfig:
    context: float = 0.25  # of the boxes' extent, on each side of the window that is read
    smallest_window: float = 160.0  # pixels
    boxes: int = 24  # candidates that are tried
    least_objectness: float = 0.03
    points: int = 12  # that are tried where candidates lie and no mask does
    held: float = 0.15  # summed objectness, from which a place holds something
    quality: float = 0.6  # the segmenter's own estimate of a mask's IoU
    crisp: float = 0.8  # its area above a logit of 1, over that above -1: a table's mask is ragged
    fits: float = 0.6  # IoU of its outline's box with the box that was asked about
    sizes: tuple[float, float] = (0.0015, 0.3)  # shares of the frame
    same: float = 0.6  # IoU of two masks
    within: float = 0.8  # share of a mask, from which it lies within another
    detail: float = 0.2  # of that other, below which it is its label or its lid
    speck: float = 0.05  # of a mask, below which a piece of it is noise


CONFIG = MaskConfig()


def with_masks(read: Callable[[NDArray[np.uint8]], Segment], image: NDArray[np.uint8], detections: Sequence[Detection],
               candidates: tuple[Boxes, Scores] | None = None) -> list[Detection]:
    """Boxes are pixels. With `candidates` and their objectness, further things follow as Background."""
    if not detections and candidates is None:
        return []
    boxes = np.array([one.box for one in detections], np.float32).reshape(-1, 4)
    window = whole_frame(image)[0] if candidates else _window(boxes, image.shape)
    scale, origin = np.tile(window[2:] - window[:2], 2), np.tile(window[:2], 2)
    segment = read(cut(image, window))
    logits = [segment(((box - origin) / scale).clip(0, 1))[0] for box in boxes]
    found = [replace(one, mask=_mask(own, window)) for one, own in zip(detections, logits, strict=True)]
    for own, quality in _Heap(segment, logits).things(candidates[0] / scale, candidates[1]) if candidates else ():
        mask = _mask(own, window)
        found.append(Detection(Verdict.BACKGROUND, None, None, 0.5, quality, mask.box, mask=mask))
    return found


class _Heap:
    """The box head is unsure of things that touch. Where a crisp mask agrees with it, that is a thing all the same."""

    def __init__(self, segment: Segment, logits: Sequence[Scores]) -> None:
        self._segment, self._kept = segment, [own > 0 for own in logits]

    def things(self, boxes: Boxes, objectness: Scores) -> Iterator[tuple[Scores, float]]:
        """The logits and the quality of each new mask. `boxes` are fractions."""
        for row in np.argsort(-objectness)[:CONFIG.boxes]:
            if objectness[row] >= CONFIG.least_objectness:
                yield from self._tried(boxes[row])
        for group in list(self._kept):  # what is left of a mask without the things within it
            members = [one for one in self._kept if (one & group).sum() > CONFIG.same * one.sum()
                       and one.sum() < CONFIG.within * group.sum()]
            rest = cv2.morphologyEx((group & ~np.any(members, axis=0)).astype(np.uint8), cv2.MORPH_OPEN,
                                    np.ones((3, 3)))
            if members and rest.sum() > CONFIG.detail * group.sum():
                yield from self._tried(_bounds(rest > 0))
        if self._kept:
            rows, cols = self._kept[0].shape
            held = objectness * (areas(boxes) < CONFIG.sizes[1]) @ coverage(boxes.astype(np.float32), rows, cols)
            yield from self._gaps(held.reshape(rows, cols) > CONFIG.held)

    def _gaps(self, free: Grid) -> Iterator[tuple[Scores, float]]:
        for _ in range(CONFIG.points):
            free = free & ~np.any(self._kept, axis=0)
            room = cv2.distanceTransform(np.pad(free, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
            if room.max() < 2:
                return
            y, x = np.unravel_index(room.argmax(), room.shape)
            yield from self._tried(np.array([(x + 0.5) / room.shape[1], (y + 0.5) / len(room)], np.float32))
            free &= np.hypot(*(np.indices(room.shape) - np.reshape([y, x], (2, 1, 1)))) > room.max() + 2

    def _tried(self, prompt: Boxes) -> Iterator[tuple[Scores, float]]:
        logits, quality = self._segment(prompt)
        grid = logits > 0
        is_sound = (quality >= CONFIG.quality and CONFIG.sizes[0] < grid.mean() < CONFIG.sizes[1]
                    and (logits > 1).sum() >= CONFIG.crisp * (logits > -1).sum()
                    and (len(prompt) == 2 or iou(_bounds(grid)[None], prompt[None])[0, 0] >= CONFIG.fits))
        if is_sound and not any(_repeats(grid, other) for other in self._kept):
            self._kept.append(grid)
            yield logits, quality


def _repeats(grid: Grid, other: Grid) -> bool:
    shared = (grid & other).sum()
    return bool(shared > CONFIG.same * (grid | other).sum()
                or (shared > CONFIG.within * grid.sum() and grid.sum() < CONFIG.detail * other.sum()))


def _bounds(grid: Grid) -> Boxes:
    """(4,), as fractions."""
    x, y, width, height = cv2.boundingRect(grid.astype(np.uint8))
    return (np.array([x, y, x + width, y + height]) / pixel_scale(grid.shape)).astype(np.float32)


def _window(boxes: Boxes, shape: tuple[int, ...]) -> Boxes:
    """(4,) around all the boxes, so that a small thing gets a fine mask."""
    low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    half = max((0.5 + CONFIG.context) * (high - low).max(), CONFIG.smallest_window / 2)
    middle = ((low + high) / 2).clip(0, shape[1::-1])
    return np.r_[middle - half, middle + half].clip(0, pixel_scale(shape)).round().astype(np.float32)


def _mask(logits: Scores, window: Boxes) -> Mask:
    """A grid of logits over the `window` (4,), in the frame's pixels."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats((logits > 0).astype(np.uint8))
    is_speck = stats[:, cv2.CC_STAT_AREA] < CONFIG.speck * (logits > 0).sum()
    logits, size = np.where(is_speck[pieces] & (pieces > 0), -logits, logits), window[2:] - window[:2]
    cell = size / logits.shape[::-1]
    bounds = _bounds(logits > 0) * np.tile(size, 2) + np.r_[-cell, cell]
    start, end = np.floor(bounds[:2]).clip(0), np.minimum(np.ceil(bounds[2:]), size)
    pixels = cv2.warpAffine(logits, np.c_[np.diag(cell), cell / 2 - 0.5 - start], (end - start).astype(int).tolist(),
                            borderMode=cv2.BORDER_REPLICATE) > 0
    x, y, width, height = cv2.boundingRect(pixels.astype(np.uint8))
    return Mask(int(window[0] + start[0] + x), int(window[1] + start[1] + y), pixels[y:y + height, x:x + width])
