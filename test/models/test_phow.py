import cv2
import numpy as np
import pytest

from novelty_perception.demo_photos import demo_photos
from novelty_perception.models.phow import BIN_SIZES, STEP, dense_sift, phow
from novelty_perception.vectors import unit


@pytest.fixture(scope='module')
def grey():
    return cv2.resize(cv2.cvtColor(demo_photos()['coffee'], cv2.COLOR_BGR2GRAY), (240, 160),
                      interpolation=cv2.INTER_AREA)


def pixels_of(centres, image):
    return np.rint(centres * image.shape[::-1] - 0.5)


@pytest.mark.parametrize('bin_size', BIN_SIZES)
def test_descriptors_agree_with_opencvs_sift(grey, bin_size):
    descriptors, centres = (array[::23] for array in dense_sift(grey, bin_size))
    # OpenCV's bin is 1.5 keypoint sizes wide. Its blur is set to ours.
    keypoints = [cv2.KeyPoint(x, y, bin_size / 1.5, 0) for x, y in pixels_of(centres, grey).tolist()]
    theirs = unit(cv2.SIFT.create(sigma=bin_size / 6).compute(grey, keypoints)[1])
    assert np.median(np.einsum('ij,ij->i', descriptors, theirs)) > 0.98
    assert np.median(descriptors @ theirs.T) < 0.8


def test_every_scale_is_on_the_grid_and_inside_the_image(grey):
    descriptors, centres = phow(grey)
    assert descriptors.dtype == np.float32 and descriptors.shape == (len(centres), 128)
    assert len(centres) == sum(len(dense_sift(grey, size)[0]) for size in (4, 6, 8, 10))
    assert np.allclose(np.linalg.norm(descriptors, axis=1), 1, atol=1e-5)
    assert centres.min() > 0 and centres.max() < 1
    assert set(np.diff(np.unique(pixels_of(dense_sift(grey, 6)[1], grey)[:, 0]))) == {STEP}


def test_brightness_and_contrast_do_not_matter():
    dim = np.random.default_rng(0).integers(0, 100, (48, 48), np.uint8)
    assert np.allclose(phow(dim)[0], phow(2 * dim + 30)[0], atol=1e-4)


def test_only_spots_near_an_edge_are_described():
    image = np.zeros((64, 200), np.uint8)
    assert phow(image)[0].shape == (0, 128)
    image[:, 100:] = 200
    descriptors, centres = phow(image)
    assert 0 < np.abs(pixels_of(centres, image)[:, 0] - 100).max() < 30
    assert np.allclose(descriptors.reshape(-1, 8)[:, 1:], 0, atol=1e-3)  # every gradient points to the right


def test_an_image_smaller_than_a_descriptor_has_none(grey):
    assert phow(grey[:9, :9])[0].shape == (0, 128)
