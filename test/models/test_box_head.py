"""The shipped box head, on real photos."""

import cv2
import numpy as np
import pytest

from novelty_perception.boxes import WHOLE_IMAGE, iou
from novelty_perception.demo_photos import demo_photos
from novelty_perception.models.backbone import Backbone
from novelty_perception.models.box_head import BoxHead, Proposals
from novelty_perception.models.dinov2 import Dinov2
from novelty_perception.models.weights import load_weights, weights_file

MOTORCYCLE = np.array([[0.16, 0.15, 0.93, 0.9]], np.float32)


@pytest.fixture(scope='module')
def backend():
    return Dinov2(Backbone(load_weights(weights_file())), BoxHead())


def grey_with_dots(image):
    dots = cv2.GaussianBlur((np.random.default_rng(0).random(image.shape[:2]) < 0.008).astype(np.float32), (0, 0), 1.1)
    return (0.7 * image.mean(axis=2) + 700 * dots).clip(0, 255).astype(np.uint8)[..., None].repeat(3, axis=2)


@pytest.mark.parametrize('patches', [252, 432, 825])
@pytest.mark.parametrize('change', [np.copy, grey_with_dots, lambda image: image // 8,
                                    lambda image: cv2.blur(image, (15, 1))], ids=['clear', 'dots', 'dim', 'blurred'])
def test_the_whole_motorcycle_comes_before_its_parts(backend, change, patches):
    boxes, objectness = backend.describe(change(demo_photos()['motorcycle']), patches, 2).propose(1)
    assert iou(boxes, MOTORCYCLE)[0, 0] > 0.75
    assert objectness[0] > 0.5


def test_a_thing_that_fills_the_photo_is_boxed(backend):
    boxes, _ = backend.describe(demo_photos()['cat'], 256, 2).propose(1)
    assert iou(boxes, WHOLE_IMAGE)[0, 0] > 0.7


def test_a_thing_of_two_patches_is_boxed(backend):
    frame = np.full((480, 640, 3), 170, np.uint8)
    frame[300:348, 410:482] = cv2.resize(demo_photos()['motorcycle'], (72, 48), interpolation=cv2.INTER_AREA)
    boxes, _ = backend.describe(frame, 432, 2).propose(1)
    assert iou(boxes * [640, 480, 640, 480], np.array([[410, 300, 482, 348]]))[0, 0] > 0.5


@pytest.mark.parametrize(('shape', 'patches'), [((1, 1), 4), ((1, 9000), 256), ((9000, 1), 256), ((480, 640), 432)])
def test_a_blank_image_of_any_shape_gives_valid_boxes(backend, shape, patches):
    boxes, objectness = backend.describe(np.full((*shape, 3), 128, np.uint8), patches, 2).propose(50)
    assert len(boxes) == len(objectness) > 0
    assert ((boxes >= 0) & (boxes <= 1)).all() and (boxes[:, 2:] > boxes[:, :2]).all()
    assert ((objectness >= 0) & (objectness < 0.5)).all()


def test_of_two_boxes_of_one_thing_only_the_better_is_proposed():
    boxes = np.array([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.55], [0.6, 0.6, 1, 1]], np.float32)
    kept, objectness = Proposals(boxes, np.array([0.7, 0.9, 0.2], np.float32)).best(3)
    assert kept.tolist() == boxes[[1, 2]].tolist()
    assert objectness == pytest.approx([0.9, 0.2])
