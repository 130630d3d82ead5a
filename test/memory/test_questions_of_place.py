"""Places, time, near misses and the inventory, with scripted scores."""

import time
from dataclasses import replace

import numpy as np
import pytest

from novelty_perception.errors import NoveltyError
from novelty_perception.memory import Memory
from novelty_perception.memory.existence import Existence
from novelty_perception.vectors import unit


def sides(answers):
    return [round(one.extent.centre[1], 1) for one in answers]


@pytest.fixture
def room(scripted):
    """A near mug beside a cat, and a far one on a chair."""
    props = [scripted.prop('mug', 1.6, 0.6, 1.0), scripted.prop('cat', 1.6, 0.25, 1.0),
             scripted.prop('mug', 3.0, -0.9, 1.15), scripted.prop('chair', 3.0, -0.9, 0.7, width=0.6)]
    memory = Memory(scripted)
    scripted.tour(memory, props)
    return memory


@pytest.mark.parametrize('phrase, expected', [
    ('the mug on the chair', [-0.9]), ('where is the mug next to the cat?', [0.6]), ('the nearest mug', [0.6, -0.9]),
    ('closest mug on a chair', [-0.9]), ('the chair under the mug on the chair', [-0.9]),
    ('the mug under the chair', []),
    ('the mug on the floor', [])])
def test_a_place_chooses_among_the_answers(room, phrase, expected):
    assert sides(room.where(phrase)) == expected


def test_what_is_at_the_wrong_place_is_a_near_miss(room):
    assert {one.shortfall for one in room.near_misses('the mug under the chair')[:2]} == {'It is not under the chair.'}
    assert not room.where('the mug in the bowl')
    assert 'No bowl is remembered' in room.near_misses('the mug in the bowl')[0].shortfall


def test_live_and_greatest_age_go_by_the_cameras_clock(scripted):
    memory, old, new = Memory(scripted), scripted.prop('mug', 2, 0, 1), scripted.prop('mug', 2, 5, 1)
    scripted.tour(memory, [old], stamp=10 * 10**9)
    scripted.tour(memory, [new], y=5, stamp=100 * 10**9)
    assert [sides(memory.where('mug', **demand))
            for demand in ({}, {'live': True}, {'max_age': 60}, {'max_age': 200})] == [
        [5, 0], [5], [5], [5, 0]]
    assert memory.near_misses('mug', live=True)[0].shortfall.startswith('It was last seen 9')
    with pytest.raises(NoveltyError, match='greatest age'):
        memory.where('mug', max_age=float('nan'))


def test_a_moved_thing_is_answered_at_its_newest_place_before_the_old_one_is_seen_empty(scripted):
    memory, mug = Memory(scripted), scripted.prop('mug', 2, 0, 1)
    scripted.tour(memory, [mug])
    scripted.tour(memory, [replace(mug.at(2, 5, 1), looks=unit(mug.looks + 0.3 * scripted.world.clutter(1)[0]))], y=5)
    scripted.tour(memory, [], y=10)
    newest, old = memory.where('mug')
    assert sides([newest, old]) == [5, 0] and newest.score < old.score
    scripted.tour(memory, [])
    both, = memory.where('mug')
    assert sides([both]) == [5] and both.id == old.id and both.score > newest.score


def test_a_doubtful_thing_is_a_near_miss_until_it_is_rejected(scripted):
    memory, mug = Memory(scripted), scripted.prop('mug', 3, 0, 1)
    scripted.tour(memory, [replace(mug, looks=unit(0.35 * mug.looks + scripted.world.clutter(1)[0]))])
    miss, = memory.near_misses('mug')
    assert not memory.where('mug') and miss.score < 0.5 and 'from afar' in miss.shortfall and miss.base_pose is not None
    memory.reject(miss.id, 'mug')
    assert not memory.near_misses('mug')


def test_the_inventory_holds_named_and_unnamed_things_and_the_route_across_a_restart(scripted):
    scripted.configure(replace(scripted.settings, map_id='lab'))
    with Memory(scripted) as memory:
        scripted.tour(memory, [scripted.prop('mug', 2, 0.5, 1), scripted.prop('rock', 2, -0.5, 1)])
        scripted.tour(memory, [scripted.prop('cat', 2, 5, 1)], y=5)
    with Memory(scripted) as memory:
        assert [one.category for one in memory.inventory()] == ['cat', 'mug', None]
        assert all(one.picture for one in memory.inventory())
        assert [one.category for one in memory.inventory((2, -1), 2)] == [None, 'mug']
        assert memory.survey.route[[0, -1], 1] == pytest.approx((0, 5), abs=0.1)
        assert np.isfinite(list(memory.survey.heights.tiles.values())).any()
        memory.clear()
    assert not len(Memory(scripted).survey.route)


def test_the_age_of_a_thing_in_an_old_recording_counts_from_its_stamp(scripted):
    scripted.configure(replace(scripted.settings, map_id='lab'))
    with Memory(scripted) as memory:
        scripted.tour(memory, [scripted.prop('mug', 2, 0, 1)], stamp=time.time_ns() - 7200 * 10**9)
    assert [len(Memory(scripted).where('mug', max_age=age)) for age in (3600, 3 * 3600)] == [0, 1]


def test_expired_pictures_are_erased_by_whoever_opens_the_map(scripted):
    scripted.configure(replace(scripted.settings, map_id='lab'))
    with Memory(scripted) as memory:
        scripted.tour(memory, [scripted.prop('mug', 2, 0.5, 1), scripted.prop('rock', 2, -0.5, 1)])
    scripted.configure(scripted.settings.updated({'memory.picture_hours': 0}))
    assert [(one.category, bool(one.picture)) for one in Memory(scripted).inventory()] == [('mug', True), (None, False)]


def test_a_large_map_gives_every_answer_though_it_scores_only_the_likeliest(scripted):
    memory, kinds = Memory(scripted), ['chair'] * 300 + ['rock'] * 900 + ['mug'] * 2
    scripted.tour(memory, [scripted.prop('rock', 2, 0, 1)])
    with memory.held() as instance_map:
        original, = instance_map.instances.values()
        looks = {kind: scripted.prop(kind, 0, 0, 0).looks for kind in kinds[::100]}
        for number, kind in enumerate(kinds, 1):
            instance_map.database.save(replace(original, id=0, view=replace(original.view, embedding=looks[kind]),
                                               voxels=original.voxels.shifted(np.array([0, number, 0])),
                                               existence=Existence({}, 6, 8)))
    assert [len(memory.where(kind)) for kind in ('mug', 'chair', 'cat')] == [2, 300, 0]
