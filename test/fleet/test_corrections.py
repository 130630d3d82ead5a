"""Namings and rejections between robots."""

import numpy as np
import pytest
import safetensors.numpy
from support.embeddings import DIMS
from support.fleet_robots import meet

from novelty_perception.fleet.versions import Version
from novelty_perception.store.rejections import MOST_VIEWS, Rejections


def rejected(robot):
    return {key: len(rows) for key, rows in Rejections(robot.store.folder, 'scripted-1').current().items()}


def answers(robots, name):
    return [len(robot.memory.where(name)) for robot in robots]


def test_a_naming_holds_on_every_robot_until_it_is_taken_back_on_any(robots):
    a, b, c = robots
    a.sight.tour(a.memory, [a.sight.prop('cat', 2, 0, 1)])
    a.memory.name_object(a.memory.where('cat')[0].id, 'mug')
    meet(*robots)
    assert [[one.score for one in robot.memory.where('mug')] for robot in robots] == [[1.0]] * 3
    assert not any(c.store.pictures('mug'))
    c.memory.reject(c.memory.where('mug')[0].id)
    b.sight.tour(b.memory, [a.sight.prop('cat', 2, 0, 1)])
    meet(*robots)
    assert answers(robots, 'mug') == [0] * 3


def test_a_naming_takes_a_rejection_back_on_every_robot_and_can_be_overruled(robots):
    a, b, _ = robots
    a.sight.tour(a.memory, [a.sight.prop('mug', 2, 0, 1)])
    id = a.memory.where('mug')[0].id
    a.memory.reject(id)
    meet(*robots)
    assert answers(robots, 'mug') == [0] * 3 and rejected(b) == {'mug': 1}
    a.memory.name_object(id, 'mug')
    meet(a, b)
    meet(*robots)  # the third still holds the rejection
    assert answers(robots, 'mug') == [1] * 3 and not any(map(rejected, robots))
    a.memory.reject(id)
    meet(*robots)
    assert answers(robots, 'mug') == [0] * 3 and list(map(rejected, robots)) == [{'mug': 1}] * 3


def test_corrections_on_two_robots_add_up(robots):
    a, b, _ = robots
    a.sight.tour(a.memory, [a.sight.prop('cat', 2, 0, 1)])
    meet(a, b)
    a.memory.name_object(a.memory.where('cat')[0].id, 'mug')
    id = b.memory.where('cat')[0].id
    for name in ('cat', 'bowl'):
        b.memory.reject(id, name)
    meet(a, b)
    assert [(one.given_name, one.denied_names) for robot in (a, b) for one in robot.things().values()] == [
        ('mug', ['bowl', 'cat'])] * 2


def test_rejections_and_namings_hold_for_both_versions_of_a_clash(robots):
    a, b, _ = robots
    a.sight.tour(a.memory, [a.sight.prop('mug', 2, 0, 1)])
    a.memory.reject(a.memory.where('mug')[0].id)
    for robot, kind, y in ((a, 'cat', 5), (b, 'chair', 10)):
        robot.sight.tour(robot.memory, [robot.sight.prop(kind, 2, y, 1)], y=y)
        robot.memory.name_object(robot.memory.where(kind)[0].id, 'mug')
    meet(a, b)
    assert len(a.names()) == 1
    for robot in (a, b):
        assert {round(one.extent.centre[1]): one.score for one in robot.memory.where('mug')} == {5: 1, 10: 1}
        with robot.memory.held(writes=False) as instance_map:
            mug, = (one for one in instance_map.instances.values() if not one.given_name)
            assert all(instance_map.labeller.denies(mug, name) for name in ('mug', *a.names()))


@pytest.mark.parametrize('how', ['damaged', 'cleared', 'lost, and another is made'])
def test_rejections_that_one_robot_loses_are_fetched_again(robots, how):
    a, b, _ = robots
    rows = np.eye(DIMS, dtype=np.float32)
    Rejections(a.store.folder, 'scripted-1').add('mug', rows[:2])
    meet(a, b)
    path = b.store.folder / 'rejections.safetensors'
    if how == 'damaged':
        path.write_bytes(b'damaged')
        with pytest.raises(Exception, match='move it away'):
            b.rejections.refresh()
    b.memory.clear(rejections=True) if how == 'cleared' else path.unlink()
    if 'another' in how:
        Rejections(b.store.folder, 'scripted-1').add('mug', rows[2:3])
    meet(a, b)
    assert rejected(a) == rejected(b) == {'mug': 2 + ('another' in how)}


def test_two_full_lists_of_rejections_displace_nothing_and_come_to_rest(robots):
    lists = [Rejections(robot.store.folder, 'scripted-1') for robot in robots[:2]]
    for seed, own in enumerate(lists):
        own.add('mug', np.random.default_rng(seed).uniform(-0.05, 0.05, (MOST_VIEWS, DIMS)).astype(np.float32))
    before = [own.current()['mug'] for own in lists]
    meet(*robots[:2])
    assert all(np.array_equal(own.current()['mug'], rows) for own, rows in zip(lists, before, strict=True))


def test_unsound_rejections_are_refused(robots):
    replica = robots[0].rejections
    for number, content in enumerate([b'odd', b'', *map(safetensors.numpy.save, [
            {}, {'views': np.full((1, DIMS), np.nan, np.float16)}, {'views': np.zeros((1, 3), np.float16)},
            {'views': np.zeros((MOST_VIEWS + 1, DIMS), np.float16)}, {'views/.reversals': np.zeros(3, np.int64)}])]):
        replica.problems.clear()
        replica.receive({'cat': (Version(f'z{number}'), content)})
        assert 'cat' in replica.problems and rejected(robots[0]) == {}
