"""An upright box around a thing's points, with how sure that is. Metres and radians, on a map whose z is up."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.space.depth import noise
from novelty_perception.space.optics import Points
from novelty_perception.space.poses import Pose

_YAWS = np.radians(np.arange(-45, 45, 2.0))  # a box repeats itself every quarter turn
_MOST_POINTS = 3000  # that the box is fitted to
STRAY = 0.002  # share of the points that may lie beyond each side
_POINTING = 0.004  # radians by which an outline may be off, about two pixels


@dataclass(frozen=True, eq=False)
class Shape:
    points: Points  # the thing's own, on the map
    pose: Pose  # of the box's centre, turned about z so that its x is the longer side
    size: NDArray[np.float64]  # (3,) along the box's axes
    covariance: NDArray[np.float64]  # (6, 6) of x, y, z, roll, pitch and yaw. It leaves out the error of localisation

    @property
    def yaw(self) -> float:
        return float(np.arctan2(self.pose[1, 0], self.pose[0, 0]))


def fit_shape(points: Points, lowest: float, camera: NDArray[np.float64], *, is_cut: bool) -> Shape:
    """`lowest` is the height of what the thing stands on or ends at, and `camera` (3,) where it was seen from."""
    some = points[::1 + len(points) // _MOST_POINTS]
    turns = np.array([[np.cos(_YAWS), np.sin(_YAWS)], [-np.sin(_YAWS), np.cos(_YAWS)]]).transpose(2, 0, 1)
    turned = turns @ some[:, :2].T  # (yaws, 2, points)
    ordered, stray = np.sort(turned, axis=2), int(STRAY * len(some))
    low, high = ordered[..., stray], ordered[..., -1 - stray]
    # The smallest rectangle would lie along the diagonal of two faces. Points crowd at the edges of the right one.
    slack = np.minimum(np.abs(turned - low[..., None]), np.abs(high[..., None] - turned)).min(axis=1).mean(axis=1)
    best = int(slack.argmin())
    yaw, sides = _YAWS[best], high[best] - low[best] + _POINTING * np.linalg.norm(some[0] - camera)  # with the outline
    if sides[1] > sides[0]:
        yaw, sides = yaw - np.copysign(np.pi / 2, yaw), sides[::-1]
    top = float(np.quantile(some[:, 2], 1 - STRAY))
    pose, size = np.eye(4), np.r_[sides, max(0, top - lowest)]
    pose[:2, :2] = [[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]]
    pose[:3, 3] = *(turns[best].T @ (low[best] + high[best]) / 2), (top + lowest) / 2

    distance = float(np.linalg.norm(pose[:3, 3] - camera))
    ray = (pose[:3, 3] - camera) / max(distance, 1e-9)
    # Its far side is hidden. A thing that shows less depth than width may well be as deep as it is wide.
    hidden = max(0, min(sides[0], size[2]) - np.ptp(some @ ray)) / 2
    covariance = np.zeros((6, 6))
    covariance[:3, :3] = (np.outer(ray, ray) * ((noise(distance) / 2)**2 + hidden**2)
                          + np.eye(3) * ((_POINTING * distance)**2 + is_cut * (size.max() / 2)**2))
    chances = np.exp(-(slack - slack[best]) / (noise(distance) / 30))
    off = (_YAWS - _YAWS[best] + np.pi / 4) % (np.pi / 2) - np.pi / 4
    covariance[5, 5] = chances @ off**2 / chances.sum() + (_YAWS[1] - _YAWS[0])**2
    return Shape(points, pose, size, covariance)
