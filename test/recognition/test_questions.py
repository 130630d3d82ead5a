"""Phrases as people type them, with the starter set."""

import pytest

from novelty_perception.api import Perception
from novelty_perception.demo_photos import demo_photos
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.weights import DINOV2
from novelty_perception.results import Verdict
from novelty_perception.settings import Settings

PHOTOS = demo_photos()


def understood(perception, phrase):
    question = perception.question(phrase)
    return question.categories, question.name and question.name.label, question.is_new, question.description is not None


@pytest.mark.parametrize(('phrase', 'categories', 'name', 'is_new'), [
    ('the mug', ('mug',), None, False),
    ("Where's my Mug?", ('mug',), None, False),
    ('the mug on the table', ('mug',), None, False),
    ('automobile', ('car',), None, False),
    ('scisors', ('scissors',), None, False),
    ('couch', (), 'couch', True),
    ('a screwdrvier', (), 'screwdriver', True),
    ('phone', ('cell phone',), 'phone', True),
    ('black bear', (), 'black bear', True),
    ('XJ-9 bracket', (), None, True),
    ('the', (), None, True)])
def test_a_phrase_needs_no_large_model(phrase, categories, name, is_new):
    assert understood(Perception(Settings(language='light')), phrase) == (categories, name, is_new, False)


@pytest.mark.parametrize(('phrase', 'meaning'), [
    ('Tasse', (('mug',), None, False, False)),
    ('Schere', (('scissors',), None, False, False)),
    ('red mug', (('mug',), None, False, True)),
    ('a small white kettle with a lid', ((), 'kettle', False, True)),
    ('theodolite', ((), 'theodolite', True, False)),
    ('unicorn', ((), 'unicorn', True, False)),
    ('tunnel', ((), 'tunnel', True, False))])
def test_other_languages_descriptions_and_rare_words(phrase, meaning):
    assert understood(Perception(), phrase) == meaning


def test_a_stored_name_is_taken_as_it_is(tmp_path):
    perception = Perception(Settings(store=str(tmp_path), language='light'))
    for name in ('my mug', 'red mug', 'box a'):
        perception.learn(name, PHOTOS['coffee'])
    assert [perception.question(one).categories for one in ('my mug', 'the red mug', 'box b')] == [
        ('my mug',), ('red mug',), ()]


def test_a_description_is_matched_and_never_stored(tmp_path):
    perception, red = Perception(Settings(store=str(tmp_path))), PHOTOS['motorcycle']
    for photo, colour, other in ((red, 'red', 'blue'), (red[..., ::-1].copy(), 'blue', 'red')):
        assert perception.where(f'{colour} motorcycle', photo) and not perception.where(f'{other} motorcycle', photo)
    assert not perception.categories()


def test_names_are_reported_from_an_empty_store(tmp_path):
    perception = Perception(Settings(store=str(tmp_path), language='light', names='Motorbike, cat, red mug, xq7'))
    best = perception.detect(PHOTOS['motorcycle'])[0]
    assert (best.category, best.parent, best.matched_by) == ('Motorbike', 'vehicle', 'name')
    assert not any(one.category for one in perception.detect(PHOTOS['coffee']))
    assert [problem.split()[0] for problem in perception.language_problems()] == ["'red", "'xq7'"]


def test_a_learned_kind_of_a_name_keeps_its_own():
    best = Perception(Settings(language='light', names=('animal', 'pet'))).detect(PHOTOS['cat'])[0]
    assert (best.category, best.matched_by) == ('cat', 'photos')


def test_an_untaught_vehicle_is_unknown_with_a_guess():
    found = Perception(Settings(language='light')).detect(PHOTOS['motorcycle'])
    best = max(found, key=lambda one: one.box[2] - one.box[0])
    assert (best.verdict, best.parent, best.guess) == (Verdict.UNKNOWN, 'vehicle', 'motorcycle')


def test_a_name_is_trusted_as_far_as_its_photos_bear_it_out(tmp_path):
    perception = Perception(Settings(store=str(tmp_path), language='light'))
    perception.learn('mouse', PHOTOS['cat'])
    perception.learn('dirt bike', PHOTOS['coffee'])
    assert {one.name: one.meaning.head.trust for one in perception.recognizer().members}['mouse'] == 0
    assert perception.detect(PHOTOS['cat'])[0].category == 'mouse'
    assert perception.store.get('dirt bike').parent is None


def test_without_siglip2_in_the_model_folder_it_works_on_and_says_so(tmp_path):
    (tmp_path / DINOV2.name).symlink_to(DINOV2.fetched())
    perception = Perception(Settings(model_dir=str(tmp_path)))
    assert perception.where('motorcycle', PHOTOS['motorcycle'])[0].matched_by == 'name'
    assert 'Working without SigLIP 2' in perception.language_problems()[0]
    for phrase, code in (('red mug', ErrorCode.MODEL_UNAVAILABLE), ('theodolite', ErrorCode.UNKNOWN_CATEGORY)):
        with pytest.raises(NoveltyError) as refusal:
            perception.where(phrase, PHOTOS['coffee'])
        assert refusal.value.code == code


@pytest.mark.parametrize('damage', [False, True])
def test_a_new_process_gives_the_same_answers_from_its_caches_or_without_them(damage):
    first = Perception()
    first.learn('motorcycle', PHOTOS['motorcycle'])
    before = first.classify(PHOTOS['motorcycle'][:, 100:])
    caches = sorted((first.store.folder / '.cache').iterdir())
    assert [path.stem for path in caches] == ['meanings', 'second_looks', 'svms-dinov2']
    for path in caches if damage else ():
        path.write_bytes(path.read_bytes()[:-9])
    assert Perception().classify(PHOTOS['motorcycle'][:, 100:]) == before
