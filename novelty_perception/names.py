"""Category names: the form that people read, and the key under which all spellings of a name meet.

Keys name the files of a store, so a change to `name_key` needs a new store format.
"""

import re
import unicodedata

from novelty_perception.errors import ErrorCode, NoveltyError

MAX_NAME_LENGTH = 64
_MAX_KEY_BYTES = 240  # file names end at 255

_DIRECTION_OVERRIDES = frozenset('\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069')
_SILENT = re.compile("['\u2019\u02bc\u00ad\u200c-\u200f\ufe00-\ufe0f\ufeff]")  # apostrophes, joiners, selectors

_IRREGULAR = {
    'cacti': 'cactus', 'cds': 'cd', 'children': 'child', 'feet': 'foot', 'fungi': 'fungus', 'geese': 'goose',
    'men': 'man', 'mice': 'mouse', 'oxen': 'ox', 'pcs': 'pc', 'people': 'person', 'teeth': 'tooth', 'tvs': 'tv',
    'women': 'woman'}
_IRREGULAR_ENDINGS = {
    'busses': 'bus', 'calves': 'calf', 'elves': 'elf', 'halves': 'half', 'hooves': 'hoof', 'knives': 'knife',
    'leaves': 'leaf', 'loaves': 'loaf', 'scarves': 'scarf', 'wolves': 'wolf'}
# Nouns whose plural adds only -s, though it looks like something else.
_ADD_S = frozenset({
    'axe', 'beanie', 'bikini', 'birdie', 'bowtie', 'brioche', 'broccoli', 'brownie', 'cache', 'chili', 'collie',
    'cookie', 'emu', 'gnu', 'hoodie', 'kiwi', 'magpie', 'menu', 'moustache', 'movie', 'mustache', 'necktie', 'niche',
    'onesie', 'pickaxe', 'pie', 'plushie', 'quiche', 'salami', 'sari', 'sharpie', 'ski', 'smoothie', 'taxi', 'tie',
    'tutu', 'veggie', 'zombie', 'zucchini'})
# Endings of nouns whose plural adds -es, though it looks like -e and -s.
_ADD_ES = (
    'atlas', 'buffalo', 'bus', 'cactus', 'canvas', 'domino', 'flamingo', 'gas', 'hero', 'iris', 'lens', 'lotus',
    'mango', 'mosquito', 'octopus', 'platypus', 'potato', 'rhinoceros', 'thermos', 'tomato', 'torpedo', 'volcano',
    'walrus')


def clean_name(text: str) -> str:
    """`text` as it is stored and shown: the user's own spelling with its spaces tidied. Raises INVALID_NAME."""
    name = unicodedata.normalize('NFC', ' '.join(text.split()))
    if len(name) > MAX_NAME_LENGTH or len('_'.join(_words(name)).encode()) > _MAX_KEY_BYTES:
        raise _invalid(f'The name {name[:20]!r}... is longer than the limit of {MAX_NAME_LENGTH} characters.')
    if any(unicodedata.category(char) in ('Cc', 'Cs') or char in _DIRECTION_OVERRIDES for char in name):
        raise _invalid(f'The name {name!r} holds a control character or is not valid text.')
    if not any(char.isalnum() or unicodedata.category(char) == 'So' for char in ''.join(_words(name))):
        raise _invalid(f'A name needs a letter or a digit, and {name!r} has none.')
    return name


def name_key(text: str) -> str:
    """What `Coffee Mug`, `coffee_mug` and `coffee mugs` share. Safe as a file name. Raises INVALID_NAME."""
    *others, last = _words(clean_name(text))
    return '_'.join([*others, _singular(last)])


def _words(name: str) -> list[str]:
    folded = unicodedata.normalize('NFKC', unicodedata.normalize('NFKC', _SILENT.sub('', name)).casefold())
    return ''.join(char if _tells_names_apart(char) else ' ' for char in folded).split()


def _tells_names_apart(char: str) -> bool:
    """Letters, the marks that are the vowels of many scripts, digits, pictographs, and the ends of C++ and C#."""
    kind = unicodedata.category(char)
    return kind[0] in 'LMN' or kind == 'So' or char in '+#'


def _singular(word: str) -> str:
    """English only. The rules are the project's own because a library's would change under existing stores."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if len(word) < 4 or not word.isascii() or not word.endswith('s'):
        return word
    for plural, singular in _IRREGULAR_ENDINGS.items():
        if word.endswith(plural):
            return word.removesuffix(plural) + singular
    if word[:-1] in _ADD_S:
        return word[:-1]
    if word.endswith(('ss', 'us', 'is', *_ADD_ES)):
        return word
    if word.endswith('ies'):
        return word[:-3] + 'y'
    if word.endswith('es') and word[:-2].endswith(('ss', 'ch', 'sh', 'x', 'zz', *_ADD_ES)):
        return word[:-2]
    return word[:-1]


def _invalid(message: str) -> NoveltyError:
    return NoveltyError(ErrorCode.INVALID_NAME, message)
