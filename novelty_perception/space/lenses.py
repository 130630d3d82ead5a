"""OpenCV's lens models, in both directions.

OpenCV's own inverse stops after a few steps, which leaves it degrees off near the edge of a wide lens.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

Floats = NDArray[np.float64]

MOST_TERMS, MOST_FISHEYE_TERMS = 14, 4

_SAMPLES = 4096
_MOST_STEPS, _CLOSE_ENOUGH = 30, 1e-4  # the latter in focal lengths


class Lens:
    """Takes rays (n, 3) to image points (n, 2), which are in focal lengths from the principal point, and back."""

    def __init__(self, terms: tuple[float, ...], fisheye: bool) -> None:
        self._terms, self._fisheye = np.pad(np.array(terms, float), (0, MOST_TERMS - len(terms))), fisheye
        angles = np.linspace(0, np.pi if fisheye else np.pi / 2, _SAMPLES, endpoint=False)
        # A fitted rational model may have a pole that a zero all but cancels. The median removes that spike.
        radii = median_filter(self._radius(angles), 15, mode='nearest')
        highest = np.maximum.accumulate(radii)
        # Outside the field that it was fitted to, a polynomial turns round and folds back into the image.
        rising = (np.diff(highest, prepend=-1) > 0) & np.logical_and.accumulate(radii >= 0.99 * highest)
        self._angles, self._radii = angles[rising], radii[rising]

    def angle_at(self, radius: Floats) -> Floats:
        """Radians from the axis, by the radial terms alone; at most the widest that the model holds for."""
        return np.asarray(np.interp(radius, self._radii, self._angles))

    def distort(self, rays: Floats) -> Floats:
        aside = np.hypot(rays[:, 0], rays[:, 1])
        points = rays[:, :2] * (self._radius(np.arctan2(aside, rays[:, 2])) / np.maximum(aside, 1e-12))[:, None]
        if self._fisheye:
            return np.asarray(points)
        p1, p2, s1, s2, s3, s4, tilt_x, tilt_y = self._terms[[2, 3, 8, 9, 10, 11, 12, 13]]
        x, y = rays[:, 0] / rays[:, 2], rays[:, 1] / rays[:, 2]
        square = x * x + y * y
        u = points[:, 0] + 2 * x * (p1 * y + p2 * x) + square * (p2 + s1 + s2 * square)
        v = points[:, 1] + 2 * y * (p1 * y + p2 * x) + square * (p1 + s3 + s4 * square)
        (cos_x, cos_y), (sin_x, sin_y) = np.cos([tilt_x, tilt_y]), np.sin([tilt_x, tilt_y])  # of the sensor
        scale = sin_y * u - cos_y * sin_x * v + cos_x * cos_y
        return np.column_stack([cos_x * u / scale, (cos_y * v - sin_x * sin_y * u) / scale])

    def undistort(self, points: Floats) -> Floats:
        """Rays with a z of 1, or of -1 where a fisheye sees behind itself."""
        radial, unsettled = self._within_field(points), np.arange(len(points))
        for _ in range(_MOST_STEPS):  # the other terms are small, so each step takes off most of their effect
            before = radial[unsettled]
            radial[unsettled] = self._within_field(before + points[unsettled] - self.distort(self._rays(before)))
            unsettled = unsettled[(np.abs(radial[unsettled] - before) > _CLOSE_ENOUGH).any(axis=1)]
            if not len(unsettled):
                break
        return self._rays(radial)

    def _rays(self, points: Floats) -> Floats:
        """By the radial terms alone."""
        radius = np.hypot(points[:, 0], points[:, 1])
        angle = self.angle_at(radius)
        return np.column_stack([points * (np.abs(np.tan(angle)) / np.maximum(radius, 1e-12))[:, None],
                                np.where(angle > np.pi / 2, -1.0, 1.0)])

    def _within_field(self, points: Floats) -> Floats:
        return np.asarray(points / np.maximum(1, np.hypot(points[:, :1], points[:, 1:]) / self._radii[-1]))

    def _radius(self, angle: Floats) -> Floats:
        polyval = np.polynomial.polynomial.polyval
        if self._fisheye:
            return np.asarray(angle * polyval(angle**2, [1, *self._terms[:4]]))
        flat = np.tan(angle)
        return np.asarray(flat * polyval(flat**2, [1, *self._terms[[0, 1, 4]]])
                          / polyval(flat**2, [1, *self._terms[5:8]]))


lens_of = lru_cache(maxsize=8)(Lens)  # every frame brings its calibration again
