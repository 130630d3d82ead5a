import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import MAX_NAME_LENGTH, clean_name, format_1_key, name_key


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


APART = [
    ['$5 bill', '€5 bill', '£5 bill', '5¢ bill', '5 bill'],
    ['1/2 inch bolt', '1.2 inch bolt', '1:2 inch bolt', '1 2 inch bolt', '12 inch bolt', '1*2 inch bolt'],
    ['-5 V rail', '+5 V rail', '±5 V rail', '5 V rail', '.5 V rail', '-.5 V rail'], ['2% milk', '2‰ milk', '2 milk'],
    ["6' cable", '6" cable', '6 cable'], ['<5 kg box', '>5 kg box', '≤5 kg box', '5 kg box'], ['← key', '→ key'],
    ['? key', '! key', '* key', '/ key', 'key'], ['volume -', 'volume +', 'volume'], ['O- bag', 'O+ bag', 'O bag'],
    ['1,000 ohm', '1.000 ohm'], ['1.5 2 pin', '1 5.2 pin'], ['10² grid', '102 grid'], ['1½ pipe', '11/2 pipe']]


@pytest.mark.parametrize('names', APART, ids=lambda names: names[0])
def test_signs_keep_names_apart(names):
    assert len(set(map(name_key, names))) == len(names)


@pytest.mark.parametrize('spellings', [
    ['$5 bill', '$ 5 Bills', '5$ bill', '＄5_bill', '$5-bill'], ['1/2 inch bolt', '½-inch bolts', '1 / 2_inch_bolt'],
    ['1.5 l bottle', '1,5 L bottle'], ['6" nail', '6” nail', '6″ nail', "6'' nail"], ['-5 V', '−5 v', '–5_V'],
    ['2% milk', '2 % milk'], ['3×4 plate', '3*4 plate', '3 × 4 plate'], ['XJ-9', 'xj 9', 'XJ_9', 'XJ - 9'],
    ['M3-10', 'm3 10'], ['No. 5', 'no.5', 'No 5'], ["1980's radio", '1980s radio'], ['"747"', '747', "'747'"],
    ['mug (red)', 'mug, red', 'mug - red', 'mug/red', 'mug: red!'], ['salt & pepper', 'salt_pepper'], ['C ++', 'c ++'],
], ids=lambda names: names[0])
def test_spellings_with_signs_still_meet(spellings):
    assert len(set(map(name_key, spellings))) == 1


def test_keys_that_are_on_disk_never_change():
    assert (name_key('$5 bill'), format_1_key('$5 bill')) == ('5_bill-978cf3e94c', '5_bill')
    assert len(name_key('$' + '𠀀' * 60).encode()) <= 240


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
