from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from novelty_perception.errors import NoveltyError
from novelty_perception.space.optics import Optics

LENSES = {  # model, terms, focal length, and the widest angle in degrees that the terms hold for
    'pinhole': ('plumb_bob', [0] * 5, 500, 89),
    'webcam': ('plumb_bob', [0.15, -0.45, 0.002, -0.001, 0.4], 900, 89),
    'pincushion': ('plumb_bob', [0.5, 0.3, 0, 0], 500, 89),
    'wide, folding before the corners': ('plumb_bob', [-0.3, 0.1, 0.001, -0.002, -0.012], 620, 63),
    'wide rational': ('rational_polynomial', [0.6, 0.03, 0, 0, 0, 0.95, 0.16, 0.003], 570, 70),
    'wide rational, decentred': ('rational_polynomial', [0.6, 0.03, 0.002, -0.001, 0, 0.95, 0.16, 0.003], 570, 66),
    'rational with a cancelled pole': ('rational_polynomial', [-4.1, 0.4, 0, 0, 0, -4.00001, 0, 0], 900, 55),
    'prism and tilt': ('rational_polynomial', [0.6, 0.03, 0.001, 0.001, 0, 0.95, 0.16, 0.003,
                                               0.002, -0.0002, -0.001, 0.0001, 0.02, -0.01], 570, 66),
    'fisheye': ('equidistant', [-0.004, 0.04, -0.04, 0.007], 400, 89),
    'fisheye, padded': ('equidistant', [-0.004, 0.04, -0.04, 0.007, 0], 400, 89),
    'ideal fisheye': ('equidistant', [0, 0, 0, 0], 400, 89)}


def info(**changes):
    fields = {'width': 640, 'height': 480, 'k': [500, 0, 320, 0, 510, 240, 0, 0, 1], 'd': [0] * 5,
              'p': [400, 0, 310, 0, 0, 410, 230, 0, 0, 0, 1, 0], 'distortion_model': 'plumb_bob',
              'roi': SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0)}
    return SimpleNamespace(**fields | changes)


def test_calibration_of_raw_rectified_and_cropped_images():
    bent = info(d=[-0.2, 0.05, 0, 0, 0])
    assert Optics.from_camera_info(bent, rectified=False) == Optics(640, 480, 500, 510, 320, 240, tuple(bent.d))
    assert Optics.from_camera_info(bent, rectified=True) == Optics(640, 480, 400, 410, 310, 230)
    cropped = info(roi=SimpleNamespace(x_offset=100, y_offset=40, width=200, height=200))
    assert Optics.from_camera_info(cropped, rectified=False) == Optics(200, 200, 500, 510, 220, 200)


@pytest.mark.parametrize(('changes', 'cause'), [
    ({'k': [0] * 9, 'p': [0] * 12}, 'not calibrated'), ({'width': 0}, 'not calibrated'),
    ({'k': [np.nan] * 9}, 'not calibrated'), ({'d': [1, 2], 'distortion_model': 'fov'}, "model 'fov'"),
    ({'d': [0.1] * 5, 'distortion_model': 'equidistant'}, 'has only 4')])
def test_a_useless_calibration_is_refused(changes, cause):
    with pytest.raises(NoveltyError, match=cause):
        Optics.from_camera_info(info(**changes), rectified=False)


def wide(model, terms, focal):
    k = [focal, 0, 640, 0, focal, 400, 0, 0, 1]
    return Optics.from_camera_info(info(width=1280, height=800, k=k, d=terms, distortion_model=model), rectified=False)


def degrees_between(first, second):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second), axis=1), (first * second).sum(axis=1)))


@pytest.mark.parametrize('lens', LENSES)
def test_rays_and_projections_agree_with_opencvs_forward_model_all_over_the_image(lens):
    model, terms, focal, widest = LENSES[lens]
    angle, around = (each.ravel() for each in np.meshgrid(np.radians(np.arange(widest + 1)), np.arange(0, 6.28, 0.1)))
    rays = np.column_stack([np.tan(angle) * np.cos(around), np.tan(angle) * np.sin(around), np.ones(len(angle))])
    k, d = np.array([[focal, 0, 640], [0, focal, 400], [0, 0, 1.0]]), np.array(terms, float)
    pixels = (cv2.fisheye.distortPoints(rays[:, None, :2].copy(), k, d[:4]) if model == 'equidistant'
              else cv2.projectPoints(rays, np.zeros(3), np.zeros(3), k, d)[0])
    places = (pixels.reshape(-1, 2) + 0.5) / (1280, 800)
    inside = ((places >= 0) & (places <= 1)).all(axis=1)
    assert np.abs(places[inside] - 0.5).max() > 0.45
    optics = wide(model, terms, focal)
    assert degrees_between(optics.rays(places[inside]), rays[inside]).max() < 0.05
    np.testing.assert_allclose(optics.project(3 * rays[inside]), places[inside], atol=1e-6)
    assert np.isfinite(optics.rays(np.array([[0.0, 0], [1, 1]]))).all()
    assert optics.rays(np.empty((0, 2))).shape == (0, 3) and optics.project(np.empty((0, 3))).shape == (0, 2)


def test_what_is_behind_the_camera_or_beyond_the_lens_does_not_fold_into_the_image():
    optics = wide(*LENSES['wide, folding before the corners'][:3])
    beyond = [[np.tan(angle), 0, 1] for angle in np.radians(np.arange(66, 90))]
    assert np.isnan(optics.project(np.array([[0, 0, -1.0], *beyond]))).all()


def test_a_fisheye_sees_behind_itself():
    angle = np.radians(100)
    ray = wide('equidistant', [], 300).rays(np.array([[(640.5 + 300 * angle) / 1280, 400.5 / 800]]))
    assert degrees_between(ray, np.array([[np.sin(angle), 0, np.cos(angle)]])) < 0.05


def test_a_rectified_fisheye_is_a_pinhole():
    fisheye = info(d=[0.05, 0.01, 0, 0], distortion_model='equidistant')
    assert Optics.from_camera_info(fisheye, rectified=True) == Optics(640, 480, 400, 410, 310, 230)
