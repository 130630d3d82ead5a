"""The words for what a box could be: a tree of nouns, with their text embeddings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from novelty_perception.models.contracts import ASSETS, load_asset
from novelty_perception.names import name_key
from novelty_perception.vectors import Scores, Vectors, unit

WORDS_FILE = ASSETS / 'vocabulary.txt'
EMBEDDINGS_FILE = ASSETS / 'vocabulary.safetensors'
_INDENT = 2


@dataclass(frozen=True)
class Entry:
    """One line of the word list."""

    names: tuple[str, ...]  # the word, then its synonyms
    phrase: str  # the word as the text model reads it
    lineage: tuple[int, ...]  # indices of the words that it is a kind of, broadest first, and then its own
    is_object: bool


def parse_words(text: str) -> list[Entry]:
    """The format is described at the top of WORDS_FILE."""
    entries: list[Entry] = []
    for line in text.splitlines():
        if not line.strip() or line.startswith('#'):
            continue
        depth = (len(line) - len(line.lstrip())) // _INDENT
        broader = entries[-1].lineage[:depth] if depth else ()
        spellings = [part.strip() for part in line.removeprefix('!').split(',')]
        entries.append(Entry(
            tuple(re.sub(r' \(.*\)', '', spelling) for spelling in spellings), re.sub('[()]', '', spellings[0]),
            (*broader, len(entries)), entries[broader[0]].is_object if broader else not line.startswith('!')))
    return entries


def prompt(phrase: str) -> str:
    return f'a photo of {"an" if phrase[0].lower() in "aeiou" else "a"} {phrase}.'


class Vocabulary:
    """A word is its index. The kinds of a word follow it without a gap."""

    def __init__(self, entries: Sequence[Entry], embeddings: Vectors) -> None:
        self.entries, self.embeddings = entries, embeddings  # (words, 768)
        self.words = tuple(entry.names[0] for entry in entries)
        self.roots = np.array([entry.lineage[0] for entry in entries])
        self.spellings = {name: word for word, entry in enumerate(entries) for name in entry.names}
        self._by_key = {name_key(name): word for name, word in self.spellings.items()}
        self._ends = np.zeros(len(entries), np.intp)
        for word, entry in enumerate(entries):
            self._ends[list(entry.lineage)] = word + 1
        self._depths = np.array([(len(entry.lineage) - 1) * entry.is_object for entry in entries], np.float32)

    @staticmethod
    @cache
    def load() -> 'Vocabulary':
        return Vocabulary(parse_words(WORDS_FILE.read_text(encoding='utf-8')),
                          load_asset(EMBEDDINGS_FILE)[0]['embeddings'])

    def find(self, name: str) -> int | None:
        """The word that has this name or synonym. Raises INVALID_NAME."""
        # The spelling comes first, because "glass" and "glasses" share a key.
        return self.spellings.get(name.strip().casefold(), self._by_key.get(name_key(name)))

    def nearest(self, text: Vectors) -> tuple[int, float]:
        """The word most like a text's embedding (768,), and their cosine without what all words share."""
        mean = self.embeddings.mean(axis=0)
        cosines = unit(self.embeddings - mean) @ unit(text - mean)
        return int(cosines.argmax()), float(cosines.max())

    def kinds(self, *words: int | None) -> NDArray[np.bool_]:
        """(words,): these, and all that are kinds of them."""
        chosen = np.zeros(len(self.words), bool)
        for word in words:
            if word is not None:
                chosen[word:self._ends[word]] = True
        return chosen

    def are_related(self, first: int, second: int) -> bool:
        """Whether one is the other or a kind of it."""
        return first in self.entries[second].lineage or second in self.entries[first].lineage

    def parent(self, word: int) -> str | None:
        """Its broadest word, if it is a kind of object."""
        entry = self.entries[word]
        return self.words[entry.lineage[0]] if entry.is_object and len(entry.lineage) > 1 else None

    def guesses(self, chances: Scores, least: float) -> list[str | None]:
        """For each row of `chances` (k, words), the narrowest kind of object that holds `least`, if any does."""
        summed = np.pad(np.cumsum(chances, axis=1), ((0, 0), (1, 0)))
        held = summed[:, self._ends] - summed[:, :-1]
        ranks = (held >= least) * (self._depths + held * (self._depths > 0))
        return [self.words[word] if row[word] else None for row, word in zip(ranks, ranks.argmax(axis=1), strict=True)]
