import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support.stage import Card, observation, tour

from novelty_perception.api import Perception
from novelty_perception.errors import NoveltyError
from novelty_perception.memory import Memory
from novelty_perception.memory.memory import FILE_NAME, stored_maps
from novelty_perception.memory.weights import MapWeights
from novelty_perception.settings import Settings
from tools.fingerprint import map_fingerprint

HERE, THERE = (1.6, 0.35, 1.0), (1.6, -0.4, 1.0)
SAMPLE = Path(__file__).parent / 'format_1'


def on_map(perception, map_id):
    perception.configure(perception.settings.updated({'map_id': map_id}))
    return perception


def summary(memory):
    return [(one.id, one.category, one.extent.centre.tolist(), one.base_pose.tolist(), one.last_stamp, one.picture)
            for one in memory.instances()]


def test_it_is_kept_across_restarts_under_its_map_id(perception, props):
    name = "../maps/O'Brien; office.yaml"
    first = Memory(on_map(perception, name))
    tour(first, [Card(props['mug'], HERE)])
    before = summary(first)
    restarted = Memory(perception)  # without closing the first, as after a kill
    assert before and summary(restarted) == before and not restarted.where('mug')[0].seen_now

    on_map(perception, 'home')
    assert restarted.where('mug') == [] and restarted.clear() == 0
    on_map(perception, name)
    assert summary(restarted) == before
    perception.configure(perception.settings.updated({'map_frame': 'odom'}))
    assert restarted.where('mug') == []


def test_what_a_still_camera_confirms_is_kept_at_once(perception, props):
    memory, frame = Memory(on_map(perception, 'office')), observation([Card(props['mug'], HERE)])
    assert memory.observe(frame) and not memory.observe(frame)
    assert Memory(perception).where('mug')


def test_with_no_map_id_nothing_is_written(perception, props):
    perception.load()
    files = set(perception.store.folder.rglob('*'))
    with Memory(perception) as memory:
        tour(memory, [Card(props['mug'], HERE)])
        assert memory.where('mug')
    assert set(perception.store.folder.rglob('*')) == files and Memory(perception).where('mug') == []


def test_two_cameras_share_one_map(perception, props):
    front, rear = Memory(on_map(perception, 'office')), Memory(perception)
    cards = [Card(props['mug'], HERE)]
    front.observe(observation(cards))
    rear.observe(observation(cards, y=0.3))
    assert len(summary(front)) == 1 and summary(front) == summary(rear)
    tour(rear, [])
    assert front.where('mug') == []


@pytest.mark.parametrize('fault', ['damaged', 'newer', 'bad row'])
def test_an_unusable_file_is_reported_and_kept_and_the_memory_still_works(perception, props, fault):
    path = on_map(perception, 'office').store.folder / FILE_NAME
    shutil.copytree((SAMPLE / FILE_NAME).parent, path.parent)
    if fault == 'damaged':
        path.write_bytes(path.read_bytes()[50:])
    else:
        with closing(sqlite3.connect(path)) as file:
            file.executescript('PRAGMA user_version = 3' if fault == 'newer' else "UPDATE things SET state = '{'")
    content, memory = path.read_bytes(), Memory(perception)
    tour(memory, [Card(props['cat'], HERE)])
    problem, = memory.problems()
    assert str(path) in problem and ('format 3' in problem) == (fault == 'newer')
    assert memory.where('cat') and path.read_bytes() == content


def test_a_full_disk_loses_nothing_that_was_kept(perception, props):
    memory = Memory(on_map(perception, 'office'))
    tour(memory, [Card(props['mug'], HERE)])
    memory._map.database._connection.execute('PRAGMA max_page_count = 1')  # SQLite's own way to fill a disk
    both = [Card(props['mug'], HERE), Card(props['cat'], THERE)]
    with pytest.raises(NoveltyError, match='disk is full'):
        tour(memory, both)
    tour(memory, both)
    assert {one.category for one in memory.instances()} == {'mug', 'cat'} and memory.problems()
    assert [one.category for one in Memory(perception).instances()] == ['mug']


def test_format_1_opens(perception, props):
    """Never regenerate the sample; add a folder for each new format."""
    shutil.copytree(SAMPLE, perception.store.folder, dirs_exist_ok=True)
    memory = Memory(on_map(perception, 'office'))
    mug, = memory.instances()
    assert mug.category == 'mug' and tuple(mug.extent.centre) == pytest.approx(HERE, abs=0.1)
    assert mug.picture and mug.base_pose is not None and memory.problems() == ()
    memory.clear()
    tour(memory, [Card(props['cat'], HERE)])
    assert memory.where('cat') == []  # the sample holds its rejection


@pytest.fixture
def release_0_3(tmp_path):
    """Written by commit bb4a80c. Never regenerate it."""
    shutil.copytree(SAMPLE.with_name('release_0_3'), tmp_path / 'old')
    return Perception(Settings(store=str(tmp_path / 'old'), map_id='office'))


def check_release_0_3(memory):
    assert len(memory) == 7 and len(memory.survey.route) > 1 and memory.survey.heights.tiles
    (scooter,), (cat,) = memory.where('scooter'), memory.where('Tibbles')
    assert [(one.id, one.score, bool(one.picture)) for one in (scooter, cat)] == [(2, 1, True), (8, 1, True)]
    assert np.r_[cat.extent.centre, cat.extent.size] == pytest.approx((1.6, 5.02, 1, 0, 0.46, 0.32), abs=0.01)
    assert cat.last_stamp == 7 and cat.base_pose[1, 3] == pytest.approx(5, abs=0.11)
    assert memory.where('mug') == []
    with memory.held(writes=False) as instance_map:
        assert instance_map.instances[1].uid == '7f23ead40d334ebd'
        assert all(one.view.second_look is not None for one in instance_map.instances.values())


def test_a_memory_of_release_0_3_opens_whole_and_goes_on(release_0_3, props):
    for _ in range(2):  # the second time, from what the first has written
        with Memory(release_0_3) as memory:
            check_release_0_3(memory)
            assert memory.problems() == ()
    memory = Memory(release_0_3)
    memory.observe(observation([Card(props['cat'], (1.6, 5, 1))], y=5, stamp=9))
    assert [(one.id, one.last_stamp) for one in memory.where('cat')] == [(8, 9)]


def test_a_memory_of_release_0_3_that_cannot_be_rewritten_opens_whole_and_stays_as_it_is(release_0_3, monkeypatch):
    path, connect = release_0_3.store.folder / FILE_NAME, sqlite3.connect
    # Permissions would not stop a test that runs as root.
    monkeypatch.setattr(sqlite3, 'connect', lambda name, **options: connect(
        f'file:{name}?mode=ro' if name == path else name, uri=True, **options))
    content = path.read_bytes()
    with Memory(release_0_3) as memory:
        check_release_0_3(memory)
        assert 'readonly' in memory.problems()[0]
    assert stored_maps(release_0_3.store.folder) == [('office', 'map')] and path.read_bytes() == content


def test_the_shipped_weights_were_fitted_for_the_shipped_models(perception):
    fitted_for = MapWeights.shipped().fitted_for
    assert fitted_for == map_fingerprint(perception.backend().model_id), 'run: python -m tools.fit_map'
