"""Examples that would spoil a category are refused, unless the user insists."""

import cv2
import numpy as np
import pytest

from novelty_perception.api import STARTER_SET, Perception
from novelty_perception.errors import NoveltyError
from novelty_perception.learning.curation import is_blank, unlike
from novelty_perception.media.files import read_image
from novelty_perception.models.sift import Sift
from novelty_perception.settings import Settings


@pytest.fixture
def perception(tmp_path):
    perception = Perception(Settings(store=str(tmp_path / 'store')))
    perception.store.import_file(STARTER_SET / 'mug.category')
    return perception


def wall(seed, level=170):
    """Painted plaster under uneven light, through a noisy sensor."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[-1:1:240j, -1:1:320j]
    light = 1 + random.uniform(-0.3, 0.3) * x + random.uniform(-0.3, 0.3) * y - 0.15 * (x**2 + y**2)
    plaster = 1 + cv2.GaussianBlur(random.normal(0, 0.1, x.shape), (0, 0), 1.5)
    paint = (light * plaster)[..., None] * level * random.uniform(0.85, 1.15, 3)
    return (paint + random.normal(0, 6, paint.shape)).clip(0, 255).astype(np.uint8)


def test_a_wall_is_blank_and_a_small_or_dim_object_is_not(props):
    assert all(is_blank(wall(seed, level)) for seed in range(5) for level in (4, 60, 170, 300))
    distant = wall(0)
    distant[100:130, 150:190] = cv2.resize(props['motorcycle'], (40, 30), interpolation=cv2.INTER_AREA)
    assert not any(map(is_blank, [distant, props['mug'] // 8, *props.values()]))


def test_blank_walls_are_refused_unless_the_user_insists(perception, props):
    walls = list(map(wall, range(10)))
    for name, mode, images in (('wall', 'new', walls), ('mug', 'add', walls), ('mug', 'replace', walls[:1]),
                               ('wall', 'new', [*walls, props['cat']])):
        with pytest.raises(NoveltyError, match='blank.*--force'):
            perception.learn(name, images, mode=mode)
    assert [(category.name, category.kept) for category in perception.categories()] == [('mug', 0)]
    assert perception.learn('wall', walls[:4], force=True).kept == 4
    perception.configure(perception.settings.updated({'reject_background': False}))
    assert perception.learn('bare room', walls[4:8]).kept == 4


@pytest.mark.parametrize('insisting', ['force', 'one_thing'])
def test_umbrellas_are_not_added_to_mug_unless_the_user_insists(perception, data, insisting):
    umbrellas, mug = sorted((data / 'photos/umbrella').iterdir())[:12], perception.store.get('mug')
    with pytest.raises(NoveltyError, match="no more like 'mug'.*--force"):
        perception.learn('mug', umbrellas, mode='add')
    assert perception.store.get('mug') is mug and perception.classify(read_image(umbrellas[0])).category != 'mug'
    assert perception.learn('mug', umbrellas[:4], mode='add', **{insisting: True}).kept == 4


def test_true_additions_pass_and_a_lone_doubtful_one_is_named(perception, data, props):
    for images in (sorted((data / 'photos/mug').iterdir())[30:35], [props['mug']]):
        lesson = perception.learn('mug', images, mode='add')
        assert lesson.kept == len(images) and not any('unlike' in note for note in lesson.notes)
    assert "unlike 'mug': image 1" in perception.learn('mug', [props['motorcycle']], mode='add').notes[0]


def test_features_too_weak_to_tell_refuse_nothing():
    background = Sift().background.embeddings
    assert not any(unlike(background[:50], mean, background, Sift.kinship).any() for mean in background[50:100])
