"""One contract for all five schemes, and what calibration adds."""

import numpy as np
import pytest
from support.embeddings import DIMS, World

from novelty_perception.recognition import schemes
from novelty_perception.recognition.schemes import ARRANGEMENTS, Child, Scheme
from novelty_perception.recognition.svm import fit_binary
from novelty_perception.results import Verdict
from novelty_perception.vectors import unit

KINDS = [(parent, child) for parent in ('air', 'sea') for child in 'abc']
every_scheme = pytest.mark.parametrize('name', ARRANGEMENTS)


@pytest.fixture
def world():
    return World()


def fitted(world, children=None, name='b-svms/flat', reuse=None, **options):
    return Scheme(name, world.background, 0.5, **options).fit(children or [world.child(*kind) for kind in KINDS], reuse)


def share(scheme, embeddings, verdict):
    return (scheme.predict(embeddings).verdict == verdict).mean()


@every_scheme
@pytest.mark.parametrize('calibrated', [True, False])
def test_known_things_get_their_child_and_clutter_is_background(world, name, calibrated):
    scheme = fitted(world, name=name, calibrated=calibrated)
    for index, kind in enumerate(KINDS):
        found = scheme.predict(world.photos(*kind, 60))
        assert (found.child == index).all()
        assert (found.verdict == Verdict.KNOWN).mean() > 0.45
        assert {scheme.parents_[parent] for parent in found.parent} == {kind[0]}
    assert share(scheme, world.clutter(200), Verdict.BACKGROUND) > 0.9


@every_scheme
def test_a_new_sibling_is_unknown_under_its_parent(world, name):
    scheme = fitted(world, name=name)
    found = scheme.predict(world.photos('sea', 'new', 100))
    assert ((found.verdict == Verdict.UNKNOWN) & (found.parent == scheme.parents_.index('sea'))).mean() > 0.6


@every_scheme
def test_answers_depend_neither_on_the_batch_nor_on_the_order_of_children(world, name):
    children = [world.child(*kind) for kind in KINDS]
    tests = np.vstack([world.photos('air', 'a', 5), world.photos('sea', 'new', 5), world.clutter(5)])
    scheme, backwards = fitted(world, children, name), fitted(world, children[::-1], name)
    margins = scheme.decision_function(tests)[1].margin
    assert np.allclose(margins, backwards.decision_function(tests)[1].margin[:, ::-1], atol=0.02)
    assert np.allclose(margins[7:8], scheme.decision_function(tests[7:8])[1].margin, atol=1e-5)
    assert scheme.predict(np.zeros((0, DIMS), np.float32)).verdict.shape == (0,)


@every_scheme
def test_one_example_of_one_category_is_enough(world, name):
    scheme = fitted(world, [world.child('air', 'a', 1)], name)
    assert share(scheme, world.photos('air', 'a'), Verdict.KNOWN) > 0.8
    assert share(scheme, world.clutter(200), Verdict.KNOWN) < 0.02


def test_the_svms_own_zero_takes_a_new_sibling_for_a_known_one(world):
    children, new = [world.child('sea', 'a'), world.child('air', 'a')], world.photos('sea', 'new', 100)
    assert share(fitted(world, children, calibrated=False), new, Verdict.KNOWN) > 0.5
    assert share(fitted(world, children), new, Verdict.KNOWN) < 0.05


def test_sensitivity_trades_known_for_unknown(world):
    children, own = [world.child(*kind) for kind in KINDS], world.photos('air', 'a', 300)
    low, middle, high = (share(fitted(world, children, sensitivity=value), own, Verdict.KNOWN) for value in (0, 0.5, 1))
    assert low > 0.99 > middle > high > 0.25


def test_a_burst_of_one_scene_does_not_make_every_other_view_unknown(world):
    burst = Child('air', unit(world.photos('air', 'a', 1) + 0.1 * world.clutter(30)))
    assert share(fitted(world, [burst]), world.photos('air', 'a'), Verdict.KNOWN) > 0.8


def test_nothing_is_background_when_it_is_switched_off(world):
    assert share(fitted(world, reject_background=False), world.clutter(50), Verdict.BACKGROUND) == 0


def test_a_new_category_refits_only_its_neighbourhood_and_gives_what_a_fresh_fit_does(world, monkeypatch):
    children = [world.child(f'parent {parent}', child, 8) for parent in range(20) for child in range(5)]
    before, fits = fitted(world, children), []
    monkeypatch.setattr(schemes, 'fit_binary', lambda *sides: fits.append(1) or fit_binary(*sides))
    children.append(world.child('parent 3', 'new', 8))
    after = fitted(world, children, reuse=before.trained_)
    assert 7 <= len(fits) < 30
    tests = world.photos('parent 3', 'new')
    fresh = fitted(world, children)
    assert (after.decision_function(tests)[1].margin == fresh.decision_function(tests)[1].margin).all()


def test_held_out_scores_match_real_refits(world):
    positives, negatives = world.photos('air', 'a', 10), world.clutter(100)
    refitted = [fit_binary(np.delete(positives, index, axis=0), negatives).direction @ positives[index]
                for index in range(10)]
    machine = fit_binary(positives, negatives)
    assert np.allclose(machine.positives, refitted, atol=0.02)
    assert (positives @ machine.direction).mean() > np.mean(refitted) + 0.03


def slanted_sides():
    random = np.random.default_rng(0)
    points = random.normal(size=(200, 3)) * [3, 0.1, 0.01] + [0, 0, 4]
    points[:100] += [1, 0.8, 0]  # the clean gap is along y, but the means differ most along x
    return np.split(unit(points.astype(np.float32)), 2)


def test_cross_validation_raises_the_cost_where_the_class_mean_is_not_enough():
    positives, negatives = slanted_sides()

    def overlap(machine):
        return ((positives @ machine.direction)[:, None] < negatives @ machine.direction).mean()

    assert overlap(fit_binary(positives, negatives)) < 0.05 < overlap(fit_binary(positives, negatives, costs=(3.0,)))


def test_machines_of_different_costs_score_on_one_scale():
    positives, negatives = slanted_sides()
    cheap, dear = fit_binary(positives, negatives, costs=(3.0,)), fit_binary(positives, negatives)

    def gap(direction):
        return np.median(positives @ direction) - np.median(negatives @ direction)

    assert gap(unit(dear.direction)) < 0.8 * gap(cheap.direction)
    assert gap(dear.direction) == pytest.approx(gap(cheap.direction), rel=0.1)
