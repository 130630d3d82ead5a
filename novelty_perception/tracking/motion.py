"""How the picture moved from one frame to the next, for a few milliseconds' work. Boxes are pixels of the frame."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, pixel_scale
from novelty_perception.vectors import Scores, Vectors


@dataclass(frozen=True)
class MotionConfig:
    size: tuple[int, int] = (256, 192)  # pixels of the copy that flow is measured on, whatever the frame's aspect
    coarse: tuple[int, int] = (64, 48)  # cells; averaging over a cell takes out sensor noise
    unchanged: int = 10  # levels, in any channel of any coarse cell
    same_scene: float = 0.8  # correlation of two frames' detail once the flow is undone
    noise: float = 2.0  # grey levels of detail that say nothing, so that a plain wall continues a plain wall
    detail: int = 5  # pixels of the blur that parts detail from shading
    spots: int = 6  # along each side of a box, where its motion is read
    margin: float = 0.15  # of a box's side, which is mostly its background
    most_growth: float = 0.2  # of a box's side, in one frame
    at_edge: float = 0.01  # of the frame's side
    template: int = 12  # samples along each side of a box


CONFIG = MotionConfig()
_PIXELS = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in CONFIG.size)))
_SPOTS = np.linspace(CONFIG.margin, 1 - CONFIG.margin, CONFIG.spots, dtype=np.float32)
_SAMPLES = np.linspace(CONFIG.margin / 2, 1 - CONFIG.margin / 2, CONFIG.template, dtype=np.float32)


class Thumbnail:
    """Small copies of one BGR frame."""

    def __init__(self, image: NDArray[np.uint8]) -> None:
        self.shape = image.shape
        # A whole factor keeps the area filter on its fast path.
        double = cv2.resize(image, (2 * CONFIG.size[0], 2 * CONFIG.size[1]))
        small = cv2.resize(double, CONFIG.size, interpolation=cv2.INTER_AREA)
        self.grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        self._smooth = cv2.blur(self.grey, (3, 3))
        self._coarse = cv2.resize(small, CONFIG.coarse, interpolation=cv2.INTER_AREA)

    def same_as(self, other: 'Thumbnail') -> bool:
        return self.shape == other.shape and int(cv2.absdiff(self._coarse, other._coarse).max()) <= CONFIG.unchanged

    def templates(self, boxes: Boxes) -> Vectors:
        """Each box's grey levels on a small grid, less their mean: (n, samples)."""
        x, y = _cells(boxes / pixel_scale(self.shape), _SAMPLES, CONFIG.size)
        levels = self._smooth[y[:, :, None], x[:, None]].reshape(len(boxes), len(_SAMPLES)**2).astype(np.float32)
        return levels - levels.mean(axis=1, keepdims=True)


@dataclass(frozen=True)
class Motion:
    """From one frame to the next."""

    flow: NDArray[np.float32]  # (rows, cols, 2): how far each place of the earlier frame went, as fractions of it
    after: Thumbnail

    def moved(self, boxes: Boxes) -> Boxes:
        """Each box shifted and scaled by the medians of the flow inside it, so its background does not hold it back."""
        scale = pixel_scale(self.after.shape).astype(np.float32)
        places = boxes / scale
        x, y = _cells(places, _SPOTS, self.flow.shape[1::-1])
        flow = self.flow[y[:, :, None], x[:, None]]  # (boxes, down, across, 2)
        shift, half = np.median(flow, axis=(1, 2)), len(_SPOTS) // 2
        stretch = np.stack([np.median(flow[:, :, half:, 0] - flow[:, :, :half, 0], axis=(1, 2)),
                            np.median(flow[:, half:, :, 1] - flow[:, :half, :, 1], axis=(1, 2))], axis=1)
        most = CONFIG.most_growth * (places[:, 2:] - places[:, :2])
        growth = (stretch / (_SPOTS[half] - _SPOTS[0])).clip(-most, most) / 2
        # A thing that the frame cuts off goes on beyond it, so that side stays at the edge.
        at_edge = np.abs(places - np.array([0, 0, 1, 1], np.float32)) < CONFIG.at_edge
        return np.where(at_edge, places, places + np.hstack([shift - growth, shift + growth])).clip(0, 1) * scale

    def with_scene(self, boxes: Boxes) -> Boxes:
        """Each box shifted as most of the picture was."""
        scale = pixel_scale(self.after.shape).astype(np.float32)
        shift = np.median(self.flow[::CONFIG.spots, ::CONFIG.spots], axis=(0, 1))
        return (boxes + np.tile(shift, 2) * scale).clip(0, scale)


class MotionEstimator:
    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)

    def between(self, before: Thumbnail, after: Thumbnail) -> Motion | None:
        """None if the second frame does not continue the first."""
        if before.shape != after.shape:
            return None
        flow = self._flow.calc(before.grey, after.grey, None)  # type: ignore[call-overload]
        undone = cv2.remap(after.grey, _PIXELS + flow, None, cv2.INTER_LINEAR,  # type: ignore[call-overload]
                           borderMode=cv2.BORDER_REPLICATE)
        if correlation(_detail(before.grey), _detail(undone)) < CONFIG.same_scene:
            return None
        return Motion(flow[1::2, 1::2] / np.array(CONFIG.size, np.float32), after)


def correlation(first: Vectors, second: Vectors) -> Scores:
    """Of grey levels around zero, along the last axis. Two plain rows correlate fully."""
    def product(one: Vectors, other: Vectors) -> Scores:
        return np.einsum('...i,...i', one, other) + first.shape[-1] * CONFIG.noise**2

    return product(first, second) / np.sqrt(product(first, first) * product(second, second))


def _cells(places: NDArray[np.floating], spots: Scores, size: tuple[int, ...]) -> list[NDArray[np.int_]]:
    """The columns and the rows (n, spots), in a grid of this width and height, of spots in boxes of fractions."""
    return [((places[:, axis, None] + (places[:, axis + 2, None] - places[:, axis, None]) * spots) * cells)
            .astype(int).clip(0, cells - 1) for axis, cells in enumerate(size)]


def _detail(grey: NDArray[Any]) -> NDArray[np.float32]:
    """Flow can bend any two pictures' shading into line, but not their edges."""
    small = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.ravel(small - cv2.blur(small, (CONFIG.detail, CONFIG.detail)))
