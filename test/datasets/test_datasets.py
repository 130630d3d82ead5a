"""Each layout is as the named tool exports it."""

import json

import numpy as np
import pytest
from PIL import Image

from novelty_perception.datasets import boxed_dataset, read_dataset
from novelty_perception.errors import NoveltyError

BOX = [20, 10, 60, 40]  # of a mug, in a picture of 100 x 50
YOLO_LINE = '1 0.4 0.5 0.4 0.6'
PORTRAIT = 'a photo of 50 x 100 that its EXIF tag turns to 100 x 50'
NAMES = 'names: [bowl, mug]\n'


def lay_out(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new('RGB', (100, 50)).save(root / name)
        elif content == PORTRAIT:
            exif = Image.Exif()
            exif[0x0112] = 6
            Image.new('RGB', (50, 100)).save(root / name, exif=exif)
        else:
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def yolo(line=YOLO_LINE, images=('images/a',)):
    return {name: content for image in images
            for name, content in ((f'{image}.jpg', None), (f'{image}.txt'.replace('images/', 'labels/'), line))}


def voc(more='', xmin=21):
    return f"""<annotation><size><width>100</width><height>50</height></size>
        <object><name>mug</name>{more}
          <bndbox><xmin>{xmin}</xmin><ymin>11</ymin><xmax>60</xmax><ymax>40</ymax></bndbox>
        </object></annotation>"""


def coco_of(*file_names, size=(100, 50), bbox=(20, 10, 40, 30), contributor='', segmentation=()):
    """A mug in each image."""
    return json.dumps({
        'info': {'contributor': contributor}, 'categories': [{'id': 1, 'name': 'mug'}],
        'images': [{'id': number, 'file_name': name, 'width': size[0], 'height': size[1]}
                   for number, name in enumerate(file_names)],
        'annotations': [{'image_id': number, 'category_id': 1, 'bbox': bbox, 'segmentation': segmentation}
                        for number in range(len(file_names))]})


def paths(dataset, root):
    return [str(image.path.relative_to(root)) for image in dataset.images]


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
    'np.savetxt': ('', {**yolo('%.18e ' * 5 % (1, 0.4, 0.5, 0.4, 0.6)), 'data.yaml': NAMES}),
    'decimal commas': ('', {**yolo('1 0,4 0,5 0,4 0,6'), 'data.yaml': NAMES}),
    'key points': ('', {**yolo(f'{YOLO_LINE} 0.3 0.3 0.5 0.7'), 'data.yaml': f'{NAMES}kpt_shape: [2, 2]'}),
    'key points with visibilities': ('', {**yolo(f'{YOLO_LINE} 0.3 0.3 2 0 0 0'),
                                          'data.yaml': f'{NAMES}kpt_shape: [2, 3]'}),
    'oriented boxes': ('', {**yolo('1 0.4 0.2 0.6 0.5 0.4 0.8 0.2 0.5'), 'data.yaml': NAMES}),
    'polygons that could be key points': ('', {**yolo('1 0.4 0.5 0.4 0.6 0.2 0.2 0.6 0.2 0.6 0.8'),
                                               'data.yaml': f'{NAMES}task: segment'}),
    'a data.yaml among other names': ('data.yaml', {**yolo(), 'data.yaml': NAMES, 'coco8.yaml': 'names: [a, person]',
                                                    'images/classes.txt': 'cat\ndog'}),
    'labelimg beside other sets': ('set', {'set/a.jpg': None, 'set/a.txt': YOLO_LINE, 'x.yaml': 'names: [a, b]',
                                           'set/classes.txt': 'bowl\nmug', 'classes.txt': 'cat\ndog'}),
    'one split of a set': ('train/images', {**yolo(images=['train/images/a', 'valid/images/a']), 'data.yaml': NAMES}),
    'voc': ('', {'JPEGImages/a.jpg': None, 'Annotations/a.xml': voc(), 'SegmentationClass/a.png': None}),
    'voc with parts': ('', {'a.jpg': None,
                            'a.xml': voc('<part><name>handle</name><bndbox><xmin>1</xmin></bndbox></part>')}),
    'voc from powershell': ('', {'images/a.jpg': None, 'Annotations/a.xml': voc().encode('utf-16')}),
    'a name with stray spaces': ('', {'a.jpg': None, 'a.json': coco('a.jpg').replace('mug', ' mug\\u00a0')}),
    'coco with depth images': ('', {'depth/a.png': None, 'images/a.png': None, 'a.json': coco('a.png')}),
    'label studio portrait': ('', {'images/a.jpg': PORTRAIT, 'result.json': coco_of(
        'images/a.jpg', size=(50, 100), contributor='Label Studio')}),
    'label studio portrait with a polygon': ('', {'images/a.jpg': PORTRAIT, 'result.json': coco_of(
        'images/a.jpg', size=(50, 100), contributor='Label Studio', bbox=(10, 20, 20, 60),
        segmentation=[[10, 20, 30, 20, 20, 80]])}),
    'a portrait whose boxes only fit upright': ('', {'a.jpg': PORTRAIT, 'a.json': coco_of('a.jpg', size=(50, 100))}),
}


@pytest.mark.parametrize('layout', LAYOUTS)
@pytest.mark.parametrize('wrapper', ['', 'test run/export'])
def test_every_export_gives_the_same_box(tmp_path, layout, wrapper):
    """Also when it was unzipped into folders of its own."""
    given, files = LAYOUTS[layout]
    lay_out(tmp_path / wrapper, files)
    dataset = read_dataset(tmp_path / wrapper / given if given else tmp_path)
    image, = dataset.images
    assert dataset.has_boxes and dataset.names == ['mug'] and np.allclose(image.boxes, [BOX])


def test_yolo_fractions_are_of_the_upright_photo(tmp_path):
    lay_out(tmp_path, {'a.jpg': PORTRAIT, 'a.txt': YOLO_LINE, 'classes.txt': 'bowl\nmug'})
    assert np.allclose(read_dataset(tmp_path).images[0].boxes, [BOX])


def test_each_folder_of_labelimg_has_its_own_names(tmp_path):
    lay_out(tmp_path, {**yolo(images=['day/a', 'night/a']), 'day/classes.txt': 'bowl\nmug',
                       'night/classes.txt': 'mug\nbowl'})
    assert [image.names.tolist() for image in read_dataset(tmp_path).images] == [['mug'], ['bowl']]


SPLITS = {
    'folders': {'data.yaml': 'train: images/one\nval: images/two\ntest:\n'},
    'lists of folders': {'data.yaml': 'train: [images/one]\nval: [images\\two]\ntest: images/two\n'},
    'text files': {'data.yaml': 'train: a.txt\nval: b.txt\n', 'a.txt': './images/one/a.jpg\n\n',
                   'b.txt': 'images/two/a.jpg\n'},
    'cvat': {'data.yaml': 'path: .\ntrain: a.txt\nval: b.txt\n', 'a.txt': 'data/images/one/a.jpg',
             'b.txt': 'data/images/two/a.jpg'},
    'roboflow': {'data.yaml': 'train: ../images/one\nval: ../images/two\ntest: ../test/images\n'},
    'a path': {'config/data.yaml': 'path: ..\ntrain: images/one\nval: images/two\n'},
    'moved': {'data.yaml': 'path: /content/set\ntrain: images/one\nval: C:\\set\\images\\two\n'},
    'training images in val': {'data.yaml': 'train: images/one\nval: [images/one, images/two]\n'},
}


@pytest.mark.parametrize('splits', SPLITS)
def test_a_data_yaml_chooses_the_images_of_each_split(tmp_path, splits):
    file = next(iter(SPLITS[splits]))
    lay_out(tmp_path, yolo(images=['images/one/a', 'images/two/a', 'images/train/unlisted']) | SPLITS[splits]
            | {file: SPLITS[splits][file] + NAMES})
    for dataset in (read_dataset(tmp_path / file), read_dataset(tmp_path)):
        assert paths(dataset.part('train'), tmp_path) == ['images/one/a.jpg']
        assert paths(dataset.part('test'), tmp_path) == ['images/two/a.jpg']
    assert 'unlisted.jpg is left out' in dataset.notes[-1]


def test_training_images_are_never_scored_in_silence(tmp_path):
    def read(splits):
        return read_dataset(lay_out(tmp_path, {**yolo(), 'data.yaml': NAMES + splits}) / 'data.yaml')

    for splits in ('train: images', 'train: images\nval: images'):
        assert 'flatter' in read(splits).part('test').notes[-1]
    lacking = read('train: images\nval: ../valid/images')
    assert len(lacking.part('train').images) == 1
    with pytest.raises(NoveltyError, match='`val` at line 3 of .*valid/images'):
        lacking.part('test')


def test_voc_has_its_splits_and_difficult_objects(tmp_path):
    dataset = read_dataset(lay_out(tmp_path, {
        'JPEGImages/a.jpg': None, 'Annotations/a.xml': voc('<difficult>0</difficult>'),
        'JPEGImages/b.jpg': None, 'Annotations/b.xml': voc('<difficult>1</difficult>'),
        'ImageSets/Main/trainval.txt': 'a\nb\n', 'ImageSets/Main/val.txt': 'b\n'}))
    assert [(image.split, image.crowd.tolist()) for image in dataset.images] == [('train', [False]), ('test', [True])]


@pytest.mark.parametrize('files, found, lost', [
    ({'cam1/0.jpg': None, 'a.json': coco_of('cam1/0.jpg', 'cam2/0.jpg')}, ['cam1/0.jpg'], 'cam2/0.jpg'),
    ({'cam1/0.jpg': None, 'cam1/1.jpg': None, 'a.json': coco_of('cam1/0.jpg', 'cam2/1.jpg')},
     ['cam1/0.jpg'], 'cam2/1.jpg'),
    ({'cam1/0.jpg': None, 'a.json': coco_of('/old/cam1/0.jpg', '/old/cam2/0.jpg')}, ['cam1/0.jpg'], 'cam2/0.jpg'),
    ({'train/0.jpg': None, 'train/1.jpg': None, 'val/0.jpg': None, 'annotations/val.json': coco_of('0.jpg', '1.jpg')},
     ['val/0.jpg'], '1.jpg'),
    ({'a.jpg': None, 'b.jpg': PORTRAIT, 'a.json': coco_of('a.jpg', size=(100, 50)),
      'b.json': coco_of('b.jpg', size=(50, 100), bbox=(1, 1, 20, 20))}, ['a.jpg'], 'which way its boxes are turned'),
    ({**yolo(images=['images/0']), 'data.yaml': f'{NAMES}val: a.txt', 'a.txt': 'images/0.jpg\ncam2/images/0.jpg'},
     ['images/0.jpg'], 'Line 2 of')])
def test_an_image_that_is_missing_or_in_doubt_is_named_and_no_namesake_takes_its_place(tmp_path, files, found, lost):
    dataset = read_dataset(lay_out(tmp_path, files))
    assert paths(dataset, tmp_path) == found and lost in dataset.notes[0]


def test_plain_photos_get_their_own_labels_and_not_those_of_a_neighbour(tmp_path):
    lay_out(tmp_path, {'export/set/images/a.jpg': None, 'export/set/result.json': coco('images/a.jpg'),
                       'mine/a.jpg': None, 'mine/a.txt': '2 mugs, 1 bowl', 'mine/other.json': coco('b.jpg')})
    assert boxed_dataset([tmp_path / 'mine']) is None
    for given in ('export', 'export/set/images', 'export/set/images/a.jpg'):
        assert np.allclose(boxed_dataset([tmp_path / given]).images[0].boxes, [BOX])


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
    deeper = lay_out(tmp_path / 'c', {'set/train/mug/1.jpg': None, 'set/val/mug/1.jpg': None})
    assert read_dataset(deeper).names == ['mug']


@pytest.mark.parametrize('files, cause', [
    ({'a.jpg': None, 'a.txt': YOLO_LINE}, 'no data.yaml or classes.txt'),
    ({'a.jpg': None, 'a.txt': YOLO_LINE, 'classes.txt': 'mug'}, 'Line 1 of .*has the class 1'),
    ({'a.jpg': None, 'a.txt': '0 20 10 60 40', 'classes.txt': 'mug'}, 'fractions'),
    ({'a.jpg': None, 'a.txt': '0 0.4 0.5 0.4 0.6\n0 0.1', 'classes.txt': 'mug'}, 'Line 2 of'),
    ({'a.jpg': None, 'a.json': coco('a.jpg')[:-5]}, 'not valid JSON'),
    ({'a.jpg': None, 'a.json': coco('b.jpg')}, 'None of the images'),
    ({'a.jpg': None, 'a.json': coco('a.jpg', bbox=None)}, 'not a COCO file'),
    ({'a.jpg': None, 'a.json': coco('a.jpg').replace('"width": 100', '"width": 25')}, 'upright that is 100 x 50'),
    ({'a.jpg': None, 'a.json': coco('a.jpg', category_id=3)}, 'annotation 1 needs'),
    ({'a.jpg': None, 'a.json': coco('a.jpg', bbox=[60, 40, -40, -30])}, 'annotation 1 needs'),
    ({'a.jpg': None, 'a.json': coco('a.jpg'), 'old.json': coco('a.jpg')}, 'Both .*a.json and .*old.json'),
    ({'left/a.jpg': None, 'right/a.jpg': None, 'a.json': coco('a.jpg')}, 'left or in .*right'),
    ({'train/a.jpg': None, 'valid/_annotations.coco.json': coco('a.jpg')}, 'another split'),
    ({**yolo(), 'data.yaml': NAMES, 'coco8.yaml': 'names: [a, person]'}, 'Both .*coco8.yaml and .*data.yaml'),
    ({**yolo(), 'data.yaml': NAMES, 'images/classes.txt': 'cat\ndog'}, 'name the classes differently'),
    ({**yolo(), 'data.yaml': f'{NAMES}nc: 3'}, '`nc` at line 2'),
    ({**yolo(), 'data.yaml': 'names:\n  0: bowl\n  1: mug\n  1: cup'}, '`names` at line 1'),
    ({**yolo(), 'data.yaml': f'{NAMES}train: other'}, '`train` at line 2'),
    ({**yolo(), 'classes.txt': 'bowl\n\nmug'}, 'Line 2 of .*classes.txt is empty'),
    ({**yolo(YOLO_LINE.encode('utf-16')), 'data.yaml': NAMES}, 'Line 1 of .*a.txt is not text in UTF-8'),
    ({**yolo('1,0.4,0.5,0.4,0.6'), 'data.yaml': NAMES}, 'Line 1 of .*a.txt is not'),
    ({**yolo(f'{YOLO_LINE} 0.3 0.3 0.5 0.7'), 'data.yaml': NAMES}, 'Line 1 of .*could be a polygon'),
    ({**yolo(f'{YOLO_LINE} 0.3 0.3 1 0 0 0'), 'data.yaml': NAMES}, 'Line 1 of .*could be a polygon'),
    ({**yolo(f'{YOLO_LINE} 0.9 1'), 'data.yaml': NAMES}, 'Line 1 of .*could be a polygon'),
    ({**yolo('1 0.2 0.2 0.6 0.2 0.4 0.8 0.93'), 'data.yaml': NAMES}, 'neither a box nor a polygon'),
    ({**yolo(f'{YOLO_LINE} 0.3 0.3'), 'data.yaml': f'{NAMES}kpt_shape: [2, 2]'}, 'calls for 9'),
    ({'a.jpg': None, 'a.xml': voc()[:-5]}, 'not valid XML at line 4'),
    ({'a.jpg': None, 'a.xml': voc(xmin='left')}, "Line 2 of .*bndbox/xmin, and has 'left'"),
    ({'a.jpg': None, 'a.xml': voc(xmin=70)}, 'Line 2 of .*no larger'),
    ({'a.jpg': None, 'a.xml': voc(), 'b.jpg': None, 'b.txt': YOLO_LINE}, 'in one format'),
    ({'day/a.jpg': None, 'day/a.json': '{"shapes": []}'}, "a.json holds LabelMe's"),
    ({'day/a.jpg': None, 'annotations.xml': '<annotations/>'}, 'annotations.xml is in another format'),
    ({'images/a.jpg': None, 'boxes.csv': 'a.jpg,mug'}, "'images' is no class"),
    ({'train/a.jpg': None, 'valid/a.jpg': None}, "'valid' is no class"),
    ({'set/mug/a.jpg': None, 'set/bowl/a.jpg': None}, 'set could be one class or hold several'),
    ({'a.jpg': None, 'a.txt': 'a caption of five words'}, 'no folder for each class')])
def test_a_fault_is_named(tmp_path, files, cause):
    with pytest.raises(NoveltyError, match=cause):
        read_dataset(lay_out(tmp_path, files))
