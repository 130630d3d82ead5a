"""Web results, screened by their name. Harmless things stand in for adult images."""

import shutil

import pytest
from support.search_server import SearchServer

from novelty_perception.api import Perception
from novelty_perception.learning import screening
from novelty_perception.settings import Settings


@pytest.fixture
def learn(tmp_path, data):
    """Learns a name whose search results are so many photos from each of these folders."""
    def run(name, counts, parent=None, **settings):
        site = tmp_path / 'web' / name
        site.mkdir(parents=True)
        for folder, count in counts.items():
            for path in sorted((data / 'photos' / folder).iterdir())[-count:]:
                shutil.copy(path, site / f'{folder}-{path.name}')
        with SearchServer(site.parent) as server:
            perception = Perception(Settings(store=str(tmp_path / 'store'), **settings).updated(server.settings))
            lesson = perception.learn(name, parent=parent)
        examples = lesson.category.examples
        kinds = [{folder for folder in counts for one in own if folder.replace('_', ' ') in one.label.replace('_', ' ')}
                 for own in ([one for one in examples if not one.dropped], examples)]
        return lesson, *kinds

    return run


@pytest.mark.parametrize('language', ['full', 'light'])
def test_the_name_chooses_the_meaning_and_gives_the_parent(learn, language):
    lesson, kept, _ = learn('sunflower', {'ferry': 12, 'sunflower': 9}, language=language)
    assert (kept, lesson.category.parent) == ({'sunflower'}, 'plant')
    assert any('not screened' in note for note in lesson.notes) == (language == 'light')


def test_the_parent_chooses_before_the_name(learn):
    assert learn('mouse', {'mouse': 12, 'hedgehog': 9}, parent='animal', language='light')[1] == {'hedgehog'}


def test_a_look_alike_that_the_name_refutes_is_dropped(learn):
    assert learn('school_bus', {'school_bus': 12, 'fire_truck': 3})[1] == {'school_bus'}


def test_adult_images_are_not_even_listed(learn, monkeypatch):
    monkeypatch.setattr(screening, 'ADULT_PHRASES', ('a yin yang symbol',))
    lesson, _, listed = learn('sunflower', {'sunflower': 9, 'yin_yang': 4})
    assert listed == {'sunflower'} and any('4 of the 13 images are likely to be adult' in note for note in lesson.notes)
