import cv2
import numpy as np
import pytest

from novelty_perception.boxes import WHOLE_IMAGE, iou
from novelty_perception.demo_photos import demo_photos, second_motorcycle_view
from novelty_perception.media.files import read_image
from novelty_perception.models import loading
from novelty_perception.models.contracts import PHOTO_PATCHES
from novelty_perception.models.fisher import SKETCH_LENGTH
from novelty_perception.models.sift import BACKGROUND_FILE, Sift
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings

PLACE = np.array([[0.5, 0.25, 0.875, 0.625]], np.float32)


@pytest.fixture(scope='module')
def sift():
    return Sift()


@pytest.fixture(scope='module')
def scene():
    """The motorcycle on a plain wall, at PLACE."""
    wall = np.full((480, 640, 3), 128, np.uint8)
    wall[120:300, 320:560] = cv2.resize(demo_photos()['motorcycle'], (240, 180), interpolation=cv2.INTER_AREA)
    return wall


def embedding(sift, image):
    return sift.describe(image, PHOTO_PATCHES, 1).regions(WHOLE_IMAGE).embeddings[0]


def test_the_setting_loads_it_without_any_weights(tmp_path):
    backend = loading.load_backend(Settings(features='sift', model_dir=str(tmp_path)), Progress())
    assert backend.model_id.startswith('sift-')
    assert backend.background.embeddings.shape[1] == SKETCH_LENGTH and backend.background.descriptors.shape[2] == 128
    assert BACKGROUND_FILE.stat().st_size <= 5e6


def test_the_full_vector_has_the_papers_length(sift, scene):
    assert sift.describe(scene, PHOTO_PATCHES, 1).fisher_vector(WHOLE_IMAGE[0]).shape == (80 * 2 * 256 * 8,)


def test_another_view_is_nearer_than_other_things(sift):
    view = embedding(sift, second_motorcycle_view())
    likeness = {name: embedding(sift, photo) @ view for name, photo in demo_photos().items()}
    assert np.linalg.norm(view) == pytest.approx(1, abs=1e-5)
    assert likeness['motorcycle'] > 0.2 > 0.1 > max(likeness['cat'], likeness['coffee'])


def test_a_box_is_described_like_a_photo_of_its_content(sift, scene):
    features = sift.describe(scene, round(PHOTO_PATCHES / 0.375**2), 1)
    regions = features.regions(np.vstack([PLACE, PLACE - 0.125]))
    on_it, beside_it = regions.embeddings @ embedding(sift, scene[120:300, 320:560])
    assert on_it > 0.4 and on_it > 2 * beside_it
    inside = ((features.centres >= PLACE[0, :2]) & (features.centres <= PLACE[0, 2:])).all(axis=1)
    assert regions.weights[0, inside].sum() == pytest.approx(1, abs=1e-5) and not inside.all()


def test_the_first_proposal_is_the_one_thing_on_a_wall(sift, scene):
    boxes, objectness = sift.describe(scene, 640, 1).propose(7)
    assert len(boxes) == 7 and iou(boxes[:1], PLACE)[0, 0] > 0.5
    assert (np.diff(objectness) <= 0).all() and 0.5 < objectness[0] <= 1


def test_a_blank_image_has_nothing_in_it(sift):
    features = sift.describe(np.full((120, 160, 3), 90, np.uint8), PHOTO_PATCHES, 1)
    boxes, objectness = features.propose(5)
    regions = features.regions(boxes)
    assert features.descriptors.shape == (0, 128) and features.centres.shape == (0, 2)
    assert regions.weights.shape == (len(boxes), 0) and not regions.embeddings.any() and not objectness.any()


def test_tiny_boxes_and_no_boxes(sift):
    features = sift.describe(demo_photos()['motorcycle'], PHOTO_PATCHES, 1)
    regions = features.regions(np.array([[0.5, 0.5, 0.5, 0.5], [0, 0, 0.001, 0.001], [1, 0, 1, 1]], np.float32))
    assert np.allclose(np.linalg.norm(regions.embeddings, axis=1), 1, atol=1e-5)
    assert set(regions.weights.sum(axis=1).round(4)) <= {0, 1}
    assert features.regions(np.zeros((0, 4), np.float32)).embeddings.shape == (0, SKETCH_LENGTH)


@pytest.mark.parametrize(('shape', 'patches'), [((1, 1), 256), ((1, 4000), 256), ((4000, 2), 256), ((28, 28), 4)])
def test_images_of_any_shape(sift, shape, patches):
    features = sift.describe(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8), patches, 1)
    regions = features.regions(features.propose(3)[0])
    assert regions.weights.shape == (3, len(features.descriptors))
    assert np.isfinite(regions.embeddings).all() and np.isfinite(regions.weights).all()


def test_the_shipped_background_was_made_by_this_code(sift, data):
    first = min(path for path in (data / 'background').rglob('*') if path.is_file())
    assert embedding(sift, read_image(first)) @ sift.background.embeddings[0] > 0.97
