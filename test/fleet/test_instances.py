"""A map's instances between robots."""

import base64
import json
import shutil
import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from support.fleet_robots import Robot, meet, pull

from novelty_perception.fleet import reconciling
from novelty_perception.fleet.announcer import PAGE, REPEAT, Announcer
from novelty_perception.fleet.versions import Version
from novelty_perception.memory import records
from novelty_perception.memory.existence import Existence
from novelty_perception.memory.instance_map import InstanceMap


def see(robot, *props, y=0.0):
    robot.sight.tour(robot.memory, props, y=y)


def see_a_row(robot, count, start=0):
    for y in range(5 * start, 5 * (start + count), 5):
        see(robot, robot.sight.prop('mug', 2, y, 1), y=y)


def evidence(robot):
    return {uid: (one.weight, one.existence, one.sightings, one.extent.centre.tolist())
            for uid, one in robot.things().items()}


@contextmanager
def clock_off_by(seconds):
    real = time.time
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, 'time', lambda: real() + seconds)
        yield


def test_things_are_shared_once_and_their_pictures_stay_home(robots):
    a, b, c = robots
    mug, cat, rock = (a.sight.prop(kind, 2, y, 1) for kind, y in (('mug', 0.5), ('cat', 0), ('rock', -0.5)))
    see(a, rock, mug, cat)
    see(b, mug)
    meet(*robots)
    assert [(len(one.memory.where('mug')), len(one.memory)) for one in robots] == [(1, 3)] * 3
    assert evidence(a) == evidence(b) == evidence(c)
    assert not any(one.picture for one in c.memory.inventory()) and all(one.picture for one in a.memory.inventory())
    for robot in robots:
        robot.restart()
    assert meet(*robots) == 0


def test_pictures_go_along_when_asked_for_and_keep_their_age(tmp_path):
    a, b = Robot(tmp_path / 'a', **{'fleet.pictures': True}), Robot(tmp_path / 'b')
    with clock_off_by(-3600):
        see(a, a.sight.prop('mug', 2, 0, 1))
    meet(a, b)
    mug, = b.memory.where('mug')
    assert mug.picture == a.memory.where('mug')[0].picture != b''
    with b.memory.held(writes=False) as instance_map:
        assert max(instance_map.database.picture_times(mug.id).values()) < time.time() - 3500


def test_a_guess_from_one_view_stays_home_unless_it_is_known(robots):
    a, b, _ = robots
    a.sight.show(a.memory, [a.sight.prop('rock', 2, 0.5, 1), a.sight.prop('mug', 2, -0.5, 1)])
    a.memory.save()
    meet(a, b)
    assert len(a.memory) == 2 and [one.known_as for one in b.things().values()] == ['mug']


def test_a_record_that_goes_back_and_forth_counts_nothing_twice(robots):
    a, b, _ = robots
    mug = a.sight.prop('mug', 2, 0, 1)
    for minutes, robot in enumerate((a, b, a, b)):
        with clock_off_by(300 * minutes):
            see(robot, mug, y=0.03 * minutes)
            seen = evidence(robot)
            meet(*robots)
        assert len(seen) == 1 and list(map(evidence, robots)) == [seen] * 3


@pytest.mark.parametrize('pruned', [False, True])
def test_that_a_thing_is_gone_reaches_a_peer_and_its_old_record_does_not_return(robots, monkeypatch, pruned):
    a, b, c = robots
    mug = a.sight.prop('mug', 2, 0, 1)
    see(a, mug)
    meet(*robots)
    with monkeypatch.context() as patch:
        if pruned:
            patch.setattr(InstanceMap, '_awaited', lambda _: [])
        for y in (0, 0.2):
            see(b, y=y)
        b.instances.refresh()
    b.restart()
    assert len(b.memory) == (not pruned) and pull(b.instances, c.instances) == 0
    meet(a, b)
    assert a.memory.where('mug') == [] and len(a.memory) == 1
    see(a, mug)
    meet(*robots)
    assert [len(one.memory.where('mug')) for one in robots] == [1] * 3


def test_a_merge_reaches_a_peer_which_keeps_its_id_its_name_and_no_second_weight(robots):
    a, b, c = robots
    see_a_row(a, 2)
    meet(*robots)
    kept, absorbed = sorted(a.things())
    named = b.things()[absorbed]
    with b.memory.held() as instance_map:
        named.set_given_name('mug', '')
        instance_map.database.save(named)
    with a.memory.held() as instance_map:
        instance_map.merge(*instance_map.instances.values())
    merged, oldest = evidence(a), min(one.id for one in c.things().values())
    meet(*robots)
    assert list(map(evidence, robots)) == [merged] * 3 and c.things()[kept].id == oldest
    assert [robot.things()[kept].given_name for robot in robots] == ['mug'] * 3
    for robot in robots:
        robot.restart()
    assert meet(*robots) == 0


def test_things_that_their_finder_holds_apart_are_not_merged(robots):
    a, b, _ = robots
    see(a, a.sight.prop('mug', 2, 0, 1))
    with a.memory.held() as instance_map:
        mug, = instance_map.instances.values()
        instance_map.database.save(replace(mug, id=0, uid='0' * 16))
    meet(a, b)
    assert len(a.memory) == len(b.memory) == 2


@pytest.mark.parametrize('how', ['cleared', 'moved away'])
def test_a_memory_that_one_robot_loses_is_fetched_again(robots, how):
    a, b, _ = robots
    see_a_row(a, 3)
    meet(a, b)
    before = evidence(a)
    if how == 'cleared':
        b.memory.clear()
    else:
        shutil.rmtree(b.store.folder / 'memory')
        b.restart()
    meet(a, b)
    assert len(before) == 3 and evidence(a) == evidence(b) == before


def test_a_full_memory_deletes_nothing_elsewhere_and_takes_in_only_what_is_new(tmp_path):
    large, small = Robot(tmp_path / 'a'), Robot(tmp_path / 'b', **{'memory.max_things': 10})
    with clock_off_by(-3600):
        for number in range(14):
            with clock_off_by(60 * number):
                see_a_row(large, 1, number)
    meet(large, small)
    assert (len(large.memory), len(small.memory)) == (14, 10)
    held = small.things().keys()
    small.restart()
    assert meet(large, small) == 0 and small.things().keys() == held
    see(large, large.sight.prop('cat', 2, -5, 1), y=-5)
    assert meet(large, small) == 1 and small.memory.where('cat') and (len(large.memory), len(small.memory)) == (15, 10)


@pytest.mark.parametrize('hours', [-2, 2])
def test_a_sighting_keeps_its_age_and_its_order_whatever_the_peers_clock_says(robots, hours):
    a, b, _ = robots
    mug = a.sight.prop('mug', 2, 0, 1)
    with clock_off_by(3600 * hours):
        a.sight.tour(a.memory, [mug], stamp=round(time.time() * 1e9))
        a.instances.refresh()
        with clock_off_by(30):
            items = a.instances.read(list(a.instances.versions), 2**20)
    b.instances.receive(items)
    assert [len(b.memory.where('mug', max_age=seconds)) for seconds in (20, 600)] == [0, 1]
    for y in (0, 0.2):
        see(b, y=y)
    meet(a, b)
    assert a.memory.where('mug') == []


def test_an_unsound_record_is_refused_and_displaces_nothing(robots):
    a, b, _ = robots
    see(a, a.sight.prop('mug', 2, 0, 1))
    meet(a, b)
    (uid, mug), = a.things().items()
    mug = replace(mug, version=mug.version + 1)
    sound = json.loads(a.instances.read([uid], 1)[uid][1])

    def content(instance=mug, **parts):
        return json.dumps(sound | {'state': records.state_of(instance),
                                   'arrays': base64.b64encode(records.arrays_of(instance)).decode()} | parts).encode()

    voxels, view = mug.voxels, mug.view
    unsound = [b'[]', b'', content(arrays='AAAA'), content(now='noon'), content(neighbours=3),
               content(pictures=[[1, 1.0, 'AAAA', 0.0]]), *(content(replace(mug, **change)) for change in (
                   {'voxels': None}, {'voxels': voxels.shifted(np.full(3, np.nan))}, {'goal': np.full((4, 4), np.inf)},
                   {'voxels': replace(voxels, weights=0 * voxels.weights)}, {'sightings': '9'}, {'last_stamp': 2**70},
                   {'weight': 0.0}, {'look_weight': float('nan')}, {'denied_names': 3}, {'known_as': 'k' * 500},
                   {'uid': '0' * 16}, {'merged_uids': ['x']}, {'existence': Existence({1: float('nan')})},
                   {'existence': Existence({}, 1.0, 'many')}, {'view': replace(view, embedding=view.embedding[1:])},
                   {'view': replace(view, embedding=0 * view.embedding)}, {'view': replace(view, pixels='wide')}))]
    for number, data in enumerate([*unsound, content()]):
        b.instances.receive({uid: (reconciling.version_of(mug), data)})
        is_refused, is_unchanged = bool(b.instances.problems.pop(uid, '')), b.things()[uid].version < mug.version
        assert is_refused == is_unchanged == (number < len(unsound)), number


def test_a_large_map_is_announced_in_pages_with_its_changes_first():
    versions, announcer = {str(number): Version('d') for number in range(2 * PAGE + 1)}, Announcer()
    pages = [announcer.next_page(versions, 0) for _ in range(4)]
    assert pages.pop() is None and {*map(len, pages)} == {PAGE} and set().union(*pages) == versions.keys()
    versions['7'] = Version('e')
    assert next(iter(announcer.next_page(versions, 1).items())) == ('7', Version('e'))
    assert set().union(*(announcer.next_page(versions, 1 + REPEAT * turn) for turn in (1, 2, 3))) == versions.keys()
