"""Frames in, objects out, for as long as the node is active."""

import time
import traceback
from collections import deque
from dataclasses import dataclass

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from novelty_perception.api import Perception
from novelty_perception.errors import NoveltyError
from novelty_perception.media.drawing import draw_detections
from novelty_perception.media.ros_images import decode_image_message
from novelty_perception.msg import ClassifiedObjects
from novelty_perception.ros.camera import SILENCE_SECONDS, Camera, Frame
from novelty_perception.ros.conversions import box_corners, detections_message, image_message, objects_message
from novelty_perception.ros.diagnostics import ERROR, OK, WARN, Health
from novelty_perception.ros.frame_worker import FrameWorker
from novelty_perception.ros.stamp_matcher import StampMatcher
from novelty_perception.stream import Stream

Job = tuple[Frame, Detection2DArray | None]


@dataclass(frozen=True)
class Outputs:
    """The publishers. They outlive the pipeline, so subscribers stay connected while the node is inactive."""

    objects: Publisher
    detections: Publisher
    overlay: Publisher

    @classmethod
    def of(cls, node: Node) -> 'Outputs':
        # A depth of 1, so that nothing old is kept for a slow subscriber.
        return cls(node.create_publisher(ClassifiedObjects, '~/objects', 1),
                   node.create_publisher(Detection2DArray, '~/detections', 1),
                   node.create_publisher(Image, '~/overlay', 1))


class Pipeline:
    def __init__(self, node: Node, perception: Perception, outputs: Outputs) -> None:
        self._node = node
        self._perception = perception
        self._outputs = outputs
        self._failure: tuple[str, float] = ('', -float('inf'))  # the last one, and when
        self._finished: deque[float] = deque(maxlen=1000)  # when each recent frame was published
        self._frame_seconds = 0.0
        self._last_offer = time.monotonic()
        self._matcher = StampMatcher()
        self._stream = Stream(perception)
        self._oldest_verdict = 0.0  # seconds, since the last health report
        self.worker: FrameWorker[Job] = FrameWorker(self._examine_or_report, perception.settings.max_rate)
        self.camera = Camera(node, self._on_frame)
        self._proposals = node.create_subscription(
            Detection2DArray, 'proposals', self._on_proposals, qos_profile_sensor_data)

    def close(self) -> None:
        """Nothing is published once this returns."""
        self.worker.stop()
        self.camera.close()
        self._node.destroy_subscription(self._proposals)
        self.worker.join()
        self._stream.close()

    def health(self) -> Health:
        now = time.monotonic()
        rate = sum(now - moment < SILENCE_SECONDS for moment in self._finished.copy()) / SILENCE_SECONDS
        values = {'topic': self.camera.topic, 'boxes from': 'proposals' if self._has_proposer() else 'the frame',
                  'results per second': f'{rate:.1f}', 'milliseconds per frame': f'{self._frame_seconds * 1000:.0f}',
                  'oldest verdict in seconds': f'{self._oldest_verdict:.2f}', 'looks': str(self._stream.looks)}
        self._oldest_verdict = 0.0
        failure, failed_at = self._failure
        if now - failed_at < SILENCE_SECONDS:
            return Health(ERROR, failure, values)
        if self.camera.newest() is None:
            return Health(WARN, self.camera.silence(), values)
        if self._has_proposer() and now - self._last_offer > SILENCE_SECONDS:
            return Health(WARN, f'{self._proposals.topic_name} has a publisher, but no message on it carries the '
                          f'stamp of a recent frame of {self.camera.topic}.', values)
        return Health(OK, 'Frames are arriving.', values)

    def _has_proposer(self) -> bool:
        return bool(self._node.count_publishers(self._proposals.topic_name))

    def _on_frame(self, frame: Frame) -> None:
        if self._has_proposer():
            self._offer(self._matcher.add_frame(frame))
        else:
            self._matcher.clear()
            self._offer((frame, None))

    def _on_proposals(self, proposals: Detection2DArray) -> None:
        self._offer(self._matcher.add_proposals(proposals))

    def _offer(self, job: Job | None) -> None:
        if job:
            self._last_offer = time.monotonic()
            self.worker.offer(job)

    def _examine_or_report(self, job: Job) -> None:
        try:
            self._examine(*job)
        except Exception as error:  # no frame may stop the node
            expected = isinstance(error, NoveltyError)
            topics = self.camera.topic + (f' with {self._proposals.topic_name}' if job[1] else '')
            failure = f'Skipped a frame of {topics}: {error if expected else repr(error)}'
            self._failure = (failure, time.monotonic())
            self._node.get_logger().error(
                failure if expected else f'{failure}\n{traceback.format_exc()}', throttle_duration_sec=10)

    def _examine(self, frame: Frame, proposals: Detection2DArray | None) -> None:
        start = time.monotonic()
        image = decode_image_message(frame)
        if proposals is None:
            detections = self._stream.detect(image)
            self._oldest_verdict = max(self._oldest_verdict, self._stream.age)
        else:
            boxes = [box_corners(each.bbox) for each in proposals.detections]
            detections = self._perception.detect(image, proposals=boxes)
        self._outputs.objects.publish(objects_message(frame.header, detections))
        self._outputs.detections.publish(detections_message(frame.header, detections))
        if self._outputs.overlay.get_subscription_count():
            self._outputs.overlay.publish(image_message(draw_detections(image, detections), frame.header))
        self._finished.append(time.monotonic())
        self._frame_seconds = self._finished[-1] - start
