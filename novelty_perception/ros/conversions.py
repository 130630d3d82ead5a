"""The library's results to ROS messages, and boxes back."""

import math
from array import array
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseWithCovariance, Quaternion, Vector3
from numpy.typing import NDArray
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import (
    BoundingBox2D,
    Detection2D,
    Detection2DArray,
    Detection3D,
    Detection3DArray,
    ObjectHypothesis,
    ObjectHypothesisWithPose,
)

from novelty_perception.category import Category
from novelty_perception.media.pixels import invalid_image
from novelty_perception.msg import CategoryInfo, ClassifiedObject, ClassifiedObjects
from novelty_perception.results import Box, Detection, Verdict
from novelty_perception.space import poses
from novelty_perception.space.observation import Extent, Observation, Vector
from novelty_perception.space.shapes import Shape


def objects_message(header: Header, detections: Sequence[Detection], extents: Sequence[Extent | None],
                    map_frame: str) -> ClassifiedObjects:
    return ClassifiedObjects(header=header, position_frame=map_frame,
                             objects=list(map(object_message, detections, extents)))


def object_message(found: Detection, extent: Extent | None) -> ClassifiedObject:
    message = ClassifiedObject(
        verdict=int(found.verdict), category=found.category or '', parent=found.parent or '', score=float(found.score),
        objectness=float(found.objectness), track_id=int(found.track_id), box=box_message(found.box),
        matched_by=found.matched_by or '', guess=found.guess or '')
    if extent:
        message.has_position = True
        message.position, message.size = point_message(extent.centre), vector_message(extent.size)
    return message


def detections_message(header: Header, detections: Sequence[Detection]) -> Detection2DArray:
    """The Known and Unknown objects."""
    return Detection2DArray(header=header, detections=[
        Detection2D(header=header, results=[_hypothesis(found)], bbox=box_message(found.box), id=_track(found))
        for found in detections if found.verdict != Verdict.BACKGROUND])


def detections_3d_message(header: Header, detections: Sequence[Detection],
                          observation: Observation) -> Detection3DArray:
    """The Known and Unknown objects that have a position."""
    message = Detection3DArray(header=header)
    for found in detections:
        if found.verdict != Verdict.BACKGROUND and (shape := observation.shape(found)):
            one = Detection3D(header=header, results=[_hypothesis(found)], id=_track(found))
            one.results[0].pose = uncertain_pose_message(shape)
            one.bbox.center, one.bbox.size = one.results[0].pose.pose, vector_message(shape.size)
            message.detections.append(one)
    return message


def uncertain_pose_message(shape: Shape) -> PoseWithCovariance:
    return PoseWithCovariance(pose=pose_message(shape.pose), covariance=shape.covariance.ravel())


def pose_message(pose: poses.Pose) -> Pose:
    return Pose(position=point_message(pose[:3, 3]),
                orientation=Quaternion(**dict(zip('xyzw', poses.quaternion_of(pose), strict=True))))


def point_message(point: Vector) -> Point:
    return Point(x=float(point[0]), y=float(point[1]), z=float(point[2]))


def vector_message(vector: Vector) -> Vector3:
    return Vector3(x=float(vector[0]), y=float(vector[1]), z=float(vector[2]))


def image_message(image: NDArray[np.uint8], header: Header) -> Image:
    """`image` is BGR (H, W, 3)."""
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise invalid_image(f'An image must be BGR uint8 of shape (H, W, 3), not {image.dtype} of shape {image.shape}.')
    height, width = image.shape[:2]
    return Image(header=header, height=height, width=width, encoding='bgr8', step=3 * width,
                 data=array('B', image.tobytes()))


def category_message(category: Category) -> CategoryInfo:
    return CategoryInfo(name=category.name, parent=category.parent or '', aliases=list(category.aliases),
                        kept=category.kept, dropped=category.dropped, instance=category.instance)


def box_message(box: Box) -> BoundingBox2D:
    x0, y0, x1, y1 = map(float, box)
    message = BoundingBox2D(size_x=x1 - x0, size_y=y1 - y0)
    message.center.position.x, message.center.position.y = (x0 + x1) / 2, (y0 + y1) / 2
    return message


def box_corners(message: BoundingBox2D) -> Box:
    """The upright box around `message`, which may be rotated."""
    centre, theta = message.center.position, message.center.theta
    cos, sin = (abs(math.cos(theta)), abs(math.sin(theta))) if math.isfinite(theta) else (math.nan, math.nan)
    half_width = (message.size_x * cos + message.size_y * sin) / 2
    half_height = (message.size_x * sin + message.size_y * cos) / 2
    return centre.x - half_width, centre.y - half_height, centre.x + half_width, centre.y + half_height


def ros_text(text: str) -> str:
    """`text` without the undecodable bytes that a file name may bring, which a ROS string cannot hold."""
    return text.encode(errors='backslashreplace').decode()


def _hypothesis(found: Detection) -> ObjectHypothesisWithPose:
    class_id = found.category if found.verdict == Verdict.KNOWN else f'unknown:{found.parent}'
    return ObjectHypothesisWithPose(hypothesis=ObjectHypothesis(class_id=class_id, score=float(found.score)))


def _track(found: Detection) -> str:
    return str(found.track_id) if found.track_id else ''
