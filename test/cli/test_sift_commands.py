"""The commands with the papers' own features."""

import cv2
import numpy as np
import pytest


@pytest.fixture
def run(novelty, tmp_path):
    # The model folder is empty, so anything that needed DINOv2 would fail.
    return lambda *arguments: novelty('--store', 'store', '--set', 'features=sift', '--set', f'model_dir={tmp_path}',
                                      *arguments)


def test_learn_classify_identify_and_detect(run, data):
    photos = {name: sorted((data / 'photos' / name).iterdir()) for name in ('motorbike', 'car_side')}
    for name, paths in photos.items():
        assert run('learn', name, *paths[:24:2], '--parent', 'vehicle').code == 0
    for name, paths in photos.items():
        assert [record['category'] for record in run('classify', *paths[1:13:2], '--json').records].count(name) >= 4

    cv2.imwrite('blank.png', np.zeros((60, 80, 3), np.uint8))
    answers = run('identify', 'motorbike', *photos['motorbike'][1:13:2], *photos['car_side'][1:13:2], 'blank.png',
                  '--json').records
    accepted = [answer['accepted'] for answer in answers]
    assert sum(accepted[:6]) >= 4 and sum(accepted[6:12]) <= 1 and not accepted[12]
    assert run('classify', 'blank.png', '--json').records[0]['verdict'] == 'background'

    motorbike, blank = run('detect', photos['motorbike'][1], 'blank.png', '--json').records
    assert {found['category'] for found in motorbike['objects'] if found['verdict'] == 'known'} == {'motorbike'}
    assert blank['objects'] == []
