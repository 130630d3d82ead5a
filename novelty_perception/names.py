"""Category names: the form that people read, and the key under which all spellings of a name meet.

Keys name the files of a store, so a change to `name_key` needs a migration.
"""

import hashlib
import re
import unicodedata
from functools import lru_cache

from novelty_perception.errors import ErrorCode, NoveltyError

MAX_NAME_LENGTH = 64
MAX_KEY_BYTES = 240  # file names end at 255

_DIRECTION_OVERRIDES = frozenset('\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069')
_SILENT = re.compile("['\u2019\u02bc\u00ad\u200c-\u200f\ufe00-\ufe0f\ufeff]")  # apostrophes, joiners, selectors

# Punctuation that changes what a name means, in text that `_signs` has normalised. All other is spelling.
_SIGN = re.compile(r"""
    (?<=\d) [.,^] (?=\d)                     # 1.2   1,000   10^2
  | (?<=\d) \ ?[/:*]\ ? (?=\d)               # 1/2   1:2   3*4
  | (?<![\w.]) [.] (?=\d)                    # .5 mm
  | (?<![\w-]) - (?=[.]?\d)                  # -5 V
  | (?<=\w) (?<![^\W\d]{3}) - (?!\S)         # AB- blood   12V-
  | (?<=\d) ['"] (?!s\b)                     # 6'   6"   but not 1980's
  | ^\W(?=\ ) | (?<=\ )\W$                   # ? key   volume -
  | [%‰]
""", re.VERBOSE)
_SAME_SIGN = str.maketrans({
    '_': ' ', '×': '*', '⁄': '/', '∕': '/', **dict.fromkeys('‐‑‒–—−', '-'), **dict.fromkeys('‘’′ʼ', "'"),
    **dict.fromkeys('“”', '"')})
_DIGEST_LENGTH = 10
_VERSION = re.compile(r'( \(version [0-9a-f]{4}\))+$')
_BEFORE_VERSION = MAX_NAME_LENGTH - len(' (version 0000)')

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
    if len(name) > MAX_NAME_LENGTH or len('_'.join(_words(name)).encode()) > MAX_KEY_BYTES:
        raise _invalid(f'The name {name[:20]!r}... is longer than the limit of {MAX_NAME_LENGTH} characters.')
    if any(unicodedata.category(char) in ('Cc', 'Cs') or char in _DIRECTION_OVERRIDES for char in name):
        raise _invalid(f'The name {name!r} holds a control character or is not valid text.')
    if not any(char.isalnum() or unicodedata.category(char) == 'So' for char in ''.join(_words(name))):
        raise _invalid(f'A name needs a letter or a digit, and {name!r} has none.')
    return name


def is_name(text: str) -> bool:
    try:
        return bool(clean_name(text))
    except NoveltyError:
        return False


@lru_cache(maxsize=4096)
def name_key(text: str) -> str:
    """What `Coffee Mug`, `coffee_mug` and `coffee mugs` share. Safe as a file name. Raises INVALID_NAME.

    It is the name's words, followed by a digest where it also has signs, as `$5 bill` and `1/2 inch bolt` do.
    """
    words, signs = format_1_key(text), _signs(clean_name(text))
    if not signs:
        return words
    digest = hashlib.sha256(' '.join([words, *signs]).encode()).hexdigest()[:_DIGEST_LENGTH]
    return words.encode()[:MAX_KEY_BYTES - _DIGEST_LENGTH - 1].decode(errors='ignore') + '-' + digest


def format_1_key(text: str) -> str:
    """The key that releases up to 0.2 stored: the words alone. Names with one `name_key` share this key too."""
    *others, last = _words(clean_name(text))
    return '_'.join([*others, _singular(last)])


def endings(name: str) -> list[str]:
    """What is left of a name without its first words, longest first: "my coffee mug" gives "coffee mug" and "mug"."""
    words = name.replace('_', ' ').split()
    return [' '.join(words[start:]) for start in range(1, len(words)) if words[start][0].isalpha()]


def version_name(name: str, digest: str) -> str:
    """The name under which a category is kept when a fleet has another version of it."""
    return f'{name[:_BEFORE_VERSION].rstrip()} (version {digest[:4]})'


def original_name(name: str) -> str:
    """Without what `version_name` has added."""
    original = _VERSION.sub('', name)
    return original if is_name(original) else name


def are_versions(first: str, second: str) -> bool:
    """Whether these name one category, or versions of it."""
    if not (_VERSION.search(first) or _VERSION.search(second)):
        return name_key(first) == name_key(second)
    first, second = (original_name(name)[:_BEFORE_VERSION] for name in (first, second))
    return is_name(first) and is_name(second) and name_key(first) == name_key(second)


def _signs(name: str) -> list[str]:
    """The name's currency signs, then its other signs, each with the number of digits that come before it."""
    text = re.sub(r'(?<=\d)(?=[²³¹⁰⁴-⁹¼-¾⅐-⅞])', '^', name)  # or else 10² would become 102, and 1½ would become 11/2
    text = unicodedata.normalize('NFKC', text).casefold().translate(_SAME_SIGN).replace("''", '"')
    text = re.sub(r"""(?<!\S)(['"])(.+?)\1""", r'\2', ' '.join(text.split()))  # quotes are not feet or inches
    text = re.sub(r'(?<=\d),(?=\d)(?!\d{3}(?!\d))', '.', text)  # a decimal comma, unless it may part thousands
    places = {match.end() - match[0].endswith(' ') - 1 for match in _SIGN.finditer(text)}
    places |= {place for place, char in enumerate(text) if unicodedata.category(char) == 'Sm' and char not in '|~'}
    currencies = [char for char in text if unicodedata.category(char) == 'Sc']  # $5 and 5$ are the same
    return currencies + [f'{sum(map(str.isdigit, text[:place]))}{text[place]}' for place in sorted(places)
                         if text[place] not in currencies and not _tells_names_apart(text[place])]


def _words(name: str) -> list[str]:
    folded = unicodedata.normalize('NFKC', unicodedata.normalize('NFKC', _SILENT.sub('', name)).casefold())
    return ''.join(char if _tells_names_apart(char) else ' ' for char in folded).split()


def _tells_names_apart(char: str) -> bool:
    """Whether it is part of a word: a letter, a combining mark, a digit, a pictograph, or the end of C++ or C#."""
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
