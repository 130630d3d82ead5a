from pathlib import Path

import pytest

from novelty_perception.config_file import load_settings
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.settings import Settings

EXPECTED = Settings().updated({'threads': 3, 'web.enabled': False})
BLOCK = '{ros__parameters: {threads: 3, web: {enabled: false}}}'


@pytest.fixture
def load(tmp_path):
    def load(text, *assignments):
        (tmp_path / 'robot.yaml').write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(tmp_path / 'robot.yaml', assignments)
    return load


@pytest.mark.parametrize('text', [
    f'novelty: {BLOCK}', f'/**: {BLOCK}', f'/**/novelty: {BLOCK}', f'/robot/front/novelty: {BLOCK}',
    f'robot:\n  novelty: {BLOCK}', f'renamed: {BLOCK}', BLOCK,
    f'amcl: {{ros__parameters: {{alpha1: 0.2, threads: 9}}}}\nnovelty: {BLOCK}',
    f'novelty: {BLOCK}\n/**: {{ros__parameters: {{threads: 8, use_sim_time: true}}}}',
    f'amcl: {{ros__parameters: {{alpha1: 1, alpha1: 2, map: !include x}}}}\nnovelty: {BLOCK}',
    f'/left/novelty: &both {BLOCK}\n/right/novelty: {{<<: *both}}',
    'threads: 3\nweb.enabled: false', '---\nthreads: "3"\nweb:\n  enabled: Off\n  contact:\n...\n',
    '\ufeffthreads: 3.0  # cores\r\nweb:\r\n    enabled: no\r\n', 'threads: 3\nweb.enabled: FALSE'.encode('utf-16')])
def test_the_forms_that_people_write(load, text):
    assert load(text) == EXPECTED


@pytest.mark.parametrize('text', ['', '# nothing yet\n', '---\n', 'novelty:\n  ros__parameters:\n', 'web:\n'])
def test_an_empty_file_gives_the_defaults(load, text):
    assert load(text) == Settings()


def test_the_shipped_file_holds_the_defaults():
    assert load_settings(Path(__file__).parents[1] / 'config' / 'novelty.yaml', []) == Settings()


def test_a_value_is_read_by_its_settings_type(load):
    settings = load('store: 010\ntaxonomy: no\nmax_rate: 1e1\nweb: {sources: commons}')
    assert (settings.store, settings.taxonomy, settings.max_rate) == ('010', 'no', 10)
    assert settings.web.sources == ('commons',)


def test_assignments_win_over_the_file(load):
    settings = load('threads: 3', 'threads=4', 'web.sources=[openverse, commons]', 'web.contact=a=b #c',
                    'max_rate:=2', 'use_sim_time=true')
    assert (settings.threads, settings.max_rate, settings.web.contact) == (4, 2, 'a=b #c')
    assert settings.web.sources == ('openverse', 'commons')


@pytest.mark.parametrize('text, words', [
    ('max_rate: 1\nthreds: 3', 'line 2: .*nearest is threads'), ('web:\n  enable: true', 'nearest is web.enabled'),
    ('max_rate: 2,5', "a number, not '2,5'"), ('threads: 2.5', 'whole number'), ('threads: [1]', 'whole number'),
    ('threads: {a: 1}', 'plain value'), ('threads: 1\nthreads: 2', 'line 2: .*twice'),
    ('web:\n\tenabled: true', 'line 2: indent with spaces'), ('threads:3', 'space after the colon'),
    ('web:\n  contact:\u00a0me\n  images: 9', 'non-breaking'),
    ('a: [1', 'not valid YAML'), (b'store: caf\xe9', 'UTF-8'), ('#' * 2**21, 'limit'),
    (f'amcl: {BLOCK}\nplanner: {BLOCK}', 'No section'), (f'novelty: {BLOCK}\nmax_rate: 2', 'indented under'),
    ('novelty:\n  ros__parameters:\n  threads: 3', 'line 3: .*indented under'),
    ('novelty:\n  ros_parameters:\n    threads: 3', 'ros__parameters'),
    (f'/a/novelty: {BLOCK}\n/b/novelty: {{ros__parameters: {{threads: 1}}}}', 'disagree on threads'),
], ids=lambda value: repr(value)[:30])
def test_a_faulty_file_is_named_with_its_fault(load, text, words):
    with pytest.raises(NoveltyError, match=f'robot.yaml.*{words}') as caught:
        load(text)
    assert caught.value.code == ErrorCode.INVALID_SETTING


@pytest.mark.parametrize('config, assignments, words', [
    (Path('absent.yaml'), [], 'No such file'), (None, ['threads'], 'KEY=VALUE'), (None, ['autostart=2'], 'true or')])
def test_other_mistakes(config, assignments, words):
    with pytest.raises(NoveltyError, match=words):
        load_settings(config, assignments)
