import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
import skimage.data
from support.stage import Card, observation, tour

from novelty_perception.api import Perception
from novelty_perception.demo_photos import second_motorcycle_view
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import decode_image
from novelty_perception.memory import Memory
from novelty_perception.memory.memory import FILE_NAME
from novelty_perception.results import Verdict
from novelty_perception.settings import Settings
from novelty_perception.store import CategoryStore
from novelty_perception.stream import Stream

HERE, THERE = (1.6, 0.35, 1.0), (1.6, -0.4, 1.0)


def with_settings(perception, values):
    perception.configure(perception.settings.updated(values))
    return perception


def stored_pictures(perception):
    with closing(sqlite3.connect(perception.store.folder / FILE_NAME)) as file:
        return [picture for picture, in file.execute('SELECT picture FROM views WHERE picture NOT NULL')]


@pytest.mark.parametrize('changes', [{}, {'depth': None, 'optics': None, 'camera_pose': None}], ids=['rgbd', 'rgb'])
def test_a_recurring_thing_is_listed_and_learned_only_when_named(perception, props, tmp_path, changes):
    memory, before = Memory(perception), perception.categories()
    tour(memory, [Card(props['motorcycle'], HERE, 0.6), Card(props['mug'], THERE)], **changes)
    thing, = memory.unfamiliar()
    assert (thing.parent, thing.sightings, thing.extent is None) == ('vehicle', 3, bool(changes))
    assert thing.pictures and perception.categories() == before

    lesson = memory.name_object(thing.id, 'Motorcycle')
    assert (lesson.category.parent, lesson.kept) == ('vehicle', len(thing.pictures))
    assert memory.unfamiliar() == [] and [one.id for one in memory.where('motorcycle')] == [thing.id]
    assert perception.where('motorcycle', second_motorcycle_view(), effort='glance')

    for camera_pictures in (False, True):
        other = CategoryStore(tmp_path / f'other-{camera_pictures}')
        perception.store.export(['motorcycle'], tmp_path / 'export.zip', camera_pictures=camera_pictures,
                                overwrite=True)
        other.import_file(tmp_path / 'export.zip')
        assert any(other.pictures('motorcycle')) == camera_pictures


def test_views_are_added_to_a_starter_category_which_keeps_what_it_knew(perception, props):
    memory, examples = Memory(perception), len(perception.store.get('mug').arrays['embeddings'])
    for card in (Card(props['motorcycle'], HERE, 0.6), Card(props['mug'], THERE)):
        tour(memory, [card])
        id = next(one.id for one in [*memory.unfamiliar(), *memory.where('mug')])
        examples += memory.name_object(id, 'cup').kept
        assert len(perception.store.get('mug').arrays['embeddings']) == examples
    assert id in [one.id for one in memory.where('mug')]
    assert memory.name_object(id, 'mug').kept == 0
    assert perception.where('mug', props['mug'], effort='glance')


def test_a_rejected_answer_does_not_come_back(perception, props):
    memory, mug = Memory(perception), Card(props['mug'], HERE)
    tour(memory, [mug, Card(props['cat'], THERE)])
    assert memory.reject(memory.where('mug')[0].id) == 'mug'
    assert memory.where('mug') == [] and memory.where('cat')

    restarted, moved = Memory(perception), observation([replace(mug, centre=THERE)])
    tour(restarted, [replace(mug, centre=THERE)])
    assert restarted.where('mug') == []
    with Stream(perception) as stream:
        detections = stream.detect(moved.image)
    restarted.observe(moved, detections)
    assert detections[0].category == 'mug'
    corrected = restarted.corrected(detections)[0]
    assert (corrected.verdict, corrected.category, corrected.parent) == (Verdict.UNKNOWN, None, 'tableware')

    restarted.clear()
    tour(restarted, [mug])
    assert restarted.where('mug') == []
    restarted.clear(rejections=True)
    tour(restarted, [mug])
    assert restarted.where('mug')


def test_naming_takes_a_rejection_back(perception, props):
    memory = Memory(perception)
    tour(memory, [Card(props['mug'], HERE)])
    id = memory.where('mug')[0].id
    memory.reject(id, 'cup')
    memory.name_object(id, 'mug')
    fresh = Memory(perception)
    tour(fresh, [Card(props['mug'], THERE)])
    assert memory.where('mug') and fresh.where('mug')


def test_a_stale_id_is_refused(perception, props):
    memory = Memory(perception)
    tour(memory, [Card(props['mug'], HERE)])
    id = memory.where('mug')[0].id
    memory.clear()
    tour(memory, [Card(props['cat'], HERE)])
    for use in (lambda: memory.reject(id), lambda: memory.name_object(id, 'drill')):
        with pytest.raises(NoveltyError) as refusal:
            use()
        assert refusal.value.code == ErrorCode.UNKNOWN_OBJECT


def test_people_are_left_out_and_no_picture_shows_one(perception, props):
    memory = Memory(with_settings(perception, {'map_id': 'office'}))
    astronaut = skimage.data.astronaut()[..., ::-1]
    face = astronaut[30:200, 140:310]
    tour(memory, [Card(face, (1.6, 0, 1), 0.4)])
    assert len(memory) == 0

    tour(memory, [Card(astronaut[:, :380], (1.8, 0, 1), 0.9)])
    tour(memory, [Card(face, (1.6, -0.24, 1.2), 0.35), Card(props['mug'], (1.5, 0, 1))])
    mug, = memory.where('mug')
    assert mug.picture == b'' and memory.unfamiliar() == []
    # The helmet at the astronaut's side may be kept, but not the astronaut.
    assert all(max(decode_image(picture).shape) < 120 for picture in stored_pictures(perception))


def test_sift_cannot_tell_people_and_so_keeps_no_picture(tmp_path, props):
    perception = Perception(Settings(store=str(tmp_path), features='sift', map_id='office'))
    memory = Memory(perception)
    tour(memory, [Card(props['motorcycle'], HERE, 0.7)])
    assert len(memory) and stored_pictures(perception) == []


def test_unnamed_pictures_expire_on_every_map_and_their_things_can_still_be_found(perception, props):
    with Memory(with_settings(perception, {'map_id': 'office'})) as memory:
        tour(memory, [Card(props['motorcycle'], HERE, 0.6), Card(props['mug'], THERE)])
        thing, = memory.unfamiliar()
    with Memory(with_settings(perception, {'map_id': 'home', 'memory.picture_hours': 0})) as memory:
        memory.keep_up()
    assert thing.pictures[0][-300:] not in (perception.store.folder / FILE_NAME).read_bytes()

    memory = Memory(with_settings(perception, {'map_id': 'office'}))
    assert memory.unfamiliar() == [] and memory.where('mug')[0].picture
    with pytest.raises(NoveltyError, match='expired'):
        memory.name_object(thing.id, 'motorcycle')
    perception.learn('motorcycle', [second_motorcycle_view()])
    assert [(one.id, one.picture) for one in memory.where('motorcycle')] == [(thing.id, b'')]
    tour(memory, [Card(props['motorcycle'], HERE, 0.6)])
    assert memory.where('motorcycle')[0].picture
