"""How the picture moved from one frame to the next, for a few milliseconds' work. Boxes are fractions of it."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes

_SIZE = (256, 192)  # whatever the frame's aspect, since only fractions leave this module
_COARSE = (64, 48)
_UNCHANGED = 10  # levels, in any channel of any coarse cell; averaging over a cell takes out sensor noise
_SAME_SCENE = 0.8  # correlation of the two frames' detail once the flow is undone
_NOISE = 2.0  # grey levels of detail that say nothing, so that a plain wall continues a plain wall
_PIXELS = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in _SIZE)))
_SPOTS = np.linspace(0.15, 0.85, 6, dtype=np.float32)  # where a box's motion is read, along each side
_AT_EDGE = 0.01


class Glimpse:
    """Small copies of one BGR frame."""

    def __init__(self, image: NDArray[np.uint8]) -> None:
        self.shape = image.shape
        # A whole factor keeps the area filter on its fast path.
        small = cv2.resize(cv2.resize(image, (2 * _SIZE[0], 2 * _SIZE[1])), _SIZE, interpolation=cv2.INTER_AREA)
        self.grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        self._coarse = cv2.resize(small, _COARSE, interpolation=cv2.INTER_AREA)

    def same_as(self, other: 'Glimpse') -> bool:
        return self.shape == other.shape and int(cv2.absdiff(self._coarse, other._coarse).max()) <= _UNCHANGED


@dataclass(frozen=True)
class Motion:
    flow: NDArray[np.float32]  # (rows, cols, 2): how far each place of the earlier frame went, as fractions

    def moved(self, boxes: Boxes) -> Boxes:
        """Each box shifted and scaled by the medians of the flow inside it, so its background does not hold it back."""
        size = boxes[:, 2:] - boxes[:, :2]
        x, y = (((boxes[:, axis, None] + size[:, axis, None] * _SPOTS) * cells).astype(int).clip(0, cells - 1)
                for axis, cells in enumerate(self.flow.shape[1::-1]))
        flow = self.flow[y[:, :, None], x[:, None]]  # (boxes, down, across, 2)
        shift = np.median(flow, axis=(1, 2))
        half = len(_SPOTS) // 2
        stretch = np.stack([np.median(flow[:, :, half:, 0] - flow[:, :, :half, 0], axis=(1, 2)),
                            np.median(flow[:, half:, :, 1] - flow[:, :half, :, 1], axis=(1, 2))], axis=1)
        growth = (stretch / (_SPOTS[half] - _SPOTS[0])).clip(-0.2 * size, 0.2 * size) / 2
        moved = boxes + np.hstack([shift - growth, shift + growth])
        # A thing that the frame cuts off goes on beyond it, so that side stays at the edge.
        at_edge = np.abs(boxes - np.array([0, 0, 1, 1], np.float32)) < _AT_EDGE
        return np.where(at_edge, boxes, moved).clip(0, 1).astype(np.float32)


class MotionMeter:
    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)

    def between(self, before: Glimpse, after: Glimpse) -> Motion | None:
        """None if the second frame does not continue the first."""
        if before.shape != after.shape:
            return None
        flow = self._flow.calc(before.grey, after.grey, None)  # type: ignore[call-overload]
        undone = cv2.remap(after.grey, _PIXELS + flow, None, cv2.INTER_LINEAR,  # type: ignore[call-overload]
                           borderMode=cv2.BORDER_REPLICATE)
        first, second = _detail(before.grey), _detail(undone)
        floor = len(first) * _NOISE**2
        if first @ second + floor < _SAME_SCENE * np.sqrt((first @ first + floor) * (second @ second + floor)):
            return None
        return Motion(flow[1::2, 1::2] / np.array(_SIZE, np.float32))


def _detail(grey: NDArray[Any]) -> NDArray[np.float32]:
    """Flow can bend any two pictures' shading into line, but not their edges."""
    small = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.ravel(small - cv2.blur(small, (5, 5)))
