import numpy as np
import pytest

from novelty_perception.learning.codebook_fitting import Sample, cluster, find_foreground, fit_codebook
from novelty_perception.models.contracts import Background
from novelty_perception.recognition.category_model import CategoryModel
from novelty_perception.vectors import unit

LENGTH, PER_IMAGE = 32, 60
SIZES = (2, 8, 32)


class World:
    """Clutter is random directions. A kind of thing is some parts, around which its descriptors scatter."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        self.background = self.clutter(100, 30)

    def clutter(self, *shape):
        return unit(self.random.normal(size=(*shape, LENGTH)).astype(np.float32))

    def photos(self, parts, count, scatter=0.5):
        """The first two thirds of each photo's descriptors lie on the thing."""
        on_it = 2 * PER_IMAGE // 3
        things = unit(parts[self.random.integers(len(parts), size=(count, on_it))]
                      + scatter * self.clutter(count, on_it))
        return [sample(np.vstack([thing, self.clutter(PER_IMAGE - on_it)])) for thing in things]


@pytest.fixture
def world():
    return World()


def sample(descriptors):
    return Sample(descriptors, np.full(len(descriptors), 1 / len(descriptors), np.float32))


def shares(codebook, samples):
    return np.array([one.weights @ codebook.votes(one.descriptors) for one in samples])


def test_new_photos_pass_the_threshold_and_other_things_do_not(world):
    parts = world.clutter(6)
    codebook = fit_codebook(world.photos(parts, 15), world.background, SIZES)
    assert shares(codebook, world.photos(parts, 20)).min() > codebook.threshold
    assert shares(codebook, world.photos(world.clutter(6), 20)).max() < codebook.threshold


def test_a_look_alike_that_shares_a_part_is_refused(world):
    parts = world.clutter(6)
    codebook = fit_codebook(world.photos(parts, 15), world.background, SIZES)
    look_alikes = shares(codebook, world.photos(np.vstack([parts[:1], world.clutter(5)]), 20))
    assert codebook.chance < np.median(look_alikes) < codebook.threshold


def test_many_uniform_examples_make_the_threshold_stricter_than_a_few(world):
    parts = world.clutter(6)
    few, many = (fit_codebook(world.photos(parts, count), world.background, SIZES) for count in (10, 30))
    look_alikes = world.photos(np.vstack([parts[:4], world.clutter(2)]), 20)
    assert np.median(shares(few, look_alikes)) > few.threshold
    assert np.median(shares(many, look_alikes)) < many.threshold < shares(many, world.photos(parts, 20)).min()


def test_the_stored_shares_foretell_those_of_new_images(world):
    parts = world.clutter(6)
    codebook = fit_codebook(world.photos(parts, 20), world.background, SIZES)
    assert np.median(shares(codebook, world.photos(parts, 50))) == pytest.approx(codebook.typical, abs=0.05)
    assert shares(codebook, map(sample, world.clutter(100, 30))).mean() == pytest.approx(codebook.chance, abs=0.03)


def test_photos_with_nothing_in_common_are_not_credited_with_their_own_words(world):
    unrelated = [world.photos(world.clutter(2), 1, scatter=0.1)[0] for _ in range(8)]
    codebook = fit_codebook(unrelated, world.background, (32,))
    assert np.median(shares(codebook, unrelated)) > 0.5 > 0.25 > codebook.typical


def test_a_thing_of_many_parts_gets_more_words(world):
    few, many = (fit_codebook(world.photos(world.clutter(parts), 20), world.background, SIZES) for parts in (1, 24))
    assert len(few.words) < len(many.words) == 32


def test_words_where_the_background_is_dense_get_small_radii(world):
    parts = world.clutter(2)
    world.background[:, 0] = unit(parts[0] + 0.5 * world.clutter(100))
    codebook = fit_codebook(world.photos(parts, 15), world.background, (8,))
    common, rare = (codebook.radii[(codebook.words @ part).argmax()] for part in parts)
    assert common < 0.7 * rare


def test_the_foreground_keeps_the_thing_and_loses_much_of_the_clutter(world):
    parts = world.clutter(3)
    kept = np.vstack(find_foreground(world.photos(parts, 10), world.background, PER_IMAGE))
    on_it = (kept @ parts.T).max(axis=1) > 0.75
    assert on_it.sum() == 400 and (~on_it).sum() < 100


def test_repeated_descriptors_make_one_word(world):
    assert len(cluster([world.clutter(3).repeat(20, axis=0)], 8)) == 3


def test_fitting_twice_gives_the_same_codebook(world):
    photos = world.photos(world.clutter(6), 10)
    first, second = (fit_codebook(photos, world.background, SIZES) for _ in range(2))
    assert np.array_equal(first.words, second.words) and np.array_equal(first.radii, second.radii)


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('lesson', [
    lambda world: [sample(world.clutter(1)), sample(world.clutter(1))],
    lambda world: [sample(world.clutter(1).repeat(9, axis=0))] * 3,
    lambda world: [sample(world.clutter(1)), sample(world.clutter(20_000))],
    lambda world: [sample(image) for image in world.background[:5]],
], ids=['one descriptor each', 'all the same', 'very uneven', 'the background itself'])
def test_any_lesson_gives_a_codebook_that_can_be_stored(world, lesson):
    codebook, embeddings = fit_codebook(lesson(world), world.background, SIZES), world.clutter(2)
    stored = CategoryModel.from_arrays(CategoryModel(codebook, embeddings).to_arrays(),
                                       Background(embeddings, world.background)).codebook
    assert np.allclose(stored.words, codebook.words, atol=1e-3)
