"""Each layout is as the named tool exports it."""

import json

import numpy as np
import pytest
from PIL import Image

from novelty_perception.datasets import read_dataset
from novelty_perception.errors import NoveltyError

BOX = [20, 10, 60, 40]  # of a mug, in a picture of 100 x 50
YOLO_LINE = '1 0.4 0.5 0.4 0.6'


def lay_out(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new('RGB', (100, 50)).save(root / name)
        else:
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def coco(file_name, scale=1, **more):
    return json.dumps({'images': [{'id': 0, 'file_name': file_name, 'width': 100 * scale, 'height': 50 * scale}],
                       'categories': [{'id': 0, 'name': 'kitchen-things'}, {'id': 7, 'name': 'mug'}],
                       'annotations': [{'image_id': 0, 'category_id': 7, 'bbox': [scale * n for n in (20, 10, 40, 30)]}
                                       | more]})


LAYOUTS = {
    'roboflow coco': ('', {'train/a.jpg': None, 'train/_annotations.coco.json': coco('a.jpg')}),
    'cvat coco': ('', {'images/default/a.jpg': None, 'annotations/instances_default.json': coco('a.jpg', iscrowd=0)}),
    'cvat coco, by its file': ('annotations/x.json', {'images/a.jpg': None, 'annotations/x.json': coco('a.jpg')}),
    'label studio coco': ('', {'images/a b.jpg': None, 'result.json': coco('C:\\upload\\1\\a%20b.jpg')}),
    'coco from powershell': ('', {'a.jpg': None, 'labels.json': coco('a.jpg').encode('utf-16')}),
    'coco of images that were shrunk': ('', {'a.jpg': None, 'labels.json': coco('a.jpg', scale=4)}),
    'ultralytics': ('data.yaml', {'images/train/a.jpg': None, 'labels/train/a.txt': YOLO_LINE,
                                  'data.yaml': 'path: /elsewhere\nnames:\n  0: no\n  1: mug\n'}),
    'roboflow yolo': ('', {'train/images/a.JPG': None, 'train/labels/a.txt': YOLO_LINE,
                           'data.yaml': "train: ../train/images\nnc: 2\nnames: ['bowl', 'mug']"}),
    'labelimg on windows': ('', {'a.png': None, 'a.txt': f'\ufeff{YOLO_LINE}\r\n\r\n',
                                 'classes.txt': '\ufeffbowl\r\nmug\r\n'}),
    'cvat yolo': ('', {'obj_train_data/a.jpg': None, 'obj_train_data/a.txt': YOLO_LINE, 'obj.names': 'bowl\nmug'}),
    'polygons': ('', {'images/a.jpg': None, 'labels/a.txt': '1 0.2 0.2 0.6 0.2 0.4 0.8', 'classes.txt': 'bowl\nmug'}),
    'with confidences': ('', {'a.jpg': None, 'a.txt': f'{YOLO_LINE} 0.93', 'classes.txt': 'bowl\nmug'}),
}


@pytest.mark.parametrize('layout', LAYOUTS)
def test_every_export_gives_the_same_box(tmp_path, layout):
    given, files = LAYOUTS[layout]
    dataset = read_dataset(lay_out(tmp_path, files) / given)
    image, = dataset.images
    assert dataset.has_boxes and dataset.names == ['mug'] and np.allclose(image.boxes, [BOX])


def test_yolo_fractions_are_of_the_upright_photo(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new('RGB', (50, 100)).save(lay_out(tmp_path, {'a.txt': YOLO_LINE, 'classes.txt': 'bowl\nmug'}) / 'a.jpg',
                                     exif=exif)
    assert np.allclose(read_dataset(tmp_path).images[0].boxes, [BOX])


def test_splits_that_share_file_names_stay_apart(tmp_path):
    dataset = read_dataset(lay_out(tmp_path,
                                   {f'{split}/{name}': content for split in ('train', 'valid') for name, content in (
        ('a.jpg', None), ('_annotations.coco.json', coco('a.jpg')))}))
    assert [dataset.part(split).images[0].path.parent.name for split in ('train', 'test')] == ['train', 'valid']


def test_class_folders_with_and_without_splits(tmp_path):
    plain = read_dataset(lay_out(tmp_path / 'a',
                                 {'train/1.jpg': None, 'test tube/day 1/1.jpg': None, 'cover.jpg': None}))
    assert (plain.has_boxes, plain.names, len(plain.notes)) == (False, ['test tube', 'train'], 1)
    split = read_dataset(lay_out(tmp_path / 'b',
                                 {'train/mug/1.jpg': None, 'val/mug/1.jpg': None, 'val/mug/2.jpg': None}))
    assert (split.names, len(split.part('test').images)) == (['mug'], 2)


@pytest.mark.parametrize('files, cause', [
    ({'a.jpg': None, 'a.txt': YOLO_LINE}, 'no data.yaml or classes.txt'),
    ({'a.jpg': None, 'a.txt': YOLO_LINE, 'classes.txt': 'mug'}, 'Line 1 of .*has the class 1'),
    ({'a.jpg': None, 'a.txt': '0 20 10 60 40', 'classes.txt': 'mug'}, 'fractions'),
    ({'a.jpg': None, 'a.txt': '0 0.4 0.5 0.4 0.6\n0 0.1', 'classes.txt': 'mug'}, 'Line 2 of'),
    ({'a.jpg': None, 'a.json': coco('a.jpg')[:-5]}, 'not valid JSON'),
    ({'a.jpg': None, 'a.json': coco('b.jpg')}, 'None of the images'),
    ({'a.jpg': None, 'a.json': coco('a.jpg', bbox=None)}, 'not a COCO file'),
    ({'a.jpg': None, 'a.json': coco('a.jpg').replace('"width": 100', '"width": 25')}, 'upright that is 100 x 50'),
    ({'JPEGImages/a.jpg': None, 'Annotations/a.xml': '<annotation/>'}, 'Pascal VOC'),
    ({'a.jpg': None, 'a.txt': 'a caption of five words'}, 'no folder for each class')])
def test_a_fault_is_named(tmp_path, files, cause):
    with pytest.raises(NoveltyError, match=cause):
        read_dataset(lay_out(tmp_path, files))
