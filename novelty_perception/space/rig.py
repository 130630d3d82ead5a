"""A colour frame with its calibration, depth and transforms to an Observation, for the node and for a bag alike.

Messages are those of sensor_msgs, or anything with their fields.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from novelty_perception.errors import NoveltyError
from novelty_perception.media.pixels import invalid_image
from novelty_perception.media.ros_depth import decode_depth_message
from novelty_perception.media.ros_headers import frame_id_of, stamp_nanoseconds
from novelty_perception.settings import Settings
from novelty_perception.space.camera_axes import OPTICAL_POSES, CameraAxes, FrameTree
from novelty_perception.space.depth import Depth, registered
from novelty_perception.space.observation import Observation
from novelty_perception.space.optics import Optics
from novelty_perception.space.poses import Pose

FURTHEST = 0.25  # seconds between a frame and its depth, up to which the camera's motion in between is undone
SIMULTANEOUS = 0.02  # seconds
TRANSPORTS = ('/compressedDepth', '/compressed')


class Transforms(FrameTree, Protocol):
    def pose(self, frame: str, reference: str, stamp: int, /) -> Pose:
        """At a stamp in nanoseconds. Raises NO_TRANSFORM."""


@dataclass(frozen=True)
class Sensor:
    """The colour or the depth camera."""

    topic: str
    info_topic: str
    info: Any  # its CameraInfo, or None

    def optics(self) -> Optics:
        try:
            # Only the topic's name tells whether images are rectified: image_rect, image_rect_color, rect/image.
            rectified = any(word.startswith('rect') for word in self.topic.replace('/', '_').split('_'))
            return Optics.from_camera_info(self.info, rectified=rectified)
        except NoveltyError as error:
            raise invalid_image(f'{self.info_topic}: {error}') from error


def info_topic_of(image_topic: str) -> str:
    """Drivers publish `camera_info` beside the image."""
    for transport in TRANSPORTS:
        image_topic = image_topic.removesuffix(transport)
    return f'{image_topic.rpartition("/")[0]}/camera_info'


def simultaneous(first: Any, second: Any) -> bool:
    """A driver may leave its stamps at zero."""
    stamps = stamp_nanoseconds(first), stamp_nanoseconds(second)
    return not all(stamps) or abs(stamps[0] - stamps[1]) <= SIMULTANEOUS * 1e9


class Rig:
    def __init__(self, transforms: Transforms, settings: Callable[[], Settings]) -> None:
        self._transforms, self._settings = transforms, settings
        self._axes = CameraAxes(transforms)

    def axes(self, frame_id: str) -> str:
        """'optical' or 'body'. Raises NO_TRANSFORM if it could be either."""
        return self._axes.of(frame_id, self._settings())

    def pose(self, frame_id: str, at: Any) -> Pose:
        """On the map, at that message's stamp. Raises NO_TRANSFORM."""
        map_frame, frame_id = self._settings().map_frame.lstrip('/'), frame_id.lstrip('/')
        if frame_id and frame_id == map_frame:
            return np.eye(4)
        return self._transforms.pose(frame_id, map_frame, stamp_nanoseconds(at))

    def optical_pose(self, frame_id: str, at: Any) -> Pose:
        """On the map, of the camera whose images carry `frame_id`."""
        return self.pose(frame_id, at) @ OPTICAL_POSES[self.axes(frame_id)]

    def placing(self, seen: Observation, frame: Any, colour: Sensor, depth: Callable[[], Any],
                depth_sensor: Sensor) -> Iterator[Observation]:
        """`seen` with ever more, until it is placed or NoveltyError says what is missing. `depth` gives the message."""
        optics = colour.optics()
        yield (seen := replace(seen, optics=optics))
        yield (seen := replace(seen, camera_pose=self.optical_pose(frame_id_of(frame), frame)))
        with suppress(NoveltyError):
            seen = replace(seen, base_pose=self.pose(self._settings().base_frame, frame))
        yield seen
        yield replace(seen, depth=self._aligned(depth(), depth_sensor, frame, optics))

    def _is_same_camera(self, first: str, second: str, at: Any) -> bool:
        """One camera's body frame and its optical frame are."""
        return first == second or np.allclose(self.optical_pose(first, at), self.optical_pose(second, at), atol=1e-3)

    def _aligned(self, depth: Any, sensor: Sensor, frame: Any, optics: Optics) -> Depth:
        try:
            metres = decode_depth_message(depth)
        except NoveltyError as error:
            raise invalid_image(f'{sensor.topic}: {error}') from error
        if not np.isfinite(metres[::4, ::4]).any():
            raise invalid_image(f'{sensor.topic} holds no reading.')
        colour_frame = frame_id_of(frame)
        depth_frame = frame_id_of(depth) or colour_frame
        calibrated = sensor.info is not None and frame_id_of(sensor.info) == depth_frame
        same_camera = self._is_same_camera(depth_frame, colour_frame, frame)
        if not same_camera and not calibrated:
            raise invalid_image(
                f'{sensor.topic} is in the frame {depth_frame!r} and the image in {colour_frame!r}; '
                "use the driver's aligned depth, or remap depth_info to the depth camera's calibration.")
        own = sensor.optics() if calibrated else optics
        own.check_fits(metres, f'image of {sensor.topic}')
        if same_camera and own == optics and simultaneous(frame, depth):
            return metres
        then = self.optical_pose(depth_frame, frame if simultaneous(frame, depth) else depth)
        return registered(metres, own, optics, np.linalg.inv(self.optical_pose(colour_frame, frame)) @ then)
