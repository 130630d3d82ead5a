import json
import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from novelty_perception.msg import ClassifiedObject
from novelty_perception.srv import Forget, Identify, Learn
from sensor_msgs.msg import Image
from support.ros_harness import PATIENCE, RunningNode, frame_of, known, known_names, overlap
from support.search_server import SearchServer
from vision_msgs.msg import Detection2DArray

from novelty_perception.demo_photos import second_motorcycle_view
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import read_image
from novelty_perception.media.ros_images import decode_image_message
from novelty_perception.ros.conversions import box_corners


def files_in(folder):
    return {path: path.read_bytes() for path in folder.iterdir() if path.is_file() and path.name[0] != '.'}


def frame_with_a_cat(data):
    """The first annotated frame whose one cat fills from a tenth to a half of it, and that cat's box."""
    coco = json.loads((data / 'frames/annotations.json').read_text())
    cat = next(each['id'] for each in coco['categories'] if each['name'] == 'cat')
    for image in sorted(coco['images'], key=lambda image: image['id']):
        cats = [each for each in coco['annotations'] if (each['image_id'], each['category_id']) == (image['id'], cat)]
        if len(cats) == 1 and 0.1 < cats[0]['area'] / (image['width'] * image['height']) < 0.5:
            x, y, width, height = cats[0]['bbox']
            return read_image(data / 'frames/images' / image['file_name']), (x, y, x + width, y + height)
    raise AssertionError('no such frame')


def test_a_cat_is_learned_from_its_name_alone(tmp_path, data):
    photo, true_box = frame_with_a_cat(data)
    with SearchServer(data / 'web', delay=0.1) as web, RunningNode(tmp_path, web.settings | {'max_rate': 2}) as node:
        for name in ('mug', 'laptop'):
            node.client.learn(name, paths=sorted((data / 'photos' / name).iterdir())[:10])
        others = files_in(node.store)
        assert len(others) >= 2 and not web.requests
        assert 'cat' not in known_names(node.show(frame_of(photo)))

        learning = node.request(Learn, 'learn', name='cat')
        node.wait_for(lambda: web.requests)
        node.results.clear()
        node.wait_for(learning.done, lambda: node.camera.publish(frame_of(photo)), period=0.2)
        assert learning.result().error_code == ErrorCode.NONE, learning.result().message
        assert len(node.results) >= 2

        cats = [each for each in known(node.show(frame_of(photo))) if each.category == 'cat']
        assert cats and overlap(box_corners(cats[0].box), true_box) > 0.5
        assert {path: path.read_bytes() for path in others} == others

    with RunningNode(tmp_path) as restarted:
        assert 'cat' in known_names(restarted.show(frame_of(photo)))


def test_a_fourth_kind_of_vehicle_is_unknown_and_clutter_is_background(tmp_path, data):
    def share(folder, expected):
        answers = []
        for path in sorted(folder.iterdir())[:15]:
            objects = node.show(frame_of(read_image(path))).objects
            answers.append(next(((each.verdict, each.parent) for each in objects
                                 if each.verdict != ClassifiedObject.BACKGROUND), None))
        print(folder.name, answers)
        return answers.count(expected) / len(answers)

    with RunningNode(tmp_path) as node:
        for name in ('fire_truck', 'motorbike', 'car_side'):
            node.client.learn(name, paths=sorted((data / 'photos' / name).iterdir())[:30], parent='ground vehicle')
        unknown = share(data / 'photos/school_bus', (ClassifiedObject.UNKNOWN, 'ground vehicle'))
        background = share(data / 'clutter', None)
    assert unknown > 0.5
    assert background > 0.5


def test_teach_find_identify_forget_and_undo(tmp_path, photos):
    with RunningNode(tmp_path) as node:
        detections = node.listen(Detection2DArray, 'novelty/detections')
        overlays = node.listen(Image, 'novelty/overlay')
        assert not known(node.show(frame_of(photos['motorcycle'])))

        taught = node.client.learn('Motorcycle', [second_motorcycle_view()], parent='ride', aliases=['мотоцикл'])
        assert (taught.parent, taught.aliases, taught.kept) == ('ride', ['мотоцикл'], 1)
        assert node.client.categories() == [taught]

        frame = frame_of(photos['motorcycle'])
        best = known(node.show(frame))[0]
        assert (best.category, best.parent, best.has_position) == (taught.name, 'ride', False)
        node.wait_for(lambda: node.result_for(frame, detections) and node.result_for(frame, overlays),
                      lambda: node.camera.publish(frame))
        standard = node.result_for(frame, detections).detections[0]
        assert (standard.header, standard.bbox) == (frame.header, best.box)
        assert standard.results[0].hypothesis.class_id == taught.name
        assert standard.results[0].hypothesis.score == pytest.approx(best.score)
        drawn_on = (decode_image_message(node.result_for(frame, overlays)) != photos['motorcycle']).any(axis=2)
        assert 0 < drawn_on.mean() < 0.3

        frame = frame_of(photos['motorcycle'])
        node.show(frame)
        in_view = node.call(Identify, 'identify', name='мотоцикл')
        assert (in_view.accepted, in_view.category, in_view.header) == (True, taught.name, frame.header)
        assert not node.client.identify('motorcycles', photos['cat']).accepted

        node.client.forget('motorcycle')
        assert not known(node.show(frame_of(photos['motorcycle'])))
        node.client.undo()
        assert known_names(node.show(frame_of(photos['motorcycle']))) == {taught.name}
        assert node.client.learn('motorcycle', [photos['motorcycle'][100:, 50:600]], mode='add').name == taught.name

        niceness = {os.getpriority(os.PRIO_PROCESS, int(thread.name))
                    for thread in Path(f'/proc/{node.process.pid}/task').iterdir()}
        assert niceness == {os.nice(0), min(19, os.nice(0) + 10)}


def test_every_refusal_has_its_code_and_a_sentence(tmp_path, photos):
    cv2.imwrite(str(tmp_path / 'cat.jpg'), photos['cat'])
    cat = [str(tmp_path / 'cat.jpg')]
    refusals = [
        (Learn, 'learn', {'name': 'cat', 'paths': cat}, ErrorCode.CATEGORY_EXISTS),
        (Learn, 'learn', {'name': '', 'paths': cat}, ErrorCode.INVALID_NAME),
        (Learn, 'learn', {'name': 'dog'}, ErrorCode.WEB_DISABLED),
        (Learn, 'learn', {'name': 'dog', 'paths': cat, 'mode': 'overwrite'}, ErrorCode.INVALID_ARGUMENT),
        (Learn, 'learn', {'name': 'dog', 'paths': cat, 'meaning': 9}, ErrorCode.INVALID_ARGUMENT),
        (Learn, 'learn', {'name': 'dog', 'paths': ['']}, ErrorCode.INVALID_ARGUMENT),
        (Learn, 'learn', {'name': 'dog', 'paths': [str(tmp_path / 'missing')]}, ErrorCode.INVALID_ARGUMENT),
        (Learn, 'learn', {'name': 'dog', 'images': [Image()]}, ErrorCode.INVALID_IMAGE),
        (Identify, 'identify', {'name': 'cat'}, ErrorCode.NO_FRAME),
        (Identify, 'identify', {'name': 'dog', 'image': frame_of(photos['cat'])}, ErrorCode.UNKNOWN_CATEGORY),
        (Forget, 'forget', {'name': 'dog'}, ErrorCode.UNKNOWN_CATEGORY),
        (Forget, 'forget', {'undo': True}, ErrorCode.NOTHING_TO_UNDO),
        (Forget, 'forget', {'name': 'cat', 'undo': True}, ErrorCode.INVALID_ARGUMENT),
    ]
    with RunningNode(tmp_path) as node:
        node.client.learn('cat', paths=cat)
        for service_type, name, fields, code in refusals:
            reply = node.call(service_type, name, **fields)
            assert reply.error_code == code and len(reply.message.split()) > 2, reply
        with pytest.raises(NoveltyError, match='dog') as refusal:
            node.client.forget('dog')
        assert refusal.value.code == ErrorCode.UNKNOWN_CATEGORY
        assert [category.name for category in node.client.categories()] == ['cat']


def test_two_cameras_share_one_store(tmp_path, photos):
    shared = {'store': str(tmp_path / 'store')}
    with RunningNode(tmp_path / 'front', shared) as front, RunningNode(tmp_path / 'rear', shared) as rear:
        assert not known(rear.show(frame_of(photos['motorcycle'])))
        front.client.learn('motorcycle', [second_motorcycle_view()])
        rear.wait_for(lambda: known(rear.show(frame_of(photos['motorcycle']))))
        assert not front.results


def test_the_demo_script(tmp_path):
    script = Path(__file__).parents[2] / 'scripts/demo'
    demo = subprocess.run([script], cwd=tmp_path, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert demo.returncode == 0, demo.stderr
    before, after = demo.stdout.split('3. Look again')
    assert 'Known: cat' in before and 'Known: motorcycle' not in before
    assert 'Known: motorcycle' in after and 'Active, and listening' in demo.stderr
    assert 'Found spoon by its name' in after
    overlays = [read_image(tmp_path / f'novelty_demo/motorcycle-{moment}.jpg') for moment in ('before', 'after')]
    assert not np.array_equal(*overlays)
    assert not Path(os.environ['XDG_DATA_HOME']).exists()
