"""Small bags, message by message. A message is a topic, the seconds at which it was recorded, and its fields."""

import numpy as np
from mcap.writer import CompressionType, Writer
from rosbags.typesys import Stores, get_typestore

START = 1_800_000_000  # seconds
COLOUR, DEPTH, INFO = '/color/image_raw', '/aligned_depth/image_raw', '/color/camera_info'
_TYPES = get_typestore(Stores.ROS2_JAZZY)
_SIDE = 8  # pixels


def fields(kind, *values):
    return _TYPES.types[kind.replace('/', '/msg/')](*values)


def header(seconds, frame='camera_optical'):
    return fields('std_msgs/Header', fields('builtin_interfaces/Time', *divmod(round(seconds * 1e9), 10**9)), frame)


def link(seconds, x, parent='map', child='camera_optical'):
    pose = fields('geometry_msgs/Transform', fields('geometry_msgs/Vector3', x, 0, 0),
                  fields('geometry_msgs/Quaternion', 0, 0, 0, 1))
    transform = fields('geometry_msgs/TransformStamped', header(seconds, parent), child, pose)
    return fields('tf2_msgs/TFMessage', [transform])


def drive(count=40, *, stamp=lambda number: START + number / 3, recorded=lambda number: START + number / 3,
          keep=lambda topic, number: True, namespace='', tf='/tf', offset=0):
    """Three frames a second. A frame's number is its grey value, its depth less 1 m in mm, and its x in decimetres."""
    def image(number, pixels, encoding):
        return fields('sensor_msgs/Image', header(stamp(number)), _SIDE, _SIDE, encoding, 0, pixels[0].nbytes,
                      np.frombuffer(pixels.tobytes(), np.uint8))

    def calibration(number):
        return fields('sensor_msgs/CameraInfo', header(stamp(number)), _SIDE, _SIDE, 'plumb_bob', np.zeros(5),
                      np.array([8, 0, 3.5, 0, 8, 3.5, 0, 0, 1]), np.eye(3).ravel(), np.zeros(12), 0, 0,
                      fields('sensor_msgs/RegionOfInterest', 0, 0, 0, 0, False))

    return [(topic, recorded(number), message) for number in range(count) for topic, message in (
        (namespace + COLOUR, image(number, np.full((_SIDE, _SIDE), number, np.uint8), 'mono8')),
        (namespace + DEPTH, image(number, np.full((_SIDE, _SIDE), 1000 + number, '<u2'), '16UC1')),
        (namespace + INFO, calibration(number)),
        (tf, link(stamp(number), offset + number / 10))) if keep(topic, number)]


def write_mcap(path, messages):
    """In place of its fields, a message may have its type and its bytes."""
    with path.open('wb') as file:
        writer, channels = Writer(file, chunk_size=2000, compression=CompressionType.NONE), {}
        writer.start('ros2')
        for topic, seconds, message in messages:
            kind, data = message if isinstance(message, tuple) else (
                message.__msgtype__, bytes(_TYPES.serialize_cdr(message, message.__msgtype__)))
            if topic not in channels:
                channels[topic] = writer.register_channel(topic, 'cdr', writer.register_schema(kind, 'ros2msg', b''))
            writer.add_message(channels[topic], round(seconds * 1e9), data, round(seconds * 1e9))
        writer.finish()
    return path
