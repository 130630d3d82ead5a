"""The false-image filter and the two meanings of a name, on real photos."""

import cv2
import numpy as np
import pytest
from support.search_server import SearchServer

from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.settings import Settings


@pytest.fixture
def perception(tmp_path):
    return Perception(Settings(store=str(tmp_path / 'store')))


def first(folder, count):
    return sorted(folder.iterdir())[:count]


def fates(lesson):
    return [example.dropped for example in lesson.category.examples]


def test_false_images_repeats_and_blanks_are_dropped(perception, data, tmp_path):
    true = first(data / 'photos/sunflower', 12)
    false = [*first(data / 'clutter', 4), *(first(data / 'photos' / name, 1)[0] for name in ('mug', 'ferry', 'watch'))]
    cv2.imwrite(str(tmp_path / 'again.png'), cv2.resize(cv2.imread(str(true[0])), None, fx=0.6, fy=0.6))
    cv2.imwrite(str(tmp_path / 'blank.png'), np.full((90, 90, 3), (20, 90, 200), np.uint8))
    lesson = perception.learn('sunflower', [*false, *true, tmp_path / 'again.png', tmp_path / 'blank.png'])
    assert fates(lesson) == ['unlike the others'] * 7 + [None] * 12 + ['a repeat', 'blank']
    assert (lesson.kept, lesson.dropped) == (12, 9)


@pytest.mark.parametrize(('parent', 'kept_half'), [('animal', 1), ('computer gear', 0)])
def test_of_two_meanings_the_parents_is_kept_and_the_other_can_be_chosen(perception, data, parent, kept_half):
    halves = first(data / 'web/computer_mouse', 10), first(data / 'photos/hedgehog', 10)
    perception.learn('dog', first(data / 'web/dog', 8), parent='animal')
    perception.learn('keyboard', first(data / 'photos/keyboard', 8), parent='computer gear')

    def kept_halves(lesson):
        return {index // 10 for index, fate in enumerate(fates(lesson)) if fate is None}

    lesson = perception.learn('mouse', [*halves[0], *halves[1]], parent=parent)
    assert len(lesson.meanings) == 2 and '2 different things' in lesson.notes[0]
    assert kept_halves(lesson) == {kept_half}

    other = next(int(fate.split()[1]) for fate in fates(lesson) if fate and fate.startswith('meaning'))
    assert kept_halves(perception.learn('mouse', meaning=other)) == {1 - kept_half}
    assert perception.identify('mouse', cv2.imread(str(halves[1 - kept_half][0]))).accepted
    assert not perception.identify('mouse', cv2.imread(str(halves[kept_half][0]))).accepted
    with pytest.raises(NoveltyError, match='no meaning 3'):
        perception.learn('mouse', meaning=3)


def test_open_and_closed_refrigerators_are_one_meaning(perception, data):
    assert len(perception.learn('refrigerator', first(data / 'photos/refrigerator', 30)).meanings) == 1


def test_web_results_that_share_nothing_add_no_category(perception, data):
    with SearchServer(data) as web:
        perception.configure(perception.settings.updated(web.settings))
        with pytest.raises(NoveltyError) as refusal:
            perception.learn('clutter')
    assert refusal.value.code == ErrorCode.TOO_FEW_IMAGES
    assert perception.categories() == ()
