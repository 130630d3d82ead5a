import sqlite3
from contextlib import closing

import numpy as np
import pytest
from mcap.writer import CompressionType, Writer
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from novelty_perception.errors import NoveltyError
from novelty_perception.media.inputs import Inputs

RED = ('rgb8', bytes([255, 0, 0]))
GREY = ('mono8', bytes([90]))
DEPTH = ('16UC1', bytes([1, 2]))
CUT_SHORT = ('rgb8', bytes([255]))


def write_bag(path, topics):
    """A ROS 1 bag if `path` ends in .bag, else SQLite. `topics` gives each one's 4 x 2 images as (encoding, pixel)."""
    ros1 = path.suffix == '.bag'
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    serialize, kind = store.serialize_ros1 if ros1 else store.serialize_cdr, 'sensor_msgs/msg/Image'
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8) as writer:
        for topic, images in topics.items():
            connection = writer.add_connection(topic, kind, typestore=store)
            for second, (encoding, pixel) in enumerate(images, 1):
                stamp = store.types['builtin_interfaces/msg/Time'](second, 500_000_000)
                header = store.types['std_msgs/msg/Header'](*([0] if ros1 else []), stamp, 'camera')
                image = store.types[kind](header, 2, 4, encoding, 0, 4 * len(pixel), np.frombuffer(pixel * 8, np.uint8))
                writer.write(connection, second * 10**9, serialize(image, kind))
    return path


def test_a_real_video(data):
    inputs = Inputs([data / 'video' / 'redkitchen.mp4'], every=100)
    frames = list(inputs)
    assert inputs.expected_frames == 3 and [frame.number for frame in frames] == [0, 100, 200]
    assert frames[0].time < frames[1].time < frames[2].time
    assert frames[0].image[..., 2].mean() > frames[0].image[..., 0].mean()  # the kitchen is red


@pytest.mark.parametrize('path', ['drone_mono8_mcap', 'drone_mono8_mcap/drone_mono8_mcap.mcap'])
def test_a_real_mcap_bag(data, path):
    frames = list(Inputs([data / 'bags' / path]))
    assert len(frames) == 10 and all(frame.image.ndim == 3 and frame.image.std() > 5 for frame in frames)


@pytest.mark.parametrize('name, inner', [('bag', ''), ('bag', 'bag.db3'), ('old.bag', '')])
def test_a_bags_camera_is_found_beside_its_depth(tmp_path, name, inner):
    bag = write_bag(tmp_path / name, {'/a/depth': [DEPTH], '/colour': [RED, CUT_SHORT, RED]})
    first, bad, last = Inputs([bag / inner])
    assert (first.image[0, 0].tolist(), first.time, last.number) == ([0, 0, 255], 1.5, 2)
    assert 'Frame 1 of /colour' in str(bad)


def test_a_bag_with_two_cameras_needs_a_topic(tmp_path):
    bag = write_bag(tmp_path / 'bag', {'/left': [RED], '/right': [GREY]})
    for topic in (None, '/middle'):
        with pytest.raises(NoveltyError, match='--topic one of /left, /right'):
            Inputs([bag], topic=topic)
    assert [frame.image[0, 0].tolist() for frame in Inputs([bag], topic='right')] == [[90] * 3]


@pytest.mark.parametrize('name', ['x.MP4', 'x.mcap', 'x.db3', 'x.bag'])
def test_a_damaged_recording_is_refused_at_once(tmp_path, name):
    (tmp_path / name).write_bytes(b'not a recording' * 20)
    with pytest.raises(NoveltyError, match=name):
        Inputs([tmp_path / name])


def message(number):
    """A serialised image of noise, stamped with its number."""
    store, kind = get_typestore(Stores.ROS2_JAZZY), 'sensor_msgs/msg/Image'
    header = store.types['std_msgs/msg/Header'](store.types['builtin_interfaces/msg/Time'](number, 0), 'camera')
    pixels = np.random.default_rng(number).integers(0, 256, 400 * 400, np.uint8)
    return bytes(store.serialize_cdr(store.types[kind](header, 400, 400, 'mono8', 0, 400, pixels), kind))


def record(path, numbers=range(6), storage='MCAP', compression=None):
    """A ROS 2 bag's folder; returns its storage file."""
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        topic = writer.add_connection('/image', 'sensor_msgs/msg/Image', typestore=get_typestore(Stores.ROS2_JAZZY))
        for number in numbers:
            writer.write(topic, number, message(number))
    return next(file for file in path.iterdir() if file.name != 'metadata.yaml')


def stamps(inputs):
    frames = list(inputs)
    assert [frame.number for frame in frames] == list(range(inputs.expected_frames))
    return [frame.time for frame in frames]


@pytest.mark.parametrize('compression', [None, 'FILE', 'MESSAGE'])
@pytest.mark.parametrize('storage', ['MCAP', 'SQLITE3'])
def test_a_bag_is_read_whatever_became_of_its_metadata(tmp_path, storage, compression):
    file = record(tmp_path / 'bag', storage=storage, compression=compression)
    bag = file.parent.rename(tmp_path / 'run #1?')
    metadata = bag / 'metadata.yaml'
    unnamed = metadata.read_text().replace(f'storage_identifier: {storage.lower()}', "storage_identifier: ''")
    assert stamps(Inputs([bag / file.name])) == list(range(6))
    for change in (lambda: metadata.write_text(unnamed), lambda: metadata.write_text(''), metadata.unlink):
        change()
        inputs = Inputs([bag])
        assert (stamps(inputs), inputs.warnings) == (list(range(6)), [])


def test_the_parts_of_a_split_bag_are_read_in_order_and_a_lost_one_is_named(tmp_path):
    (bag := tmp_path / 'split').mkdir()
    for part in (2, 10, 9):
        record(tmp_path / str(part), [part]).rename(bag / f'run_{part}.mcap')
    record(tmp_path / 'copy', [9], compression='FILE').rename(bag / 'run_9.mcap.zstd')
    (bag / 'run_11.mcap').touch()
    inputs = Inputs([bag])
    assert stamps(inputs) == [2, 9, 10] and 'run_11.mcap is cut short' in inputs.warnings[0]
    (bag / 'metadata.yaml').write_text('rosbag2_bagfile_information: {relative_file_paths: [run_1.mcap, run_2.mcap]}')
    inputs = Inputs([bag])
    assert stamps(inputs) == [2] and 'run_1.mcap is missing' in inputs.warnings[0]


def cut(file, share):
    file.write_bytes(file.read_bytes()[:int(share * file.stat().st_size)])
    return file


@pytest.mark.parametrize('options', [{'compression': kind} for kind in CompressionType] + [{'use_chunking': False}])
def test_an_mcap_that_was_cut_short_gives_its_whole_frames(tmp_path, options):
    writer = Writer(str(file := tmp_path / 'cut.mcap'), **options)
    writer.start('ros2')
    channel = writer.register_channel('/image', 'cdr', writer.register_schema('sensor_msgs/msg/Image', 'ros2msg', b''))
    for number in range(10):
        writer.add_message(channel, number, message(number), number)
    writer.finish()
    for share, whole in ((0.9999, 10), (0.89, 8), (0.55, 4)):
        inputs = Inputs([cut(file, share)])
        assert stamps(inputs) == list(range(whole)) and 'cut short' in inputs.warnings[0]
    with pytest.raises(NoveltyError, match='No frame.*mcap recover'):
        Inputs([cut(file, 0.1)])


def test_a_database_that_was_cut_short_gives_its_first_frames(tmp_path):
    inputs = Inputs([cut(record(tmp_path / 'bag', storage='SQLITE3'), 0.8)])
    assert stamps(inputs)[:3] == [0, 1, 2] and 'cut short' in inputs.warnings[0]


def test_messages_that_a_recorder_left_in_the_write_ahead_log_are_read(tmp_path):
    file = record(tmp_path / 'bag', [0], 'SQLITE3')
    with closing(sqlite3.connect(file, isolation_level=None)) as recorder:
        recorder.execute('PRAGMA journal_mode = WAL')
        recorder.execute('INSERT INTO messages (topic_id, timestamp, data) VALUES (1, 1, ?)', [message(1)])
        assert stamps(Inputs([file])) == [0, 1]


def test_an_mcap_of_ros_1_messages(data):
    frames = list(Inputs([data / 'bags/ros1_profile.mcap'], topic='/dvs/image_raw'))
    assert len(frames) == 4 and all(frame.image.std() > 5 for frame in frames)


def test_photos_beside_a_stray_bag_file_stay_photos(tmp_path):
    file = record(tmp_path / 'bag')
    (file.parent / 'metadata.yaml').rename(file.parent / 'photo.jpg')
    assert Inputs([file.parent]).expected_frames == 1


def test_one_bad_image_does_not_hide_the_rest(tmp_path, data):
    (tmp_path / 'bad.jpg').touch()
    bad, good = Inputs([tmp_path, data / 'formats' / 'gray.jpg'])
    assert isinstance(bad, NoveltyError) and good.path.name == 'gray.jpg' and good.number is None
