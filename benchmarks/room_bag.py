"""Observations as the bag that a robot would have recorded."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from novelty_perception.space.observation import Observation
from novelty_perception.space.poses import Pose, quaternion_of

_STORE = get_typestore(Stores.ROS2_JAZZY)
_START = 1_800_000_000  # seconds


def _message(kind: str, *fields: object) -> object:
    return _STORE.types[kind.replace('/', '/msg/')](*fields)


def write_bag(path: Path, frames: Iterable[Observation], rate: float, *, leave_out: Iterable[str] = (),
              world: str = 'map') -> Path:
    """An MCAP of `rate` frames a second, without the topics in `leave_out`."""
    with rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
        connections = {}
        for number, seen in enumerate(frames):
            stamp = _START * 10**9 + round(number / rate * 1e9)
            for topic, (kind, data) in serialized(seen, stamp, world, is_first=not number).items():
                if topic not in leave_out:
                    if topic not in connections:
                        connections[topic] = writer.add_connection(topic, kind, typestore=_STORE)
                    writer.write(connections[topic], stamp, data)
    return path


def serialized(seen: Observation, stamp: int, world: str = 'map', *, is_first: bool) -> dict[str, tuple[str, bytes]]:
    """By topic, the type and the bytes of each of a frame's messages."""
    def header(frame: str) -> object:
        return _message('std_msgs/Header', _message('builtin_interfaces/Time', *divmod(stamp, 10**9)), frame)

    def image(pixels: np.ndarray, encoding: str) -> object:
        return _message('sensor_msgs/Image', header('camera_optical'), *pixels.shape[:2], encoding, 0, pixels[0].nbytes,
                        np.frombuffer(pixels.tobytes(), np.uint8))

    def link(parent: str, child: str, pose: Pose) -> object:
        transform = _message('geometry_msgs/Transform', _message('geometry_msgs/Vector3', *pose[:3, 3]),
                             _message('geometry_msgs/Quaternion', *quaternion_of(pose)))
        return _message('tf2_msgs/TFMessage',
                        [_message('geometry_msgs/TransformStamped', header(parent), child, transform)])

    optics, base = seen.optics, seen.base_pose
    k = np.array([optics.fx, 0, optics.cx, 0, optics.fy, optics.cy, 0, 0, 1.0])
    messages = {
        '/camera/color/image_raw': image(seen.image, 'bgr8'),
        '/camera/aligned_depth/image_raw': image((np.nan_to_num(seen.depth) * 1000).round().astype('<u2'), '16UC1'),
        '/camera/color/camera_info': _message(
            'sensor_msgs/CameraInfo', header('camera_optical'), optics.height, optics.width, 'plumb_bob', np.zeros(5),
            k, np.eye(3).ravel(), np.zeros(12), 0, 0, _message('sensor_msgs/RegionOfInterest', 0, 0, 0, 0, False)),
        '/tf': link(world, 'camera_optical', seen.camera_pose) if base is None else link(world, 'base_link', base)}
    if base is not None and is_first:
        messages['/tf_static'] = link('base_link', 'camera_optical', np.linalg.inv(base) @ seen.camera_pose)
    return {topic: (one.__msgtype__, bytes(_STORE.serialize_cdr(one, one.__msgtype__)))
            for topic, one in messages.items()}
