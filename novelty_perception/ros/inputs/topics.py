"""Subscriptions that fit themselves to whatever a camera publishes."""

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from rclpy.clock import Clock, ClockType
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rclpy.timer import Timer
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from novelty_perception.media.ros_images import REPUBLISH, UNDECODED_TRANSPORTS
from novelty_perception.space.rig import TRANSPORTS, info_topic_of

ImageMessage: TypeAlias = Image | CompressedImage

SILENCE_SECONDS = 5.0
# With a history of 1, a frame whose lost packets are being sent again is displaced by the next. No lag builds up,
# since the executor only passes frames on.
_HISTORY = 5
_TICK = 0.5  # seconds between looks at the publishers
# The OAK-D calls its depth "stereo".
_DEPTH_TOPIC = re.compile(r'depth|/stereo/(image_raw|camera_info)')
_USUAL_TOPIC = re.compile(r'aligned|registered|/rgb/|/color/')


@dataclass(frozen=True)
class _Source:
    topic: str
    message_type: type
    reliable: bool = True
    latched: bool = False


def steady_timer(node: Node, seconds: float, tick: Callable[[], None]) -> Timer:
    """One that also runs while a simulation is paused."""
    return node.create_timer(seconds, tick, clock=Clock(clock_type=ClockType.STEADY_TIME))


class Input:
    """Listens to the first of `topics` that is published, and calls `on_message` on the executor's thread.

    A best-effort subscriber hears every camera, but loses a large frame whenever one of its many packets is lost.
    So the subscription is reliable unless a publisher is not.

    A Discovery Server tells a client only of the topics that it uses. So this subscribes to all of `topics` until one
    is published, and from then on to that one and those before it, which cost nothing since nobody publishes them.
    """

    _changed_at = 0.0  # when any input of this process last began or ended a subscription

    def __init__(self, node: Node, name: str, topics: Sequence[str], types: Mapping[str, type],
                 on_message: Callable[[Any], None]) -> None:
        self._node, self._name, self._topics, self._types, self._on_message = node, name, topics, types, on_message
        self.last: Any = None
        self._heard_at = time.monotonic()
        self.topic, self.is_published = topics[0], False
        self._subscriptions: dict[_Source, Subscription] = {}
        self._wanted: list[_Source] = []
        self._follow_publishers()
        self._timer = steady_timer(node, _TICK, self._follow_publishers)

    @property
    def is_remapped(self) -> bool:
        return bool(self._node.resolve_topic_name(self._name, only_expand=True) != self._topics[0])

    def silent_for(self) -> float:
        """Seconds."""
        return time.monotonic() - self._heard_at

    def newest(self) -> Any:
        """The last message, unless the topic has since fallen silent."""
        return self.last if self.silent_for() < SILENCE_SECONDS else None

    def silence(self) -> str:
        """The likely reason why nothing comes, as a sentence."""
        published = {info.topic_type for info in self._node.get_publishers_info_by_topic(self.topic)}
        if published & self._types.keys():
            return (f'{self.topic} has a publisher, but no frame has come for {self.silent_for():.0f} s; the camera '
                    'may be stalled, or its frames too large for its DDS buffers (see docs/troubleshooting.md).')
        if published:
            return f'{self.topic} carries {min(published)}, not {" or ".join(self._types)}.'
        for topic in (f'{self.topic}/{transport}' for transport in UNDECODED_TRANSPORTS):
            if self._node.count_publishers(topic):
                return f'Nothing publishes {self.topic}, and {topic} cannot be decoded; {REPUBLISH}.'
        others = ', '.join(self._likely_topics()[:5])
        advice = f'remap {self._name} to one of {others}' if others else f'start the camera, or remap {self._name}'
        return f'Nothing publishes {self.topic}; {advice}.'

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        for source in list(self._subscriptions):
            self._unsubscribe(source)

    def _likely_topics(self) -> list[str]:
        """The published topics that the user may have meant, best first."""
        own, wants_depth = self._node.get_fully_qualified_name() + '/', 'depth' in self._name
        names = {name for name, types in self._node.get_topic_names_and_types()
                 if self._types.keys() & types and not name.startswith(own) and self._node.count_publishers(name)
                 and (_DEPTH_TOPIC.search(name) or not wants_depth)}
        names -= {name + transport for name in names for transport in TRANSPORTS}
        names = {name for name in names if name.rpartition('/')[2] not in UNDECODED_TRANSPORTS}
        return sorted(names, key=lambda name: (bool(_DEPTH_TOPIC.search(name)), not _USUAL_TOPIC.search(name), name))

    def _published_source(self, topic: str) -> _Source | None:
        publishers = self._node.get_publishers_info_by_topic(topic)
        for name, message_type in self._types.items():
            if offers := [info.qos_profile for info in publishers if info.topic_type == name]:
                return _Source(topic, message_type,
                               all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers),
                               all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers))
        return None

    def _awaited_source(self, topic: str) -> _Source:
        """As it was last published, or else by a guess. A wrong one still brings the publisher to light."""
        types = list(self._types.values())
        guess = _Source(topic, types[-1] if topic.endswith(TRANSPORTS) else types[0])
        return next((source for source in self._wanted if source.topic == topic), guess)

    def _follow_publishers(self) -> None:
        sources, published = [], None
        for topic in self._topics:
            published = self._published_source(topic)
            sources.append(published or self._awaited_source(topic))
            if published:
                break
        self.topic, self.is_published = published.topic if published else self._topics[0], published is not None
        self._wanted = sources
        # When a subscription ends, Fast DDS 2.14's Discovery Server drops whatever it has yet to pass on about that
        # process's other subscriptions. So they end one at a time, and never just after one has begun.
        for source in self._subscriptions.keys() - sources:
            if time.monotonic() - Input._changed_at > _TICK / 2:
                self._unsubscribe(source)
        self._subscribe(sources - self._subscriptions.keys())

    def _unsubscribe(self, source: _Source) -> None:
        self._node.destroy_subscription(self._subscriptions.pop(source))
        Input._changed_at = time.monotonic()

    def _subscribe(self, sources: Iterable[_Source]) -> None:
        for source in sources:
            if any(old.topic == source.topic and old.message_type != source.message_type
                   for old in self._subscriptions):
                continue  # a topic cannot have two types at once, so this waits for the old subscription to end
            qos = QoSProfile(
                depth=_HISTORY,
                reliability=ReliabilityPolicy.RELIABLE if source.reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if source.latched else DurabilityPolicy.VOLATILE)
            self._subscriptions[source] = self._node.create_subscription(
                source.message_type, source.topic, partial(self._receive, source), qos,
                # rclpy's warning about incompatible QoS would mislead: the next timer tick cures it.
                event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False))
            Input._changed_at = time.monotonic()

    def _receive(self, source: _Source, message: Any) -> None:
        if source.topic != self.topic:
            self._follow_publishers()
        if source.topic == self.topic and source in self._wanted:
            self.last, self._heard_at, self.is_published = message, time.monotonic(), True
            self._on_message(message)


def image_input(node: Node, name: str, transport: str, on_frame: Callable[[ImageMessage], None]) -> Input:
    """Remapping `image` does not move `image/compressed`, so that is looked for beside the remapped name."""
    topic = node.resolve_topic_name(name)
    types = {'sensor_msgs/msg/Image': Image, 'sensor_msgs/msg/CompressedImage': CompressedImage}
    beside = [] if topic.endswith(TRANSPORTS) else [f'{topic}/{transport}']
    return Input(node, name, (topic, *beside), types, on_frame)


def calibration_input(node: Node, name: str, image_name: str) -> Input:
    """Drivers publish `camera_info` beside the image, so it is found there without a remapping of its own."""
    topic, unmapped = node.resolve_topic_name(name), node.resolve_topic_name(name, only_expand=True)
    beside = [info_topic_of(node.resolve_topic_name(image_name))] * (topic == unmapped)
    topics = list(dict.fromkeys((topic, *beside)))
    return Input(node, name, topics, {'sensor_msgs/msg/CameraInfo': CameraInfo}, lambda _: None)
