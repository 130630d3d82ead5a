"""One frame with all that says where its pixels are."""

from __future__ import annotations

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, pixel_scale
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.results import Box, Detection, Mask
from novelty_perception.space.depth import Depth, own_points
from novelty_perception.space.optics import Optics, Places, Points
from novelty_perception.space.poses import Pose, to_parent
from novelty_perception.space.shapes import STRAY, Shape, fit_shape

Vector = NDArray[np.float64]  # (3,)

FIRST_DATE = 10**9  # seconds: a stamp before 2001 is a simulation's, or the time since a boot
_EDGE = 0.01  # of the frame: a box this near its edge is cut off
_MOST_PLACES = 40_000  # of a mask, at which depth is read


@dataclass(frozen=True, eq=False)
class Extent:
    """A box along the map's axes, in metres, around the side of a thing that the camera saw."""

    centre: Vector
    size: Vector

    @property
    def length(self) -> float:
        """Its longest side, with an allowance for noise, so that the ratio of two is steady."""
        return float(self.size.max()) + 0.03


@dataclass(frozen=True, eq=False)
class Observation:
    """Only `image` is required. A position needs `optics`, `depth` and `camera_pose`, and a bearing needs `optics`."""

    image: NDArray[np.uint8]  # BGR
    stamp: int = 0  # nanoseconds, on any clock
    optics: Optics | None = None
    depth: Depth | None = None
    camera_pose: Pose | None = None  # of the optical frame, on the map
    base_pose: Pose | None = None  # of the robot, on the map
    _located: dict[bytes, tuple[Points, Extent] | None] = field(default_factory=dict, init=False, repr=False)  # by box

    def __post_init__(self) -> None:
        if self.depth is not None and (self.depth.ndim != 2 or self.depth.dtype.kind != 'f'):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'Depth must be floats (height, width), in metres.')
        if any(pose is not None and (pose.shape != (4, 4) or not np.isfinite(pose).all())
               for pose in (self.camera_pose, self.base_pose)):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'A pose must be a finite 4 x 4 matrix.')
        if self.optics:
            self.optics.check_fits(self.image, 'image')
            if self.depth is not None:
                self.optics.check_fits(self.depth, 'depth image')

    @property
    def is_placed(self) -> bool:
        return self.optics is not None and self.depth is not None and self.camera_pose is not None

    @property
    def camera_position(self) -> Vector | None:
        return None if self.camera_pose is None else self.camera_pose[:3, 3].copy()

    def distance_to(self, extent: Extent | None) -> float:
        """Metres from the camera to its centre; infinite if either has no place."""
        if extent is None or self.camera_pose is None:
            return np.inf
        return float(np.linalg.norm(extent.centre - self.camera_pose[:3, 3]))

    def fractions(self, box: Box | Boxes) -> Boxes:
        """A box of pixels as (4,) fractions of the image."""
        return (np.array(box) / pixel_scale(self.image.shape)).clip(0, 1).astype(np.float32)

    def locate(self, box: Boxes) -> Extent | None:
        """Where the thing in a box of fractions (4,) is; None if that cannot be measured."""
        located = self.surface(box)
        return located[1] if located else None

    def surface(self, box: Boxes) -> tuple[Points, Extent] | None:
        """The same, after the thing's own points (n, 3) on the map."""
        if (key := box.tobytes()) not in self._located:  # the node and the memory both ask
            self._located[key] = self._measure(box)
        return self._located[key]

    def direction(self, box: Boxes) -> Vector | None:
        """The unit vector to the middle of a box of fractions (4,), in the camera's optical frame."""
        if self.optics is None:
            return None
        ray, = self.optics.rays((box[None, :2] + box[None, 2:]).astype(np.float64) / 2)
        return np.asarray(ray / np.linalg.norm(ray))

    def shape(self, found: Detection) -> Shape | None:
        """An object's points and an upright box around them; from its mask if it has one, which is far more exact."""
        box = self.fractions(found.mask.box if found.mask else found.box)
        points = self._points(box, self._places(found.mask) if found.mask else None)
        if points is None or self.camera_position is None:
            return None
        lowest = float(np.quantile(points[1][:, 2], STRAY))
        return fit_shape(points[0], lowest, self.camera_position, is_cut=self.is_cut(box))

    def is_cut(self, box: Boxes) -> bool:
        """Whether a box of fractions (4,) touches the frame's edge."""
        return bool(box[:2].min() < _EDGE or box[2:].max() > 1 - _EDGE)

    def _measure(self, box: Boxes) -> tuple[Points, Extent] | None:
        if (points := self._points(box)) is None:
            return None
        ordered, stray = np.sort(points[0], axis=0), len(points[0]) // 40
        low, high = ordered[stray], ordered[-1 - stray]
        return points[0], Extent((low + high) / 2, high - low)

    def _points(self, box: Boxes, mask: Places | None = None) -> list[Points] | None:
        """As `own_points`, on the map."""
        if self.optics is None or self.depth is None or self.camera_pose is None or (box[2:] <= box[:2]).any():
            return None
        points = own_points(box, self.depth, self.optics, mask)
        return [to_parent(self.camera_pose, each) for each in points] if points else None

    def _places(self, mask: Mask) -> Places:
        """Without its outermost pixels, whose depth may be that of what lies behind."""
        inner = cv2.erode(np.pad(mask.pixels, 1).astype(np.uint8), np.ones((3, 3), np.uint8))[1:-1, 1:-1]
        pixels = np.argwhere(inner if inner.any() else mask.pixels)[:, ::-1]
        return np.asarray((pixels[::1 + len(pixels) // _MOST_PLACES] + (mask.x + 0.5, mask.y + 0.5))
                          / self.image.shape[1::-1])
