"""What users stored comes through: from the release of commit 61c8598, and across a change of the feature model."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.stage import Card, tour

from novelty_perception.api import Perception
from novelty_perception.demo_photos import demo_photos, second_motorcycle_view
from novelty_perception.media.files import read_image
from novelty_perception.memory import Memory
from novelty_perception.models.contracts import Background, Regions
from novelty_perception.settings import Settings
from novelty_perception.vectors import unit

SAMPLE = Path(__file__).parent / 'release_0_2'
DIMS = 384


class NextModel:
    """The real model, with each vector bent and turned, so that nothing stored before means anything to it."""

    def __init__(self, backend):
        self._backend, self.model_id = backend, 'dinov2-9-next'
        self._turn = np.linalg.qr(np.random.default_rng(0).normal(size=(DIMS, DIMS)))[0].astype(np.float32)
        old = backend.background
        self.background = Background(self.changed(old.embeddings), self.changed(old.descriptors), old.context_dims)

    def __getattr__(self, name):
        return getattr(self._backend, name)

    def changed(self, vectors):
        return unit((np.tanh(6 * vectors).reshape(-1, DIMS) @ self._turn).reshape(vectors.shape))

    def describe(self, *arguments):
        return _NextFeatures(self, self._backend.describe(*arguments))


class _NextFeatures:
    def __init__(self, model, features):
        self._model, self._features, self.descriptors = model, features, model.changed(features.descriptors)

    def __getattr__(self, name):
        return getattr(self._features, name)

    def regions(self, *arguments):
        regions = self._features.regions(*arguments)
        return Regions(self._model.changed(regions.embeddings), regions.weights)


@pytest.fixture(params=['the same model', 'the next model'])
def opened(request, tmp_path):
    """Never regenerate the sample; add a folder for each release that changes a format."""
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    settings = Settings(store=str(tmp_path), map_id='office').updated({'memory.picture_hours': 8760})
    backend = Perception(settings).backend()
    return Perception(settings, backend=backend if request.param == 'the same model' else NextModel(backend))


def test_categories_keep_every_example(opened):
    photos = demo_photos()
    counts = {member.name: len(member.child.embeddings) for member in opened.recognizer().members}
    assert counts == {category.name: len(category.arrays['embeddings']) for category in opened.categories()}
    assert counts['cat'] > 25 and len(counts) == 4 and opened.problems() == ()
    assert opened.classify(second_motorcycle_view()).category == '$5 bike'
    assert opened.classify(photos['cat']).category == 'cat' and opened.identify('cat', photos['cat']).accepted
    assert opened.identify('mug', photos['coffee']).score > opened.identify('mug', photos['cat']).score + 0.3


def test_a_starter_category_still_knows_what_it_has_no_picture_of(opened, data):
    cats = [opened.classify(read_image(path)).category for path in sorted((data / 'web/cat').iterdir())[30:45]]
    assert cats.count('cat') >= 9


def test_instances_names_and_pictures_come_through(opened):
    for _ in range(2):  # the second time, from what the first has written
        with Memory(opened) as memory:
            assert len(memory) == 3 and memory.problems() == ()
            bike, = memory.where('$5 bike')
            assert bike.score == 1 and bike.picture and bike.base_pose is not None
            cat, = memory.where('cat')  # its pictures had expired
            assert tuple(cat.extent.centre) == pytest.approx((1.6, 5, 1), abs=0.1) and not cat.picture
            assert memory.where('mug') == []


def test_rejections_come_through(opened, props):
    opened.configure(replace(opened.settings, map_id='elsewhere'))
    memory, mug = Memory(opened), [Card(props['mug'], (0.9, 0, 1))]
    tour(memory, mug)
    assert len(memory) and memory.where('mug') == []
    memory.clear(rejections=True)
    tour(memory, mug)
    assert memory.where('mug')
