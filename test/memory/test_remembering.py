import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.stage import Card, base_pose, observation, tour

from novelty_perception.api import Perception
from novelty_perception.demo_photos import second_motorcycle_view
from novelty_perception.errors import NoveltyError
from novelty_perception.media.files import decode_image, read_image
from novelty_perception.memory import Memory
from novelty_perception.results import Verdict
from novelty_perception.settings import Settings
from novelty_perception.space.observation import Observation
from novelty_perception.space.optics import Optics
from novelty_perception.space.poses import from_parent

HERE, THERE = (1.6, 0.35, 1.0), (1.6, -0.4, 1.0)


def places(instances):
    return [pytest.approx(tuple(one.extent.centre), abs=0.1) for one in instances]


def test_sightings_merge_into_one_instance_with_a_goal(perception, props):
    memory = Memory(perception)
    seen = tour(memory, [Card(props['mug'], HERE), Card(props['cat'], THERE)])
    mug, = memory.where('coffee mugs')
    assert places([mug]) == [HERE] and places(memory.where('animal')) == [THERE]
    assert (mug.category, mug.parent, mug.seen_now, mug.last_stamp) == ('mug', 'tableware', True, seen[-1].stamp)
    assert any(np.array_equal(mug.base_pose, frame.base_pose) for frame in seen)
    ray = from_parent(seen[-1].camera_pose, np.array([HERE]))[0]
    assert mug.direction @ ray / np.linalg.norm(ray) > 0.998
    assert perception.classify(decode_image(mug.picture)).category == 'mug'

    memory.observe(observation([], y=3))
    assert [(one.id, one.seen_now, one.direction) for one in memory.where('mug')] == [(mug.id, False, None)]
    assert memory.where('bicycle') == []
    with pytest.raises(NoveltyError, match='drill'):
        memory.where('drill')


@pytest.mark.parametrize('stands', [(-1.0, -0.3, 0.4), (0.4, -0.3, -1.0)])
def test_the_goal_is_the_nearest_place_from_which_it_was_seen_whole(perception, props, stands):
    memory = Memory(perception)
    for x in (*stands, 1.2):  # from the last, the frame cuts it off
        for step in range(8):
            memory.observe(observation([Card(props['mug'], (1.6, 0, 1.0))], x=x, y=0.03 * step))
    assert memory.where('mug')[0].base_pose[0, 3] == 0.4


def test_one_frame_never_makes_an_answer(perception, props):
    memory = Memory(perception)
    memory.observe(observation([Card(props['mug'], HERE)]))
    assert len(memory) and memory.where('mug') == []
    tour(memory, [])
    assert memory.where('mug') == []


def test_one_closer_look_confirms_a_track_that_two_frames_have_shown(perception, props):
    memory, frame = Memory(perception), observation([Card(props['mug'], HERE)])
    memory.observe(frame, [replace(one, track_id=1, sightings=2) for one in perception.detect(frame.image)])
    assert places(memory.where('mug')) == [HERE]


def test_a_still_camera_confirms_and_then_costs_no_closer_look(perception, props):
    memory, frame = Memory(perception), observation([Card(props['mug'], HERE)])
    detections = perception.detect(frame.image)
    looks = [memory.observe(frame, detections) for _ in range(6)]
    assert looks[0] and looks[2:] == [0] * 4
    assert [one.seen_now for one in memory.where('mug')] == [True]


def test_a_tracked_thing_gets_the_verdict_of_its_closer_looks_until_the_store_changes(perception, props):
    memory, frame = Memory(perception), observation([Card(props['mug'], HERE)])
    overlooked = [replace(perception.detect(frame.image)[0], verdict=Verdict.BACKGROUND, category=None, parent=None,
                          track_id=7)]
    labels = []
    for _ in range(2):
        memory.observe(frame, overlooked)
        labels.append(memory.corrected(overlooked)[0].category)
    perception.forget('mug')
    assert labels == [None, 'mug'] and memory.corrected(overlooked) == overlooked


def test_a_new_kind_of_a_known_parent_is_unfamiliar_and_no_answer(tmp_path, data):
    perception = Perception(Settings(store=str(tmp_path)))
    for name in ('fire_truck', 'motorbike', 'car_side'):
        perception.learn(name, sorted((data / 'photos' / name).iterdir())[:30], parent='vehicle')

    def answered(folder):
        count = 0
        for path in sorted((data / 'photos' / folder).iterdir())[30:40]:
            memory, frame = Memory(perception), Observation(read_image(path))
            memory.observe(frame)
            memory.observe(frame)
            count += bool(memory.where('vehicle'))
        return count

    assert answered('fire_truck') >= 7 and answered('school_bus') <= 3


def test_twins_side_by_side_stay_two(perception, props):
    memory = Memory(perception)
    tour(memory, [Card(props['mug'], (0.8, y, 1), 0.22) for y in (0.12, -0.12)])
    assert sorted(round(one.extent.centre[1], 1) for one in memory.where('mug')) == [-0.1, 0.1]


def test_a_moved_object_is_at_its_new_place_only(perception, props):
    memory = Memory(perception)
    tour(memory, [Card(props['mug'], HERE)])
    tour(memory, [Card(props['mug'], THERE)])
    assert places(memory.where('mug')) == [THERE]
    tour(memory, [Card(props['cat'], THERE)])
    assert memory.where('mug') == [] and places(memory.where('cat')) == [THERE]


def test_it_moves_with_a_jump_of_the_localisation(perception, props):
    memory, frame = Memory(perception), observation([Card(props['mug'], HERE)])
    tracked = [replace(one, track_id=number) for number, one in enumerate(perception.detect(frame.image), 1)]
    for shift in (0, 0, 5, 5):
        memory.observe(replace(frame, camera_pose=base_pose(y=shift) @ frame.camera_pose), tracked)
    assert places(memory.where('mug')) == [(HERE[0], HERE[1] + 5, HERE[2])]


@pytest.mark.parametrize('why', ['hidden', 'dark', 'too far', 'no depth'])
def test_it_does_not_fade_while_its_place_cannot_be_seen(perception, props, why):
    memory = Memory(perception)
    tour(memory, [Card(props['mug'], HERE, 0.35)])
    empty, screen = observation([]), Card(np.full((90, 90, 3), 120, np.uint8), (1, 0.2, 1), 0.6)
    frame = {'hidden': observation([screen]), 'dark': replace(empty, image=empty.image // 40),
             'too far': observation([], x=-4), 'no depth': replace(empty, depth=None)}[why]
    for _ in range(4):
        memory.observe(frame)
    assert places(memory.where('mug')) == [HERE]


def test_a_category_learned_now_is_found_among_things_seen_earlier(perception, props):
    memory = Memory(perception)
    tour(memory, [Card(props['motorcycle'], HERE), Card(props['mug'], THERE)])
    perception.learn('motorcycle', [second_motorcycle_view()])
    assert places(memory.where('motorcycle')) == [HERE]
    perception.forget('mug')
    assert [one.category for one in memory.instances()] == ['motorcycle']


def test_without_depth_there_is_a_bearing_while_it_is_seen(perception, props):
    memory = Memory(perception)
    tour(memory, [Card(props['mug'], HERE)], depth=None, camera_pose=None, base_pose=None)
    mug, = memory.where('mug')
    assert mug.extent is None and mug.base_pose is None and mug.direction[0] < -0.05
    memory.observe(replace(observation([]), depth=None))
    assert memory.where('mug') == []


def test_the_size_is_bounded_and_known_objects_go_last(perception, props):
    perception.configure(perception.settings.updated({'memory.max_things': 10}))
    memory = Memory(perception)
    tour(memory, [Card(props['mug'], HERE)])
    frame = observation([Card(props['motorcycle'], HERE)])
    detections = perception.detect(frame.image)
    for room in range(1, 14):
        memory.observe(replace(frame, camera_pose=base_pose(y=5 * room) @ frame.camera_pose), detections)
    assert len(memory) == 10 and places(memory.where('mug')) == [HERE]


def test_the_mugs_of_a_real_kitchen(tmp_path, data):
    """Handheld Kinect frames, whose depth is not registered to their colour."""
    folder = data / 'rgbd' / 'redkitchen'
    listing = json.loads((folder / 'frames.json').read_text())
    optics = Optics(*(listing[key] for key in ('width', 'height', 'fx', 'fy', 'cx', 'cy')))
    perception = Perception(Settings(store=str(tmp_path)))
    perception.import_starter()
    memory, poses = Memory(perception), {}
    for frame in listing['frames']:
        millimetres = cv2.imread(str(folder / frame['depth']), cv2.IMREAD_UNCHANGED)
        poses[frame['index']] = np.array(frame['T_world_camera'])
        memory.observe(Observation(cv2.imread(str(folder / frame['color'])), frame['index'], optics,
                                   np.where(millimetres, millimetres / 1000, np.nan), poses[frame['index']]))
    # The middles of the two mugs in the depth image of frame 272; model-labelled.
    truth = optics.rays(np.array([(153, 325), (616, 372)]) / (640, 480)) * [[1.30], [1.14]]
    found = from_parent(poses[272], np.array([one.extent.centre for one in memory.where('mug')]))
    gaps = np.linalg.norm(found[:, None] - truth, axis=2)
    assert sorted(gaps.argmin(axis=1)) == [0, 1] and gaps.min(axis=1).max() < 0.1
    assert {one.category for one in memory.instances()} <= {'mug', 'chair', 'monitor'}
