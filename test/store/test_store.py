import errno
import fcntl
import io
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from PIL import Image

from novelty_perception.category import Category, Credit, DropReason, Example
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.learning.validation import check_category
from novelty_perception.media.files import decode_image
from novelty_perception.store import CategoryStore, category_file, default_store_folder, disk, history, index

HERE = Path(__file__).parent
CREDIT = Credit('commons', 'Tasse', '作者', 'CC0', *(f'https://example.org/{page}' for page in 'lpi'))
EXAMPLES = (Example('Tasse', 'web', CREDIT), Example('frame', 'camera'), Example('b.jpg', 'file', dropped='duplicate'))


def jpeg(colour):
    buffer = io.BytesIO()
    Image.new('RGB', (8, 8), colour).save(buffer, 'JPEG')
    return buffer.getvalue()


PICTURES = (jpeg('red'), jpeg('lime'), jpeg('blue'))


def make(name, version=0, aliases=(), examples=EXAMPLES):
    return Category(name, 'thing', aliases, examples, 'model-1', {'version': np.array(version)})


def add(store, name, version=0, aliases=(), replacing=None):
    store.write(make(name, version, aliases), PICTURES, replacing=replacing and store.get(replacing))


def versions(store):
    return {category.name: int(category.arrays['version']) for category in store.snapshot().categories}


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    path.write_bytes(category_file.pack(members | {member: change(members.get(member))}))


def describe(path, **changes):
    rewrite(path, 'category.json', lambda text: json.dumps(json.loads(text) | changes).encode())


@contextmanager
def refused(code, match=None):
    with pytest.raises(NoveltyError, match=match) as caught:
        yield
    assert caught.value.code == code


@pytest.fixture
def store(tmp_path):
    return CategoryStore(tmp_path / 'store')


@pytest.fixture
def other(tmp_path):
    return CategoryStore(tmp_path / 'other')


# Reading and writing

def test_the_default_folder_follows_xdg(monkeypatch, tmp_path):
    monkeypatch.setenv('HOME', str(tmp_path))
    assert default_store_folder() == tmp_path / 'data-home/novelty_perception/store'
    monkeypatch.setenv('XDG_DATA_HOME', '')
    assert default_store_folder() == tmp_path / '.local/share/novelty_perception/store'


def test_a_category_comes_back_as_it_was_written(store):
    arrays = {'turned': np.arange(6, dtype=np.float16).reshape(2, 3).T, 'scalar': np.array(0.5),
              'none': np.zeros((0, 4), np.float32), 'flags': np.array([True, False])}
    store.write(replace(make('Coffee Mug', aliases=('杯子',)), arrays=arrays), PICTURES)
    read = CategoryStore(store.folder).get('coffee_mugs')
    assert (read.name, read.parent, read.aliases, read.examples) == ('Coffee Mug', 'thing', ('杯子',), EXAMPLES)
    for name, array in arrays.items():
        assert read.arrays[name].dtype == array.dtype and np.array_equal(read.arrays[name], array)
    assert store.pictures('杯子') == PICTURES


def test_the_sample_of_format_1_still_opens():
    store = CategoryStore(HERE / 'format_1')
    mug = store.get('杯子')
    assert store.snapshot().problems == ()
    assert (mug.name, mug.parent, mug.model_id, mug.examples) == ('Coffee Mugs', 'thing', 'model-1', EXAMPLES)
    assert mug.arrays['codebook'].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert [int(decode_image(picture)[0, 0].argmax()) for picture in store.pictures('coffee mug')] == [2, 1, 0]


def test_the_sample_of_format_2_still_opens_whole(tmp_path):
    """Release 0.3 learned a boxed cat and gave it a threshold, and then an instance with a counter-example."""
    store = CategoryStore(shutil.copytree(HERE / 'format_2', tmp_path / 'sample'))
    cat, cup = store.get('kitty'), store.get('my cup')
    assert store.snapshot().problems == () and cat.model_id == cup.model_id == 'dinov2-1-420385fe9fad'
    assert [(one.name, one.parent, one.instance, one.threshold) for one in (cat, cup)] == [
        ('cat', 'animal', False, 0.625), ('my cup', 'mug', True, 0.5)]
    assert cat.examples == (Example('image 1', 'camera', box=(0.25, 0.25, 0.75, 0.75)),)
    assert cup.examples == (Example('image 1', 'camera', box=(0.125, 0.25, 0.625, 0.75)),
                            Example('image 1', 'camera', dropped=DropReason.COUNTER))
    assert {name: (array.shape, round(np.abs(array).sum(dtype=float), 2)) for name, array in cup.arrays.items()} == {
        'counters': ((11, 768), 226.33), 'counters_colours': ((11, 256), 91.4), 'embeddings': ((1, 768), 20.5),
        'radii': ((8,), 10.13), 'shares': ((3,), 1.69), 'views': ((3, 768), 62.09),
        'views_colours': ((3, 256), 24.47), 'words': ((8, 384), 101.74)}
    for category in (cat, cup):
        check_category(category)
        shapes = [decode_image(picture).shape for picture in store.pictures(category.name)]
        assert shapes == [(240, 320, 3)] * len(category.examples)
    assert store.undo() == 'cat' and store.get('cat').threshold == 0.5


@pytest.fixture
def earlier(tmp_path):
    """Written by release 0.2, whose file names left out signs. It replaced `$5 bill`, then forgot `2% milk`."""
    return CategoryStore(shutil.copytree(HERE / 'format_1_signs', tmp_path / 'earlier'))


EARLIER = {'$5 bill': 1, '1/2 inch bolt': 0, '3×4 plate': 0, '3x4 plate': 1}


def test_names_with_signs_of_an_earlier_release_are_read_without_writing(earlier, other, tmp_path):
    before = sorted(earlier.folder.rglob('*'))
    assert versions(earlier) == EARLIER and earlier.snapshot().problems == ()
    assert all(earlier.get(name).name == name and earlier.pictures(name) for name in EARLIER)
    assert earlier.get('$5 notes') is earlier.get('fiver') is earlier.get('$5 bills')
    for name in ('€5 bill', '5 bill'):
        with refused(ErrorCode.UNKNOWN_CATEGORY, r"nearest is '\$5 bill'"):
            earlier.forget(name)
    earlier.export(EARLIER, tmp_path / 'all.zip')
    other.import_file(tmp_path / 'all.zip')
    assert versions(other) == EARLIER and sorted(earlier.folder.rglob('*')) == before


def test_an_earlier_releases_files_and_undo_steps_make_room_for_like_names(earlier):
    new = {'5 bill': 7, '€5 bill': 8, '1.2 inch bolt': 9, '2 milk': 10}
    for name, version in new.items():
        add(earlier, name, version)
    assert versions(earlier) == EARLIER | new
    assert [earlier.undo(), earlier.undo()] == ['2% milk', '$5 bill']
    assert versions(earlier) == EARLIER | new | {'2% milk': 0, '$5 bill': 0} and earlier.snapshot().problems == ()


def test_an_earlier_releases_file_can_be_replaced_or_set_aside(earlier):
    (earlier.folder / '1_2_inch_bolt.category').write_text('damaged')
    add(earlier, '$5 bill', 2, replacing='$5 bill')
    earlier.forget('1/2 inch bolt')
    assert versions(earlier) == {'$5 bill': 2, '3×4 plate': 0, '3x4 plate': 1} and earlier.snapshot().problems == ()


def test_bytes_depend_on_the_category_alone(store, other, monkeypatch):
    add(store, 'mug')
    add(store, 'cat')
    monkeypatch.setattr(time, 'time', lambda: 2e9)
    add(other, 'cat')
    add(other, 'mug')
    assert (store.folder / 'mug.category').read_bytes() == (other.folder / 'mug.category').read_bytes()


def test_no_name_escapes_the_folder(store, tmp_path):
    add(store, '../../Escape')
    assert list(tmp_path.rglob('*.category')) == [store.folder / 'escape.category']


def test_reading_and_mistakes_create_nothing(store):
    assert store.snapshot().categories == ()
    with refused(ErrorCode.UNKNOWN_CATEGORY):
        store.forget('mug')
    with refused(ErrorCode.NOTHING_TO_UNDO):
        store.undo()
    assert not store.folder.exists()


def test_an_unknown_name_suggests_the_nearest(store):
    add(store, 'Coffee Mug')
    with refused(ErrorCode.UNKNOWN_CATEGORY, "nearest is 'Coffee Mug'"):
        store.get('cofee mug')


@pytest.mark.parametrize('name, aliases', [('Mugs', ()), ('cups', ()), ('beaker', ('mug',)), ('beaker', ('Cup',))])
def test_names_and_aliases_are_taken_once(store, name, aliases):
    add(store, 'mug', aliases=('cup',))
    with refused(ErrorCode.CATEGORY_EXISTS):
        add(store, name, aliases=aliases)
    assert versions(store) == {'mug': 0}


def test_replacing_what_changed_meanwhile_is_busy(store):
    add(store, 'mug')
    stale = store.get('mug')
    add(CategoryStore(store.folder), 'mug', 1, replacing='mug')
    with refused(ErrorCode.BUSY):
        store.write(make('mug', 2), PICTURES, replacing=stale)
    assert versions(store) == {'mug': 1}


@pytest.mark.parametrize('category, pictures', [
    (make('mug'), PICTURES[:2]), (make('mug'), [b'<html>'] * 3),
    (replace(make('mug'), arrays={'a': np.array([{}])}), PICTURES),
    (make('mug', examples=EXAMPLES * 667), PICTURES * 667)])
def test_what_could_not_be_read_back_is_not_written(store, category, pictures):
    with refused(ErrorCode.INVALID_ARGUMENT):
        store.write(category, pictures)


# Snapshots

def test_only_changed_files_are_read_again(store):
    add(store, 'mug')
    add(store, 'cat')
    before = store.snapshot()
    assert store.snapshot() is before
    add(CategoryStore(store.folder), 'mug', 1, replacing='mug')
    assert versions(store) == {'cat': 0, 'mug': 1}
    assert store.snapshot().categories[0] is before.categories[0]


def test_a_quiet_store_costs_one_stat(store, monkeypatch):
    monkeypatch.setattr(index, 'RESCAN_S', 3600)
    for number in range(5):
        add(store, f'thing {number}')
    store.snapshot()
    time.sleep(0.06)
    before, seen, stat = store.snapshot(), [], Path.stat
    with monkeypatch.context() as patch:
        patch.setattr(Path, 'stat', lambda path, **options: seen.append(path) or stat(path, **options))
        assert store.snapshot() is before
    assert seen == [store.folder]
    CategoryStore(store.folder).forget('thing 0')
    assert len(store.snapshot().categories) == 4


def test_a_file_overwritten_in_place_is_noticed(store, other, monkeypatch):
    monkeypatch.setattr(index, 'RESCAN_S', 0.05)
    add(store, 'mug')
    add(other, 'mug', 1)
    store.snapshot()
    time.sleep(0.06)
    store.snapshot()
    shutil.copyfile(other.folder / 'mug.category', store.folder / 'mug.category')
    time.sleep(0.06)
    assert versions(store) == {'mug': 1}


def test_a_snapshot_reads_no_picture(store):
    add(store, 'mug')
    path = store.folder / 'mug.category'
    path.write_bytes(path.read_bytes().replace(b'JFIF', b'XXXX'))
    assert versions(store) == {'mug': 0}
    with refused(ErrorCode.INVALID_CATEGORY_FILE):
        store.pictures('mug')


DAMAGE = {
    'empty': (lambda path: path.write_bytes(b''), 'damaged'),
    'cut off': (lambda path: path.write_bytes(path.read_bytes()[:900]), 'damaged'),
    'flipped byte': (lambda path: path.write_bytes(path.read_bytes().replace(b'thing', b'think')), 'damaged'),
    'newer': (lambda path: describe(path, format=3), 'format 3'),
    'wrong type': (lambda path: describe(path, aliases='cup'), 'damaged'),
    'bad name': (lambda path: describe(path, parent='\x1b[2J'), 'not allowed'),
    'bad arrays': (lambda path: rewrite(path, 'arrays.safetensors', lambda _: b'\xff' * 64), 'damaged'),
    'deep nesting': (lambda path: rewrite(path, 'category.json', lambda _: b'[' * 100_000), 'damaged'),
}


@pytest.mark.parametrize('damage, words', DAMAGE.values(), ids=DAMAGE)
def test_an_unusable_file_is_reported_and_kept(store, other, damage, words):
    add(store, 'mug')
    add(store, 'cat')
    path = store.folder / 'mug.category'
    damage(path)
    content = path.read_bytes()

    store = CategoryStore(store.folder)
    (problem,) = store.snapshot().problems
    assert 'mug.category' in problem and words in problem
    assert versions(store) == {'cat': 0}
    for attempt in (lambda: store.get('mug'), lambda: other.import_file(path), lambda: add(store, 'mug')):
        with refused(ErrorCode.INVALID_CATEGORY_FILE):
            attempt()
    store.forget('mug')
    assert store.snapshot().problems == ()
    assert store.undo() == 'mug' and path.read_bytes() == content


def test_a_renamed_file_says_which_name_it_needs(store):
    add(store, 'mug')
    shutil.copy(store.folder / 'mug.category', store.folder / 'mug (copy).category')
    assert versions(store) == {'mug': 0}
    assert 'under the name mug.category' in store.snapshot().problems[0]


# Undo

def test_undo_walks_back_through_forgets_and_replaces(store):
    add(store, 'mug', aliases=('cup',))
    add(store, 'mug', 1, aliases=('cup',), replacing='mug')
    add(store, 'Cup', 2, replacing='mug')
    assert versions(store) == {'Cup': 2}
    store.forget('cups')
    for expected in ({'Cup': 2}, {'mug': 1}, {'mug': 0}):
        assert [CategoryStore(store.folder).undo()] == list(expected)
        assert versions(store) == expected
    with refused(ErrorCode.NOTHING_TO_UNDO):
        store.undo()


def test_what_undo_displaces_is_kept(store):
    add(store, 'mug')
    store.forget('mug')
    add(store, 'mug', 1)
    store.undo()
    assert versions(store) == {'mug': 0}
    assert versions(CategoryStore(store.folder / '.undone')) == {'mug': 1}


def test_undo_does_not_take_a_name_from_another_category(store):
    add(store, 'mug')
    store.forget('mug')
    add(store, 'cup', aliases=('mug',))
    with refused(ErrorCode.CATEGORY_EXISTS, 'alias'):
        store.undo()


def test_history_is_bounded_and_rebuilding_adds_none(store, monkeypatch):
    monkeypatch.setattr(history, 'UNDO_STEPS', 2)
    add(store, 'mug')
    for version in (1, 2, 3):
        add(store, 'mug', version, replacing='mug')
    store.write(make('mug', 4), PICTURES, replacing=store.get('mug'), undoable=False)
    store.undo()
    store.undo()
    assert versions(store) == {'mug': 1}
    with refused(ErrorCode.NOTHING_TO_UNDO):
        store.undo()


# Export and import

def test_an_export_moves_categories_without_camera_pictures(store, other, tmp_path):
    for name in ('mug', 'cat', 'bus'):
        add(store, name)
    path = tmp_path / 'export.zip'
    store.export(['mugs', 'cat'], path)
    assert PICTURES[1] not in path.read_bytes()
    assert other.import_file(path) == ('cat', 'mug')
    assert other.pictures('mug') == (PICTURES[0], b'', PICTURES[2])
    assert other.import_file(path) == ()

    with refused(ErrorCode.INVALID_ARGUMENT, 'exists'):
        store.export(['bus'], path)
    store.export(['bus'], path, camera_pictures=True, overwrite=True)
    other.import_file(path)
    assert (other.folder / 'bus.category').read_bytes() == (store.folder / 'bus.category').read_bytes()


def test_an_import_that_clashes_adds_nothing_unless_told_how(store, other):
    add(store, 'cat')
    add(store, 'mug')
    add(other, 'mug', 1)
    with refused(ErrorCode.CATEGORY_EXISTS):
        other.import_file(store.folder)
    assert versions(other) == {'mug': 1}
    assert other.import_file(store.folder, skip_existing=True) == ('cat',)
    assert other.import_file(store.folder / 'mug.category', replace=True) == ('mug',)
    assert versions(other) == {'cat': 0, 'mug': 0}
    other.undo()
    assert versions(other) == {'cat': 0, 'mug': 1}


def test_an_import_takes_only_the_category_from_an_archive(store, other, tmp_path):
    add(store, 'mug')
    rewrite(store.folder / 'mug.category', 'extra.sh', lambda _: b'stowaway')
    (tmp_path / 'in.zip').write_bytes(category_file.pack(
        {'/any/other.category': (store.folder / 'mug.category').read_bytes(), '../note.txt': b'hello'}))
    assert other.import_file(tmp_path / 'in.zip') == ('mug',)
    assert b'stowaway' not in (other.folder / 'mug.category').read_bytes()
    assert not list(tmp_path.rglob('note.txt'))


def test_an_archive_that_unpacks_past_the_limit_is_refused():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, 'w', zipfile.ZIP_DEFLATED) as archive:
        archive.writestr('category.json', bytes(2**21))
    with refused(ErrorCode.INVALID_CATEGORY_FILE, 'limit of 1 MB'), category_file.opened(buffer.getvalue(), 'x', 2**20):
        pass


# Seeding

def ship(folder, **shipped):
    shutil.rmtree(folder, ignore_errors=True)
    for name, version in shipped.items():
        CategoryStore(folder).write(make(name, version, examples=()), ())
    return folder


def test_seeding_happens_once_and_refreshes_only_untouched_files(store, tmp_path):
    store.seed(tmp_path / 'absent')
    add(store, 'beaker', 7, aliases=('cup',))
    store.seed(ship(tmp_path / 'starter', bus=0, cat=0, cup=0, mug=0))
    assert versions(store) == {'beaker': 7, 'bus': 0, 'cat': 0, 'mug': 0}
    store.forget('bus')
    add(store, 'cat', 7, replacing='cat')
    for release in (1, 2):
        store.seed(ship(tmp_path / 'starter', bus=release, cat=release, mug=release))
        assert versions(store) == {'beaker': 7, 'cat': 7, 'mug': release}


def test_a_later_release_adds_its_new_categories_but_none_that_was_forgotten(store, tmp_path):
    store.seed(ship(tmp_path / 'starter', bus=0, cat=0))
    store.forget('bus')
    shutil.rmtree(store.folder / '.undo')
    add(store, 'apple', 7)
    add(store, 'pen', 7)
    store.forget('pen')
    later = ship(tmp_path / 'starter', apple=1, bus=1, cake=1, cat=1, pen=1)
    store.seed(later)
    assert versions(store) == {'apple': 7, 'cake': 1, 'cat': 1}
    store.forget('apple')
    store.forget('cake')
    shutil.rmtree(store.folder / '.undo')
    store.seed(later)
    assert versions(store) == {'cat': 1}


def test_a_damaged_seeding_record_brings_nothing_back(store, tmp_path):
    shipped = ship(tmp_path / 'starter', bus=0, cat=0)
    store.seed(shipped)
    store.forget('bus')
    shutil.rmtree(store.folder / '.undo')
    (store.folder / '.seeded').write_text('{"bus.cat')
    for _ in range(2):
        store.seed(shipped)
        assert versions(store) == {'cat': 0}


# Failing disks and other writers

def test_a_full_disk_changes_nothing(store, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, 'No space left on device')

    add(store, 'mug')
    before = sorted(store.folder.rglob('*'))
    monkeypatch.setattr(os, 'fsync', full)
    with refused(ErrorCode.STORE_FAILED, 'the disk is full'):
        add(store, 'mug', 1, replacing='mug')
    assert versions(store) == {'mug': 0} and sorted(store.folder.rglob('*')) == before


@contextmanager
def without_root():
    """Root ignores file permissions."""
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_read_only_store_can_still_be_read(store, tmp_path, monkeypatch, caplog):
    add(store, 'mug')
    ship(tmp_path / 'starter', cat=0)
    store.folder.chmod(0o555)
    monkeypatch.chdir(tmp_path)  # relative paths, because only the owner may enter pytest's folders
    monkeypatch.setattr(Path, 'absolute', lambda path: path)
    tmp_path.chmod(0o755)
    with without_root():
        store = CategoryStore(Path('store'))
        store.seed(Path('starter'))
        assert versions(store) == {'mug': 0} and store.pictures('mug') == PICTURES
        for change in (lambda: add(store, 'cat'), lambda: store.forget('mug')):
            with refused(ErrorCode.STORE_FAILED, 'read-only'):
                change()
    store.folder.chmod(0o755)
    assert 'read-only' in caplog.text


def test_a_lock_file_of_another_user_can_be_taken():
    with TemporaryDirectory() as folder:  # only the owner may enter pytest's folders
        store = CategoryStore(Path(folder))
        add(store, 'mug')
        assert versions(store) == {'mug': 0}  # before the other user, who may not import the codecs that it needs
        (store.folder / '.lock').chmod(0o444)
        store.folder.chmod(0o777)
        with without_root():
            add(store, 'cat')
        assert versions(store) == {'cat': 0, 'mug': 0}


def test_the_lock_keeps_out_the_flock_of_earlier_releases(store):
    with disk.locked(store.folder), (store.folder / '.lock').open() as lock, pytest.raises(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_writer_that_never_lets_go_gives_busy(store, monkeypatch):
    add(store, 'mug')
    monkeypatch.setattr(disk, 'LOCK_TIMEOUT_S', 0.05)
    with (store.folder / '.lock').open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with refused(ErrorCode.BUSY):
            add(store, 'cat')
        assert versions(store) == {'mug': 0}


def test_concurrent_writers_lose_no_update(store):
    def increment(_):
        while True:
            old = store.get('mug')
            try:
                return store.write(make('mug', int(old.arrays['version']) + 1), PICTURES, replacing=old)
            except NoveltyError as error:
                assert error.code == ErrorCode.BUSY

    add(store, 'mug')
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(20)))
    assert versions(store) == {'mug': 20}


def test_200_kills_lose_nothing_that_was_confirmed(store):
    chance, state, kills_in_mid_change = random.Random(0), {}, 0
    with subprocess.Popen([sys.executable, HERE / 'endless_writer.py', store.folder], text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env=os.environ | {'PYTHONPATH': str(HERE.parents[1])}) as writers:
        for seed in range(200):
            print(seed, file=writers.stdin)
            writer = int(writers.stdout.readline())
            time.sleep(chance.uniform(0, 0.02))
            os.kill(writer, signal.SIGKILL)
            intended = state
            for line in iter(writers.stdout.readline, 'killed\n'):
                state, intended = (intended, intended) if line == 'done\n' else (state, json.loads(line))
            kills_in_mid_change += intended != state

            reopened = CategoryStore(store.folder)
            assert reopened.snapshot().problems == ()
            assert versions(reopened) in (state, intended)
            state = versions(reopened)
            assert all(reopened.pictures(name) for name in state)
    assert kills_in_mid_change > 50
    add(store, 'last')
    assert not list(store.folder.glob('.partial*'))
    assert store.undo() in ('bus', 'cat', 'mug') and store.snapshot().problems == ()
