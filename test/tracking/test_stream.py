"""Tracking on a camera that pans over a real photo. The clock is the test's own, so no outcome depends on speed."""

import numpy as np
import pytest

from novelty_perception.api import Perception
from novelty_perception.boxes import iou
from novelty_perception.demo_photos import demo_photos, second_motorcycle_view
from novelty_perception.results import Verdict
from novelty_perception.settings import Settings
from novelty_perception.stream import CONFIG, Stream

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


def test_a_box_follows_the_picture_between_looks_and_keeps_its_id(camera, perception):
    # Under fast, the detected box itself varies by as much as is allowed here.
    perception.configure(perception.settings.updated({'preset': 'balanced'}))
    first = camera.show(view(0))[0]
    for left in range(4, 240, 4):
        found = camera.show(view(left))[0]
        assert found.track_id == first.track_id > 0
        assert iou(np.array([found.box]), np.array([first.box]) - [left, 0, left, 0])[0, 0] > 0.75
        assert camera.stream.age <= CONFIG.max_age
    assert 2 <= camera.stream.keyframes <= 7


def test_a_still_noisy_picture_costs_one_look_and_one_scan(camera):
    random = np.random.default_rng(0)
    for _ in range(60):
        assert camera.show((view(0) + random.integers(-6, 7, view(0).shape)).clip(0, 255).astype(np.uint8), after=0.1)
    assert camera.stream.keyframes == 2


def test_after_a_cut_or_a_change_of_size_the_result_is_of_the_new_frame(camera):
    first = camera.show(view(0))[0]
    assert not camera.show(np.pad(PHOTOS['coffee'], ((50, 50), (150, 150), (0, 0))))
    assert camera.show(view(0))[0].track_id == first.track_id  # as after a hand over the lens
    assert camera.show(view(0)[::2, ::2])[0].box[2] < 450


def test_every_frame_of_a_slow_camera_is_looked_at(camera):
    for number, left in enumerate(range(0, 30, 10), 1):
        camera.show(view(left), after=0.5)
        assert camera.stream.keyframes == number


def test_forgetting_and_undoing_show_in_the_very_next_frame(camera, perception):
    assert camera.show(view(0))
    perception.forget('motorcycle')
    assert not camera.show(view(0))
    perception.undo()
    assert camera.show(view(0))


def test_proposals_are_tracked_in_their_own_order(camera):
    boxes = [(0, 440, 200, 500), (295, 75, 890, 455)]
    first = camera.stream.detect(view(0), proposals=boxes)
    moved = [(285, 75, 880, 455), (0, 440, 190, 500)]
    second = camera.stream.detect(view(10), proposals=moved)
    assert [(one.box, one.category, one.hits) for one in second] == [(moved[0], 'motorcycle', 2), (moved[1], None, 2)]
    assert [one.track_id for one in second] == [one.track_id for one in first][::-1] == [2, 1]
