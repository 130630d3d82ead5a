"""A calibrated camera. Axes are optical (x right, y down, z forward), and places in the image are fractions of it."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.errors import ErrorCode, NoveltyError

Points = NDArray[np.float64]  # (n, 3), metres
Places = NDArray[np.float64]  # (n, 2): x, y from 0 to 1, edge to edge

_SAME_ASPECT = 0.02
_DISTORTION_TERMS = {'plumb_bob': (4, 5, 8), 'rational_polynomial': (8, 12, 14), 'equidistant': (4,)}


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

    @classmethod
    def from_camera_info(cls, info: Any, *, rectified: bool) -> 'Optics':
        """From a sensor_msgs CameraInfo, for its raw or its rectified images."""
        k, p, roi = info.k, info.p, info.roi
        fx, fy, cx, cy = map(float, (p[0], p[5], p[2], p[6]) if rectified and p[0] else (k[0], k[4], k[2], k[5]))
        distortion = tuple(map(float, info.d)) if any(info.d) and not rectified else ()
        model = info.distortion_model or 'plumb_bob'
        if distortion and len(distortion) not in _DISTORTION_TERMS.get(model, ()):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The distortion model {model!r} with {len(distortion)} '
                               'terms is not supported; use the rectified image.')
        return cls(roi.width or info.width, roi.height or info.height, fx, fy, cx - roi.x_offset, cy - roi.y_offset,
                   distortion, bool(distortion) and model == 'equidistant')

    def check_fits(self, image: NDArray[Any], what: str) -> None:
        """Another shape is a crop, and nothing says of which part."""
        height, width = image.shape[:2]
        if abs(np.log(width / height * self.height / self.width)) > _SAME_ASPECT:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The {what} is {width} x {height}, which is not the shape '
                               f'of the calibrated {self.width} x {self.height}.')

    def rays(self, places: Places) -> Points:
        """The point at a depth of 1 behind each place."""
        pixels = places * (self.width, self.height) - 0.5
        if self.distortion and len(pixels):
            undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
            flat = undistort(pixels[:, None], self._matrix(), np.array(self.distortion))[:, 0]
        else:
            flat = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.column_stack([flat, np.ones(len(flat))])

    def project(self, points: Points) -> Places:
        """NaN for a point behind the camera, or far outside the image."""
        flat = points[:, :2] / np.where(points[:, 2:] > 1e-6, points[:, 2:], np.nan)
        if self.distortion and len(flat):
            # Beyond the image's corners a distortion polynomial folds back into it.
            reach = np.hypot(*self.rays(np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]))[:, :2].T).max()
            flat[np.hypot(*flat.T) > 1.05 * reach] = np.nan
            flat = self._distorted(flat)
        return np.asarray((flat * (self.fx, self.fy) + (self.cx, self.cy) + 0.5) / (self.width, self.height))

    def _distorted(self, flat: NDArray[np.float64]) -> NDArray[np.float64]:
        terms, none = np.array(self.distortion), np.zeros(3)
        if self.fisheye:
            return np.asarray(cv2.fisheye.distortPoints(flat[:, None], np.eye(3), terms)[:, 0], np.float64)
        points = np.column_stack([flat, np.ones(len(flat))])
        return np.asarray(cv2.projectPoints(points, none, none, np.eye(3), terms)[0][:, 0], np.float64)

    def _matrix(self) -> NDArray[np.float64]:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])
