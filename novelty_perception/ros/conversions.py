"""The library's results to ROS messages, and boxes back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from cv_bridge import CvBridge
from numpy.typing import NDArray
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import BoundingBox2D, Detection2D, Detection2DArray, ObjectHypothesis, ObjectHypothesisWithPose

from novelty_perception.category import Category
from novelty_perception.msg import CategoryInfo, ClassifiedObject, ClassifiedObjects
from novelty_perception.results import Box, Detection, Verdict

_BRIDGE = CvBridge()


def objects_message(header: Header, detections: Sequence[Detection]) -> ClassifiedObjects:
    return ClassifiedObjects(header=header, objects=[
        ClassifiedObject(
            verdict=int(found.verdict), category=found.category or '', parent=found.parent or '',
            score=float(found.score), objectness=float(found.objectness), track_id=int(found.track_id),
            box=box_message(found.box))
        for found in detections])


def detections_message(header: Header, detections: Sequence[Detection]) -> Detection2DArray:
    """The Known and Unknown objects. An Unknown one has the class `unknown:PARENT`."""
    message = Detection2DArray(header=header)
    for found in detections:
        if found.verdict != Verdict.BACKGROUND:
            class_id = found.category if found.verdict == Verdict.KNOWN else f'unknown:{found.parent}'
            hypothesis = ObjectHypothesis(class_id=class_id, score=float(found.score))
            message.detections.append(Detection2D(
                header=header, results=[ObjectHypothesisWithPose(hypothesis=hypothesis)], bbox=box_message(found.box),
                id=str(found.track_id) if found.track_id else ''))
    return message


def image_message(image: NDArray[np.uint8], header: Header) -> Image:
    """`image` is BGR (H, W, 3)."""
    message = _BRIDGE.cv2_to_imgmsg(image, 'bgr8')
    message.header = header
    return message


def category_message(category: Category) -> CategoryInfo:
    kept = sum(example.dropped is None for example in category.examples)
    return CategoryInfo(name=category.name, parent=category.parent or '', aliases=list(category.aliases),
                        kept=kept, dropped=len(category.examples) - kept)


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


def stamp_nanoseconds(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def ros_text(text: str) -> str:
    """`text` without the undecodable bytes that a file name may bring, which a ROS string cannot hold."""
    return text.encode(errors='backslashreplace').decode()
