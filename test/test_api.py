"""The library as a program uses it, on the photos that come with the installation."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

from novelty_perception.api import STARTER_SET, Perception
from novelty_perception.boxes import iou
from novelty_perception.demo_photos import demo_photos, second_motorcycle_view
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.results import Verdict
from novelty_perception.settings import Settings
from novelty_perception.space.upright import turned_boxes

PHOTOS = demo_photos()
MOTORCYCLE = (95, 75, 690, 455)


def opened(folder, **settings):
    return Perception(Settings(store=str(folder), **settings))


def refusal(call, *arguments, **options):
    with pytest.raises(NoveltyError) as raised:
        call(*arguments, **options)
    return raised.value.code


def known(detections):
    return [one for one in detections if one.verdict == Verdict.KNOWN]


@pytest.fixture
def perception(tmp_path):
    return opened(tmp_path / 'store')


@pytest.fixture
def taught(perception):
    perception.learn('motorcycle', second_motorcycle_view())
    return perception


def test_with_no_category_everything_is_background(perception):
    assert perception.classify(PHOTOS['cat']).verdict == Verdict.BACKGROUND
    for effort in ('glance', 'careful'):
        things = perception.detect(PHOTOS['motorcycle'], effort=effort, candidates=True)
        assert things and {one.verdict for one in things} == {Verdict.BACKGROUND}


def test_one_photo_teaches_a_category_that_is_boxed_once(taught):
    found, = known(taught.detect(PHOTOS['motorcycle']))
    assert (found.category, found.parent) == ('motorcycle', 'vehicle')
    assert iou(np.array([found.box]), np.array([MOTORCYCLE]))[0, 0] > 0.6
    assert taught.classify(PHOTOS['motorcycle']).category == 'motorcycle'
    assert taught.classify(PHOTOS['cat']).verdict == Verdict.BACKGROUND
    assert taught.identify('Motorcycles', PHOTOS['motorcycle']).accepted
    assert not taught.identify('motorcycle', PHOTOS['coffee']).accepted
    assert [one.category for one in taught.where('vehicles', PHOTOS['motorcycle'])][:1] == ['motorcycle']
    assert not taught.where('motorcycle', PHOTOS['coffee'])


def test_the_vote_map_lies_on_the_thing(taught):
    votes = taught.vote_map('motorcycle', np.hstack([PHOTOS['coffee'], cv2.resize(PHOTOS['motorcycle'], (600, 400))]))
    assert votes.shape == (400, 1200)
    assert votes[150:280, 750:1050].mean() > 0.8 and votes[:, :580].mean() < 0.25


@pytest.mark.parametrize('size', [(96, 64), (3840, 2160), (400, 900)])
def test_boxes_are_in_the_frames_own_pixels(taught, size):
    best = taught.detect(cv2.resize(PHOTOS['motorcycle'], size), candidates=True)[0]
    truth = np.array([MOTORCYCLE]) / np.tile(PHOTOS['motorcycle'].shape[1::-1], 2) * np.tile(size, 2)
    assert iou(np.array([best.box]), truth)[0, 0] > 0.5


@pytest.mark.parametrize('shape', [(1, 1, 3), (2, 4000, 3), (480, 640, 3)])
@pytest.mark.parametrize('effort', ['glance', 'careful'])
def test_a_black_frame_of_any_shape_holds_nothing_known(taught, shape, effort):
    assert not known(taught.detect(np.zeros(shape, np.uint8), effort=effort))


@pytest.mark.parametrize('degrees', [90, 180, 270])
def test_a_rolled_cameras_boxes_are_the_upright_ones_in_its_own_pixels(taught, degrees):
    upright, image = known(taught.detect(PHOTOS['motorcycle']))[0], np.rot90(PHOTOS['motorcycle'], degrees // 90)
    taught.configure(taught.settings.updated({'camera_rotation': degrees}))
    found = known(taught.detect(image))[0]
    box, = turned_boxes(np.array([upright.box]), PHOTOS['motorcycle'].shape, degrees // 90)
    assert found.score == upright.score and found.box == pytest.approx(box, abs=0.01)
    assert taught.detect(image, proposals=[found.box])[0].category == 'motorcycle'


def test_every_pass_takes_its_turn_at_the_threads(tmp_path):
    backend, running, most = opened(tmp_path).backend(), [], []

    class Counting:
        def __getattr__(self, name):
            return getattr(backend, name)

        def describe(self, *arguments):
            running.append(1)
            features = backend.describe(*arguments)
            most.append(len(running))
            running.pop()
            return features

    perception = Perception(Settings(store=str(tmp_path)), backend=Counting())
    photo = PHOTOS['cat']
    perception.store.import_file(STARTER_SET / 'cat.category')
    calls = [partial(perception.detect, photo, effort=effort) for effort in ('glance', 'tiles', 'careful')]
    calls += [partial(perception.detect, photo, proposals=[(9, 9, 99, 99)]), partial(perception.classify, photo),
              partial(perception.identify, 'cat', photo), partial(perception.vote_map, 'cat', photo)]
    with ThreadPoolExecutor(len(calls)) as threads:
        list(threads.map(lambda call: call(), calls))
    assert len(most) > len(calls) and max(most) == 1


def test_each_proposal_gets_its_own_verdict(taught):
    boxes = [(0, 440, 200, 500), MOTORCYCLE, (900, 900, 950, 950), (5, 5, 5, 5)]
    found = taught.detect(PHOTOS['motorcycle'], proposals=boxes)
    assert [one.box for one in found] == boxes
    assert [one.category for one in found] == [None, 'motorcycle', None, None]
    assert taught.detect(PHOTOS['motorcycle'], proposals=[]) == []
    for bad in ([(0, 0, np.nan, 1)], [(9, 9, 1, 1)], [MOTORCYCLE] * 301):
        assert refusal(taught.detect, PHOTOS['motorcycle'], proposals=bad) == ErrorCode.INVALID_ARGUMENT


def test_tiles_find_what_is_too_small_for_a_glance(perception):
    perception.import_starter()
    frame = cv2.resize(PHOTOS['motorcycle'], (1920, 1080))
    frame[820:868, 200:272] = cv2.resize(PHOTOS['cat'], (72, 48), interpolation=cv2.INTER_AREA)
    assert not perception.where('cat', frame, effort='glance')
    cat, = perception.where('cat', frame)
    assert iou(np.array([cat.box]), np.array([(200, 820, 272, 868)]))[0, 0] > 0.4


def test_a_category_with_no_parent_is_never_unknown(perception, data):
    perception.learn('fire engine', sorted((data / 'photos/fire_truck').iterdir())[:15])
    perception.move('fire engine', None)
    buses = [cv2.imread(str(path)) for path in sorted((data / 'photos/school_bus').iterdir())[:8]]
    assert Verdict.UNKNOWN not in {perception.classify(bus).verdict for bus in buses}
    perception.move('fire engine', 'vehicle')
    assert sum(perception.classify(bus).verdict == Verdict.UNKNOWN for bus in buses) >= 5


def test_something_that_the_background_images_show_can_be_taught(perception, data):
    photos = sorted((data / 'scenes/kitchen').iterdir())
    perception.learn('kitchen', photos[:25])
    assert sum(perception.classify(cv2.imread(str(path))).category == 'kitchen' for path in photos[25:35]) >= 6


def test_the_order_of_learning_changes_neither_files_nor_verdicts(tmp_path):
    outcomes = []
    for names in (['cat', 'coffee', 'motorcycle'], ['motorcycle', 'cat', 'coffee']):
        perception = opened(tmp_path / names[0])
        for name in names:
            perception.learn(name, PHOTOS[name], parent='thing')
            perception.classify(PHOTOS[name])
        perception.forget(names[0])
        perception.learn(names[0], PHOTOS[names[0]], parent='thing')
        outcomes.append(({path.name: path.read_bytes() for path in perception.store.folder.glob('*.category')},
                         perception.classify(second_motorcycle_view())))
    assert len(outcomes[0][0]) == 3 and outcomes[0] == outcomes[1]


def test_adding_keeps_the_old_examples_and_refuses_the_same_again(taught):
    assert refusal(taught.learn, 'Motorcycles', PHOTOS['motorcycle']) == ErrorCode.CATEGORY_EXISTS
    assert refusal(taught.learn, 'motorcycle', second_motorcycle_view(), mode='add') == ErrorCode.TOO_FEW_IMAGES
    lesson = taught.learn('motorcycle', PHOTOS['motorcycle'][:, ::-1], mode='add', aliases=['motorbike'])
    assert (len(lesson.category.examples), lesson.category.parent) == (2, 'vehicle')
    assert len(taught.learn('motorbike', PHOTOS['motorcycle'], mode='replace').category.examples) == 1


@pytest.mark.parametrize('image', [None, np.zeros((9, 9), np.uint8),
                                   np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8)])
def test_a_wrong_array_is_refused(perception, image):
    assert refusal(perception.classify, image) == ErrorCode.INVALID_IMAGE
    assert refusal(perception.learn, 'thing', [image]) == ErrorCode.INVALID_IMAGE


def test_a_category_of_an_older_model_is_rebuilt_from_its_pictures(taught):
    category = taught.store.get('motorcycle')
    path, = taught.store.folder.glob('*.category')
    original = path.read_bytes()
    taught.store.write(replace(category, model_id='dinov2-0-old', arrays={}), taught.store.pictures('motorcycle'),
                       replacing=category)
    assert opened(taught.store.folder).classify(PHOTOS['motorcycle']).category == 'motorcycle'
    assert path.read_bytes() == original


def test_another_back_end_uses_the_pictures_and_leaves_the_files_alone(taught):
    taught.store.import_file(STARTER_SET / 'cat.category')
    before = {path: path.read_bytes() for path in taught.store.folder.glob('*.category')}
    sift = opened(taught.store.folder, features='sift')
    assert list(sift.classify(PHOTOS['motorcycle']).scores) == ['motorcycle']
    assert "'cat' is skipped" in sift.problems()[0]
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize('damage', [{'words': np.zeros((3, 7))}, {'radii': np.zeros(1)},
                                    {'embeddings': np.full((2, 768), np.nan)}, {'shares': np.ones(3)}])
def test_malformed_arrays_skip_that_category_alone(taught, damage):
    category = taught.store.get('motorcycle')
    taught.store.write(replace(category, name='broken', examples=(), arrays={**category.arrays, **damage}), ())
    assert list(taught.classify(PHOTOS['motorcycle']).scores) == ['motorcycle']
    assert "'broken' is skipped" in taught.problems()[0]
    assert refusal(taught.identify, 'broken', PHOTOS['cat']) == ErrorCode.INVALID_CATEGORY_FILE


def test_the_default_store_begins_with_a_starter_set_that_fits_the_model():
    perception = Perception()
    assert known(perception.detect(PHOTOS['cat']))[0].category == 'cat'
    assert perception.detect(PHOTOS['coffee'])[0].parent == 'tableware'
    assert len(perception.categories()) == 29 and not perception.problems()


def test_missing_or_wrong_weights_and_providers_are_named(tmp_path):
    assert refusal(opened(tmp_path, model_dir=str(tmp_path)).load) == ErrorCode.MODEL_UNAVAILABLE
    (tmp_path / 'model.safetensors').write_bytes(b'other weights')
    with pytest.raises(NoveltyError, match='is damaged or is not'):
        opened(tmp_path, model_dir=str(tmp_path)).load()
    with pytest.raises(NoveltyError, match='which has .*CPUExecutionProvider'):
        opened(tmp_path, provider='NoSuchProvider').load()
    assert refusal(opened(tmp_path / 'model.safetensors').load) == ErrorCode.STORE_FAILED
