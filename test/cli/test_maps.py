"""A bag to a map, and then its inventory and questions, with no ROS."""

import sqlite3

import numpy as np
import pytest
from support import bags, stage

from benchmarks.room_bag import write_bag
from novelty_perception.api import Perception
from novelty_perception.media.inputs import Inputs, bag_name
from novelty_perception.memory import Memory
from novelty_perception.memory.bag_mapping import map_bag
from novelty_perception.memory.database import Database
from novelty_perception.memory.memory import FILE_NAME
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings

LIGHT = ('--set', 'language=light')
CAT, MUG = (1.6, 0.45, 1.0), (1.6, -0.35, 1.0)


@pytest.fixture
def record(tmp_path, props):
    cards = [stage.Card(props['cat'], CAT), stage.Card(props['mug'], MUG)]
    frames = [stage.observation(cards, 0, y) for y in np.linspace(-0.25, 0.25, 8)]
    return lambda name, **options: write_bag(tmp_path / name, frames, rate=5, **options)


def test_a_bag_becomes_a_map_that_the_shell_can_list_and_question(novelty, record, tmp_path):
    assert 'novelty map BAG' in novelty('inventory', *LIGHT).err
    mapped, = novelty('map', record('lab'), '--json', *LIGHT).records
    assert (mapped['map_id'], mapped['frames']) == ('lab', 4) and len(list(Inputs([tmp_path / 'lab']))) == 8
    places = {one['category']: one['position']
              for one in novelty('inventory', '--json', '--out', 'page', *LIGHT).records}
    assert places['cat'] == pytest.approx(CAT, abs=0.1) and places['mug'] == pytest.approx(MUG, abs=0.1)
    assert 'data:image/jpeg' in (tmp_path / 'page/index.html').read_text() and (
        tmp_path / 'page/inventory.csv').exists()
    assert novelty('inventory', '--near=1.6,-0.5', '--radius', 0.2, '--json', *LIGHT).records[0]['category'] == 'mug'

    for command in (('where', 'the mug near the cat'), ('ask', 'mug', '--map', 'lab')):
        answer = novelty(*command, '--json', *LIGHT)
        assert answer.code == 0 and answer.records[0]['instances'][0]['position'] == places['mug']
    missed = novelty('where', 'the mug on the cat', *LIGHT)
    assert missed.code == 1 and 'It is not on the cat.' in missed.out

    assert "places are in 'odom'" in novelty('map', record('hall', world='odom'), *LIGHT).err
    assert 'hall (in odom), lab (in map)' in novelty('inventory', *LIGHT).err
    assert novelty('where', 'cat', '--map', 'hall', '--json', *LIGHT).records[0]['instances'][0]['frame'] == 'odom'
    assert "in the frame 'map', and that is kept apart" in novelty('map', 'hall', '--map', 'lab', *LIGHT).err


def test_mapping_a_bag_again_reads_only_its_keyframes_and_adds_nothing(tmp_path, props):
    cards = [stage.Card(props['cat'], CAT), stage.Card(props['mug'], MUG)]
    bag = write_bag(tmp_path / 'lab', [stage.observation(cards, 0, y) for y in np.linspace(-0.4, 0.4, 40)], rate=3)
    perception = Perception(Settings(store=str(tmp_path / 'store'), language='light'))

    def mapped():
        things = map_bag(perception, bag).things
        with Memory(perception) as memory:
            return things, {pose.tobytes() for pose in memory.survey.camera_poses}

    first = mapped()
    assert first[0] >= 2 and len(first[1]) < 20 and mapped() == first


@pytest.mark.parametrize('topic, cause', [('/tf', 'record /tf'),
                                          ('/camera/aligned_depth/image_raw', 'no such depth image'),
                                          ('/camera/color/camera_info', 'no calibration')])
def test_what_a_bag_lacks_is_named(novelty, record, topic, cause):
    outcome = novelty('map', record('lab', leave_out=[topic]), *LIGHT)
    assert outcome.code == 2 and cause in outcome.err


@pytest.fixture
def brief(tmp_path):
    """Writes a bag of three tiny frames, which show nothing."""
    def write(name, *, offset=0, world='map'):
        messages = bags.drive(3, offset=offset)
        for _, _, message in messages[3::4]:
            message.transforms[0].header.frame_id = world
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return bags.write_mcap(tmp_path / name, messages)

    return write


@pytest.mark.parametrize('name, expected', [('2027.01.02-kitchen', '2027.01.02-kitchen'), ('lab.v2.mcap', 'lab.v2'),
                                            ('lab.v2.DB3.zstd', 'lab.v2'), ('old.bag.active', 'old')])
def test_a_map_has_its_bags_whole_name(tmp_path, name, expected):
    assert bag_name(tmp_path / name) == expected


def test_another_recording_is_added_only_when_asked_and_that_is_said(novelty, brief):
    first, second = brief('monday/lab.1.mcap'), brief('tuesday/lab.1.mcap', offset=3)
    mapped, = novelty('map', first, '--json', *LIGHT).records
    assert (mapped['map_id'], mapped['recorded_frames'], mapped['notes']) == ('lab.1', 3, [])
    assert 'already holds this recording' in novelty('map', first, *LIGHT).err
    refused = novelty('map', second, *LIGHT)
    assert refused.code == 2 and f'already holds {first}' in refused.err
    added = novelty('map', second, '--map', 'lab.1', *LIGHT)
    assert added.code == 0 and f'added to the map lab.1, which already held {first}' in added.err


@pytest.mark.parametrize('world, options', [('world', ()), ('odom', ('--set', 'map_frame=odom'))])
def test_two_runs_of_odometry_are_not_merged_unasked(novelty, brief, world, options):
    options = '--map', 'lab', *options, *LIGHT
    first, second = brief('a.mcap', world=world), brief('b.mcap', world=world, offset=3)
    assert novelty('map', first, *options).code == 0
    refused = novelty('map', second, *options)
    assert refused.code == 2 and '--same-origin' in refused.err
    added = novelty('map', second, '--same-origin', *options)
    assert added.code == 0 and 'added to the map lab' in added.err


def test_a_map_that_cannot_be_saved_is_a_failure(novelty, brief, tmp_path, monkeypatch):
    (damaged := tmp_path / 'damaged' / FILE_NAME).parent.mkdir(parents=True)
    damaged.write_bytes(b'x' * 5000)
    outcome = novelty('map', brief('lab.mcap'), '--store', 'damaged', *LIGHT)
    assert (outcome.code, outcome.out) == (2, '') and 'was not saved' in outcome.err and str(FILE_NAME) in outcome.err
    assert damaged.read_bytes() == b'x' * 5000

    save, save_layers = Memory.save, Database.save_layers

    def fail_once(*_, **__):
        monkeypatch.setattr(Database, 'save_layers', save_layers)
        raise sqlite3.OperationalError('database or disk is full')

    def save_on_a_full_disk(memory):
        monkeypatch.setattr(Memory, 'save', save)
        monkeypatch.setattr(Database, 'save_layers', fail_once)
        save(memory)

    monkeypatch.setattr(Memory, 'save', save_on_a_full_disk)
    outcome = novelty('map', brief('lab.mcap'), *LIGHT)
    assert (outcome.code, outcome.out) == (2, '') and 'was not saved' in outcome.err and 'disk is full' in outcome.err


def test_an_interrupted_map_says_so_until_it_is_finished(novelty, record, tmp_path):
    def interrupt(stage, done, total):
        if stage == 'mapping' and done == total:
            raise KeyboardInterrupt

    bag, settings = record('lab'), Settings(store=str(tmp_path / 'store'), language='light')
    options = '--store', settings.store, *LIGHT
    perception = Perception(settings)
    with pytest.raises(KeyboardInterrupt):
        map_bag(perception, bag, progress=Progress(interrupt))
    assert perception.settings == settings
    with Memory(Perception(settings.updated({'map_id': 'lab'}))) as memory:
        assert 'The map lab is unfinished' in ' '.join(memory.problems())
    for command in (['inventory'], ['where', 'zebra']):
        assert f'`novelty map {bag} --map lab` finishes it' in novelty(*command, *options).err

    again = novelty('map', bag.rename(tmp_path / 'moved'), '--map', 'lab', *options)
    assert again.code == 0 and 'unfinished' not in again.err + novelty('inventory', *options).err
    assert 'had gone into before' in again.err
