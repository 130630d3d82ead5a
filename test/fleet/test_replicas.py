"""Reconciling, with no transport: two replicas meet when a test says so."""

import json
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.scripted import ScriptedPerception

from novelty_perception.fleet.remembered import Instances
from novelty_perception.fleet.replica import Replica
from novelty_perception.fleet.stored import Categories, RejectedViews
from novelty_perception.memory import Memory
from novelty_perception.store import category_file


def pull(into, source):
    offered = source.versions()
    into.receive({key: (offered[key], source.collection.read(key)) for key in into.wanted(offered)})


class Robot:
    def __init__(self, folder, **settings):
        self.sight = ScriptedPerception(folder, map_id='lab', **settings)
        self.store, self.memory = self.sight.store, Memory(self.sight)
        self.restart()

    def restart(self):
        self.replicas = [Replica(collection, self.store.folder, 'fleet') for collection in (
            Categories(self.sight), RejectedViews(self.sight), Instances(self.sight, self.memory))]

    def names(self):
        return {one.name for one in self.store.snapshot().categories} - {'mug', 'bowl', 'cat', 'chair'}


def meet(*robots):
    for _ in range(3):
        for first, second in permutations(robots, 2):
            for pair in zip(first.replicas, second.replicas, strict=True):
                pull(*pair)


@pytest.fixture
def robots(tmp_path):
    return [Robot(tmp_path / name) for name in 'abc']


def test_a_forget_is_not_brought_back_by_a_stale_peer_or_a_newcomer_but_is_by_undo(robots):
    a, b, c = robots
    a.sight.teach('drill')
    meet(a, b)
    a.store.forget('drill')
    a.store.forget('cat')
    a.restart()
    meet(a, c)
    meet(b, c)
    assert not any(robot.store.find(name) for robot in robots for name in ('drill', 'cat'))
    a.store.undo()
    meet(*robots)
    assert all(robot.store.find('cat') for robot in robots)


def test_a_clash_keeps_both_versions_under_the_name(robots):
    a, b, c = robots
    b.sight.world.photos('tool', 'drill')
    for robot in (a, b):
        robot.sight.teach('drill')
    taught = {robot.store.get('drill').arrays['embeddings'].tobytes() for robot in (a, b)}
    meet(*robots)
    assert len(taught) == 2 and a.names() == b.names() == c.names()
    assert {c.store.get(name).arrays['embeddings'].tobytes() for name in c.sight.question('drill').categories} == taught


def test_a_lesson_outlives_a_forget_that_did_not_know_of_it(robots):
    a, b, _ = robots
    meet(a, b)
    a.store.forget('cat')
    b.sight.teach('cat', 'pet')
    meet(a, b)
    assert a.store.get('cat').parent == 'pet'


def test_a_damaged_file_is_no_forget(robots):
    a, b, _ = robots
    meet(a, b)
    (a.store.folder / 'cat.category').write_bytes(b'damaged')
    a.store._index.snapshot(rescan=True)
    meet(a, b)
    assert b.store.find('cat')


def test_instances_and_rejections_are_shared_and_pictures_stay_home(robots):
    a, b, c = robots
    mug, cat, rock = (a.sight.prop(kind, 2, y, 1) for kind, y in (('mug', 0.5), ('cat', 0), ('rock', -0.5)))
    a.sight.tour(a.memory, [rock, mug, cat])
    b.sight.tour(b.memory, [mug])
    a.memory.name_object(a.memory.unfamiliar()[0].id, 'rock')
    a.memory.reject(a.memory.where('cat')[0].id)
    meet(*robots)
    assert [(len(one.memory.where('mug')), len(one.memory.where('cat')), len(one.memory))
            for one in robots] == [(1, 0, 3)] * 3
    assert not any(one.picture for one in c.memory.inventory()) and not any(c.store.pictures('rock'))
    assert all(one.picture for one in a.memory.inventory()) and c.replicas[1].versions().keys() == {'cat'}

    c.sight.move('rock', 'mineral')
    c.memory.clear(rejections=True)
    meet(*robots)
    assert a.store.get('rock').parent == 'mineral' and all(a.store.pictures('rock'))
    assert [(len(one.memory), one.replicas[1].collection.digests()) for one in robots] == [(0, {})] * 3


def test_pictures_go_along_when_asked_for(tmp_path):
    a, b = Robot(tmp_path / 'a', **{'fleet.pictures': True}), Robot(tmp_path / 'b')
    a.sight.tour(a.memory, [a.sight.prop('mug', 2, 0, 1)])
    meet(a, b)
    assert b.memory.where('mug')[0].picture == a.memory.where('mug')[0].picture != b''


def test_a_full_memory_does_not_make_the_others_forget(tmp_path):
    large, small = Robot(tmp_path / 'a'), Robot(tmp_path / 'b', **{'memory.max_things': 10})
    for y in range(0, 70, 5):
        large.sight.tour(large.memory, [large.sight.prop('mug', 2, y, 1)], y=y)
    meet(large, small)
    assert len(large.memory) == 14 and len(small.memory) <= 10


def test_what_is_unsound_is_refused_and_displaces_nothing(robots):
    a, b, _ = robots
    a.sight.tour(a.memory, [a.sight.prop('mug', 2, 0, 1)])
    meet(a, b)
    cat, (uid,) = b.store.get('cat'), b.replicas[2].versions()
    state, views = json.loads(a.replicas[2].collection.read(uid))
    bad = {0: ('cat', [b'junk',
                       category_file.encode(replace(cat, arrays={**cat.arrays, 'radii': np.array([np.nan])}), ()),
                       a.store.shareable('mug', camera_pictures=False)]),
           1: ('cat', [b'odd', b'', np.full(b.replicas[1].collection._dims, np.nan, '<f2').tobytes()]),
           2: (uid, [b'[]', json.dumps([state, [[views[0][0], 'AAAAAA==', *views[0][2:]]]]).encode(), *(
               json.dumps([json.dumps(json.loads(state) | change), views]).encode() for change in (
                   {'extent': [[float('nan')] * 3] * 2}, {'sightings': '9'}, {'last_stamp': 2**70},
                   {'denied_names': 3}))])}
    for kind, (key, contents) in bad.items():
        replica, before = b.replicas[kind], b.replicas[kind].collection.digests()
        for number, content in enumerate(contents):
            version = b.replicas[0].versions()['cat'] if kind == 1 else replica.versions()[key]
            replica.problems.clear()
            replica.receive({key: (version.changed_by('stranger', f'z{number}'), content)})
            assert key in replica.problems and replica.collection.digests() == before


class Notes:
    """A collection in which a clash keeps the letters of both."""

    scope = 'notes'

    def __init__(self):
        self.content = {}

    def digests(self):
        return dict(self.content)

    def read(self, key):
        return self.content[key].encode()

    def write(self, key, content, *, keep_own):
        self.content[key] = ''.join(sorted({*content.decode(), *self.content.get(key, '') * keep_own}))

    def delete(self, key):
        del self.content[key]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(['write', 'forget', 0, 1, 2]), st.sampled_from('xy')),
                max_size=14))
def test_any_history_of_changes_and_meetings_ends_alike_everywhere(tmp_path_factory, history):
    replicas = [Replica(Notes(), tmp_path_factory.mktemp('robot'), 'fleet') for _ in range(3)]
    for number, (robot, action, key) in enumerate(history):
        if action == 'write':
            replicas[robot].collection.content[key] = chr(ord('a') + number)
        elif action == 'forget':
            replicas[robot].collection.content.pop(key, None)
        else:
            pull(replicas[robot], replicas[action])
    for pair in [*permutations(replicas, 2)] * 4:
        pull(*pair)
    assert replicas[0].collection.content == replicas[1].collection.content == replicas[2].collection.content
    assert not any(first.wanted(second.versions()) for first, second in permutations(replicas, 2))
