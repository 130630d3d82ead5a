"""The `image` subscription, fitted to whatever the camera publishes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from rclpy.clock import Clock, ClockType
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image

Frame: TypeAlias = Image | CompressedImage

SILENCE_SECONDS = 5.0
_TYPES = {'sensor_msgs/msg/Image': Image, 'sensor_msgs/msg/CompressedImage': CompressedImage}


@dataclass(frozen=True)
class _Source:
    topic: str
    message_type: type
    reliable: bool


class Camera:
    """Calls `on_frame` with each frame, on the executor's thread.

    A best-effort subscriber hears every camera, but loses a large frame whenever one of its many packets is lost.
    So the subscription is reliable unless a publisher is not.
    """

    def __init__(self, node: Node, on_frame: Callable[[Frame], None]) -> None:
        self._node = node
        self._on_frame = on_frame
        self._remapped_topic = node.resolve_topic_name('image')
        self._newest: tuple[Frame | None, float] = (None, time.monotonic())  # and when it came
        self._source = self._published_source() or _Source(self._remapped_topic, Image, reliable=True)
        self._subscription = self._subscribe()
        self._timer = node.create_timer(0.5, self._follow_publishers, clock=Clock(clock_type=ClockType.STEADY_TIME))

    @property
    def topic(self) -> str:
        return self._source.topic

    def newest(self) -> Frame | None:
        """The last frame, unless the camera has since fallen silent."""
        frame, arrival = self._newest
        return frame if time.monotonic() - arrival < SILENCE_SECONDS else None

    def silence(self) -> str:
        """The likely reason why no frames come, as a sentence."""
        published = {info.topic_type for info in self._node.get_publishers_info_by_topic(self.topic)}
        if published & _TYPES.keys():
            return (f'{self.topic} has a publisher, but no frame has come for {time.monotonic() - self._newest[1]:.0f} '
                    's; the camera may be stalled, or large best-effort frames may be getting lost.')
        if published:
            return f'{self.topic} carries {min(published)}, not an Image or a CompressedImage.'
        own = self._node.get_fully_qualified_name() + '/'
        others = [name for name, types in self._node.get_topic_names_and_types()
                  if _TYPES.keys() & types and not name.startswith(own) and self._node.count_publishers(name)]
        advice = f'remap image to one of {", ".join(sorted(others)[:5])}' if others else 'start the camera'
        return f'Nothing publishes {self.topic}; {advice}.'

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._subscription)

    def _published_source(self) -> _Source | None:
        # Remapping `image` does not move `image/compressed`, so look beside the remapped name.
        for topic in (self._remapped_topic, f'{self._remapped_topic}/compressed'):
            publishers = self._node.get_publishers_info_by_topic(topic)
            for name, message_type in _TYPES.items():
                offers = {info.qos_profile.reliability for info in publishers if info.topic_type == name}
                if offers:
                    return _Source(topic, message_type, reliable=offers == {ReliabilityPolicy.RELIABLE})
        return None

    def _follow_publishers(self) -> None:
        source = self._published_source()
        if source and source != self._source:
            self._node.destroy_subscription(self._subscription)
            self._source = source
            self._subscription = self._subscribe()

    def _subscribe(self) -> Subscription:
        reliability = ReliabilityPolicy.RELIABLE if self._source.reliable else ReliabilityPolicy.BEST_EFFORT
        return self._node.create_subscription(
            self._source.message_type, self.topic, self._receive, QoSProfile(depth=1, reliability=reliability),
            # rclpy's warning about incompatible QoS would mislead: the next timer tick cures it.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False))

    def _receive(self, frame: Frame) -> None:
        self._newest = (frame, time.monotonic())
        self._on_frame(frame)
