"""Masks and shapes to ROS messages."""

from array import array

import numpy as np
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from novelty_perception.msg import SegmentedObject
from novelty_perception.results import Detection
from novelty_perception.ros.conversions import object_message, uncertain_pose_message, vector_message
from novelty_perception.space.observation import Observation
from novelty_perception.space.optics import Points


def segmented_message(found: Detection, observation: Observation, header: Header, map_frame: str) -> SegmentedObject:
    """`header` is the frame's."""
    assert found.mask
    height, width = observation.image.shape[:2]
    message = SegmentedObject(
        object=object_message(found, observation.locate(observation.fractions(found.box))),
        mask=Image(header=header, height=height, width=width, encoding='mono8', step=width,
                   data=array('B', (found.mask.in_frame((height, width)) * np.uint8(255)).tobytes())))
    if shape := observation.shape(found):
        message.has_shape, message.pose, message.size = True, uncertain_pose_message(shape), vector_message(shape.size)
        message.points = _cloud_message(shape.points, Header(stamp=header.stamp, frame_id=map_frame))
    return message


def _cloud_message(points: Points, header: Header) -> PointCloud2:
    fields = [PointField(name=name, offset=4 * axis, datatype=PointField.FLOAT32, count=1)
              for axis, name in enumerate('xyz')]
    return PointCloud2(header=header, height=1, width=len(points), fields=fields, point_step=12,
                       row_step=12 * len(points), is_dense=True, data=array('B', points.astype('<f4').tobytes()))
