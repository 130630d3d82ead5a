"""Particular objects, boxes and counter-examples, with the real model."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from novelty_perception.api import Perception
from novelty_perception.boxes import iou
from novelty_perception.demo_photos import demo_photos
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import read_image
from novelty_perception.results import Verdict
from novelty_perception.settings import Settings

PHOTOS = demo_photos()
CUP = PHOTOS['coffee'][:, 60:520]
BLUE_CUP = CUP[..., ::-1]
LEFT, RIGHT = (40, 150, 240, 324), (380, 120, 580, 294)
# Model-labelled, in the first two frames of uoc_tabletop. The white mug is only in the first.
TABLETOP = {'green bowl': [(165, 310, 302, 438), (248, 158, 376, 262)],
            'white bowl': [(360, 318, 486, 432), (402, 212, 534, 312)],
            'dark mug': [(175, 148, 238, 226), (446, 72, 520, 172)], 'white mug': [(270, 208, 352, 292), None]}


def scene(*things, ground=(196, 200, 204)):
    image = np.full((480, 640, 3), ground, np.uint8)
    for photo, (x0, y0, x1, y1) in things:
        image[y0:y1, x0:x1] = cv2.resize(photo, (x1 - x0, y1 - y0), interpolation=cv2.INTER_AREA)
    return image


def lies_in(found, box):
    return box[0] < (found.box[0] + found.box[2]) / 2 < box[2] and box[1] < (found.box[1] + found.box[3]) / 2 < box[3]


@pytest.fixture
def perception(tmp_path):
    return Perception(Settings(store=str(tmp_path / 'store'), language='light').updated({'web.enabled': False}))


@pytest.fixture
def my_mug(perception):
    perception.learn('my mug', [scene((CUP, LEFT), (PHOTOS['cat'], RIGHT))], boxes=[LEFT], instance=True)
    return perception


def test_an_instance_is_told_from_its_twin_of_another_colour_and_stays_a_member_of_its_kind(my_mug):
    my_mug.import_starter()
    category, both = my_mug.store.get('my mug'), scene((BLUE_CUP, LEFT), (CUP, RIGHT), ground=(150, 160, 150))
    assert (category.instance, category.parent) == (True, 'mug')
    mine, = my_mug.where('where is my mug?', both)
    assert lies_in(mine, RIGHT) and (mine.category, mine.parent) == ('my mug', 'mug')
    assert {one.category for one in my_mug.where('mug', both)} == {'my mug', 'mug'}
    assert 'my mug' in my_mug.question('tableware').categories
    assert my_mug.identify('my mug', both).accepted and not my_mug.identify('my mug', scene((BLUE_CUP, LEFT))).accepted


def test_other_mugs_are_still_sought_by_name_where_only_an_instance_is_learned(my_mug):
    question = my_mug.question('mug')
    assert (question.categories, question.name.label, question.is_new) == (('my mug',), 'mug', True)


def test_two_things_that_cannot_be_told_apart_are_both_answers(my_mug):
    twins = scene((CUP, LEFT), (CUP, RIGHT))
    lesson = my_mug.learn('your mug', [twins], boxes=[RIGHT], instance=True)
    assert sum('cannot be told from' in note for note in lesson.notes) == 2
    question, found = my_mug.question('my mug'), my_mug.where('my mug', twins)
    assert set(question.categories) == {'my mug', 'your mug'} and 'cannot be told' in question.note
    assert len(found) == 2 and 'cannot be told apart' in question.doubt(2)


def test_an_instance_comes_whole_through_an_export_and_a_change_of_model(my_mug, tmp_path):
    my_mug.store.export(['my mug'], tmp_path / 'mug.zip')
    old = my_mug.store.get('my mug')
    my_mug.store.write(replace(old, model_id='dinov2-0-earlier'), my_mug.store.pictures('my mug'), replacing=old)
    other = Perception(replace(my_mug.settings, store=str(tmp_path / 'other')))
    other.store.import_file(tmp_path / 'mug.zip')
    assert other.store.pictures('my mug') == (b'',)
    for perception in (my_mug, other):
        found, = perception.where('my mug', scene((BLUE_CUP, LEFT), (CUP, RIGHT)))
        assert lies_in(found, RIGHT)
    assert np.array_equal(my_mug.store.get('my mug').arrays['views'], old.arrays['views'])


def test_a_counter_example_is_refused_from_then_on(perception):
    perception.import_starter()
    cat = PHOTOS['cat']
    assert perception.classify(cat).category == 'cat' and perception.where('cat', scene((cat, LEFT)))
    lesson = perception.learn('cat', counter_examples=[cat], mode='add')
    assert (lesson.kept, lesson.dropped, lesson.category.dropped) == (0, 0, 0)
    assert perception.classify(cat).category is None and not perception.identify('cat', cat).accepted
    assert not perception.where('cat', scene((cat, LEFT)))
    perception.undo()
    assert perception.classify(cat).category == 'cat'


def test_an_ambiguous_photo_is_refused_until_the_empty_scene_or_the_name_settles_it(perception):
    photo = scene((CUP, LEFT), (PHOTOS['cat'], RIGHT))
    with pytest.raises(NoveltyError, match='--box.*--not') as refusal:
        perception.learn('XJ-9', [photo])
    assert refusal.value.code == ErrorCode.TOO_FEW_IMAGES and not perception.categories()
    perception.learn('XJ-9', [photo], counter_examples=[scene((PHOTOS['cat'], RIGHT))])
    perception.learn('cat', [photo])
    assert [perception.classify(one).category for one in (CUP, PHOTOS['cat'])] == ['XJ-9', 'cat']


def test_a_video_is_followed_from_its_first_box(perception, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / 'mug.avi'), cv2.VideoWriter_fourcc(*'MJPG'), 10, (640, 480))
    for step in range(6):
        turned = cv2.warpAffine(CUP, cv2.getRotationMatrix2D((230, 200), 8 * step, 1), (460, 400),
                                borderMode=cv2.BORDER_REFLECT)
        video.write(scene((turned, np.add(LEFT, 12 * step)), (PHOTOS['cat'], RIGHT)))
    video.release()
    lesson = perception.learn('XJ-9', tmp_path / 'mug.avi', boxes=[LEFT], instance=True)
    assert lesson.kept >= 5 and all(example.box for example in lesson.category.examples)
    found, = perception.where('XJ-9', scene((PHOTOS['cat'], LEFT), (CUP, RIGHT)))
    assert lies_in(found, RIGHT)


@pytest.mark.parametrize('options, cause', [
    ({'images': [CUP], 'boxes': [(300, 200, 100, 80)]}, 'corners X0,Y0,X1,Y1'),
    ({'images': [CUP], 'boxes': [(0.1, 0.1, 0.9, 0.9)]}, 'in pixels'),
    ({'images': [CUP], 'boxes': [(400, 300, 1400, 900)]}, '460 x 400'),
    ({'images': [CUP], 'boxes': [(0, 0, float('nan'), 50)]}, 'corners'),
    ({'images': [CUP], 'boxes': [LEFT, LEFT]}, '2 boxes for 1 images'),
    ({'boxes': [LEFT]}, 'needs the photo'),
    ({'instance': True}, 'not from the web'),
    ({'images': [CUP], 'parent': 'my mug'}, 'one particular object')])
def test_a_bad_request_names_its_cause(my_mug, options, cause):
    with pytest.raises(NoveltyError, match=cause):
        my_mug.learn('thing', **options)
    assert len(my_mug.categories()) == 1


@pytest.mark.parametrize('name', TABLETOP)
def test_alone_in_the_store_a_real_bowl_or_mug_takes_no_other(data, perception, name):
    frames = list(map(read_image, sorted((data / 'rgbd/uoc_tabletop/color').iterdir())))
    perception.learn(name, frames[:1], boxes=TABLETOP[name][:1], instance=True)
    for frame, box in zip(frames, [*TABLETOP[name], None, None], strict=False):  # the green bowl gets a can in it
        found = [one.box for one in perception.detect(frame) if one.verdict == Verdict.KNOWN]
        assert (iou(np.reshape(found, (-1, 4)), np.array([box or (0, 0, 1, 1)])) > 0.5).tolist() == [[True]] * bool(box)


def test_photos_on_one_table_teach_the_object_and_not_the_table(data, perception):
    rooms = list(map(read_image, sorted((data / 'rgbd/redkitchen/color').iterdir())))
    photo = read_image(sorted((data / 'photos/soccer_ball').iterdir())[0])
    height, width = photo.shape[:2]
    ball = cv2.resize(photo[round(0.14 * height):round(0.72 * height), round(0.41 * width):round(0.94 * width)],
                      (130, 130))
    disc = cv2.circle(np.zeros((130, 130), np.uint8), (65, 65), 58, 1, -1) > 0

    def with_ball(room):
        room = room.copy()
        room[195:325, 255:385][disc] = ball[disc]
        return room

    perception.learn('soccer ball', list(map(with_ball, rooms[0:15:3])))
    assert not any(perception.where('soccer ball', room, effort='glance')
                   or perception.identify('soccer ball', room).accepted
                   for room in rooms[1:25:6])
    assert perception.where('soccer ball', with_ball(rooms[-1])) and perception.identify('soccer ball',
                                                                                         with_ball(rooms[-1])).accepted
