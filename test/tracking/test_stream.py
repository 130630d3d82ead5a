"""Tracking on a camera that pans over a real photo. The clock is the test's own, so no outcome depends on speed."""

import numpy as np
import pytest

from novelty_perception.api import Perception
from novelty_perception.boxes import iou
from novelty_perception.demo_photos import demo_photos, second_motorcycle_view
from novelty_perception.results import Detection, Verdict
from novelty_perception.settings import Settings
from novelty_perception.stream import MAX_AGE, Stream
from novelty_perception.tracking.tracks import Tracks

PHOTOS = demo_photos()
WIDE = np.pad(PHOTOS['motorcycle'], ((0, 0), (200, 200), (0, 0)), mode='linear_ramp', end_values=90)


class Camera:
    def __init__(self, perception):
        self.now = 0.0
        self.stream = Stream(perception, clock=lambda: self.now)

    def show(self, image, after=1 / 30):
        self.now += after
        return [one for one in self.stream.detect(image) if one.verdict == Verdict.KNOWN]


@pytest.fixture
def perception(tmp_path):
    perception = Perception(Settings(store=str(tmp_path), preset='fast'))
    perception.learn('motorcycle', second_motorcycle_view())
    return perception


@pytest.fixture
def camera(perception):
    camera = Camera(perception)
    with camera.stream:
        yield camera


def view(left):
    return WIDE[:, left:left + 900]


def test_a_box_follows_the_picture_between_looks_and_keeps_its_id(camera):
    first = camera.show(view(0))[0]
    for left in range(4, 240, 4):
        found = camera.show(view(left))[0]
        assert found.track_id == first.track_id > 0
        assert iou(np.array([found.box]), np.array([first.box]) - [left, 0, left, 0])[0, 0] > 0.75
        assert camera.stream.age <= MAX_AGE
    assert 2 <= camera.stream.looks <= 7


def test_a_still_noisy_picture_costs_one_look_and_one_scan(camera):
    random = np.random.default_rng(0)
    for _ in range(60):
        assert camera.show((view(0) + random.integers(-6, 7, view(0).shape)).clip(0, 255).astype(np.uint8), after=0.1)
    assert camera.stream.looks == 2


def test_after_a_cut_or_a_change_of_size_the_result_is_of_the_new_frame(camera):
    first = camera.show(view(0))[0]
    assert not camera.show(np.pad(PHOTOS['coffee'], ((50, 50), (150, 150), (0, 0))))
    assert camera.show(view(0))[0].track_id != first.track_id
    assert camera.show(view(0)[::2, ::2])[0].box[2] < 450


def test_every_frame_of_a_slow_camera_is_looked_at(camera):
    for number, left in enumerate(range(0, 30, 10), 1):
        camera.show(view(left), after=0.5)
        assert camera.stream.looks == number


def test_forgetting_and_undoing_show_in_the_very_next_frame(camera, perception):
    assert camera.show(view(0))
    perception.forget('motorcycle')
    assert not camera.show(view(0))
    perception.undo()
    assert camera.show(view(0))


def test_a_verdict_firms_up_and_outlasts_one_miss():
    tracks, box = Tracks(), np.array([[0.1, 0.1, 0.5, 0.5]], np.float32)

    def see(*names):
        sightings = [Detection(Verdict.KNOWN, name, 'animal', 0.8, 0.8, (0, 0, 0, 0)) for name in names]
        tracks.update(sightings, box[:len(names)], 0)
        return [(one.track_id, one.category) for one in tracks.detections(100, 100)]

    assert [see('cat'), see('cat'), see('cat'), see('dog'), see('cat'), see()] == [[(1, 'cat')]] * 6
    assert [see('dog'), see('dog')][-1] == [(1, 'dog')]
    assert [see(), see()] == [[(1, 'dog')], []]
    assert [see('cat'), see()] == [[(2, 'cat')], []]
