"""The stage, published as a robot would: image, depth, calibration and TF."""

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from novelty_perception.ros.conversions import vector_message
from novelty_perception.space.poses import quaternion_of
from support.depth_messages import raw_depth_fields
from support.image_messages import raw_fields
from support.stage import OPTICS, base_pose, camera_on, render

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def header(seconds, frame_id='optical'):
    return Header(stamp=Time(nanoseconds=round(seconds * 1e9)).to_msg(), frame_id=frame_id)


def transform(parent, child, pose, seconds=0):
    link = TransformStamped(header=header(seconds, parent), child_frame_id=child)
    link.transform.translation, turn = vector_message(pose[:3, 3]), link.transform.rotation
    turn.x, turn.y, turn.z, turn.w = quaternion_of(pose)
    return link


def camera_info(optics=OPTICS, frame_id='optical'):
    return CameraInfo(header=header(0, frame_id), width=optics.width, height=optics.height,
                      k=np.array([optics.fx, 0, optics.cx, 0, optics.fy, optics.cy, 0, 0, 1.0]))


class RgbdCamera:
    """`tick` publishes one frame. Change the attributes to move the robot, or to misbehave.

    Each topic appears with its first message, so one that is never in `sends` has no publisher.
    """

    def __init__(self, node, cards, sends=('image', 'depth', 'info', 'tf')):
        self.cards, self.sends, self.pose, self.seconds = cards, set(sends), (0, 0, 0), 100.0
        self.info, self.step, self.frame_id = camera_info(), 0.25, header(0).frame_id
        self.lag = {}  # by how many ticks each part is late
        self.depth_message = lambda metres, seconds: Image(header=header(seconds, self.frame_id),
                                                           **raw_depth_fields(metres))
        self.depth_topic = 'depth'
        self.poses = {}  # by the frame's stamp in nanoseconds
        self._node, self._publishers, self._ticks = node, {}, []
        self._static = [transform('base_link', 'optical', camera_on(np.eye(4))),
                        transform('base_link', 'depth_optical', camera_on(np.eye(4), left=0.08))]

    def send(self, topic, message, qos=10):
        if topic not in self._publishers:
            self._publishers[topic] = self._node.probe.create_publisher(type(message), topic, qos)
        self._publishers[topic].publish(message)

    def tick(self):
        self.seconds += self.step
        base = base_pose(*self.pose)
        image, metres = render(self.cards, camera_on(base))
        self.poses[round(self.seconds * 1e9)] = base
        self._ticks.append({
            'image': (self._node.image_topic, Image(header=header(self.seconds, self.frame_id),
                                                    **raw_fields(image, 'rgb8'))),
            'depth': (self.depth_topic, self.depth_message(metres, self.seconds)),
            'info': ('camera/camera_info', self.info),
            'tf': ('/tf', TFMessage(transforms=[transform('map', 'base_link', base, self.seconds)]))})
        del self._ticks[:-20]
        if 'tf' in self.sends and '/tf_static' not in self._publishers:
            self.send('/tf_static', TFMessage(transforms=self._static), LATCHED)
        for part in ('image', 'depth', 'info', 'tf'):
            if part in self.sends and self.lag.get(part, 0) < len(self._ticks):
                self.send(*self._ticks[-1 - self.lag.get(part, 0)][part])

    def until(self, condition):
        return self._node.wait_for(condition, self.tick, period=0.25)
