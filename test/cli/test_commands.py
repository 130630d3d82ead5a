"""The commands with the real model on real photos."""

import shutil
from pathlib import Path

import pytest
from support.search_server import SearchServer

from novelty_perception.cli.main import main
from novelty_perception.media.files import read_image

VERDICT = {'verdict', 'category', 'parent', 'score', 'matched_by', 'guess'}


@pytest.fixture(scope='module')
def photos(data):
    return lambda name: sorted((data / 'photos' / name).iterdir())


@pytest.fixture(scope='module')
def taught(photos, tmp_path_factory):
    folder = str(tmp_path_factory.mktemp('taught'))
    for name, source, parent in (('School Bus', 'school_bus', 'vehicle'), ('sunflower', 'sunflower', 'plant')):
        # An option between the name and the paths, as people type it.
        assert main(['learn', name, '--parent', parent, *map(str, photos(source)[:20]), '--store', folder]) == 0
    return folder


@pytest.fixture
def run(novelty, taught):
    shutil.copytree(taught, 'store')
    return lambda *arguments: novelty('--store', 'store', *arguments)


def names(outcome):
    return [record['category'] for record in outcome.records]


def test_classify_and_identify(run, photos, data):
    bus, clutter = photos('school_bus')[25], data / 'clutter' / '001.jpg'
    first, second = run('classify', bus, '--json', clutter).records
    assert set(first) == VERDICT | {'image', 'scores'} and set(first['scores']) == {'School Bus', 'sunflower'}
    assert (first['image'], first['verdict'], first['category'], first['parent']) == (
        str(bus), 'known', 'School Bus', 'vehicle')
    assert (second['verdict'], second['category'], second['parent']) == ('background', None, None)
    assert 'Known: School Bus (vehicle)' in run('classify', bus).out
    assert [line['accepted'] for line in run('identify', 'school_buses', bus, clutter, '--json').records] == [
        True, False]


def test_detect_saves_pictures_and_goes_on_past_a_bad_file(run, photos):
    for folder, source in (('a', 'school_bus'), ('b', 'sunflower')):
        Path(folder).mkdir()
        shutil.copy(photos(source)[25], f'{folder}/photo.JPG')
    Path('a/cut.jpg').write_bytes(Path('a/photo.JPG').read_bytes()[:2000])
    outcome = run('detect', 'a', 'b', '--out', 'seen', '--json')
    assert (outcome.code, outcome.err) == (2, 'The file a/cut.jpg is damaged or cut off.\n')
    assert [set(record) for record in outcome.records] == [{'image', 'objects'}] * 2
    best = outcome.records[0]['objects'][0]
    assert set(best) == VERDICT | {'box'} and best['category'] == 'School Bus'
    height, width, _ = read_image('a/photo.JPG').shape
    assert 0 <= best['box'][0] < best['box'][2] <= width and 0 <= best['box'][1] < best['box'][3] <= height
    assert read_image('seen/photo.overlay.jpg').shape == (height, width, 3) and len(list(Path('seen').iterdir())) == 2
    candidates = run('detect', 'a/photo.JPG', '--candidates', '--json').records[0]['objects']
    assert len(candidates) > len(outcome.records[0]['objects'])


def test_detect_in_a_video_and_a_bag(run, data):
    outcome = run('detect', data / 'video/redkitchen.mp4', data / 'bags/drone_mono8_mcap', '--every', 150, '--json')
    assert outcome.code == 0 and [record['frame'] for record in outcome.records] == [0, 150, 0]


def test_where_exits_0_if_found_1_if_not_and_2_if_it_cannot_learn(run, photos):
    bus = photos('school_bus')[25]
    assert [run('where', name, bus).code for name in ('school buses', 'vehicle', 'sunflower', 'pizza')] == [0, 0, 1, 1]
    outcome = run('where', 'pizza', bus, '--set', 'language=off')
    assert outcome.code == 2 and 'turned off' in outcome.err


def test_an_untaught_thing_is_found_by_its_name(run, photos):
    pizza = photos('pizza')[40]
    for outcome in (run('where', 'the pizza', pizza, '--json'),
                    run('detect', pizza, '--names', 'kettle,pizza', '--json')):
        best = outcome.records[0]['objects'][0]
        assert (outcome.code, best['verdict'], best['category'], best['matched_by']) == (0, 'known', 'pizza', 'name')
    assert "Taking 'sunflwoer' for 'sunflower'." in run('where', 'sunflwoer', pizza).err
    assert names(run('list', '--json')) == ['School Bus', 'sunflower']


def test_where_learns_a_new_name_from_the_web_and_show_gives_credit(run, photos, data):
    with SearchServer(data / 'web') as server:
        settings = server.settings | {'web.enabled': True, 'web.images': 15}
        outcome = run('where', 'pizza', photos('pizza')[0], '--json', *(f'--set={k}={v}' for k, v in settings.items()))
    assert outcome.code == 0 and 'Learned pizza' in outcome.err
    assert outcome.records[0]['objects'][0]['category'] == 'pizza'
    (shown,) = run('show', 'pizza', '--json').records
    assert read_image(shown['sheet']).shape[1] > 600
    assert shown['examples'][0]['credit']['license'] in run('show', 'pizza').out


def test_add_replace_forget_and_undo(run, photos):
    def kept():
        return {record['category']: record['kept'] for record in run('list', '--json').records}

    more, before = photos('sunflower')[20:23], kept()
    assert run('learn', 'Sunflowers', *more).code == 2
    assert run('learn', 'sunflower', *more, '--add', '--alias', '向日葵').code == 0
    added = kept()
    assert added['sunflower'] > before['sunflower'] and '向日葵' in run('list').out
    assert run('learn', 'sunflower', more[0], '--replace', '--json').records[0]['kept'] == 1
    assert run('undo').code == 0 and kept() == added
    assert run('forget', '向日葵', '--json').records == [{'forgotten': 'sunflower'}]
    assert list(kept()) == ['School Bus']
    assert run('undo', '--json').records == [{'restored': 'sunflower'}]


def test_a_meaning_can_be_chosen(novelty, photos):
    mixed = photos('sunflower')[:9] + photos('school_bus')[:6]
    (lesson,) = novelty('learn', 'mixed', *mixed, '--meaning', 2, '--store', 'store', '--json').records
    assert lesson['meanings'][0] > lesson['meanings'][1] == lesson['kept']


def test_export_then_import_gives_the_same_answers(run, photos):
    assert run('export', 'all.zip').code == 0
    assert run('export', 'all.zip').code == 2
    assert run('import', 'all.zip', '--store', 'other', '--json').records == [{'imported': ['School Bus', 'sunflower']}]
    question = ('classify', photos('sunflower')[25], '--json')
    assert run(*question, '--store', 'other').records == run(*question).records


def test_a_damaged_file_is_a_warning(run):
    Path('store/sunflower.category').write_text('damaged')
    outcome = run('list', '--json')
    assert outcome.code == 0 and names(outcome) == ['School Bus'] and 'sunflower.category' in outcome.err


def test_only_the_default_store_begins_with_the_starter_set(novelty):
    starter = names(novelty('list', '--json'))
    assert 'cat' in starter and names(novelty('list', '--json', '--store', 'mine')) == []
    assert novelty('import', 'starter', '--store', 'mine', '--json').records == [{'imported': starter}]
    assert 'no contact sheet' in novelty('show', 'cat').out


def test_the_demo_learns_the_motorcycle_and_leaves_only_pictures(novelty, tmp_path):
    known = {Path(record['image']).stem: {one['category'] for one in record['objects'] if one['verdict'] == 'known'}
             for record in novelty('demo', '--json').records}
    assert 'cat' in known['cat'] and 'motorcycle' in known['motorcycle-after'] - known['motorcycle-before']
    assert [path.name for path in tmp_path.iterdir()] == ['novelty_demo']
    assert len(list(Path('novelty_demo').glob('*.jpg'))) == 4
