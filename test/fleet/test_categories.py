"""Categories between robots."""

import json
import shutil
from dataclasses import replace
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fleet_robots import Robot, meet, pull

from novelty_perception.api import Perception
from novelty_perception.category import Category, DropReason, Example
from novelty_perception.demo_photos import demo_photos, second_motorcycle_view
from novelty_perception.fleet.categories import Categories
from novelty_perception.fleet.versions import MOST_WRITERS, Version
from novelty_perception.media.pixels import small_jpeg
from novelty_perception.settings import Settings
from novelty_perception.store import CategoryStore, category_file, history


def test_a_forget_is_not_brought_back_by_a_stale_peer_or_a_newcomer_but_is_by_undo(robots):
    a, b, c = robots
    a.sight.teach('drill')
    meet(a, b)
    a.store.forget('drill')
    a.store.forget('cat')
    a.restart()
    meet(a, c)
    meet(b, c)
    assert not any(robot.store.find(name) for robot in robots for name in ('drill', 'cat'))
    a.store.undo()
    meet(*robots)
    assert all(robot.store.find('cat') for robot in robots)


def test_a_forget_that_arrives_stays_undoable_however_many_changes_follow(robots, monkeypatch):
    monkeypatch.setattr(history, 'UNDO_STEPS', 2)
    a, b, _ = robots
    meet(a, b)
    a.store.forget('cat')
    for parent in ('one', 'two', 'three', 'four'):
        a.sight.move('mug', parent)
        meet(a, b)
    assert not b.store.find('cat') and b.store.undo('cats') == 'cat'
    meet(a, b)
    assert a.store.find('cat') and a.store.get('mug').parent == 'four'


def test_a_clash_keeps_both_versions_under_the_name_and_a_forget_takes_both(robots):
    a, b, c = robots
    b.sight.world.photos('tool', 'drill')
    for robot in (a, b):
        robot.sight.teach('drill')
    taught = {robot.store.get('drill').arrays['embeddings'].tobytes() for robot in (a, b)}
    meet(*robots)
    both = a.names()
    assert len(taught) == 2 and both == b.names() == c.names()
    assert {c.store.get(name).arrays['embeddings'].tobytes() for name in c.sight.question('drill').categories} == taught
    for undoer in (a, c):
        a.store.forget('drill')
        meet(*robots)
        assert not any(robot.names() or robot.sight.knows('drill') for robot in robots)
        assert undoer.store.undo() == 'drill'
        meet(*robots)
        assert all(robot.names() == both for robot in robots)


def test_a_lesson_outlives_a_forget_that_did_not_know_of_it(robots):
    a, b, _ = robots
    meet(a, b)
    a.store.forget('cat')
    b.sight.teach('cat', 'pet')
    meet(a, b)
    assert a.store.get('cat').parent == 'pet'


@pytest.mark.parametrize('how', ['deleted', 'damaged and set aside', 'unusable and set aside', 'lost after an undo',
                                 'lost after it was copied back'])
def test_a_lost_file_is_no_forget_and_is_fetched_again(robots, how):
    a, b, _ = robots
    meet(a, b)
    path, cat = a.store.folder / 'cat.category', a.store.get('cat')
    content = path.read_bytes()
    if 'aside' in how:
        path.unlink()
        path.write_bytes(b'damaged' if 'damaged' in how else category_file.encode(replace(cat, arrays={}), ()))
        meet(a, b)
        a.store.forget('cat')
    else:
        if 'after' in how:
            a.store.forget('cat')
            meet(a, b)
            a.store.undo() if 'undo' in how else path.write_bytes(content)
            meet(a, b)
        path.unlink()
    meet(a, b)
    assert all(category_file.same_content(robot.store.get('cat'), cat) for robot in (a, b))


def test_what_is_learned_in_place_of_a_lost_file_replaces_nothing(robots):
    a, b, _ = robots
    a.sight.teach('drill')
    meet(a, b)
    (a.store.folder / 'drill.category').unlink()
    a.categories.refresh()
    a.sight.teach('drill')
    meet(a, b)
    assert len(b.names()) == 2 and a.names() == b.names()


@pytest.mark.parametrize('heard_before', [False, True])
def test_a_newly_seeded_starter_gives_way_to_a_forget_and_to_a_lesson(robots, tmp_path, heard_before):
    a, b, c = robots
    for name in ('drill', 'saw', 'vice'):
        c.sight.teach(name, 'shipped')
    a.sight.teach('drill')
    a.categories.refresh()
    a.store.forget('drill')
    a.sight.teach('saw', 'tool')
    if heard_before:
        meet(a, b)
    b.store.seed(c.store.folder)
    b.restart()
    assert b.names() == {'drill', 'saw', 'vice'}
    meet(a, b)
    assert a.names() == b.names() == {'saw', 'vice'} and b.store.get('saw').parent == 'tool'
    a.sight.move('vice', 'tool')
    meet(a, b)
    assert [b.store.undo(name) for name in ('drill', 'vice')] == ['drill', 'vice']
    meet(a, b)
    assert a.store.get('drill').parent == a.store.get('vice').parent == 'shipped'


def test_a_ledger_of_release_0_3_keeps_its_real_forgets_and_deletes_nothing_else(robots):
    a, b, _ = robots
    meet(a, b)
    a.store.forget('cat')
    shutil.rmtree(a.store.folder / '.forgets')
    for name in ('mug', 'bowl'):
        (a.store.folder / f'{name}.category').unlink()
    ledger, = (a.store.folder / '.fleet').iterdir()
    entries = json.loads(ledger.read_text())
    for key in ('cat', 'mug'):  # that release took both for forgets
        version, _ = entries[key]
        entries[key] = [version | {'forgotten': True, 'changes': version['changes'] | {'0a1b2c3d': 1}}, None]
    ledger.write_text(json.dumps(entries))
    a.restart()
    meet(a, b)
    assert all({one.name for one in robot.sight.categories()} == {'bowl', 'chair', 'mug'} for robot in (a, b))


@pytest.mark.parametrize('pictures', [False, True])
def test_only_pictures_from_the_web_leave_a_robot_unasked_and_it_keeps_its_own(tmp_path, pictures):
    a, b = Robot(tmp_path / 'a', **{'fleet.pictures': pictures}), Robot(tmp_path / 'b')
    examples = (Example('shop', 'web'), Example('desk.jpg', 'file'), Example('image 1', 'camera'),
                Example('room.jpg', 'file', dropped=DropReason.COUNTER))
    own = tuple(small_jpeg(np.full((8, 8, 3), 50 * shade, np.uint8), 8) for shade in range(4))
    a.store.write(replace(a.store.get('cat'), name='drill', examples=examples), own)
    meet(a, b)
    assert b.store.pictures('drill') == (own if pictures else (own[0], b'', b'', b''))
    b.sight.move('drill', 'tool')
    meet(a, b)
    assert (a.store.get('drill').parent, a.store.pictures('drill')) == ('tool', own)
    a.store.forget('drill')
    meet(a, b)
    b.store.undo()
    meet(a, b)
    assert a.store.pictures('drill') == own


def test_a_peers_addition_keeps_the_counter_examples_whose_pictures_it_lacks(tmp_path):
    a, b = (Perception(Settings(store=str(tmp_path / name)).updated({'language': 'off'})) for name in 'ab')
    photos, first, second = demo_photos(), Categories(a), Categories(b)
    a.learn('bike', [photos['motorcycle']], counter_examples=[photos['cat']], one_thing=True)
    own = a.store.pictures('bike')
    pull(second, first)
    b.learn('bike', [second_motorcycle_view()[:, ::-1]], mode='add', one_thing=True)
    pull(first, second)
    assert len(own) == 2 and a.store.pictures('bike') == (*own, b'')


def test_an_unsound_category_is_refused_and_displaces_nothing(robots):
    a, b, _ = robots
    meet(a, b)
    cat = b.store.get('cat')
    for number, content in enumerate([
            b'junk', a.store.shareable('mug', ()),
            category_file.encode(replace(cat, arrays={**cat.arrays, 'radii': np.array([np.nan])}), ())]):
        b.categories.problems.clear()
        version = b.categories.versions['cat'].changed_by('stranger', f'z{number}')
        b.categories.receive({'cat': (version, content)})
        assert 'cat' in b.categories.problems and b.store.get('cat') is cat
        assert b.categories.wanted({'cat': version}) == []


@pytest.mark.parametrize(('key', 'version'), [
    *((key, Version('d', True, {'p': 1})) for key in ('k' * 241, 'я' * 121, '', '../cat', 'a\nb')),
    ('drill', Version('d' * 33, True, {'p': 1})), ('drill', Version('d', True, {'p' * 33: 1})),
    ('drill', Version('d', True, {str(number): 1 for number in range(MOST_WRITERS + 1)}))])
def test_an_oversized_key_or_version_is_refused(tmp_path, key, version):
    replica = Categories(bare_robot(tmp_path))
    assert replica.accepted({key: version}) == {} and 'past the limits' in replica.problems['']


@pytest.mark.parametrize(('keys', 'writers'), [(20_000, 1), (200, MOST_WRITERS)])
def test_a_peer_cannot_make_the_ledger_grow_without_end(tmp_path, keys, writers):
    replica, changes = Categories(bare_robot(tmp_path)), {f'{number:08}': 1 for number in range(writers)}
    replica.wanted(replica.accepted({f'key_{number}': Version('d', True, changes) for number in range(keys)}))
    assert replica.problems and 0 < sum(path.stat().st_size for path in (tmp_path / '.fleet').iterdir()) < 10**6


def bare_robot(folder):
    return SimpleNamespace(store=CategoryStore(folder), settings=Settings())


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(['write', 'write', 'forget', 'lose', 0, 1, 2]),
                          st.sampled_from('xy')), max_size=14))
def test_any_history_of_changes_and_meetings_ends_alike_everywhere(tmp_path_factory, events):
    robots = [bare_robot(tmp_path_factory.mktemp('robot')) for _ in range(3)]
    replicas, stores = list(map(Categories, robots)), [robot.store for robot in robots]
    for number, (robot, action, name) in enumerate(events):
        store = stores[robot]
        if action == 'write':
            store.write(Category(name, None, (), (), f'model {number}', {}), (), replacing=store.find(name))
        elif action in (0, 1, 2):
            pull(replicas[robot], replicas[action])
        elif store.find(name):
            store.forget(name) if action == 'forget' else (store.folder / f'{name}.category').unlink()
    survivors = {one.name for store in stores for one in store.snapshot().categories}
    for pair in [*permutations(replicas, 2)] * 4:
        pull(*pair)
    first, *others = ({one.name: one.model_id for one in store.snapshot().categories} for store in stores)
    assert others == [first] * 2
    assert survivors - {name for _, action, name in events if action == 'forget'} <= first.keys()
    assert not any(first.wanted(dict(second.versions)) for first, second in permutations(replicas, 2))
