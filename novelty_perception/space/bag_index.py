"""All that a bag holds for one camera but the pixels: its frames' stamps, its calibration and its transforms."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from novelty_perception.media.bag_files import CALIBRATION, IMAGES, TRANSFORMS, Message
from novelty_perception.media.ros_headers import frame_id_of, stamp_nanoseconds
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings
from novelty_perception.space.camera_axes import is_named_optical
from novelty_perception.space.links import child_of, with_ancestors
from novelty_perception.space.tf_topics import is_static_topic, named_tf_topics, own_tf_topics
from novelty_perception.space.timeline import RecorderClock, Timeline
from novelty_perception.space.transform_log import TransformLog

if TYPE_CHECKING:
    from novelty_perception.media.bags import Bag


class IndexedFrame(NamedTuple):
    header: Any  # None if the message is damaged
    arrival: int  # nanoseconds, on a RecorderClock


class BagIndex:
    """Reads the bag twice: first for the shape of its TF tree, so that it then keeps only the links that matter."""

    def __init__(self, bag: 'Bag', depth_topic: str, tf_topics: Sequence[str], settings: Settings,
                 progress: Progress) -> None:
        self._bag, self._depth_topic, self._progress = bag, depth_topic, progress
        self.infos: dict[str, Any] = {}  # each topic's CameraInfo
        self.frames: list[IndexedFrame] = []
        self.depths = Timeline()
        self.depth_numbers: list[int] = []  # for each row of `depths`, its number among the topic's messages
        self.transforms = TransformLog()
        self._camera_frames: set[str] = set()
        self._links: dict[str, set[tuple[str, str]]] = defaultdict(set)  # by topic
        self._beginnings: dict[str, bytes] = {}  # a digest of each topic's first message
        self._read_tree()
        ends = {*self._camera_frames, settings.map_frame.lstrip('/')}
        self.tf_topics = (named_tf_topics(self._links, tf_topics) if tf_topics
                          else own_tf_topics(self._links, ends, bag.topic, bag.image_topics))
        self.unused_tf_topics = sorted(self._links.keys() - self.tf_topics)
        links = [link for topic in self.tf_topics for link in self._links[topic]]
        optical = {child for _, child in links if is_named_optical(child)}  # they show the axes of a frame beside them
        self._read_samples(with_ancestors({*ends, *optical, settings.base_frame.lstrip('/')}, links))

    def fingerprint(self) -> str:
        """The same for a copy of the recording, and for each camera of its robot."""
        topics = self.tf_topics or [self._bag.topic]
        return sha256(b''.join(self._beginnings.get(topic, b'') for topic in topics)).hexdigest()

    def _read_tree(self) -> None:
        for message, fields in self._messages('reading the bag', (*IMAGES, CALIBRATION, TRANSFORMS)):
            if fields is None:
                continue
            if message.topic not in self._beginnings:
                self._beginnings[message.topic] = sha256(f'{message.recorded} '.encode() + message.data).digest()
            if message.type == TRANSFORMS:
                self._links[message.topic].update((frame_id_of(one), child_of(one)) for one in fields.transforms)
            elif message.type == CALIBRATION:
                # ROS 1 writes K, D and P.
                self.infos[message.topic] = SimpleNamespace(**{key.lower(): one for key, one in vars(fields).items()})
            else:
                self._camera_frames.add(frame_id_of(fields))

    def _read_samples(self, children: Collection[str]) -> None:
        clock, depth_count = RecorderClock(), 0
        for message, fields in self._messages('reading the poses', (*IMAGES, TRANSFORMS)):
            topic = message.topic
            if topic == self._bag.topic:
                self.frames.append(IndexedFrame(fields and fields.header, clock.arrival(topic, message.recorded)))
            elif topic == self._depth_topic:
                if fields:
                    self.depths.add(stamp_nanoseconds(fields), clock.arrival(topic, message.recorded))
                    self.depth_numbers.append(depth_count)
                depth_count += 1
            elif fields and topic in self.tf_topics:
                static = is_static_topic(topic)
                for transform in fields.transforms:
                    if (child := child_of(transform)) in children:
                        self.transforms.add(transform, clock.arrival((child, static), message.recorded), static=static)

    def _messages(self, stage: str, kinds: Sequence[str]) -> Iterator[tuple[Message, Any]]:
        done = 0
        for message, fields in self._bag.decoded(kinds, (self._bag.topic, self._depth_topic)):
            if message.topic == self._bag.topic:
                done += 1
                self._progress.step(stage, min(done, self._bag.length), self._bag.length)
            yield message, fields
