"""Gives a frame its calibration, its depth and its pose on the map, or the reason why it has none."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformException, TransformListener

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.ros_depth import decode_depth_message
from novelty_perception.ros.conversions import stamp_nanoseconds
from novelty_perception.ros.diagnostics import OK, WARN, Health
from novelty_perception.ros.topics import Frame, Input, calibration_input, image_input
from novelty_perception.settings import Settings
from novelty_perception.space.depth import Depth, registered
from novelty_perception.space.observation import Observation
from novelty_perception.space.optics import Optics
from novelty_perception.space.poses import Pose, pose_of

PATIENCE = 1.0  # seconds that a frame waits for its depth and its transform
_SIMULTANEOUS = 0.02  # seconds between two stamps
_FURTHEST = 0.25  # up to here, the camera's motion in between is undone
_JUMP_BACK = 1.0
_MOST_DEPTHS, _MOST_DEPTH_BYTES = 60, 128 * 2**20


@dataclass(frozen=True)
class Arrival:
    message: Frame
    time: float  # on the monotonic clock

    def after(self, other: 'Arrival') -> float:
        """Seconds, by the stamps; or by the arrivals if a driver leaves them at zero."""
        own, others = stamp_nanoseconds(self.message), stamp_nanoseconds(other.message)
        return (own - others) / 1e9 if own and others else self.time - other.time


class Placer:
    """`note_frame`, `depth_for` and `has_transforms` are for the executor's thread, and `observe` for any."""

    def __init__(self, node: Node, camera: Input, settings: Callable[[], Settings],
                 on_depth: Callable[[], None]) -> None:
        self.problem: NoveltyError | None = None  # why the last frame could not be placed
        self._node, self._camera, self._settings, self._on_depth = node, camera, settings, on_depth
        self._depths: deque[Arrival] = deque(maxlen=_MOST_DEPTHS)
        self._last_stamp = 0
        self._transforms = Buffer()
        self._listener = TransformListener(self._transforms, node)
        self.depth = image_input(node, 'depth', 'compressedDepth', self._keep_depth)
        self._calibration = calibration_input(node, 'camera_info', 'image')
        self._depth_calibration = calibration_input(node, 'depth_info', 'depth')

    def close(self) -> None:
        self._listener.unregister()
        for each in (self.depth, self._calibration, self._depth_calibration):
            each.close()

    def health(self) -> Health:
        values = {'depth': self.depth.topic, 'calibration': self._calibration.topic}
        if not self.depth.is_published:  # which is no fault on a robot that has no depth camera
            return Health(WARN if self.depth.is_remapped else OK, f'No positions: {self.depth.silence()}', values)
        if self._camera.newest() is None:
            return Health(WARN, 'No positions: no frames are arriving.', values)
        if problem := self.problem:
            return Health(WARN, f'No positions: {problem}', values)
        return Health(OK, f'Objects are placed in {self._settings().map_frame}.', values)

    def note_frame(self, frame: Frame) -> None:
        stamp = stamp_nanoseconds(frame)
        if 0 < stamp < self._last_stamp - _JUMP_BACK * 1e9:
            self._transforms.clear()  # a bag has looped or a simulation was reset, and tf2 would refuse the past
        self._last_stamp = stamp

    def depth_for(self, frame: Arrival, *, last_chance: bool) -> Frame | None:
        """The nearest in time, unless a nearer one may still come."""
        depths = [depth for depth in reversed(self._depths) if depth.time > frame.time - 2 * PATIENCE]
        nearest = min(depths, key=lambda depth: abs(depth.after(frame)), default=None)
        if nearest is None or abs(gap := nearest.after(frame)) > _FURTHEST:
            return None
        return nearest.message if last_chance or abs(gap) <= _SIMULTANEOUS or depths[0].after(frame) > 0 else None

    def has_transforms(self, frame: Frame, depth: Frame) -> bool:
        try:
            self._pose(_frame_id(frame), frame)
            if not _simultaneous(frame, depth):
                self._pose(_frame_id(frame), depth)
        except NoveltyError:
            return False
        return True

    def observe(self, image: NDArray[np.uint8], frame: Frame, depth: Frame | None) -> Observation:
        """With as much as can be known. `image` is `frame` decoded."""
        observation = Observation(image, stamp_nanoseconds(frame) or self._node.get_clock().now().nanoseconds)
        if self._calibration.last is None and not self.depth.is_published:
            return observation
        try:
            optics = _optics(self._calibration, self._camera)
            observation = replace(observation, optics=optics)
            if self.depth.is_published:
                observation = replace(observation, camera_pose=self._pose(_frame_id(frame), frame))
                with suppress(NoveltyError):
                    observation = replace(observation, base_pose=self._pose(self._settings().base_frame, frame))
                observation = replace(observation, depth=self._aligned(depth, frame, optics))
            self.problem = None
        except NoveltyError as error:
            self.problem = error.with_traceback(None)
        return observation

    def _keep_depth(self, message: Frame) -> None:
        self._depths.append(Arrival(message, time.monotonic()))
        while len(self._depths) > 1 and (self._depths[0].time < time.monotonic() - 3 * PATIENCE
                                         or len(self._depths) * len(message.data) > _MOST_DEPTH_BYTES):
            self._depths.popleft()
        self._on_depth()

    def _aligned(self, depth: Frame | None, frame: Frame, optics: Optics) -> Depth:
        if depth is None:
            raise _unusable(self._why_no_depth(frame))
        try:
            metres = decode_depth_message(depth)
        except NoveltyError as error:
            raise _unusable(f'{self.depth.topic}: {error}') from error
        if not np.isfinite(metres[::4, ::4]).any():
            raise _unusable(f'{self.depth.topic} holds no reading.')
        colour_frame, info = _frame_id(frame), self._depth_calibration.last
        depth_frame = _frame_id(depth) or colour_frame
        calibrated = info is not None and _frame_id(info) == depth_frame
        if depth_frame != colour_frame and not calibrated:
            raise _unusable(f'{self.depth.topic} is in the frame {depth_frame!r} and the image in {colour_frame!r}; '
                            "use the driver's aligned depth, or remap depth_info to the depth camera's calibration.")
        own = _optics(self._depth_calibration, self.depth) if calibrated else optics
        own.check_fits(metres, f'image of {self.depth.topic}')
        if depth_frame == colour_frame and own == optics and _simultaneous(frame, depth):
            return metres
        then = self._pose(depth_frame, frame if _simultaneous(frame, depth) else depth)
        return registered(metres, own, optics, np.linalg.inv(self._pose(colour_frame, frame)) @ then)

    def _why_no_depth(self, frame: Frame) -> str:
        newest = self.depth.newest()
        if newest is None:
            return self.depth.silence()
        behind = (stamp_nanoseconds(frame) - stamp_nanoseconds(newest)) / 1e9
        return (f'No image of {self.depth.topic} within {_FURTHEST} s of the frame came in time; the newest is stamped '
                f'{abs(behind):.2f} s {"earlier" if behind > 0 else "later"}.')

    def _pose(self, frame_id: str, stamped: Frame) -> Pose:
        map_frame = self._settings().map_frame.lstrip('/')
        if frame_id and frame_id.lstrip('/') == map_frame:
            return np.eye(4)
        try:
            stamp = Time.from_msg(stamped.header.stamp)
            found = self._transforms.lookup_transform(map_frame, frame_id.lstrip('/'), stamp)
            shift, turn = found.transform.translation, found.transform.rotation
            return pose_of((shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w))
        except (TransformException, ValueError) as error:
            raise NoveltyError(ErrorCode.NO_TRANSFORM, f'TF has no transform from {frame_id!r} to the map_frame '
                               f"{map_frame!r} at the image's stamp ({str(error).strip().rstrip('.')}).") from error


def _optics(calibration: Input, images: Input) -> Optics:
    if calibration.last is None:
        raise _unusable(calibration.silence())
    try:
        # Only the topic's name tells whether images are rectified: image_rect, image_rect_color, rect/image.
        rectified = any(word.startswith('rect') for word in images.topic.replace('/', '_').split('_'))
        return Optics.from_camera_info(calibration.last, rectified=rectified)
    except NoveltyError as error:
        raise _unusable(f'{calibration.topic}: {error}') from error


def _simultaneous(first: Frame, second: Frame) -> bool:
    return abs(Arrival(first, 0).after(Arrival(second, 0))) <= _SIMULTANEOUS


def _frame_id(message: Frame) -> str:
    return str(message.header.frame_id.lstrip('/'))


def _unusable(reason: str) -> NoveltyError:
    return NoveltyError(ErrorCode.INVALID_IMAGE, reason)
