"""Tracks on scripted detections and drawn frames, with no model."""

import cv2
import numpy as np
import pytest
from support.scripted import ScriptedPerception, view_of

from novelty_perception.results import Detection, Verdict
from novelty_perception.tracking.motion import Motion, MotionEstimator, Thumbnail
from novelty_perception.tracking.tracker import Tracker, detections_of
from novelty_perception.views import Similarity

BOX = (260.0, 180.0, 380.0, 300.0)


def texture(seed, height, width):
    cells = np.random.default_rng(seed).integers(0, 256, (height // 20, width // 20, 3), np.uint8)
    return cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC)


SCENE = texture(0, 480, 640)


@pytest.fixture
def scripted(tmp_path):
    return ScriptedPerception(tmp_path)


@pytest.fixture
def tracker(scripted):
    return Tracker(lambda views: scripted.recognizer().label_views(views), Similarity(0.5))


def detected(looks, box=BOX):
    return Detection(Verdict.BACKGROUND, None, None, 1.0, 0.9, box, view=view_of(looks))


def see(tracker, now, *detections):
    tracker.update(detections, Thumbnail(SCENE), (), now)
    return [(one.track_id, one.category) for one in detections_of(tracker.visible(since=now - 0.9))]


def test_a_verdict_is_that_of_the_fused_views_and_outlasts_one_miss(scripted, tracker):
    mug, bowl = (detected(scripted.prop(kind).looks) for kind in ('mug', 'bowl'))
    assert [see(tracker, 0, *one) for one in ([mug], [mug], [mug], [bowl], [mug], [])] == [[(1, 'mug')]] * 6
    assert [see(tracker, 0, bowl) for _ in range(4)][-1] == [(1, 'bowl')]
    assert [see(tracker, 0), see(tracker, 0)] == [[(1, 'bowl')], []]


def test_one_keyframes_detection_does_not_outlast_a_miss(scripted, tracker):
    assert [see(tracker, 0, detected(scripted.prop('cat').looks)), see(tracker, 0.3)] == [[(1, 'cat')], []]


@pytest.mark.parametrize(('seconds', 'shift', 'id'), [(2.5, 0, 1), (2.5, 150, 1), (2.5, 255, 3), (5, 0, 3)])
def test_an_id_outlasts_an_occlusion_and_does_not_pass_to_the_occluder(scripted, tracker, seconds, shift, id):
    mug, cat = (scripted.prop(kind).looks for kind in ('mug', 'cat'))
    see(tracker, 0, detected(mug))
    see(tracker, 0.3, detected(mug))
    assert see(tracker, 0.6, detected(cat)) == [(2, 'cat')]
    assert (id, 'mug') in see(tracker, 0.3 + seconds, detected(mug, tuple(np.add(BOX, (shift, 0, shift, 0)))))


def test_twins_keep_their_own_ids(scripted, tracker):
    mug, other = scripted.prop('mug').looks, (100.0, 180.0, 220.0, 300.0)
    first = tracker.update([detected(mug), detected(mug, other)], Thumbnail(SCENE), (), 0)
    tracker.lose_all()
    again = tracker.update([detected(mug, other), detected(mug)], Thumbnail(SCENE), (), 1)
    assert [one.track_id for one in again] == [one.track_id for one in first][::-1]


@pytest.mark.parametrize('speed', [4, 10])
def test_a_box_does_not_ride_off_on_what_passes_in_front(scripted, tracker, speed):
    see(tracker, 0, detected(scripted.prop('mug').looks))
    estimator, before, shown = MotionEstimator(), Thumbnail(SCENE), []
    for left in range(0, 420, speed):
        image = SCENE.copy()
        image[:, left:left + 200] = texture(1, 480, 200)
        after = Thumbnail(image)
        if motion := estimator.between(before, after):
            tracker.follow(motion)
        before = after
        shown.append([one.box for one in detections_of(tracker.visible(since=0))])
    assert shown[0] and shown[-1] and [] in shown
    assert max(np.abs(np.subtract(box, BOX)).max() for boxes in shown for box in boxes) < (BOX[2] - BOX[0]) / 8


def test_a_box_that_a_large_occluder_has_dragged_off_finds_its_way_back(scripted, tracker):
    mug = detected(scripted.prop('mug').looks)
    see(tracker, 0, mug)
    everything_moves = np.full((8, 8, 2), (0.06, 0), np.float32)
    for _ in range(8):  # past the reach of a search by looks, and still within the frame
        tracker.follow(Motion(everything_moves, Thumbnail(np.ascontiguousarray(SCENE[::-1, ::-1]))))
    assert see(tracker, 0.5, mug) == [(1, 'mug')]
