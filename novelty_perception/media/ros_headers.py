"""The header of any ROS message, with no ROS."""

from typing import Any


def stamp_nanoseconds(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def frame_id_of(message: Any) -> str:
    """Without the leading slash of ROS 1, which tf2 refuses."""
    return str(message.header.frame_id.lstrip('/'))
