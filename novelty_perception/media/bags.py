"""Frames from a ROS bag, read without ROS. The storage files are read directly, since metadata.yaml may be lost."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media import bag_files
from novelty_perception.media.bag_files import Message
from novelty_perception.media.frame import Frame
from novelty_perception.media.pixels import invalid_image
from novelty_perception.media.ros_depth import decode_depth_message
from novelty_perception.media.ros_images import REPUBLISH, check_transport, decode_image_message

_WHOLE_FRAMES = 'The frames that are whole are used.'


class Bag:
    """One image topic of a bag: `topic`, or else the only camera in it. `files` are its storage files."""

    def __init__(self, path: Path, files: Sequence[Path], topic: str | None) -> None:
        self._path = path
        self._files, self.warnings = _in_order(path, files)
        self._counts: Counter[str] = Counter()
        self._first: dict[str, Message] = {}
        self._damaged: set[Path] = set()
        for file in self._files:
            try:
                self._survey(file)
            except Exception as error:  # each storage format and compressor has its own ways to fail
                self._damaged.add(file)
                self.warnings.append(_fault(file, error))
        if not self._first and self.warnings:
            raise invalid_image(f'No frame can be read. {self.warnings[0]}')
        if not self._first:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The bag {path} holds no image; record a topic of type '
                               'sensor_msgs/Image or CompressedImage.')
        self.warnings = [f'{warning} {_WHOLE_FRAMES}' for warning in self.warnings]
        self.image_topics = sorted(self._first)
        # By topic, why its transport cannot be decoded.
        self._undecoded = {name: f'{name}: {fault}' for name in self.image_topics
                           if (fault := _transport_fault(self._first[name]))}
        self.topic = self._chosen(topic)
        self.length = self._counts[self.topic]

    def frames(self, every: int) -> Iterator[Frame | NoveltyError]:
        number = -1
        for file in self._files:
            try:
                with bag_files.opened(file) as storage:
                    for message in storage.messages():
                        number += message.topic == self.topic
                        if message.topic == self.topic and not number % every:
                            yield self._frame(message, number)
            except Exception as error:
                if file not in self._damaged:
                    yield invalid_image(_fault(file, error))

    def depth_topic(self, topic: str | None) -> str:
        """`topic`, or else the only depth in it; of several, the one that is aligned to the colour."""
        depths = [name for name in sorted(self._first) if _decodes(self._first[name], decode_depth_message)
                  and name != self.topic]
        depths = [name for name in depths if name.rpartition('/')[0] not in depths]  # a raw one's compressed copy
        aligned = [name for name in depths if re.search('aligned|registered', name)]
        choices = ([name for name in self._first if name.lstrip('/') == topic.lstrip('/')] if topic
                   else aligned or depths)
        self._refuse_if_undecoded(choices or ([] if topic else [*filter(_is_named_depth, self._undecoded)]))
        if len(choices) != 1 or choices == [self.topic]:
            cure = f'give --depth-topic one of {", ".join(depths)}' if depths else 'record one of 16UC1 or 32FC1'
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The bag {self._path} has '
                               f'{"several depth images" if len(choices) > 1 else "no such depth image"}; {cure}.')
        return choices[0]

    def decoded(self, kinds: Sequence[str], image_topics: Sequence[str]) -> Iterator[tuple[Message, Any]]:
        """Each message of these types with its fields, or with None if it is damaged. Of images, only these topics'.

        A file that turns out to be damaged gives its whole messages, and is added to `warnings`.
        """
        for file in self._files:
            try:
                with bag_files.opened(file) as storage:
                    for message in storage.messages(kinds):
                        if message.type not in bag_files.IMAGES or message.topic in image_topics:
                            yield message, _decodes(message, lambda own: None)
            except Exception as error:
                if file not in self._damaged:
                    self._damaged.add(file)
                    self.warnings.append(f'{_fault(file, error)} {_WHOLE_FRAMES}')

    def _survey(self, file: Path) -> None:
        """Count the file's images and note each topic's first. Only a file with no index is read to its end."""
        with bag_files.opened(file) as storage:
            indexed = None
            with suppress(Exception):  # reading the messages finds the same damage, after those that are whole
                indexed = storage.counts()
            self._counts += indexed or Counter()
            messages = storage.messages(bag_files.PICTURES)
            while (indexed is None or self._counts.keys() - self._first.keys()) and (message := next(messages, None)):
                self._first.setdefault(message.topic, message)
                self._counts[message.topic] += indexed is None

    def _chosen(self, topic: str | None) -> str:
        topics = self.image_topics
        if topic is not None:
            choices = [name for name in topics if name.lstrip('/') == topic.lstrip('/')]
        elif not (choices := _cameras(self._first)):
            # A camera's first message may be damaged, or its transport may be one that is not decoded.
            choices = [name for name in topics if not _decodes(self._first[name], decode_depth_message)]
            if not choices:
                raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The bag {self._path} holds only depth, on '
                                   f'{", ".join(topics)}; record the colour images too.')
        self._refuse_if_undecoded(choices)
        if len(choices) != 1:
            cause = 'several cameras' if choices else f'no image on {topic}'
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               f'The bag {self._path} has {cause}; give --topic one of {", ".join(choices or topics)}.')
        return choices[0]

    def _refuse_if_undecoded(self, choices: Sequence[str]) -> None:
        if choices and all(name in self._undecoded for name in choices):
            first = min(choices, key=_is_named_depth)
            raise invalid_image(f'The bag {self._path} cannot be read on {self._undecoded[first]}')

    def _frame(self, message: Message, number: int) -> Frame | NoveltyError:
        try:
            image, stamp = _decoded(message)
        except NoveltyError as error:
            return NoveltyError(error.code, f'Frame {number} of {self.topic} in {self._path}: {error}')
        return Frame(self._path, image, number, stamp)


def _in_order(path: Path, files: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """The files in the order of recording, and a sentence for each file in metadata.yaml that is missing."""
    # Playing a compressed bag leaves an unpacked copy beside each file. That copy is the one that is read.
    by_name = {file.name.removesuffix('.zstd'): file for file in sorted(files, reverse=True)}
    names = sorted(by_name, key=lambda name: re.sub(r'\d+', lambda number: number[0].zfill(20), name))
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        metadata = yaml.safe_load((path / 'metadata.yaml').read_bytes())['rosbag2_bagfile_information']
        listed = [Path(name).name.removesuffix('.zstd') for name in metadata['relative_file_paths']]
        names = listed if by_name.keys() & listed else names  # the files may have been renamed
    return ([by_name[name] for name in names if name in by_name],
            [f'{path / name} is missing; copy the whole bag.' for name in names if name not in by_name])


def _fault(file: Path, error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        cure = '; it is unpacked into TMPDIR, which needs room for it' if file.suffix == '.zstd' else ''
        return f'{file} cannot be read: {error.strerror}{cure}.'
    return f'{file} is cut short, damaged or not a bag; {bag_files.storage_type(file).cure}.'


def _decoded(message: Message) -> tuple[NDArray[np.uint8], float]:
    """The BGR picture, and its header's stamp in seconds."""
    try:
        image = message.deserialized()
    except Exception as error:  # as many kinds as there are ways to damage the bytes
        raise invalid_image('The message is damaged.') from error
    return decode_image_message(image), image.header.stamp.sec + image.header.stamp.nanosec / 1e9


def _decodes(message: Message, decode: Callable[[Any], object]) -> Any:
    """The message's fields, or None if it is damaged or `decode` refuses it."""
    with suppress(Exception):
        decode(fields := message.deserialized())
        return fields
    return None


def _transport_fault(message: Message) -> str:
    """A sentence if the message is of a transport that is not decoded."""
    if message.type in bag_files.VIDEOS:
        return f'Video of the type {message.type} cannot be decoded; {REPUBLISH}.'
    try:
        check_transport(_decodes(message, lambda own: None))
    except NoveltyError as error:
        return str(error)
    return ''


def _is_named_depth(topic: str) -> bool:
    return 'depth' in topic


def _cameras(first: Mapping[str, Message]) -> list[str]:
    """The topics that hold pictures and not depth, without the compressed copies of raw ones."""
    cameras = [topic for topic in sorted(first) if _decodes(first[topic], decode_image_message)]
    return [topic for topic in cameras if topic == topic.removesuffix('/compressed')
            or topic.rpartition('/')[0] not in cameras]
