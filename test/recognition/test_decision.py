"""The one decision and the fusing of views, on scripted embeddings."""

from dataclasses import replace

import numpy as np
import pytest
from support.scripted import ScriptedPerception, view_of

from novelty_perception.models.loading import load_backend
from novelty_perception.progress import Progress
from novelty_perception.recognition import schemes
from novelty_perception.recognition.decision import DecisionModel
from novelty_perception.recognition.schemes import ARRANGEMENTS
from novelty_perception.results import Verdict
from novelty_perception.settings import Settings
from novelty_perception.vectors import unit
from novelty_perception.views import PHOTO, fuse
from tools.fingerprint import fingerprint


@pytest.fixture
def scripted(tmp_path):
    return ScriptedPerception(tmp_path)


def clear_case(scripted, parent, child):
    return unit(scripted.world.photos(parent, child, 3).sum(axis=0))


def verdicts(scripted, *views):
    return [(label.verdict, label.category, label.parent) for label in scripted.recognizer().label_views(views)]


@pytest.mark.parametrize('scheme', ARRANGEMENTS)
@pytest.mark.parametrize('framing', [0.8, PHOTO])
def test_photos_and_boxes_get_the_same_three_verdicts(tmp_path, scheme, framing):
    scripted = ScriptedPerception(tmp_path, scheme=scheme)
    mug, clutter = clear_case(scripted, 'tableware', 'mug'), scripted.world.clutter(1)[0]
    jug = unit(clear_case(scripted, 'tableware', 'jug') - 0.2 * mug + 0.2 * clear_case(scripted, 'tableware', 'cup'))
    found = verdicts(scripted, *(view_of(one, framing=framing) for one in (mug, jug, clutter)))
    assert found[0] == (Verdict.KNOWN, 'mug', 'tableware') and found[2] == (Verdict.BACKGROUND, None, None)
    assert found[1][1] is None


def test_a_box_that_fits_no_whole_object_is_background(scripted):
    mug = clear_case(scripted, 'tableware', 'mug')
    assert verdicts(scripted, view_of(mug, objectness=0.02)) == [(Verdict.BACKGROUND, None, None)]


def test_a_codebook_overrules_its_svm(scripted):
    rejected = view_of(clear_case(scripted, 'tableware', 'mug'), descriptors=np.eye(4, dtype=np.float32)[1:2])
    assert verdicts(scripted, rejected) == [(Verdict.UNKNOWN, None, 'tableware')]


def test_clutter_is_let_off_more_than_a_photo_is(scripted):
    weak = unit(scripted.world.photos('animal', 'cat', 200) + 0.55 * scripted.world.clutter(200))
    shares = [np.mean([found[1] == 'cat'
                       for found in verdicts(scripted, *(view_of(one, framing=framing) for one in weak))])
              for framing in (0.2, 0.8, PHOTO)]
    assert shares[0] > shares[1] > shares[2]


def test_a_category_with_no_parent_is_never_unknown(scripted):
    near = [view_of(one, framing=PHOTO) for one in scripted.world.photos(None, 'stool', 50)]
    assert {found[0] for found in verdicts(scripted, *near)} == {Verdict.BACKGROUND}


def test_sensitivity_acts_once_on_evidence_and_margin_alike(scripted):
    views = [view_of(one) for one in scripted.world.photos('tableware', 'mug', 5)]
    before = scripted.recognizer().evidence(views)
    scripted.configure(replace(scripted.settings, sensitivity=0.9))
    recognizer, after = scripted.recognizer(), scripted.recognizer().evidence(views)
    taken = before.children.margin - after.children.margin
    assert (taken > 0).all() and np.allclose(before.children.evidence - after.children.evidence, taken, atol=1e-5)
    assert np.array_equal(recognizer.decide(before).verdict, [Verdict.KNOWN] * 5)


def test_fusing_views_fuses_their_scores_for_every_category(scripted):
    views = [view_of(one) for one in (*scripted.world.photos('animal', 'cat', 2), *scripted.world.clutter(1))]
    each, fused = (scripted.recognizer().evidence(some).children.evidence for some in (views, [fuse(views, [1, 2, 1])]))
    assert np.allclose(fused[0], np.array([0.25, 0.5, 0.25]) @ each, atol=1e-5)


def test_a_badly_boxed_view_lowers_the_objectness_but_not_the_likeness(scripted):
    good, other = view_of(clear_case(scripted, 'animal', 'cat')), np.eye(4, dtype=np.float32)[1:2]
    fused = fuse([good, view_of(scripted.world.clutter(1)[0], objectness=0, descriptors=other)], [1, 1])
    assert fused.objectness == pytest.approx(0.45) and fused.direction @ good.direction > 0.999
    assert np.array_equal(fused.descriptors, good.descriptors)


@pytest.mark.parametrize('damage', [None, 'deleted', 'cut short', 'a flipped bit'])
def test_a_new_process_takes_its_svms_from_a_cache_that_may_be_lost(scripted, tmp_path, monkeypatch, damage):
    views = [view_of(one) for one in scripted.world.photos('animal', 'cat', 5)]
    before, fits = scripted.recognizer().evidence(views).children.margin, []
    path, = (tmp_path / '.cache').iterdir()
    content = path.read_bytes()
    if damage == 'deleted':
        path.unlink()
    elif damage:
        path.write_bytes(content[:-9] + (bytes([content[-9] ^ 1]) + content[-8:]) * (damage != 'cut short'))
    fit = schemes.fit_binary
    monkeypatch.setattr(schemes, 'fit_binary', lambda *sides: fits.append(1) or fit(*sides))
    assert np.array_equal(ScriptedPerception(tmp_path).recognizer().evidence(views).children.margin, before)
    assert bool(fits) == bool(damage) and path.read_bytes() == content


@pytest.mark.parametrize('features', ['dinov2', 'sift'])
def test_the_shipped_decision_was_fitted_for_the_shipped_models(features):
    model_id = load_backend(Settings(features=features), Progress()).model_id
    assert DecisionModel.load(DecisionModel.path(model_id)).fitted_for == fingerprint(model_id), (
        f'run: python -m tools.fit_decision {features}')
