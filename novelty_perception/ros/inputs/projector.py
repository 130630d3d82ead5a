"""Gives a frame its calibration, its depth and its pose on the map, or the reason why it has none."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node

from novelty_perception.errors import NoveltyError
from novelty_perception.media.pixels import invalid_image
from novelty_perception.media.ros_depth import decode_depth_message
from novelty_perception.ros.conversions import frame_id_of, stamp_nanoseconds
from novelty_perception.ros.diagnostics import OK, WARN, Health
from novelty_perception.ros.inputs.depth_history import FURTHEST, DepthHistory, simultaneous
from novelty_perception.ros.inputs.topics import ImageMessage, Input, calibration_input, image_input
from novelty_perception.ros.inputs.transforms import Transforms
from novelty_perception.settings import Settings
from novelty_perception.space.camera_axes import OPTICAL_POSES, CameraAxes
from novelty_perception.space.depth import Depth, registered
from novelty_perception.space.observation import Observation
from novelty_perception.space.optics import Optics
from novelty_perception.space.poses import Pose


class Projector:
    def __init__(self, node: Node, camera: Input, settings: Callable[[], Settings],
                 on_depth: Callable[[], None]) -> None:
        self.problem: NoveltyError | None = None  # why the last frame could not be placed
        self._node, self._camera, self._settings, self._on_depth = node, camera, settings, on_depth
        self.depths = DepthHistory()
        self.transforms = Transforms(node, lambda: settings().map_frame)
        self._axes = CameraAxes(self.transforms)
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
            return frame, self._axes.of(frame, self._settings())
        except NoveltyError:
            return frame, None

    def has_transforms(self, frame: ImageMessage, depth: ImageMessage) -> bool:
        try:
            self.transforms.pose(frame_id_of(frame), frame)
            if not simultaneous(frame, depth):
                self.transforms.pose(frame_id_of(frame), depth)
        except NoveltyError:
            return False
        return True

    def observe(self, image: NDArray[np.uint8], frame: ImageMessage, depth: ImageMessage | None) -> Observation:
        """With as much as can be known. `image` is `frame` decoded."""
        observation = Observation(image, stamp_nanoseconds(frame) or self._node.get_clock().now().nanoseconds)
        if self._calibration.last is None and not self.depth.is_published:
            return observation
        try:
            optics = _optics(self._calibration, self._camera)
            observation = replace(observation, optics=optics)
            if self.depth.is_published:
                observation = replace(observation, camera_pose=self._optical_pose(frame_id_of(frame), frame))
                with suppress(NoveltyError):
                    base_pose = self.transforms.pose(self._settings().base_frame, frame)
                    observation = replace(observation, base_pose=base_pose)
                observation = replace(observation, depth=self._aligned(depth, frame, optics))
            self.problem = None
        except NoveltyError as error:
            self.problem = error.with_traceback(None)
        return observation

    def attitude(self, frame: ImageMessage, observation: Observation) -> Pose | None:
        """The camera's pose if TF has it, also for a frame that cannot be placed."""
        if observation.camera_pose is None and not self.depth.is_published:
            with suppress(NoveltyError):
                return self._optical_pose(frame_id_of(frame), frame)
        return observation.camera_pose

    def _optical_pose(self, frame_id: str, at: ImageMessage) -> Pose:
        """On the map, of the camera whose images carry `frame_id`."""
        return self.transforms.pose(frame_id, at) @ OPTICAL_POSES[self._axes.of(frame_id, self._settings())]

    def _is_same_camera(self, first: str, second: str, at: ImageMessage) -> bool:
        """One camera's body frame and its optical frame are."""
        return first == second or np.allclose(self._optical_pose(first, at), self._optical_pose(second, at), atol=1e-3)

    def _keep_depth(self, message: ImageMessage) -> None:
        self.depths.add(message)
        self._on_depth()

    def _aligned(self, depth: ImageMessage | None, frame: ImageMessage, optics: Optics) -> Depth:
        if depth is None:
            raise invalid_image(self._why_no_depth(frame))
        try:
            metres = decode_depth_message(depth)
        except NoveltyError as error:
            raise invalid_image(f'{self.depth.topic}: {error}') from error
        if not np.isfinite(metres[::4, ::4]).any():
            raise invalid_image(f'{self.depth.topic} holds no reading.')
        colour_frame, info = frame_id_of(frame), self._depth_calibration.last
        depth_frame = frame_id_of(depth) or colour_frame
        calibrated = info is not None and frame_id_of(info) == depth_frame
        same_camera = self._is_same_camera(depth_frame, colour_frame, frame)
        if not same_camera and not calibrated:
            raise invalid_image(
                f'{self.depth.topic} is in the frame {depth_frame!r} and the image in {colour_frame!r}; '
                "use the driver's aligned depth, or remap depth_info to the depth camera's calibration.")
        own = _optics(self._depth_calibration, self.depth) if calibrated else optics
        own.check_fits(metres, f'image of {self.depth.topic}')
        if same_camera and own == optics and simultaneous(frame, depth):
            return metres
        then = self._optical_pose(depth_frame, frame if simultaneous(frame, depth) else depth)
        return registered(metres, own, optics, np.linalg.inv(self._optical_pose(colour_frame, frame)) @ then)

    def _why_no_depth(self, frame: ImageMessage) -> str:
        newest = self.depth.newest()
        if newest is None:
            return self.depth.silence()
        behind = (stamp_nanoseconds(frame) - stamp_nanoseconds(newest)) / 1e9
        return (f'No image of {self.depth.topic} within {FURTHEST} s of the frame came in time; the newest is stamped '
                f'{abs(behind):.2f} s {"earlier" if behind > 0 else "later"}.')


def _optics(calibration: Input, images: Input) -> Optics:
    if calibration.last is None:
        raise invalid_image(calibration.silence())
    try:
        # Only the topic's name tells whether images are rectified: image_rect, image_rect_color, rect/image.
        rectified = any(word.startswith('rect') for word in images.topic.replace('/', '_').split('_'))
        return Optics.from_camera_info(calibration.last, rectified=rectified)
    except NoveltyError as error:
        raise invalid_image(f'{calibration.topic}: {error}') from error
