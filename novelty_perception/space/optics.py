"""A calibrated camera. Axes are optical (x right, y down, z forward), and places in the image are fractions of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.space.lenses import MOST_FISHEYE_TERMS, MOST_TERMS, Lens, lens_of

Points = NDArray[np.float64]  # (n, 3), metres
Places = NDArray[np.float64]  # (n, 2): x, y from 0 to 1, edge to edge

_SAME_ASPECT = 0.02
_CORNERS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
_PINHOLE_MODELS = ('plumb_bob', 'rational_polynomial')
_FISHEYE_MODELS = ('equidistant', 'fisheye', 'kannala_brandt')  # three names of one model


@dataclass(frozen=True)
class Optics:
    """In pixels of an image of `width` x `height`. It serves any scaled copy of that image."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()  # OpenCV's terms
    fisheye: bool = False

    def __post_init__(self) -> None:
        if not (np.isfinite([self.fx, self.fy, self.cx, self.cy, *self.distortion]).all()
                and min(self.width, self.height, self.fx, self.fy) > 0):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               'The camera is not calibrated: its focal length or image size is zero or not finite.')
        most = MOST_FISHEYE_TERMS if self.fisheye else MOST_TERMS
        if len(self.distortion) > most:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The lens has {len(self.distortion)} distortion terms, '
                               f'and its model has only {most}; use the rectified image.')

    @classmethod
    def from_camera_info(cls, info: Any, *, rectified: bool) -> 'Optics':
        """From a sensor_msgs CameraInfo, for its raw or its rectified images."""
        k, p, roi = info.k, info.p, info.roi
        fx, fy, cx, cy = map(float, (p[0], p[5], p[2], p[6]) if rectified and p[0] else (k[0], k[4], k[2], k[5]))
        distortion = tuple(map(float, info.d)) if any(info.d) and not rectified else ()
        model = info.distortion_model or 'plumb_bob'
        if distortion and model not in _PINHOLE_MODELS + _FISHEYE_MODELS:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               f'The distortion model {model!r} is not supported; use the rectified image.')
        fisheye = model in _FISHEYE_MODELS and not rectified
        if fisheye and not any(distortion[MOST_FISHEYE_TERMS:]):  # drivers pad them to plumb_bob's five
            distortion = distortion[:MOST_FISHEYE_TERMS]
        return cls(roi.width or info.width, roi.height or info.height, fx, fy, cx - roi.x_offset, cy - roi.y_offset,
                   distortion, fisheye)

    def check_fits(self, image: NDArray[Any], what: str) -> None:
        """Another shape is a crop, and nothing says of which part."""
        height, width = image.shape[:2]
        if abs(np.log(width / height * self.height / self.width)) > _SAME_ASPECT:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The {what} is {width} x {height}, which is not the shape '
                               f'of the calibrated {self.width} x {self.height}.')

    def rays(self, places: Places) -> Points:
        """The point at a depth of 1 behind each place; of -1 where a fisheye sees over 90 degrees from its axis."""
        flat = self._in_focal_lengths(places)
        return lens.undistort(flat) if (lens := self._lens()) else np.column_stack([flat, np.ones(len(flat))])

    def project(self, points: Points) -> Places:
        """NaN for a point behind the camera, or so far outside the image that the lens model does not hold."""
        flat = points[:, :2] / np.where(points[:, 2:] > 1e-6, points[:, 2:], np.nan)
        if lens := self._lens():
            reach = lens.angle_at(1.05 * np.hypot(*self._in_focal_lengths(_CORNERS).T)).max()
            flat[np.arctan(np.hypot(*flat.T)) > reach] = np.nan
            flat = lens.distort(np.column_stack([flat, np.ones(len(flat))]))
        return np.asarray((flat * (self.fx, self.fy) + (self.cx, self.cy) + 0.5) / (self.width, self.height))

    def _in_focal_lengths(self, places: Places) -> NDArray[np.float64]:
        return np.asarray((places * (self.width, self.height) - 0.5 - (self.cx, self.cy)) / (self.fx, self.fy))

    def _lens(self) -> Lens | None:
        """None for a pinhole. A fisheye whose terms are all zero is not one."""
        return lens_of(tuple(self.distortion), self.fisheye) if self.fisheye or any(self.distortion) else None
