"""The memory's answers to ROS messages."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped, PoseStamped, Vector3, Vector3Stamped
from rclpy.duration import Duration
from rclpy.time import Time
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from novelty_perception.memory import Answer, Thing, Unfamiliar
from novelty_perception.msg import ObjectInstance, RememberedObject, UnfamiliarObject
from novelty_perception.ros.conversions import point_message, pose_message, vector_message
from novelty_perception.space.camera_axes import OPTICAL_POSES
from novelty_perception.space.observation import Extent
from novelty_perception.space.poses import Pose, pose_of

_SEEN_NOW, _REMEMBERED = ColorRGBA(r=0.1, g=0.8, b=0.3, a=0.6), ColorRGBA(r=0.3, g=0.5, b=0.9, a=0.6)
_NAMES = ('category', 'parent', 'matched_by', 'guess')
_MARKER_SECONDS = 5
_SMALLEST_MARKER = 0.03  # metres


def instance_message(instance: Answer, map_frame: str, camera_frame: str, axes: str | None) -> ObjectInstance:
    """`axes` are those of `camera_frame`. If they are not known there is a bearing, but no direction."""
    message = ObjectInstance(id=instance.id, category=instance.category, parent=instance.parent, score=instance.score,
                             seen_now=instance.seen_now, matched_by=instance.matched_by, shortfall=instance.shortfall)
    _add_sighting(message, instance, map_frame)
    for name, pose in (('goal', instance.base_pose), ('approach', instance.approach)):
        if pose is not None:
            setattr(message, f'has_{name}', True)
            setattr(message, name, PoseStamped(header=Header(frame_id=map_frame), pose=pose_message(pose)))
    if instance.direction is not None:
        message.has_bearing, message.bearing = True, instance.bearing
        if axes:
            message.direction = Vector3Stamped(header=Header(stamp=message.last_seen, frame_id=camera_frame),
                                               vector=vector_message(OPTICAL_POSES[axes][:3, :3] @ instance.direction))
    return message


def answer_of(message: ObjectInstance) -> Answer:
    """Its `direction` holds the bearing alone."""
    direction = np.array([-np.sin(message.bearing), 0, np.cos(message.bearing)]) if message.has_bearing else None
    return Answer(message.id, message.category, message.parent, message.score, _extent(message),
                  Time.from_msg(message.last_seen).nanoseconds, _pose(message.goal) if message.has_goal else None,
                  message.seen_now, direction, bytes(message.picture.data), message.matched_by,
                  _pose(message.approach) if message.has_approach else None, message.shortfall)


def thing_message(thing: Thing, map_frame: str) -> RememberedObject:
    message = RememberedObject(id=thing.id, score=thing.score, sightings=thing.sightings,
                               **{key: getattr(thing, key) or '' for key in _NAMES})
    _add_sighting(message, thing, map_frame)
    return message


def thing_of(message: RememberedObject) -> Thing:
    return Thing(message.id, **{key: getattr(message, key) or None for key in _NAMES}, score=message.score,
                 extent=_extent(message), sightings=message.sightings,
                 last_stamp=Time.from_msg(message.last_seen).nanoseconds, picture=bytes(message.picture.data))


def xyz(message: Any) -> list[float]:
    return [message.x, message.y, message.z]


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


def _add_sighting(message: ObjectInstance | RememberedObject, seen: Answer | Thing, map_frame: str) -> None:
    message.last_seen = Time(nanoseconds=seen.last_stamp).to_msg()
    if seen.picture:
        message.picture = _jpeg_message(seen.picture)
    # Places on the map have no stamp, which tf2 and Nav2 read as "the latest"; an old one would have left TF's cache.
    if seen.extent:
        message.has_position, message.size = True, vector_message(seen.extent.size)
        message.position = PointStamped(header=Header(frame_id=map_frame), point=point_message(seen.extent.centre))


def _extent(message: ObjectInstance | RememberedObject) -> Extent | None:
    return Extent(np.array(xyz(message.position.point)), np.array(xyz(message.size))) if message.has_position else None


def _pose(message: PoseStamped) -> Pose:
    return pose_of(xyz(message.pose.position), [*xyz(message.pose.orientation), message.pose.orientation.w])


def _jpeg_message(jpeg: bytes) -> CompressedImage:
    message = CompressedImage(format='bgr8; jpeg compressed bgr8')
    message.data.frombytes(jpeg)
    return message
