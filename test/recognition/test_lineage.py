"""A taxonomy of any depth, and a category's own threshold, with scripted scores."""

import pytest
from support.scripted import ScriptedPerception, view_of

from novelty_perception.errors import NoveltyError
from novelty_perception.results import Verdict


@pytest.fixture
def scripted(tmp_path):
    scripted = ScriptedPerception(tmp_path)
    scripted.teach('espresso cup', 'mug')
    return scripted


def label_of(scripted, looks):
    return scripted.recognizer().label_views([view_of(looks)])[0]


def test_a_kind_of_a_category_answers_for_it_and_makes_it_no_parent(scripted):
    assert set(scripted.recognizer().scheme.parents_) == {'tableware', 'animal', 'chair'}
    label = label_of(scripted, scripted.world.photos('mug', 'espresso cup', 4).mean(axis=0))
    assert (label.verdict, label.category, label.parent) == (Verdict.KNOWN, 'espresso cup', 'mug')
    assert set(scripted.question('mugs').categories) == {'mug', 'espresso cup'}
    assert set(scripted.question('tableware').categories) == {'mug', 'espresso cup', 'bowl'}


def test_a_category_cannot_become_its_own_ancestor(scripted):
    with pytest.raises(NoveltyError, match="is a kind of 'mug'"):
        scripted.move('mug', 'espresso cup')


def test_a_threshold_moves_one_category_alone_and_can_be_undone(scripted):
    cat, bowl = (scripted.prop(kind).looks for kind in ('cat', 'bowl'))
    before = [label_of(scripted, looks) for looks in (cat, bowl)]
    scripted.set_threshold('cat', (before[0].score + 1) / 2)
    assert label_of(scripted, cat).category is None and label_of(scripted, bowl) == before[1]
    scripted.undo()
    assert label_of(scripted, cat) == before[0]
