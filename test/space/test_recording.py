"""Every frame of a bag gets its own depth and pose, or is skipped for a stated reason."""

import numpy as np
import pytest
from support.bags import COLOUR, DEPTH, START, drive, fields, header, link, write_mcap

from novelty_perception.errors import NoveltyError
from novelty_perception.media.inputs import open_bag
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings
from novelty_perception.space.bag_index import BagIndex
from novelty_perception.space.recording import Recording

ALL = list(range(40))


@pytest.fixture
def read(tmp_path):
    """Gives the numbers of the frames that were used, and the notes. Checks each frame, and that none is lost."""
    def run(messages, change=lambda data: data, **options):
        path = write_mcap(tmp_path / 'bag.mcap', messages)
        path.write_bytes(change(path.read_bytes()))
        recording, numbers = Recording(path, Settings(), Progress(), **options), []
        for seen in recording:
            numbers.append(number := int(seen.image[0, 0, 0]))
            assert seen.camera_pose[0, 3] == pytest.approx(number / 10, abs=0.011)
            assert seen.depth[4, 4] == pytest.approx(1 + number / 1000, abs=1e-4) and seen.stamp > 0
        recorded = sum(topic == recording.topic for topic, _, _ in messages)
        assert len(numbers) + recording.redundant + sum(recording.skipped.counts().values()) == recorded
        assert recording.total == recorded
        return numbers, ' '.join(recording.notes())

    return run


def set_back(seconds):
    return lambda number: START + number / 3 - seconds * (number >= 20)


def test_a_whole_bag_needs_no_note(read):
    assert read(drive()) == (ALL, '')
    assert read(sorted(drive(), key=lambda message: message[0])) == (ALL, '')  # one topic after another
    fast = {'stamp': lambda number: START + number / 6, 'recorded': lambda number: START + number / 6}
    assert read(drive(**fast)) == (ALL[::2], '')


@pytest.mark.parametrize('topic, kept, note', [
    ('/tf', range(4), "36 of 40 frames were skipped, 1 to 13 s into the bag. The transform of 'camera_optical'"),
    ('/tf', range(30, 40), '30 of 40 frames were skipped, 0 to 10 s into the bag.'),
    ('/tf', [0, 39], '38 of 40 frames were skipped'),
    ('/tf', [*range(10), *range(20, 40)], 'no message of it for over 1 s'),
    (DEPTH, range(4), f'36 of 40 frames were skipped, 1 to 13 s into the bag. No image of {DEPTH}')])
def test_frames_with_no_pose_or_no_depth_are_counted(read, topic, kept, note):
    numbers, notes = read(drive(keep=lambda own, number: own != topic or number in kept))
    assert numbers == list(kept) and note in notes


def test_a_lost_transform_is_interpolated(read):
    assert read(drive(keep=lambda topic, number: topic != '/tf' or number != 7)) == (ALL, '')


@pytest.mark.parametrize('seconds', [2, 20 / 3, 60])
@pytest.mark.parametrize('recorder_too', [False, True])
def test_a_clock_that_jumps_back_loses_no_frame(read, seconds, recorder_too):
    numbers, notes = read(drive(stamp=set_back(seconds), recorded=set_back(seconds * recorder_too)))
    assert numbers == ALL and 'jumps back' in notes


def test_poses_from_before_a_reset_are_not_used_after_it(read):
    def clock(number):
        return START + number % 50 / 3

    numbers, notes = read(drive(100, stamp=clock, recorded=clock,
                                keep=lambda topic, number: topic != '/tf' or number < 50))
    assert numbers == list(range(50)) and '50 of 100 frames were skipped' in notes and 'had stopped' in notes


@pytest.mark.parametrize('topics', [[COLOUR], [COLOUR, DEPTH], [COLOUR, DEPTH, '/tf'], [DEPTH], ['/tf']])
@pytest.mark.parametrize('first', [0, 4])
def test_stamps_of_zero_are_matched_by_the_time_of_recording(read, topics, first):
    zeroed = drive(stamp=lambda number: (500 + number / 3) * (number < first))
    mixed = [zero if zero[0] in topics else stamped
             for zero, stamped in zip(zeroed, drive(stamp=lambda number: 500 + number / 3), strict=True)]
    numbers, notes = read(mixed)
    assert numbers == ALL and (f'zero in {40 - first} of 40 frames' in notes) == (COLOUR in topics)


def test_stamps_that_stand_still_are_named(read):
    numbers, notes = read(drive(stamp=lambda number: START + min(number, 3) / 3))
    assert numbers == ALL[:4] and '36 of 40 frames' in notes and 'stand still' in notes


def test_a_camera_on_another_clock_than_tf_is_refused(read):
    images = drive(100, stamp=lambda number: START + number / 3 - 15, keep=lambda topic, _: topic != '/tf')
    with pytest.raises(NoveltyError, match='No frame.*clocks that differ'):
        read(images + drive(100, keep=lambda topic, _: topic == '/tf'))


def test_damage_in_the_middle_costs_only_the_frames_there(read):
    numbers, notes = read(drive(), lambda data: data.replace(bytes([20]) * 64, bytes([21]) * 64))
    assert 20 not in numbers and {*ALL[:16], *ALL[25:]} < {*numbers} and 'damaged' in notes and 'be read' in notes


def test_a_damaged_message_is_counted(read):
    messages = drive()
    messages[8] = COLOUR, messages[8][1], ('sensor_msgs/msg/Image', b'\0\1\0\0')
    numbers, notes = read(messages)
    assert numbers == [0, 1, *ALL[3:]] and '1 of 40 frames was skipped, 1 s into the bag' in notes


def other_robot(tf, namespace=None):
    """Its TF, with the same frame names 5 m away, and its images if it has a `namespace`."""
    return drive(tf=tf, namespace=namespace or '', offset=5, keep=lambda topic, _: bool(namespace) or topic == tf)


@pytest.mark.parametrize('namespace, own, other', [
    ('/r1', '/r1/tf', '/r2/tf'), ('/r2', '/r2/tf', '/r1/tf'), ('/r1', '/r1/tf', '/tf'), ('', '/tf', '/r2/tf'),
    ('/r1', '/tf', '/r10/tf'), ('', '/tf', '/ground_truth')])
def test_only_the_cameras_own_tf_is_used(read, namespace, own, other):
    numbers, notes = read(drive(namespace=namespace, tf=own) + other_robot(other))
    assert numbers == ALL and f'taken from {own}, and not from {other}' in notes


@pytest.mark.parametrize('messages', [
    drive(tf='/r1/tf') + other_robot('/r2/tf'),
    drive(namespace='/r2', tf='/r1/tf'),
    drive(namespace='/left', tf='/r1/tf') + other_robot('/unused', '/r1')[:2]])
def test_tf_that_may_be_another_robots_must_be_named(read, messages):
    topics = {'topic': messages[0][0], 'depth_topic': messages[1][0]}
    with pytest.raises(NoveltyError, match='--tf-topic.*/r1/tf'):
        read(messages, **topics)
    assert read(messages, tf_topics=['r1/tf'], **topics)[0] == ALL
    with pytest.raises(NoveltyError, match='no TF on /r3/tf'):
        read(messages, tf_topics=['/r3/tf'], **topics)


def test_tf_topics_that_complete_each_other_are_joined(read):
    images = drive(namespace='/camera', keep=lambda topic, _: topic != '/tf')
    mount = [('/tf_static', START, link(START, 0.5, 'mount'))]
    poses = [('/robot/tf', START + number / 3, link(START + number / 3, number / 10 - 0.5, 'map', 'mount'))
             for number in ALL]
    numbers, notes = read(images + mount + poses)
    assert numbers == ALL and 'taken from /robot/tf, /tf_static;' in notes


def test_links_that_do_not_lead_to_the_camera_are_not_kept(tmp_path):
    others = [('/tf', START, link(START, 1, parent, child))
              for parent, child in (('map', 'base_link'), ('base_link', 'wheel'), ('camera_optical', 'tag'))]
    bag = open_bag(write_mcap(tmp_path / 'bag.mcap', others + drive(3)), None)
    assert BagIndex(bag, DEPTH, (), Settings(), Progress()).transforms.parents().keys() == {'base_link',
                                                                                            'camera_optical'}


@pytest.mark.parametrize('topic', [COLOUR, DEPTH])
@pytest.mark.parametrize('transport, message, cause', [
    ('zstd', fields('sensor_msgs/CompressedImage', header(START), 'zstd', np.ones(99, np.uint8)), 'with zstd'),
    ('compressed', fields('sensor_msgs/CompressedImage', header(START), 'h264', np.ones(99, np.uint8)), 'with h264'),
    ('ffmpeg', ('ffmpeg_image_transport_msgs/msg/FFMPEGPacket', bytes(99)), 'FFMPEGPacket')])
def test_a_transport_that_is_not_decoded_is_named(read, topic, transport, message, cause):
    packed = [(f'{topic}/{transport}', START, message)]
    with pytest.raises(NoveltyError, match=f'{topic}/{transport}: .*{cause}.*republish'):
        read(drive(3, keep=lambda own, _: own != topic) + packed)
    assert read(drive(3) + packed) == ([0, 1, 2], '')


def test_a_bag_of_depth_alone_asks_for_colour(read):
    with pytest.raises(NoveltyError, match='only depth'):
        read(drive(3, keep=lambda topic, _: topic != COLOUR))
