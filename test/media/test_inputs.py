import numpy as np
import pytest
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


def test_one_bad_image_does_not_hide_the_rest(tmp_path, data):
    (tmp_path / 'bad.jpg').touch()
    bad, good = Inputs([tmp_path, data / 'formats' / 'gray.jpg'])
    assert isinstance(bad, NoveltyError) and good.path.name == 'gray.jpg' and good.number is None
