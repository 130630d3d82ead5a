from pathlib import Path

import numpy as np
import pytest

from novelty_perception.datasets import LabelledImage
from novelty_perception.evaluation.errors import false_alarm, outcome
from novelty_perception.evaluation.metrics import Hit, Scores

BOX, PART, ELSEWHERE = (0, 0, 100, 100), (0, 0, 100, 30), (200, 0, 300, 100)


def test_precision_recall_ap_and_the_best_threshold_by_hand():
    images = [LabelledImage.of(Path(str(number)), [BOX], ['mug']) for number in range(5)]
    hits = {image.path: [Hit('mug', score, BOX, score >= 0.5)]
            for image, score in zip(images, (0.9, 0.8, 0.4, 0.3, 0.3), strict=True)}
    hits[images[0].path] += [Hit('mug', 0.7, ELSEWHERE, True), Hit('mug', 0.1, ELSEWHERE, False)]
    score = Scores(hits, images, ['mug']).of_objects()['mug']
    assert (score.objects, score.precision, score.recall, score.f1) == (5, pytest.approx(2 / 3), 0.4, 0.5)
    assert score.ap50 == pytest.approx((41 + 60 * 5 / 6) / 101)
    assert (score.threshold, score.best_f1) == pytest.approx((0.2, 10 / 11))


@pytest.mark.parametrize('proposed, hits, stage', [
    ([ELSEWHERE], [], 'Missed'), ([PART], [], 'Badly boxed'), ([BOX], [Hit('mug', 0.3, BOX, False)], 'Too weak'),
    ([BOX], [Hit('bowl', 0.9, BOX, True)], 'Wrongly named'),
    ([BOX, PART], [Hit('mug', 0.9, PART, True)], 'Wrongly ranked'),
    ([BOX], [Hit('mug', 0.9, BOX, True)], 'Known')])
def test_the_stage_that_lost_an_object(proposed, hits, stage):
    assert outcome(np.array(BOX), 'mug', np.array(proposed), hits) == stage


def test_what_a_false_alarm_lay_on():
    image = LabelledImage.of(Path(), [BOX], ['mug'])
    assert [false_alarm(Hit(name, 1, box, True), image) for name, box in (
        ('mug', BOX), ('bowl', BOX), ('mug', PART), ('mug', ELSEWHERE))] == [
        None, ('Wrongly named', 'mug'), ('Badly boxed', None), ('On nothing labelled', None)]
