"""Rigid poses, as matrices (4, 4) that take a frame's own points to its parent's."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from novelty_perception.space.optics import Points

Pose = NDArray[np.float64]

STILL = 0.005  # metres, or radians, by which a camera's pose may change while it stands


def pose_of(translation: Sequence[float], quaternion: Sequence[float]) -> Pose:
    """The quaternion is x, y, z, w."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(quaternion).as_matrix(), translation
    return pose


def quaternion_of(pose: Pose) -> list[float]:
    return list(map(float, Rotation.from_matrix(pose[:3, :3]).as_quat()))


def to_parent(pose: Pose, points: Points) -> Points:
    return points @ pose[:3, :3].T + pose[:3, 3]


def from_parent(pose: Pose, points: Points) -> Points:
    return (points - pose[:3, 3]) @ pose[:3, :3]
