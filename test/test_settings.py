import pytest

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.settings import SPECS, Settings


def test_an_update_changes_only_its_keys_in_a_copy():
    before = Settings()
    after = before.updated({'max_rate': 2, 'web.sources': ['openverse']})
    assert {key for key in SPECS if before.get(key) != after.get(key)} == {'max_rate', 'web.sources'}
    assert type(after.max_rate) is float and after.web.sources == ('openverse',)


@pytest.mark.parametrize('key, value, words', [
    ('thread', 2, 'nearest is threads'), ('Web.Enable', True, 'nearest is web.enabled'), ('threads', 0, 'from 1 to'),
    ('threads', True, 'whole number'), ('threads', 1.5, 'whole number'), ('max_rate', float('nan'), 'from 0'),
    ('autostart', 1, 'true or false'), ('store', None, 'text'), ('features', 'orb', 'one of'),
    ('web.sources', [], 'one or more'), ('web.sources', ['commons', 'flickr'], "not 'flickr'"),
    ('web.commons_url', 'file:///x', 'http or https'), ('web.commons_url', 'http://host:port', 'http or https')])
def test_a_wrong_value_is_refused_with_what_is_expected(key, value, words):
    with pytest.raises(NoveltyError, match=words) as caught:
        Settings().updated({key: value})
    assert caught.value.code == ErrorCode.INVALID_SETTING


def test_the_constructor_checks_too():
    with pytest.raises(NoveltyError, match='threads'):
        Settings(threads=0)
