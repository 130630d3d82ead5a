from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.stage import OPTICS, Card, base_pose, camera_on, observation, render

from novelty_perception.errors import NoveltyError
from novelty_perception.space.depth import registered
from novelty_perception.space.observation import Observation
from novelty_perception.space.optics import Optics

PLAIN = np.zeros((100, 100, 3), np.uint8)
MIDDLE = np.array([0.4, 0.35, 0.6, 0.65], np.float32)
ROWS, COLUMNS = slice(126, 234), slice(192, 288)  # the same box


def located(depth, box=MIDDLE):
    return Observation(np.zeros((360, 480, 3), np.uint8), 0, OPTICS, depth.astype(np.float32), np.eye(4)).locate(box)


def box_of(scene):
    rows, columns = np.nonzero(scene.image[..., 0] == 0)
    return scene.fractions((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))


@pytest.mark.parametrize('pose', [(0, 0, 0), (0.5, 1, -0.5), (-1, -0.4, 0.3)])
@pytest.mark.parametrize('slack', [0, 0.05])
def test_position_and_size_on_the_map(pose, slack):
    scene = observation([Card(PLAIN, (2, 0.3, 1.1), 0.3)], *pose)
    extent = scene.locate(box_of(scene) + np.array([-slack, -slack, slack, 0], np.float32))
    np.testing.assert_allclose(extent.centre, (2, 0.3, 1.1), atol=0.03)
    np.testing.assert_allclose(extent.size, (0, 0.3, 0.3), atol=0.06)


def test_a_thing_that_is_mostly_gaps_is_not_put_on_the_wall():
    depth = np.full((360, 480), 4.0)
    depth[ROWS, COLUMNS][:, np.arange(96) % 32 < 8] = 1.5
    assert located(depth).centre[2] == pytest.approx(1.5, abs=0.02)


def test_nor_on_what_hides_a_corner_of_it():
    depth = np.full((360, 480), 4.0)
    depth[ROWS, COLUMNS], depth[215:, 260:] = 2, 1
    assert located(depth).centre[2] == pytest.approx(2, abs=0.02)


def test_a_poster_lies_on_its_wall():
    assert located(np.full((360, 480), 4.0)).centre[2] == pytest.approx(4)


def test_glass_gets_no_position_from_the_wall_around_it():
    depth = np.full((360, 480), 4.0)
    depth[135:225, 200:280] = np.nan
    assert located(depth) is None
    assert [located(np.full_like(depth, value)) for value in (0, np.nan, np.inf, -np.inf)] == [None] * 4


@pytest.mark.parametrize('scale', [0.25, 2])
def test_depth_of_another_size(scale):
    scene = observation([Card(PLAIN, (2, 0.3, 1.1), 0.3)])
    scaled = replace(scene, depth=cv2.resize(scene.depth, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST))
    np.testing.assert_allclose(scaled.locate(box_of(scene)).centre, (2, 0.3, 1.1), atol=0.02)


def test_depth_of_another_shape_is_refused():
    with pytest.raises(NoveltyError, match='depth image is 480 x 270'):
        located(np.ones((270, 480)))


@pytest.mark.parametrize('own', [Optics(424, 240, 210, 210, 212, 120), Optics(1280, 720, 1400, 1400, 640, 360)])
def test_a_separate_depth_camera_is_registered(own):
    cards = [Card(PLAIN, (1, 0.2, 1.1), 0.08)]
    scene, beside = observation(cards), camera_on(base_pose(), left=0.06)
    depth = registered(render(cards, beside, own)[1], own, OPTICS, np.linalg.inv(scene.camera_pose) @ beside)
    np.testing.assert_allclose(replace(scene, depth=depth).locate(box_of(scene)).centre, (1, 0.2, 1.1), atol=0.01)
