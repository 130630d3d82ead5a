"""Gives a frame its calibration, its depth and its pose on the map, or the reason why it has none."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node

from novelty_perception.errors import NoveltyError
from novelty_perception.media.pixels import invalid_image
from novelty_perception.media.ros_headers import frame_id_of, stamp_nanoseconds
from novelty_perception.ros.diagnostics import OK, WARN, Health
from novelty_perception.ros.inputs.depth_history import DepthHistory
from novelty_perception.ros.inputs.topics import ImageMessage, Input, calibration_input, image_input
from novelty_perception.ros.inputs.transforms import Transforms
from novelty_perception.settings import Settings
from novelty_perception.space.observation import Observation
from novelty_perception.space.poses import Pose
from novelty_perception.space.rig import FURTHEST, Rig, Sensor, simultaneous


class Projector:
    def __init__(self, node: Node, camera: Input, settings: Callable[[], Settings],
                 on_depth: Callable[[], None]) -> None:
        self.problem: NoveltyError | None = None  # why the last frame could not be placed
        self._node, self._camera, self._settings, self._on_depth = node, camera, settings, on_depth
        self.depths = DepthHistory()
        self.transforms = Transforms(node)
        self._rig = Rig(self.transforms, settings)
        self.depth = image_input(node, 'depth', 'compressedDepth', self._keep_depth)
        self._calibration = calibration_input(node, 'camera_info', 'image')
        self._depth_calibration = calibration_input(node, 'depth_info', 'depth')

    def close(self) -> None:
        self.transforms.close()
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
        frame, axes = self.camera_frame()
        note = f" The camera's frame {frame!r} is read as a body frame, with x forward." if axes == 'body' else ''
        return Health(OK, f'Objects are placed in {self._settings().map_frame}.{note}', values)

    def camera_frame(self) -> tuple[str, str | None]:
        """The newest image's frame_id, and its axes: 'optical', 'body', or None if that is not known."""
        if self._camera.last is None:
            return '', None
        frame = frame_id_of(self._camera.last)
        try:
            return frame, self._rig.axes(frame)
        except NoveltyError:
            return frame, None

    def has_transforms(self, frame: ImageMessage, depth: ImageMessage) -> bool:
        try:
            self._rig.pose(frame_id_of(frame), frame)
            if not simultaneous(frame, depth):
                self._rig.pose(frame_id_of(frame), depth)
        except NoveltyError:
            return False
        return True

    def observe(self, image: NDArray[np.uint8], frame: ImageMessage, depth: ImageMessage | None) -> Observation:
        """With as much as can be known. `image` is `frame` decoded."""
        observation = Observation(image, stamp_nanoseconds(frame) or self._node.get_clock().now().nanoseconds)
        if self._calibration.last is None and not self.depth.is_published:
            return observation
        try:
            if self._calibration.last is None:
                raise invalid_image(self._calibration.silence())
            colour, depth_sensor = (Sensor(images.topic, info.topic, info.last) for images, info in (
                (self._camera, self._calibration), (self.depth, self._depth_calibration)))
            steps = self._rig.placing(observation, frame, colour, lambda: depth or self._no_depth(frame), depth_sensor)
            for step in steps if self.depth.is_published else islice(steps, 1):
                observation = step
            self.problem = None
        except NoveltyError as error:
            self.problem = error.with_traceback(None)
        return observation

    def attitude(self, frame: ImageMessage, observation: Observation) -> Pose | None:
        """The camera's pose if TF has it, also for a frame that cannot be placed."""
        if observation.camera_pose is None and not self.depth.is_published:
            with suppress(NoveltyError):
                return self._rig.optical_pose(frame_id_of(frame), frame)
        return observation.camera_pose

    def _keep_depth(self, message: ImageMessage) -> None:
        self.depths.add(message)
        self._on_depth()

    def _no_depth(self, frame: ImageMessage) -> NoReturn:
        newest = self.depth.newest()
        if newest is None:
            raise invalid_image(self.depth.silence())
        behind = (stamp_nanoseconds(frame) - stamp_nanoseconds(newest)) / 1e9
        raise invalid_image(f'No image of {self.depth.topic} within {FURTHEST} s of the frame came in time; the newest '
                            f'is stamped {abs(behind):.2f} s {"earlier" if behind > 0 else "later"}.')
