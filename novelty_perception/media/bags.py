"""Frames from a ROS bag (MCAP, SQLite or ROS 1), read without ROS."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.frame import Frame
from novelty_perception.media.ros_images import decode_image_message

_IMAGE_TYPES = ('sensor_msgs/msg/Image', 'sensor_msgs/msg/CompressedImage')


class Bag:
    """One image topic of a bag: `topic`, or else the only camera in it."""

    def __init__(self, path: Path, topic: str | None) -> None:
        self._path = path
        with self._opened() as reader:
            counts = {name: info.msgcount for name, info in sorted(reader.topics.items())
                      if info.msgtype in _IMAGE_TYPES and info.msgcount}
            if not counts:
                raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The bag {path} holds no image.')
            if topic is None:
                choices = _cameras(reader, list(counts)) or list(counts)
            else:
                choices = [name for name in counts if name.lstrip('/') == topic.lstrip('/')]
            if len(choices) != 1:
                cause = 'several cameras' if choices else f'no image on {topic}'
                raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                                   f'The bag {path} has {cause}; give --topic one of {", ".join(choices or counts)}.')
            self._topic = choices[0]
            self.length = counts[self._topic]

    def frames(self, every: int) -> Iterator[Frame | NoveltyError]:
        with self._opened() as reader:
            for number, (connection, _, data) in enumerate(reader.messages(reader.topics[self._topic].connections)):
                if number % every:
                    continue
                message = reader.deserialize(data, connection.msgtype)
                stamp = message.header.stamp  # type: ignore[attr-defined]
                try:
                    yield Frame(self._path, decode_image_message(message), number, stamp.sec + stamp.nanosec / 1e9)
                except NoveltyError as error:
                    yield NoveltyError(error.code, f'Frame {number} of {self._topic} in {self._path}: {error}')

    @contextmanager
    def _opened(self) -> Iterator[AnyReader]:
        try:
            # Bags from before Iron hold no message definitions.
            with AnyReader([self._path], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as reader:
                yield reader
        except NoveltyError:
            raise
        except Exception as error:  # each storage format and compressor has its own ways to fail
            cause = ' '.join(str(error).split()).rstrip('.')
            raise NoveltyError(ErrorCode.INVALID_IMAGE, f'The bag {self._path} cannot be read ({cause}).') from error


def _cameras(reader: AnyReader, topics: list[str]) -> list[str]:
    """The topics that hold pictures and not depth, without the compressed copies of raw ones."""
    cameras = []
    for topic in topics:
        connection, _, data = next(reader.messages(reader.topics[topic].connections))
        try:
            decode_image_message(reader.deserialize(data, connection.msgtype))
        except NoveltyError:
            continue
        if topic.removesuffix('/compressed') not in cameras:
            cameras.append(topic)
    return cameras
