"""Whether an image's frame has optical axes (z forward, y down), as it should, or body axes (x forward, z up)."""

import re
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.settings import Settings
from novelty_perception.space.poses import Pose

# The pose of the optical frame in a frame of each kind.
OPTICAL_POSES: Mapping[str, Pose] = {
    'optical': np.eye(4), 'body': np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])}

# How far an axis reaches along a direction, to count as pointing that way; and at most, to count as square to it.
_ALONG, _SQUARE = np.cos(np.radians(50)), np.sin(np.radians(15))
_SAME_ROTATION = 0.05  # about 3 degrees
_SAME_CAMERA = 0.1  # metres


class FrameTree(Protocol):
    """TF as it is now."""

    def parents(self) -> Mapping[str, str]:
        """By child frame."""

    def latest(self, frame: str, reference: str) -> Pose | None:
        """The pose of `frame` in `reference`; None if nothing connects them."""

    def is_static(self, frame: str, reference: str) -> bool: ...


class CameraAxes:
    """Remembers what it has once seen clearly, since a camera that pans and tilts passes through unclear poses."""

    def __init__(self, tree: FrameTree) -> None:
        self._tree = tree
        self._settled: dict[tuple[str, ...], str] = {}

    def of(self, frame: str, settings: Settings) -> str:
        """'optical' or 'body'. Raises NO_TRANSFORM if it could be either."""
        key = frame, settings.camera_axes, settings.map_frame, settings.base_frame
        if key not in self._settled:
            axes = self._declared(frame, settings.camera_axes) or self._by_mount(
                frame, settings.map_frame.lstrip('/'), settings.base_frame.lstrip('/'))
            if axes is None:
                return 'optical'  # what sensor_msgs demands
            self._settled[key] = axes
        return self._settled[key]

    def _declared(self, frame: str, setting: str) -> str | None:
        """By the setting, or by the turn from a body frame to an optical one that a robot's description holds."""
        parents = self._tree.parents()
        turned = frame in parents and _kind_of(self._tree.latest(frame, parents[frame])) == 'body'
        if is_named_optical(frame) and turned:
            return 'optical'
        if setting != 'auto':
            return setting
        if is_named_optical(frame):
            return None
        for other in filter(is_named_optical, parents):
            pose = self._tree.latest(other, frame)
            # An optical frame that is not turned from its parent may be so by a mistake.
            if (pose is not None and np.linalg.norm(pose[:3, 3]) < _SAME_CAMERA and (kind := _kind_of(pose))
                    and _kind_of(self._tree.latest(other, parents[other])) == 'body'):
                return kind
        return 'optical' if turned else None

    def _by_mount(self, frame: str, map_frame: str, base_frame: str) -> str | None:
        """By which of its axes points up. A robot's z does; a map's may not."""
        on_robot = None if frame == base_frame else self._tree.latest(frame, base_frame)
        mount = self._tree.latest(frame, map_frame) if on_robot is None and frame != map_frame else on_robot
        is_link = 'link' in re.split(r'[^a-z]', frame.lower()) and not is_named_optical(frame)
        if mount is None:
            if is_link and frame != map_frame:
                raise _ambiguous(frame)
            return None
        (x_forward, x_left, _), (y_up, z_up) = mount[:3, 0], mount[2, 1:3]
        # Such optical axes would be those of a camera that lies on its side and looks upwards.
        upright_body = z_up > _SQUARE and abs(y_up) < _SQUARE
        if is_named_optical(frame):
            if upright_body and on_robot is not None and x_forward > _ALONG:  # a description that forgot the turn
                raise _ambiguous(frame)
        elif upright_body:
            if is_link or (on_robot is not None and z_up > _ALONG):
                return 'body'
            parent = self._tree.parents().get(frame, frame)
            # Visual odometry moves the camera's own frame, often in a map whose z is the first line of sight.
            if on_robot is not None or self._tree.is_static(frame, parent):
                raise _ambiguous(frame)
        elif is_link:  # the name says body, so only the usual mount of a camera overrules it
            if (-y_up if on_robot is None else abs(x_left)) < _ALONG:
                raise _ambiguous(frame)
            return 'optical'
        return 'optical' if -y_up > _ALONG else None


def is_named_optical(frame: str) -> bool:
    return 'optical' in frame.lower()


def _kind_of(optical_pose: Pose | None) -> str | None:
    """The axes of a frame in which an optical frame has this pose."""
    return next((kind for kind, pose in OPTICAL_POSES.items() if optical_pose is not None
                 and np.allclose(optical_pose[:3, :3], pose[:3, :3], atol=_SAME_ROTATION)), None)


def _ambiguous(frame: str) -> NoveltyError:
    return NoveltyError(
        ErrorCode.NO_TRANSFORM, f'TF does not show whether the camera looks along the z axis of {frame!r}, as in an '
        'optical frame, or along its x axis, as in a body frame; set camera_axes to optical or body.')
