"""Frames in, objects out, for as long as the node is active."""

import time
from collections import deque
from dataclasses import dataclass

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.drawing import draw_detections
from novelty_perception.media.ros_images import decode_image_message
from novelty_perception.memory import Memory
from novelty_perception.msg import ClassifiedObjects
from novelty_perception.ros.conversions import (
    box_corners,
    detections_3d_message,
    detections_message,
    image_message,
    objects_message,
)
from novelty_perception.ros.diagnostics import ERROR, OK, WARN, Failures, Health
from novelty_perception.ros.frame_worker import FrameWorker
from novelty_perception.ros.inputs.projector import Projector
from novelty_perception.ros.inputs.stamp_matcher import Pair, StampMatcher
from novelty_perception.ros.inputs.synchroniser import Job, Synchroniser
from novelty_perception.ros.inputs.topics import SILENCE_SECONDS, ImageMessage, image_input
from novelty_perception.ros.mapper import Mapper
from novelty_perception.space.observation import Observation
from novelty_perception.space.upright import Upright
from novelty_perception.stream import Stream


@dataclass(frozen=True)
class Outputs:
    """The publishers. They outlive the pipeline, so subscribers stay connected while the node is inactive."""

    objects: Publisher
    detections: Publisher
    detections_3d: Publisher
    overlay: Publisher
    markers: Publisher

    @classmethod
    def of(cls, node: Node) -> 'Outputs':
        # A depth of 1, so that nothing old is kept for a slow subscriber.
        return cls(node.create_publisher(ClassifiedObjects, '~/objects', 1),
                   node.create_publisher(Detection2DArray, '~/detections', 1),
                   node.create_publisher(Detection3DArray, '~/detections_3d', 1),
                   node.create_publisher(Image, '~/overlay', 1),
                   node.create_publisher(MarkerArray, '~/markers', 1))


class Pipeline:
    def __init__(self, node: Node, perception: Perception, memory: Memory, outputs: Outputs) -> None:
        self._node = node
        self._perception = perception
        self._memory = memory
        self._outputs = outputs
        self.failures = Failures(node)
        self._finished: deque[float] = deque(maxlen=1000)  # when each recent frame was published
        self._frame_seconds = 0.0
        self._last_offer = time.monotonic()
        self._matcher = StampMatcher()
        self._stream, self._upright = Stream(perception), Upright()
        self.turns = 0  # that made the last frame upright
        self._newest: tuple[Header, Observation] | None = None
        self._oldest_verdict = 0.0  # seconds, since the last health report
        self.worker: FrameWorker[Job] = FrameWorker(self._examine_or_report, perception.settings.max_rate)
        self.mapper = Mapper(node, perception, memory, outputs.markers)
        self.camera = image_input(node, 'image', 'compressed', self._on_frame)
        self.projector: Projector = Projector(
            node, self.camera, lambda: perception.settings, lambda: self._synchroniser.poll())
        self._synchroniser: Synchroniser = Synchroniser(node, self.projector, self.worker.offer)
        self._proposals = node.create_subscription(
            Detection2DArray, 'proposals', self._on_proposals, qos_profile_sensor_data)

    def stop(self) -> None:
        """Take up no more work. Any thread."""
        self.worker.stop()
        self.mapper.stop()

    def close(self) -> None:
        """Nothing is published once this returns."""
        self.stop()
        self.camera.close()
        self.projector.close()
        self._synchroniser.close()
        self._node.destroy_subscription(self._proposals)
        self.worker.join()
        self.mapper.close()
        self._stream.close()

    def health(self) -> Health:
        now = time.monotonic()
        rate = sum(now - moment < SILENCE_SECONDS for moment in self._finished.copy()) / SILENCE_SECONDS
        values = {'topic': self.camera.topic, 'boxes from': 'proposals' if self._has_proposer() else 'the frame',
                  'results per second': f'{rate:.1f}', 'milliseconds per frame': f'{self._frame_seconds * 1000:.0f}',
                  'oldest verdict in seconds': f'{self._oldest_verdict:.2f}',
                  'looks': str(self._stream.keyframes)}
        self._oldest_verdict = 0.0
        if failure := self.failures.recent():
            return Health(ERROR, str(failure), values)
        if self.camera.newest() is None:
            return Health(WARN, self.camera.silence(), values)
        if self._has_proposer() and now - self._last_offer > SILENCE_SECONDS:
            return Health(WARN, f'{self._proposals.topic_name} has a publisher, but no message on it carries the '
                          f'stamp of a recent frame of {self.camera.topic}.', values)
        return Health(OK, 'Frames are arriving.', values)

    def newest(self) -> tuple[Header, Observation]:
        """The last frame that was examined. Raises NO_FRAME if the camera has fallen silent."""
        if self._newest is None or self.camera.newest() is None:
            raise NoveltyError(ErrorCode.NO_FRAME, self.camera.silence())
        return self._newest

    def _has_proposer(self) -> bool:
        return bool(self._node.count_publishers(self._proposals.topic_name))

    def _on_frame(self, frame: ImageMessage) -> None:
        if self._has_proposer():
            self._offer(self._matcher.add_frame(frame))
        else:
            self._matcher.clear()
            self._offer((frame, None))

    def _on_proposals(self, proposals: Detection2DArray) -> None:
        self._offer(self._matcher.add_proposals(proposals))

    def _offer(self, pair: Pair | tuple[ImageMessage, None] | None) -> None:
        if pair:
            self._last_offer = time.monotonic()
            self._synchroniser.add(*pair)

    def _examine_or_report(self, job: Job) -> None:
        try:
            self._examine(job)
        except Exception as error:  # no frame may stop the node
            topics = self.camera.topic + (f' with {self._proposals.topic_name}' if job.proposals else '')
            self.failures.report(f'Skipped a frame of {topics}', error)

    def _examine(self, job: Job) -> None:
        start, header, map_frame = time.monotonic(), job.frame.header, self._perception.settings.map_frame
        image = decode_image_message(job.frame)
        observation = self.projector.observe(image, job.frame, job.depth)
        turns = self.turns = self._upright.turns(self.projector.attitude(job.frame, observation))
        self._newest = header, observation
        boxes = None if job.proposals is None else [box_corners(each.bbox) for each in job.proposals.detections]
        tracked = self._stream.detect(image, proposals=boxes, turns=turns, frame=observation)
        self._oldest_verdict = max(self._oldest_verdict, self._stream.age)
        detections = self._memory.corrected(tracked, keep_order=boxes is not None)
        extents = [observation.locate(observation.fractions(found.box)) for found in detections]
        self._outputs.objects.publish(objects_message(header, detections, extents, map_frame))
        self._outputs.detections.publish(detections_message(header, detections))
        if observation.is_placed and self._outputs.detections_3d.get_subscription_count():
            self._outputs.detections_3d.publish(
                detections_3d_message(Header(stamp=header.stamp, frame_id=map_frame), detections, observation))
        if self._outputs.overlay.get_subscription_count():
            self._outputs.overlay.publish(image_message(draw_detections(image, detections), header))
        self.mapper.offer(self._stream.measured, turns)
        self._finished.append(time.monotonic())
        self._frame_seconds = self._finished[-1] - start
