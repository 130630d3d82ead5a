"""Data sets, evaluation and masks from the shell."""

import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_mask

from novelty_perception.demo_photos import demo_photos

PHOTOS = demo_photos()
LIGHT = ('--store', 'store', '--set', 'language=light')


@pytest.fixture
def yolo(tmp_path):
    """Cats and motorcycles side by side. In the last validation image the labels are swapped."""
    for number, split in enumerate(('train', 'train', 'val', 'val')):
        image = np.full((480, 640, 3), 150 + 20 * number, np.uint8)
        for name, x in (('cat', 30), ('motorcycle', 350)):
            image[150:330, x:x + 260] = cv2.resize(PHOTOS[name][10 * number:, 10 * number:], (260, 180))
        for folder in ('images', 'labels'):
            (tmp_path / 'set' / folder / split).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / f'set/images/{split}/{number}.jpg'), image)
        (tmp_path / f'set/labels/{split}/{number}.txt').write_text(
            f'{int(number == 3)} 0.25 0.5 0.406 0.375\n{int(number != 3)} 0.75 0.5 0.406 0.375\n')
    (tmp_path / 'set/data.yaml').write_text('names: [cat, motorcycle]')
    return tmp_path / 'set'


def test_a_data_set_is_learned_from_its_training_boxes_and_judged_on_the_rest(novelty, yolo, tmp_path):
    learned = novelty('learn', '--dataset', yolo, '--json', *LIGHT)
    assert learned.code == 0 and [(one['category'], one['kept'])
                                  for one in learned.records] == [('cat', 2), ('motorcycle', 2)]
    result, = novelty('evaluate', yolo, '--json', '--out', 'report', *LIGHT).records
    assert result['images'] == 2 and [one['recall'] for one in result['categories'].values()] == [0.5, 0.5]
    assert {'true': 'cat', 'called': 'motorcycle', 'count': 1} in result['confusion']
    assert {(one['image'][-5:], one['stage']) for one in result['misses']} == {('3.jpg', 'Wrongly named')}
    assert cv2.imread(str(tmp_path / 'report/false_alarms.jpg')).std() > 10
    again = novelty('learn', '--dataset', yolo, 'cats', *LIGHT)
    assert again.code == 2 and 'exists already' in again.err and 'motorcycle' not in again.err


def test_plain_learn_uses_the_labels_or_refuses(novelty, yolo):
    assert 'boxes of cat, motorcycle' in novelty('learn', 'dog', yolo, *LIGHT).err
    assert "boxes of 'cat' were used" in novelty('learn', 'cat', yolo / 'images/train', *LIGHT).err
    assert all(one['box'] for one in novelty('show', 'cat', '--json', *LIGHT).records[0]['examples'])


def test_class_folders_do_not_become_one_category(novelty, tmp_path):
    for folder, name in (('set/cat', 'cat'), ('set/bike', 'motorcycle'), ('days/1', 'cat'), ('days/2', 'cat')):
        (tmp_path / folder).mkdir(parents=True)
        for cut in (1, 40):
            cv2.imwrite(str(tmp_path / folder / f'{cut}.jpg'), PHOTOS[name][cut:, 30 * folder.endswith('2') + cut:])
    refused = novelty('learn', 'things', 'set', *LIGHT)
    assert refused.code == 2 and '--dataset' in refused.err
    assert novelty('learn', '--dataset', 'set', *LIGHT).code == novelty('learn', 'cat', 'days', '--replace',
                                                                        *LIGHT).code == 0
    result, = novelty('evaluate', 'set', '--json', *LIGHT).records
    assert [(one['precision'], one['recall']) for one in result['categories'].values()] == [(1, 1), (1, 1)]


def test_a_mask_follows_the_outline_and_only_comes_when_asked_for(novelty, tmp_path):
    image = np.full((480, 640, 3), (196, 200, 204), np.uint8)
    truth = cv2.ellipse(np.zeros((480, 640), np.uint8), (330, 230), (170, 110), 30, 0, 360, 1, -1) > 0
    image[truth] = cv2.resize(PHOTOS['cat'], (640, 480))[truth]
    cv2.imwrite(str(tmp_path / 'cat.png'), image)
    assert 'segmentation' not in novelty('detect', 'cat.png', '--json').records[0]['objects'][0]
    for command in (('detect', '--names', 'cat'), ('where', 'cat')):
        best = novelty(*command, 'cat.png', '--masks', '--json', '--out', '.', *LIGHT).records[0]['objects'][0]
        mask = coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(best['segmentation'], 480, 640))) > 0
        assert best['category'] == 'cat' and (mask & truth).sum() / (mask | truth).sum() > 0.93
