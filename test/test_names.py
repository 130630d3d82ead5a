import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import MAX_NAME_LENGTH, clean_name, name_key


@pytest.mark.parametrize('key, spellings', [
    ('coffee_mug', ['Coffee Mug', 'coffee mugs', ' COFFEE-MUG ', 'coffee\u00a0mug', 'ｃｏｆｆｅｅ mug']),
    ('bus', ['buses', 'busses', 'Bus']), ('minibus', ['minibuses']), ('wine_glass', ['wine glasses']),
    ('computer_mouse', ['computer mice']), ('penknife', ['penknives']), ('bookshelf', ['bookshelves']),
    ('glove', ['gloves']), ('box', ['boxes']), ('axe', ['axes']), ('watch', ['watches']), ('vase', ['vases']),
    ('battery', ['batteries']), ('cookie', ['cookies']), ('tie', ['ties']), ('lens', ['lenses']),
    ('tomato', ['tomatoes']), ('shoe', ['shoes']), ('taxi', ['taxis']), ('cactus', ['cacti', 'cactuses']),
    ('person', ['people']), ('tv', ['TVs']), ('key', ['keys']), ('rubiks_cube', ["Rubik's cube", 'Rubik’s Cube']),
    ('café', ['Cafe\u0301']), ('strasse', ['Straße']), ('кружка', ['Кружка']), ('杯子', [' 杯子']),
    ('किताब', ['किताब ']), ('etc_passwd', ['../../etc/passwd']), ('☕', ['☕\ufe0f']),
])
def test_spellings_of_one_name_share_a_key(key, spellings):
    assert {name_key(spelling) for spelling in [key, *spellings]} == {key}


@pytest.mark.parametrize('first, second', [
    ('काम', 'कम'), ('ข้าว', 'ขาว'), ('C++', 'C#'), ('sports car', 'sport car'), ('gas', 'ga'), ('m3 bolt', 'm4 bolt')])
def test_different_names_keep_different_keys(first, second):
    assert name_key(first) != name_key(second)


def test_the_display_form_keeps_the_users_spelling():
    assert clean_name('  Coffee_Mugs \t(red)\n') == 'Coffee_Mugs (red)'
    assert clean_name('x' * MAX_NAME_LENGTH) == 'x' * MAX_NAME_LENGTH


@pytest.mark.parametrize('name', [
    '', '  ', '..', '/', '___', '\u0301', 'a\x00b', 'a\x1b[2J', 'a\udcff', 'a\u202eb', 'x' * 65, 'ﷺ' * 30])
def test_unusable_names_are_refused(name):
    with pytest.raises(NoveltyError) as caught:
        clean_name(name)
    assert caught.value.code == ErrorCode.INVALID_NAME


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.text(max_size=70))
def test_any_accepted_name_gives_a_plain_file_name(text):
    try:
        name = clean_name(text)
    except NoveltyError:
        return
    key = name_key(name)
    assert clean_name(name) == name
    assert key == name_key(text)
    assert 0 < len(key.encode()) <= 240
    assert not set(key) & set('/\\.\0*?[ ')
