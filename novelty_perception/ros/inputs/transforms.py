"""Poses on the map, from TF."""

import re

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from tf2_ros import TransformException, TransformListener

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.ros_headers import stamp_nanoseconds
from novelty_perception.ros.inputs.topics import ImageMessage
from novelty_perception.ros.inputs.watched_buffer import WatchedBuffer
from novelty_perception.space.links import links_between, sample_of
from novelty_perception.space.poses import Pose, pose_of
from novelty_perception.space.timeline import JUMP_BACK

# A process that also publishes frames, such as Gazebo's bridge, loses some of its transforms among them. A reliable
# reader would hold back all later ones until the repair, up to 3 s on; a short gap is just interpolated.
_TF_QOS = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


class Transforms:
    def __init__(self, node: Node) -> None:
        self._last_stamp = 0
        self._buffer = WatchedBuffer()
        self._listener = TransformListener(self._buffer, node, qos=_TF_QOS)

    def close(self) -> None:
        self._listener.unregister()

    def note_frame(self, frame: ImageMessage) -> None:
        stamp = stamp_nanoseconds(frame)
        if 0 < stamp < self._last_stamp - JUMP_BACK * 1e9:
            self._buffer.clear()  # a bag has looped or a simulation was reset, and tf2 would refuse the past
        self._last_stamp = stamp or self._last_stamp

    def pose(self, frame_id: str, map_frame: str, stamp: int) -> Pose:
        """Raises NO_TRANSFORM."""
        children = links_between(frame_id, map_frame, self.parents())
        self._buffer.follow_clocks_of(children)
        try:
            found = self._buffer.lookup_transform(map_frame, frame_id, Time(nanoseconds=stamp))
        except (TransformException, ValueError) as error:
            raise NoveltyError(ErrorCode.NO_TRANSFORM, f'TF has no transform from {frame_id!r} to the map_frame '
                               f"{map_frame!r} at the image's stamp ({str(error).strip().rstrip('.')}).") from error
        self._buffer.check_gaps(children, stamp)
        return _pose(found)

    def parents(self) -> dict[str, str]:
        """By child frame."""
        return dict(re.findall(r'^Frame (.*) exists with parent (.*)\.$', self._buffer.all_frames_as_string(), re.M))

    def latest(self, frame: str, reference: str) -> Pose | None:
        """The pose of `frame` in `reference`; None if nothing connects them."""
        try:
            return _pose(self._buffer.lookup_transform(reference, frame, Time()))
        except (TransformException, ValueError):
            return None

    def is_static(self, frame: str, reference: str) -> bool:
        try:
            return not stamp_nanoseconds(self._buffer.lookup_transform(reference, frame, Time()))
        except TransformException:
            return False


def _pose(found: TransformStamped) -> Pose:
    sample = sample_of(found)
    return pose_of(sample.translation, sample.quaternion)
