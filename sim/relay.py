"""Does the job of ros_gz_bridge and static_transform_publisher, from the same files, where neither is installed.

It runs on the Python that has Gazebo's bindings. Its arguments are the seed of the robot's faults, or an empty one
for none, and then the folders in which to find ROS.
"""

import math
import signal
import site
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

for folder in sys.argv[2:]:
    site.addsitedir(folder)  # last on the path, so that Gazebo keeps its own protobuf

import numpy as np
import rclpy
import yaml
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped, Twist
from gz import transport
from gz.msgs import camera_info_pb2, clock_pb2, image_pb2, odometry_pb2, pose_v_pb2, twist_pb2
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from sim.faults import Faults

CONFIG = Path(__file__).parent / 'config'
FAULTS = Faults(int(sys.argv[1])) if sys.argv[1] else None
_ENCODINGS = {image_pb2.RGB_INT8: 'rgb8', image_pb2.R_FLOAT32: '32FC1'}


def _named(message: Any, key: str) -> str:
    return next(entry.value[0] for entry in message.header.data if entry.key == key)


def _header(message: Any) -> Header:
    stamp = message.header.stamp
    return Header(stamp=Time(sec=stamp.sec, nanosec=stamp.nsec), frame_id=_named(message, 'frame_id'))


def _copy(source: Any, target: Any) -> None:
    for axis in target.get_fields_and_field_types():
        setattr(target, axis, getattr(source, axis))


def _image(message: Any) -> Image:
    image = Image(header=_header(message), width=message.width, height=message.height, step=message.step,
                  encoding=_ENCODINGS[message.pixel_format_type])
    data = message.data
    if FAULTS and image.encoding == '32FC1':
        data = FAULTS.depth(np.frombuffer(data, np.float32).reshape(image.height, image.width)).tobytes()
    image.data.frombytes(data)
    return image


def _camera_info(message: Any) -> CameraInfo:
    return CameraInfo(header=_header(message), width=message.width, height=message.height,
                      distortion_model='plumb_bob', d=list(message.distortion.k), k=list(message.intrinsics.k),
                      r=list(message.rectification_matrix), p=list(message.projection.p))


def _odometry(message: Any) -> Odometry:
    odometry = Odometry(header=_header(message), child_frame_id=_named(message, 'child_frame_id'))
    _copy(message.pose.position, odometry.pose.pose.position)
    _copy(message.pose.orientation, odometry.pose.pose.orientation)
    _copy(message.twist.linear, odometry.twist.twist.linear)
    _copy(message.twist.angular, odometry.twist.twist.angular)
    return odometry


def _transforms(message: Any) -> TFMessage:
    transforms = []
    for pose in message.pose:
        transforms.append(TransformStamped(header=_header(pose), child_frame_id=_named(pose, 'child_frame_id')))
        _copy(pose.position, transforms[-1].transform.translation)
        _copy(pose.orientation, transforms[-1].transform.rotation)
    if FAULTS:
        robot, header = transforms[0].transform, transforms[0].header
        x, y, yaw = FAULTS.map_to_odom(robot.translation.x, robot.translation.y,
                                       2 * math.atan2(robot.rotation.z, robot.rotation.w),
                                       header.stamp.sec + header.stamp.nanosec / 1e9)
        transforms.append(_transform({'frame-id': 'map', 'child-frame-id': 'odom', 'x': x, 'y': y, 'yaw': yaw}))
        transforms[-1].header.stamp = header.stamp
    return TFMessage(transforms=transforms)


_TO_ROS = {
    ('gz.msgs.Image', 'sensor_msgs/msg/Image'): (image_pb2.Image, Image, _image),
    ('gz.msgs.CameraInfo', 'sensor_msgs/msg/CameraInfo'): (camera_info_pb2.CameraInfo, CameraInfo, _camera_info),
    ('gz.msgs.Odometry', 'nav_msgs/msg/Odometry'): (odometry_pb2.Odometry, Odometry, _odometry),
    ('gz.msgs.Pose_V', 'tf2_msgs/msg/TFMessage'): (pose_v_pb2.Pose_V, TFMessage, _transforms),
    ('gz.msgs.Clock', 'rosgraph_msgs/msg/Clock'): (
        clock_pb2.Clock, Clock, lambda message: Clock(clock=Time(sec=message.sim.sec, nanosec=message.sim.nsec))),
}


def _bridge(entry: dict[str, str], node: Node, gazebo: Any) -> None:
    if entry['direction'] == 'ROS_TO_GZ':
        wheels = gazebo.advertise(entry['gz_topic_name'], twist_pb2.Twist)
        node.create_subscription(Twist, entry['ros_topic_name'], lambda twist: wheels.publish(
            twist_pb2.Twist(linear={'x': twist.linear.x}, angular={'z': twist.angular.z})), 1)
        return
    gazebo_type, ros_type, convert = _TO_ROS[entry['gz_type_name'], entry['ros_type_name']]
    publisher = node.create_publisher(ros_type, entry['ros_topic_name'], 10)
    gazebo.subscribe(gazebo_type, entry['gz_topic_name'], lambda message: publisher.publish(convert(message)))


def _transform(entry: dict[str, Any]) -> TransformStamped:
    link = TransformStamped(header=Header(frame_id=entry['frame-id']), child_frame_id=entry['child-frame-id'])
    shift, turn = link.transform.translation, link.transform.rotation
    shift.x, shift.y, shift.z = (float(entry.get(axis, 0)) for axis in 'xyz')
    halves = [entry.get(angle, 0) / 2 for angle in ('roll', 'pitch', 'yaw')]
    (sr, sp, sy), (cr, cp, cy) = map(math.sin, halves), map(math.cos, halves)
    turn.x, turn.y = sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy
    turn.z, turn.w = cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy
    return link


def main() -> None:
    rclpy.init(args=[])
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Gazebo's threads would go on publishing into a closed context
    node, gazebo = rclpy.create_node('relay'), transport.Node()
    static = node.create_publisher(
        TFMessage, '/tf_static', QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL))
    frames = yaml.safe_load((CONFIG / 'frames.yaml').read_text())
    static.publish(TFMessage(transforms=[_transform(one)
                                         for one in frames if not (FAULTS and one['frame-id'] == 'map')]))
    for entry in yaml.safe_load((CONFIG / 'bridge.yaml').read_text()):
        _bridge(entry, node, gazebo)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == '__main__':
    main()
