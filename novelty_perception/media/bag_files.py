"""The messages in one storage file of a bag: MCAP, SQLite or ROS 1, compressed or not, whole or cut short."""

import io
import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, BinaryIO

import lz4.frame
import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import make_reader
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

IMAGES = ('sensor_msgs/msg/Image', 'sensor_msgs/msg/CompressedImage')
# These are not decoded, but found, so that the user can be told why.
VIDEOS = ('ffmpeg_image_transport_msgs/msg/FFMPEGPacket', 'foxglove_msgs/msg/CompressedVideo',
          'theora_image_transport/msg/Packet')
PICTURES = (*IMAGES, *VIDEOS)
CALIBRATION, TRANSFORMS = 'sensor_msgs/msg/CameraInfo', 'tf2_msgs/msg/TFMessage'


def _in_ros_2(kind: str) -> str:
    """A type's name, which ROS 1 writes without `msg`."""
    return kind if '/msg/' in kind else kind.replace('/', '/msg/')


@dataclass(frozen=True)
class Message:
    topic: str
    type: str
    ros1: bool  # whether it is serialised as in ROS 1, and not as CDR
    data: bytes
    recorded: int  # nanoseconds, on the recorder's clock

    def deserialized(self) -> Any:
        if self.ros1:
            return _ROS1.deserialize_ros1(self.data, self.type)
        packed = self.data.startswith(zstandard.FRAME_HEADER)  # a recorder may compress each message
        return _ROS2.deserialize_cdr(_unzstd(self.data) if packed else self.data, self.type)


_ROS1, _ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_JAZZY)
_ROS1.register(get_types_from_msg('geometry_msgs/TransformStamped[] transforms', TRANSFORMS))


class Mcap:
    cure = '`mcap recover` may save more of it'

    def __init__(self, path: Path) -> None:
        self._path = path

    def counts(self) -> Counter[str] | None:
        """Pictures on each topic, from the file's index; None if it has none."""
        with self._path.open('rb') as file:
            file.seek(-len(MCAP0_MAGIC), os.SEEK_END)
            if file.read() != MCAP0_MAGIC:
                return None
            file.seek(0)
            summary = make_reader(file).get_summary()
        if not (summary and summary.statistics and summary.channels and summary.statistics.channel_message_counts):
            return None
        counts: Counter[str] = Counter()
        for number, channel in summary.channels.items():
            if channel.schema_id and _in_ros_2(summary.schemas[channel.schema_id].name) in PICTURES:
                counts[channel.topic] += summary.statistics.channel_message_counts.get(number, 0)
        return counts

    def messages(self, kinds: Sequence[str] = IMAGES) -> Iterator[Message]:
        types: dict[int, str] = {}
        channels: dict[int, records.Channel] = {}
        with self._path.open('rb') as file:
            for record in _mcap_records(file):
                if isinstance(record, records.Schema):
                    types[record.id] = _in_ros_2(record.name)
                elif isinstance(record, records.Channel) and types.get(record.schema_id) in kinds:
                    channels[record.id] = record
                elif isinstance(record, records.Message) and (channel := channels.get(record.channel_id)):
                    yield Message(channel.topic, types[channel.schema_id], channel.message_encoding == 'ros1',
                                  record.data, record.log_time)


class Sqlite:
    cure = 'the `.recover` command of `sqlite3` may save more of it'
    # CROSS JOIN keeps `messages` as the outer table, which is read in the order of recording with no index.
    _OF_KINDS = 'FROM messages CROSS JOIN topics ON topics.id = topic_id WHERE type IN (SELECT value FROM json_each(?))'

    def __init__(self, path: Path) -> None:
        self._path = path

    def counts(self) -> Counter[str] | None:
        return Counter(dict(self._rows(f'SELECT name, count(*) {self._OF_KINDS} GROUP BY name', PICTURES)))

    def messages(self, kinds: Sequence[str] = IMAGES) -> Iterator[Message]:
        query = f'SELECT name, type, data, timestamp {self._OF_KINDS} ORDER BY messages.id'
        for topic, kind, data, recorded in self._rows(query, kinds, salvage=True):
            yield Message(topic, kind, False, data, recorded)

    def _rows(self, query: str, kinds: Sequence[str], *, salvage: bool = False) -> Iterator[Any]:
        # A killed recorder leaves its last messages in a write-ahead log, which `immutable` would ignore.
        mode = 'mode=ro' if Path(f'{self._path}-wal').exists() else 'immutable=1'
        with closing(sqlite3.connect(f'{self._path.absolute().as_uri()}?{mode}', uri=True)) as database:
            if salvage:  # or else a file that was cut short does not open
                database.execute('PRAGMA writable_schema = ON')
            yield from database.execute(query, [json.dumps(kinds)])


class Ros1Bag:
    cure = '`rosbag reindex` may repair it'

    def __init__(self, path: Path) -> None:
        self._path = path

    def counts(self) -> Counter[str] | None:
        with rosbag1.Reader(self._path) as reader:
            return Counter({name: topic.msgcount for name, topic in reader.topics.items()
                            if topic.msgtype in PICTURES})

    def messages(self, kinds: Sequence[str] = IMAGES) -> Iterator[Message]:
        with rosbag1.Reader(self._path) as reader:
            chosen = [connection for connection in reader.connections if connection.msgtype in kinds]
            for connection, recorded, data in reader.messages(chosen) if chosen else ():
                yield Message(connection.topic, connection.msgtype, True, data, recorded)


Storage = Mcap | Sqlite | Ros1Bag
_STORAGES: dict[str, type[Storage]] = {'.mcap': Mcap, '.db3': Sqlite, '.bag': Ros1Bag}


def storage_type(path: Path) -> type[Storage]:
    return next(_STORAGES[suffix] for suffix in map(str.lower, reversed(path.suffixes)) if suffix in _STORAGES)


@contextmanager
def opened(path: Path) -> Iterator[Storage]:
    """The file's reader. A file that is compressed as a whole is unpacked into the temporary folder meanwhile."""
    if path.suffix.lower() != '.zstd':
        yield storage_type(path)(path)
        return
    with path.open('rb') as packed, NamedTemporaryFile() as unpacked:
        zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
        unpacked.flush()
        yield storage_type(path)(Path(unpacked.name))


def _mcap_records(file: BinaryIO) -> Iterator[records.McapRecord]:
    """In the order of the file. Where it is damaged or cut short, every whole record comes before the error."""
    start = 0  # of the record that is being read
    damage = None
    try:
        for record in StreamReader(file, emit_chunks=True).records:  # type: ignore[arg-type]
            try:
                yield from breakup_chunk(record, validate_crc=True) if isinstance(record, records.Chunk) else [record]
            except Exception as error:  # the chunks after a damaged one may be whole
                damage = error
            start = file.tell()
    except Exception:
        if not file.read(1):
            file.seek(start)
            with suppress(Exception):  # it ends at the cut
                yield from _cut_chunk_records(ReadDataStream(file))
        raise
    if damage:
        raise damage


def _cut_chunk_records(stream: ReadDataStream) -> Iterator[records.McapRecord]:
    opcode, _length = stream.read1(), stream.read8()
    if opcode == Opcode.CHUNK:
        chunk = records.Chunk.read(stream)
        unpack = {'': bytes, 'zstd': _unzstd, 'lz4': lz4.frame.LZ4FrameDecompressor().decompress}[chunk.compression]
        yield from StreamReader(io.BytesIO(unpack(chunk.data)), skip_magic=True).records


def _unzstd(data: bytes) -> bytes:
    """As much as can be unpacked; the frame may be cut short, and need not state its size."""
    return zstandard.ZstdDecompressor().decompressobj().decompress(data)
