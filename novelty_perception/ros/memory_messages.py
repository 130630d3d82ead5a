"""The memory's answers to ROS messages."""

import math
from collections.abc import Sequence

from geometry_msgs.msg import PointStamped, Vector3, Vector3Stamped
from rclpy.duration import Duration
from rclpy.time import Time
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from novelty_perception.memory import Answer, Unfamiliar
from novelty_perception.msg import ObjectInstance, UnfamiliarObject
from novelty_perception.ros.conversions import point_message, pose_message, vector_message
from novelty_perception.space.camera_axes import OPTICAL_POSES

_SEEN_NOW, _REMEMBERED = ColorRGBA(r=0.1, g=0.8, b=0.3, a=0.6), ColorRGBA(r=0.3, g=0.5, b=0.9, a=0.6)
_MARKER_SECONDS = 5
_SMALLEST_MARKER = 0.03  # metres


def instance_message(instance: Answer, map_frame: str, camera_frame: str, axes: str | None) -> ObjectInstance:
    """`axes` are those of `camera_frame`. If they are not known there is a bearing, but no direction."""
    stamp = Time(nanoseconds=instance.last_stamp).to_msg()
    message = ObjectInstance(id=instance.id, category=instance.category, parent=instance.parent, score=instance.score,
                             seen_now=instance.seen_now, last_seen=stamp, matched_by=instance.matched_by)
    if instance.picture:
        message.picture = _jpeg_message(instance.picture)
    # Places on the map have no stamp, which tf2 and Nav2 read as "the latest"; an old one would have left TF's cache.
    if instance.extent:
        message.has_position, message.size = True, vector_message(instance.extent.size)
        message.position = PointStamped(header=Header(frame_id=map_frame), point=point_message(instance.extent.centre))
    if instance.base_pose is not None:
        message.has_goal, message.goal.header.frame_id = True, map_frame
        message.goal.pose = pose_message(instance.base_pose)
    if instance.direction is not None:
        message.has_bearing, message.bearing = True, math.atan2(-instance.direction[0], instance.direction[2])
        if axes:
            message.direction = Vector3Stamped(header=Header(stamp=stamp, frame_id=camera_frame),
                                               vector=vector_message(OPTICAL_POSES[axes][:3, :3] @ instance.direction))
    return message


def unfamiliar_message(thing: Unfamiliar, map_frame: str) -> UnfamiliarObject:
    message = UnfamiliarObject(id=thing.id, parent=thing.parent or '', sightings=thing.sightings,
                               guess=thing.guess or '',
                               last_seen=Time(nanoseconds=thing.last_stamp).to_msg(),
                               pictures=list(map(_jpeg_message, thing.pictures)))
    if thing.extent:
        message.has_position = True
        message.position = PointStamped(header=Header(frame_id=map_frame), point=point_message(thing.extent.centre))
    return message


def markers_message(instances: Sequence[Answer], map_frame: str) -> MarkerArray:
    """A box and a label for each placed instance, in place of all earlier ones."""
    header, lifetime = Header(frame_id=map_frame), Duration(seconds=_MARKER_SECONDS).to_msg()
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for instance in instances:
        if extent := instance.extent:
            box = Marker(header=header, ns='boxes', id=instance.id, type=Marker.CUBE, lifetime=lifetime,
                         scale=vector_message(extent.size.clip(_SMALLEST_MARKER)),
                         color=_SEEN_NOW if instance.seen_now else _REMEMBERED)
            label = Marker(header=header, ns='labels', id=instance.id, type=Marker.TEXT_VIEW_FACING, lifetime=lifetime,
                           scale=Vector3(z=0.12), color=ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0), text=instance.category)
            box.pose.position = point_message(extent.centre)
            label.pose.position = point_message(extent.centre + (0, 0, extent.size[2] / 2 + 0.1))
            markers += [box, label]
    return MarkerArray(markers=markers)


def _jpeg_message(jpeg: bytes) -> CompressedImage:
    message = CompressedImage(format='bgr8; jpeg compressed bgr8')
    message.data.frombytes(jpeg)
    return message
