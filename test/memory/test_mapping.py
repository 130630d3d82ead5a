"""Association, scheduling, misses and retention, on scripted scenes."""

from dataclasses import replace

import numpy as np
import pytest
from support.scripted import ScriptedPerception
from support.stage import Card, observation

from novelty_perception.memory import Memory
from novelty_perception.recognition.schemes import ARRANGEMENTS
from novelty_perception.results import Verdict
from novelty_perception.vectors import unit

HERE, THERE = (1.6, 0.35, 1.0), (1.6, -0.4, 1.0)


@pytest.fixture
def memory(scripted):
    return Memory(scripted)


def places(answers):
    return [pytest.approx(place, abs=0.06) for place in sorted((tuple(one.extent.centre) for one in answers),
                                                               key=lambda place: place[1])]


def test_one_frame_never_makes_an_answer(scripted, memory):
    scripted.show(memory, [scripted.prop('mug', *HERE)])
    assert len(memory) == 1 and memory.where('mug') == []
    scripted.tour(memory, [])
    assert memory.where('mug') == []


def test_one_crop_confirms_a_track_that_two_keyframes_have_shown(scripted, memory):
    frame, (found,) = scripted.frame([scripted.prop('mug', *HERE, track_id=1)])
    memory.observe(frame, [replace(found, hits=2)])
    assert places(memory.where('mug')) == [HERE]


def test_a_still_camera_confirms_and_then_costs_no_crop(scripted, memory):
    assert scripted.show(memory, [scripted.prop('mug', *HERE)], times=6) == [1, 0, 0, 0, 0, 0]
    assert [one.seen_now for one in memory.where('mug')] == [True]


def test_few_crops_go_to_new_objects_before_checks_and_to_named_ones_first(scripted, memory):
    old = [scripted.prop('cat', 1.6, y, 1.4) for y in (-0.5, 0, 0.5)]
    scripted.tour(memory, old)
    new = [scripted.prop('rock', *THERE), scripted.prop('mug', *HERE)]
    assert memory.observe(*scripted.frame(old + new, y=0.2), crops=1) == 1
    memory.observe(*scripted.frame(old + new, y=0.2), crops=0)
    assert places(memory.where('mug')) == [HERE] and len(memory) == 4


@pytest.mark.parametrize('stands', [(-1.0, -0.3, 0.4), (0.4, -0.3, -1.0)])
def test_the_goal_is_the_nearest_place_from_which_it_was_seen_well(scripted, memory, stands):
    mug = scripted.prop('mug', 1.6, 0, 1)
    for x in stands:
        scripted.tour(memory, [mug], x=x)
    assert memory.where('mug')[0].base_pose[0, 3] == 0.4


def test_twins_side_by_side_stay_two(scripted, memory):
    mug = scripted.prop('mug', 1.2, 0.08, 1, width=0.14)
    scripted.tour(memory, [mug, mug.at(1.2, -0.08, 1)])
    assert places(memory.where('mug')) == [(1.2, -0.08, 1), (1.2, 0.08, 1)]


def test_a_twin_that_comes_into_view_later_is_a_second_object(scripted, memory):
    row = [scripted.prop('chair', 1.6, 0, 1)]
    row += [row[0].at(1.6, y, 1) for y in (0.6, 1.2)]
    for y in np.arange(-0.6, 1.9, 0.15):
        scripted.show(memory, row, y=y)
    assert places(memory.where('chair')) == [one.centre for one in row]


def test_a_moved_object_keeps_its_id_and_is_at_its_new_place_only(scripted, memory):
    mug, cat = scripted.prop('mug', *HERE), scripted.prop('cat', 1.6, 0, 1.4)
    scripted.tour(memory, [mug, cat])
    before, = memory.where('mug')
    scripted.tour(memory, [mug.at(*THERE), cat])
    assert places(memory.where('mug')) == [THERE] and memory.where('mug')[0].id == before.id
    scripted.tour(memory, [scripted.prop('chair', *THERE), cat])
    assert memory.where('mug') == [] and places(memory.where('chair')) == [THERE]


@pytest.mark.parametrize('slip', [(0, 0.2, 0), (0, 0.3, 0), (0, -0.3, 0), (0.5, 0.3, 0), (0, 0.75, 0), (-0.7, -0.7, 0)])
@pytest.mark.parametrize('gap', [0.3, 0.75])
@pytest.mark.parametrize('twins', [True, False])
def test_after_a_slip_each_object_is_answered_once_at_its_new_place(scripted, memory, slip, gap, twins):
    first = scripted.prop('mug', 1.6, -gap / 2, 1, width=0.15)
    mugs = [first, (first if twins else scripted.prop('mug', *HERE, width=0.15)).at(1.6, gap / 2, 1)]
    scripted.tour(memory, mugs)
    ids = {one.id for one in memory.where('mug')}
    scripted.tour(memory, mugs, slip=slip)
    found = memory.where('mug')
    assert places(found) == [tuple(np.add(one.centre, slip)) for one in mugs] and {one.id for one in found} == ids
    assert all(abs(one.base_pose[0, 3] - slip[0]) < 0.25 for one in found)


def test_a_loop_closure_also_moves_what_is_seen_later(scripted, memory):
    props = [scripted.prop(kind, 1.6, y, 1) for kind, y in (('mug', 0), ('cat', 0.4), ('bowl', 1.2), ('chair', 2.0))]
    for slip in ((0, 0, 0), (0.2, 0.9, 0)):
        for y in np.arange(-0.2, 2.3, 0.2):
            scripted.show(memory, props, y=y, slip=slip)
    assert places(memory.instances()) == [tuple(np.add(one.centre, slip)) for one in props]


def test_a_tracked_object_moves_with_any_jump_of_the_localisation(scripted, memory):
    for shift in (0, 0, 5):
        scripted.show(memory, [scripted.prop('mug', *HERE, track_id=1)], slip=(0, shift, 0))
    assert places(memory.where('mug')) == [(HERE[0], HERE[1] + 5, HERE[2])]


def test_two_records_of_one_object_become_one_when_a_lesson_shows_that(scripted, memory):
    whole_and_part = [scripted.prop('lamp', 1.6, 0, 1, width=0.6), scripted.prop('lamp', 1.55, 0, 1, width=0.2)]
    scripted.tour(memory, whole_and_part)
    assert len(memory) == 2
    scripted.teach('lamp', 'lamp')
    assert len(memory.where('lamp')) == len(memory) == 1


@pytest.mark.parametrize('why', ['hidden', 'dark', 'too far', 'no depth'])
def test_it_does_not_fade_while_its_place_cannot_be_seen(scripted, memory, why):
    scripted.tour(memory, [scripted.prop('mug', *HERE)])
    screen = Card(np.full((90, 90, 3), 120, np.uint8), (1, 0.2, 1), 0.7)
    for y in (-0.1, 0, 0.1, 0):
        empty, _ = scripted.frame([], y=y)
        memory.observe({'hidden': observation([screen], y=y), 'dark': replace(empty, image=empty.image // 40),
                        'too far': observation([], x=-4, y=y), 'no depth': replace(empty, depth=None)}[why], [])
    assert places(memory.where('mug')) == [HERE]


def test_one_failed_crop_is_one_miss_however_long_the_robot_is_parked(scripted, memory):
    mug = scripted.prop('mug', *HERE)
    scripted.tour(memory, [mug])
    frame, _ = scripted.frame([mug], y=0.3)
    real_crop = scripted.read_crop(frame.image, np.array(scripted.frame([mug], y=0.3)[1][0].box))
    blurred = unit(mug.looks + 1.1 * scripted.world.clutter(1)[0])
    scripted.read_crop = lambda *_: replace(real_crop, view=replace(real_crop.view, embedding=blurred, objectness=0.1))
    assert sum(memory.observe(frame, []) for _ in range(20)) == 1
    assert places(memory.where('mug')) == [HERE]


def test_what_is_taken_from_before_a_parked_robot_is_no_answer_but_is_not_deleted_on_one_look(scripted, memory):
    scripted.show(memory, [scripted.prop('mug', *HERE)], times=3)
    assert sum(scripted.show(memory, [], times=20)) == 1
    assert memory.where('mug') == [] and len(memory) == 1


def test_misses_delete_an_instance_unless_a_user_named_it(scripted, memory):
    rock, cat = scripted.prop('rock', *HERE), scripted.prop('cat', *THERE)
    scripted.tour(memory, [rock, cat])
    id = memory.unfamiliar()[0].id
    memory.name_object(id, 'pet rock')
    for _ in range(4):
        scripted.tour(memory, [])
    assert len(memory) == 1 and memory.instances() == []
    scripted.tour(memory, [rock.at(1.6, 5, 1)], y=5)
    assert [(one.id, one.score) for one in memory.where('pet rock')] == [(id, 1)]


@pytest.mark.parametrize(('frames', 'stays'), [(3, False), (8, True)])
def test_what_is_steadily_known_is_an_answer_though_its_crop_is_not(scripted, memory, frames, stays):
    mug = scripted.prop('mug', *HERE, track_id=1)
    mug = replace(mug, close_up=unit(0.45 * mug.looks + scripted.world.clutter(1)[0]))
    scripted.show(memory, [mug])
    assert memory.where('mug') == []
    scripted.show(memory, [mug], times=frames)
    assert places(memory.where('mug')) == [HERE]
    scripted.show(memory, [], y=5)
    assert bool(memory.where('mug')) == stays


def test_a_track_gets_its_instances_verdict_and_the_memory_does_not_read_that_back(scripted, memory):
    mug = scripted.prop('mug', *HERE, track_id=7)
    frame, tracked = scripted.frame([replace(mug, looks=scripted.world.clutter(1)[0], close_up=mug.looks)])
    labels = []
    for _ in range(2):
        memory.observe(frame, tracked)
        labels.append(memory.corrected(tracked)[0].category)
    scripted.forget('mug')
    assert labels == [None, 'mug'] and memory.corrected(tracked) == tracked

    frame, (rock,) = scripted.frame([scripted.prop('rock', *THERE, track_id=8)])
    for _ in range(8):
        memory.observe(frame, [replace(rock, verdict=Verdict.KNOWN, category='cat', parent='animal')])
    assert memory.where('cat') == []


@pytest.mark.parametrize('scheme', ARRANGEMENTS)
def test_an_instance_is_decided_as_its_view_in_a_frame_is(tmp_path, scheme):
    scripted, verdicts = ScriptedPerception(tmp_path, scheme=scheme), set()
    mug, bowl = (scripted.prop(kind, *HERE).looks for kind in ('mug', 'bowl'))
    # The last is all that tells a mug from its sibling, and nothing of their parent.
    for looks in (mug, scripted.world.photos('tableware', 'jug', 1)[0], scripted.world.clutter(1)[0], unit(mug - bowl)):
        memory, prop = Memory(scripted), replace(scripted.prop('mug', *HERE), looks=looks)
        scripted.show(memory, [prop], times=3)
        label, = scripted.recognizer().label_views([scripted.frame([prop])[1][0].view])
        assert [one.category for one in memory.instances()] == [label.category] * (label.verdict == Verdict.KNOWN)
        verdicts.add(label.verdict)
    assert verdicts == set(Verdict)


def test_a_person_is_left_out(scripted, memory):
    scripted.tour(memory, [scripted.prop('person', *HERE, is_person=True)])
    assert len(memory) == 0


def test_without_depth_there_is_a_bearing_while_it_is_seen(scripted, memory):
    for props in [[scripted.prop('mug', *HERE)]] * 2:
        frame, found = scripted.frame(props)
        memory.observe(replace(frame, depth=None, camera_pose=None, base_pose=None), found)
    mug, = memory.where('mug')
    assert mug.extent is None and mug.base_pose is None and mug.direction[0] < -0.05
    memory.observe(replace(scripted.frame([])[0], depth=None), [])
    assert memory.where('mug') == []


def test_past_the_limit_known_objects_go_last(scripted, memory):
    scripted.configure(scripted.settings.updated({'memory.max_things': 10}))
    scripted.tour(memory, [scripted.prop('mug', *HERE)])
    for room in range(1, 14):
        scripted.show(memory, [scripted.prop(f'rock {room}', *HERE)], slip=(0, 5 * room, 0))
    assert len(memory) == 10 and places(memory.where('mug')) == [HERE] and memory.problems() == ()


def test_a_memory_full_of_known_objects_makes_room_and_says_so(scripted, memory):
    scripted.configure(scripted.settings.updated({'memory.max_things': 10}))
    scripted.tour(memory, [scripted.prop('rock', *HERE)])
    memory.name_object(memory.unfamiliar()[0].id, 'pet rock')
    for room in range(1, 10):
        scripted.show(memory, [scripted.prop('chair', *HERE)], slip=(0, 5 * room, 0), times=2)
    assert len(memory.instances()) == 10 and memory.problems() == ()
    scripted.tour(memory, [scripted.prop('mug', *HERE), scripted.prop('cat', *THERE)], slip=(0, -5, 0))
    assert {one.category for one in memory.instances()} == {'pet rock', 'chair', 'mug', 'cat'} and len(memory) == 10
    assert min(one.extent.centre[1] for one in memory.where('chair')) > 15
    assert 'full' in memory.problems()[0]


@pytest.mark.parametrize('how', ['undo', 'forget and learn anew'])
def test_a_mistaken_name_is_taken_back_with_its_lesson(scripted, memory, how):
    scripted.tour(memory, [scripted.prop('rock', *HERE), scripted.prop('mug', *THERE)])
    memory.name_object(memory.unfamiliar()[0].id, 'mug')
    assert [one.score for one in memory.where('mug')][0] == 1 and len(memory.where('mug')) == 2
    if how == 'undo':
        scripted.undo()
    else:
        scripted.forget('mug')
        scripted.teach('mug', 'tableware')
    assert places(memory.where('mug')) == [THERE] and memory.unfamiliar()


def test_undoing_a_forget_brings_back_the_name_and_the_pictures(scripted):
    scripted.configure(scripted.settings.updated({'map_id': 'office'}))
    memory = Memory(scripted)
    scripted.tour(memory, [scripted.prop('rock', *HERE), scripted.prop('mug', *THERE),
                           scripted.prop('pen', 1.6, 0, 1.4)])
    memory.name_object(next(one.id for one in memory.unfamiliar() if one.extent.centre[1] > 0.2), 'mug')
    scripted.configure(scripted.settings.updated({'memory.picture_hours': 0}))
    Memory(scripted).keep_up()
    scripted.forget('mug')
    Memory(scripted).keep_up()
    scripted.undo()
    mugs = Memory(scripted).where('mug')
    assert [(one.score == 1, bool(one.picture)) for one in mugs] == [(True, True), (False, True)]
    assert memory.unfamiliar() == []  # the pen's have expired
