"""Association, closer looks, existence and retention, on scripted scenes."""

from dataclasses import replace
from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest
from support.scripted import ScriptedPerception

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


def test_each_viewpoint_that_shows_a_thing_makes_its_answer_surer(scripted, memory):
    mug, scores = scripted.prop('mug', *HERE), []
    mug = replace(mug, looks=unit(mug.looks + 0.7 * scripted.world.clutter(1)[0]))
    for y in (-0.3, 0, 0.3):
        scripted.show(memory, [mug], y=y)
        scores.append([*memory.where('mug'), *memory.near_misses('mug')][0].score)
    assert scores[0] < scores[1] < scores[2] and len(memory) == 1


def test_a_still_camera_confirms_and_then_costs_nothing(scripted, memory):
    frame, _ = scripted.frame([scripted.prop('mug', *HERE), scripted.prop('rock', *THERE)])
    scripted.examine = Mock(wraps=scripted.examine)
    assert [memory.observe(replace(frame, stamp=stamp)) for stamp in range(20)] == [1] + [0] * 19
    assert [(one.seen_now, one.last_stamp) for one in memory.where('mug')] == [(True, 19)]
    assert len(memory.inventory()) == 2 and scripted.examine.call_count == 3


def test_a_thing_is_read_again_only_from_clearly_nearer(scripted, memory):
    mug = scripted.prop('mug', 3, 0, 1, width=0.15)
    assert [scripted.show(memory, [mug], x=x)[0] for x in (0, 0.1, 0, 2.2, 2.25, 0)] == [1, 0, 0, 1, 0, 0]


def test_ten_laps_are_no_worse_than_one(scripted, memory):
    things, glimpse = [scripted.prop('mug', *HERE), scripted.prop('rock', *THERE)], scripted.prop('pen', 1.6, 0, 1.4)
    for lap in range(10):
        looks = [scripted.show(memory, things + [glimpse] * (y > 0.2), y=y)[0] for y in (-0.3, 0, 0.3)]
        assert [one.id for one in memory.inventory()] == [1, 2] and any(looks[:2]) == (lap == 0)


def test_being_in_view_does_not_lift_a_weak_answer_over_a_sure_one(scripted, memory):
    sure, weak = scripted.prop('chair', *HERE), scripted.prop('chair', 1.6, 5, 1)
    scripted.tour(memory, [sure])
    scripted.tour(memory, [replace(weak, looks=unit(weak.looks + 0.4 * scripted.world.clutter(1)[0]))], y=5)
    assert [one.seen_now for one in memory.where('chair')] == [False, True]


def test_circling_a_thing_gives_one_instance_of_its_whole_size(scripted, memory):
    mug = scripted.prop('mug', 1, 0, 1, is_solid=True)
    mug = replace(mug, back=unit(0.5 * mug.looks + scripted.world.clutter(1)[0]))
    for turn in np.radians(np.arange(0, 720, 30)):
        scripted.show(memory, [mug], x=1 - 1.3 * np.cos(turn), y=-1.3 * np.sin(turn), yaw=turn)
    thing, = memory.inventory()
    assert len(memory) == 1 and thing.extent.centre == pytest.approx(mug.centre, abs=0.03)
    assert thing.extent.size == pytest.approx([mug.width] * 3, abs=0.11)


def test_identical_chairs_stay_two_though_no_frame_shows_both(scripted, memory):
    chair = scripted.prop('chair', 1.2, 0, 1, width=0.45, is_solid=True)
    for y in (0, 0.9, 0, 0.9):
        scripted.tour(memory, [chair, chair.at(1.2, 0.9, 1)], y=y)
    assert sorted(round(one.extent.centre[1], 1) for one in memory.where('chair')) == [0, 0.9]


def test_a_mug_on_the_robots_tray_is_one_mug(scripted, memory):
    mug = scripted.prop('mug', 0.6, 0, 0.9, width=0.1)
    for y in np.arange(0, 3, 0.3):
        memory.observe(scripted.frame([mug.at(0.6, y, 0.9)], y=y)[0])  # only some of these are keyframes
    scripted.show(memory, [mug.at(0.6, y, 0.9)], y=y)
    assert places(memory.where('mug')) == [(0.6, y, 0.9)] and len(memory) == 1


def test_a_frame_with_no_depth_on_a_thing_adds_to_its_instance(scripted, memory):
    mug = scripted.prop('mug', *HERE)
    scripted.tour(memory, [mug])
    frame, found = scripted.frame([mug], x=0.3, y=0.3, stamp=9)
    memory.observe(replace(frame, depth=np.where(frame.depth < 2, np.nan, frame.depth)), found)
    assert places(memory.where('mug')) == [HERE] and len(memory) == 1
    assert [(one.seen_now, one.last_stamp) for one in memory.where('mug')] == [(True, 9)]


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


SLIPS = [(0, 0.2, 0), (0, 0.3, 0), (0, -0.3, 0), (0.5, 0.3, 0), (0, 0.75, 0), (-0.7, -0.7, 0)]


# Twins that slip by just their gap, with the first one's old place out of view, look like the next twin of a row.
@pytest.mark.parametrize(('slip', 'gap', 'twins'), [case for case in product(SLIPS, (0.3, 0.75), (True, False))
                                                    if case != ((0, 0.75, 0), 0.75, True)])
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


def test_a_part_that_is_taken_for_its_whole_is_no_second_answer(scripted, memory):
    whole, part = scripted.prop('chair', 1.6, 0, 1, width=0.6), scripted.prop('chair', 1.55, 0, 1, width=0.2)
    part = replace(part, looks=unit(part.looks + 0.5 * scripted.world.clutter(1)[0]))
    scripted.tour(memory, [whole, part])
    assert len(memory.instances()) == 2 and [one.extent.length > 0.5 for one in memory.where('chair')] == [True]


@pytest.mark.parametrize('why', ['hidden', 'dark', 'dim and noisy', 'only noise', 'too far', 'no depth'])
def test_it_does_not_fade_while_its_place_cannot_be_seen(scripted, memory, why):
    mug = scripted.prop('mug', *HERE)
    scripted.tour(memory, [mug])
    screen, random = scripted.prop('rock', 1, 0.2, 1, width=0.9, detected=False), np.random.default_rng(0)
    for y in (-0.3, 0, 0.3) * 3:
        empty, _ = scripted.frame([screen] * (why == 'hidden'), x=-12 * (why == 'too far'), y=y)
        light, noise = {'dark': (0.02, 0), 'dim and noisy': (0.05, 4), 'only noise': (0.3, 20)}.get(why, (1, 0))
        image = (light * empty.image + random.normal(0, noise, empty.image.shape)).clip(0, 255).astype(np.uint8)
        memory.observe(replace(empty, image=image, depth=None if why == 'no depth' else empty.depth), [])
    assert places(memory.where('mug')) == [HERE]


def test_a_parked_robot_whose_detector_overlooks_a_thing_does_not_lose_it(scripted, memory):
    mug = scripted.prop('mug', *HERE)
    scripted.tour(memory, [mug])
    for _ in range(20):  # a screen flickers, so every frame is a keyframe
        scripted.show(memory, [replace(mug, detected=False), scripted.prop('rock', *THERE, detected=False)], y=0.3)
    assert places(memory.where('mug')) == [HERE]


def test_what_is_taken_from_before_a_parked_robot_is_no_answer_until_it_is_put_back(scripted, memory):
    mug = scripted.prop('mug', *HERE)
    scripted.show(memory, [mug], times=3)
    before, = memory.where('mug')
    scripted.show(memory, [], times=20)
    assert memory.where('mug') == []
    scripted.show(memory, [mug], times=3)
    assert [one.id for one in memory.where('mug')] == [before.id]


def test_a_named_thing_that_has_gone_keeps_its_name_wherever_it_turns_up(scripted, memory):
    rock, cat = scripted.prop('rock', *HERE), scripted.prop('cat', *THERE)
    scripted.tour(memory, [rock, cat])
    id = memory.unfamiliar()[0].id
    memory.name_object(id, 'pet rock')
    for _ in range(4):
        scripted.tour(memory, [])
    assert memory.instances() == []
    scripted.tour(memory, [rock.at(1.6, 5, 1)], y=5)
    assert [(one.id, one.score) for one in memory.where('pet rock')] == [(id, 1)]


def test_a_track_gets_its_instances_verdict_and_the_memory_does_not_read_that_back(scripted, memory):
    mug = scripted.prop('mug', *HERE, width=0.1, track_id=7)
    frame, tracked = scripted.frame([replace(mug, looks=scripted.world.clutter(1)[0], close_up=mug.looks)])
    labels = []
    for _ in range(2):
        labels.append(memory.corrected(tracked)[0].category)
        memory.observe(frame, tracked)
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
