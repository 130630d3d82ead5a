import json
from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.stage import Card, observation, tour

from novelty_perception.api import Perception
from novelty_perception.demo_photos import second_motorcycle_view
from novelty_perception.media.files import decode_image, read_image
from novelty_perception.memory import Memory
from novelty_perception.results import Verdict
from novelty_perception.settings import Settings
from novelty_perception.space.observation import Observation
from novelty_perception.space.optics import Optics
from novelty_perception.space.poses import from_parent
from novelty_perception.stream import Stream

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
    scores = perception.classify(decode_image(mug.picture)).scores
    assert scores['mug'] > 10 * max(scores['cat'], scores['bicycle'])

    memory.observe(observation([], y=3))
    assert [(one.id, one.seen_now, one.direction) for one in memory.where('mug')] == [(mug.id, False, None)]
    assert memory.where('bicycle') == memory.where('drill') == []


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


def test_a_category_learned_now_is_found_among_things_seen_earlier(perception, props):
    memory = Memory(perception)
    tour(memory, [Card(props['motorcycle'], HERE), Card(props['mug'], THERE)])
    perception.learn('motorcycle', [second_motorcycle_view()])
    assert places(memory.where('motorcycle')) == [HERE]
    perception.forget('mug')
    assert [one.category for one in memory.instances()] == ['motorcycle']


def test_a_phrase_searches_all_that_was_seen_and_each_object_is_read_again_only_once(tmp_path, props, siglip2):
    towers = Mock(wraps=siglip2)
    perception = Perception(Settings(store=str(tmp_path), map_id='lab'), towers=towers)
    with Memory(perception) as memory:
        seen = tour(memory, [Card(props['motorcycle'], HERE, 0.6), Card(props['cat'], THERE)])
        for _ in range(4):
            memory.observe(seen[-1])
        assert 2 <= towers.embed_regions.call_count <= 2 * len(memory)
    memory = Memory(perception)
    for phrase in ('motorbike', 'Motorrad', 'the red motorcycle', 'vehicle'):
        found, = memory.where(phrase)
        assert (places([found]), found.matched_by) == ([HERE], 'name')
    assert memory.where('blue motorcycle') == memory.where('kettle') == []
    assert towers.embed_regions.call_count <= 2 * len(memory)
    towers.reset_mock()
    assert memory.where('motorbike') and not memory.where('kettle') and not towers.embed_regions.called
    assert {one.guess for one in memory.unfamiliar()} >= {'motorcycle'} and not perception.categories()
    assert memory.reject(found.id, 'motorbike') == 'motorbike' and memory.where('motorbike') == []


@pytest.mark.parametrize('turns', [1, 2, 3])
def test_a_rolled_camera_remembers_what_an_upright_one_does(perception, props, turns):
    memory, roll = Memory(perception), np.eye(4)
    roll[:3, :3] = Rotation.from_euler('z', 90 * turns, degrees=True).as_matrix()
    for y in (0, 0.1):
        frame = observation([Card(props['cat'], HERE)], y=y)
        image, depth = (np.ascontiguousarray(np.rot90(each, turns)) for each in (frame.image, frame.depth))
        height, width = depth.shape
        optics = replace(frame.optics, width=width, height=height, cx=width / 2 - 0.5, cy=height / 2 - 0.5)
        memory.observe(Observation(image, 0, optics, depth, frame.camera_pose @ roll))
    cat, = memory.where('cat')
    upright = Memory(perception)
    for y in (0, 0.1):
        upright.observe(observation([Card(props['cat'], HERE)], y=y))
    assert places([cat]) == [HERE] and cat.score == pytest.approx(upright.where('cat')[0].score, abs=0.01)
    assert cat.picture == upright.where('cat')[0].picture


def test_a_steadily_known_television_is_an_answer(tmp_path, data):
    perception = Perception(Settings(store=str(tmp_path)))
    perception.import_starter()
    memory, frame = Memory(perception), Observation(read_image(next((data / 'rgbd/redkitchen').glob('color/*254*'))))
    with Stream(perception) as stream:
        for _ in range(4):
            tracked = stream.detect(frame.image)
            memory.observe(frame, tracked)
    shown = {one.category for one in memory.corrected(tracked) if one.verdict == Verdict.KNOWN}
    assert 'monitor' in shown and shown == {one.category for one in memory.instances() if one.seen_now}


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
