"""What words say about views: how well each fits a category's name, its photos' words, or a name that was asked for.

A view's *chances* are a softmax over the whole vocabulary, so a name scores well only if no other word fits better.
There are two readers: the language head, for every view, and SigLIP 2 itself, for those that get a second look.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from novelty_perception.models.language_head import LanguageHead
from novelty_perception.recognition.vocabulary import Vocabulary
from novelty_perception.vectors import Scores, Vectors, spread_evenly, unit
from novelty_perception.views import View

Words = NDArray[np.bool_]  # (words,)


@dataclass(frozen=True)
class LanguageConfig:
    fitting: float = 0.1  # of the best word's chance, from which a name fits an example
    second_look_scale: float = 80.0  # logits for each unit of cosine: SigLIP 2's own 113 is too sure of small crops
    weak: float = 0.1  # the quantile of a category's examples that marks a weak one
    worth_saying: float = 0.15  # the chance from which a word is a better title than none
    examples: int = 16  # of a category, that the head reads


CONFIG = LanguageConfig()


@dataclass(frozen=True, eq=False)
class Impression:
    """What one reader makes of a category's examples."""

    trust: float  # 0 to 1: the share of them that its name fits
    typical: float  # their mean chance of that name
    profile: Scores  # (words,): their mean chances
    weak: float  # the `agreement` of a weak one


@dataclass(frozen=True, eq=False)
class Meaning:
    """What language makes of one learned category. It follows from that category alone."""

    words: Words  # its name and aliases, with their kinds
    head: Impression
    second: Impression
    looks: Vectors  # (768,): the direction of its examples' second looks


@dataclass(frozen=True, eq=False)
class Family:
    """What language makes of one parent."""

    new_kinds: Scores  # (words,) from 0 to 1: how far each word would be a new kind of it
    is_named: bool  # its own name fits its children; if not, the words are only those of their broadest kind


@dataclass(frozen=True, eq=False)
class Name:
    """Something that is sought by its name alone."""

    label: str
    parent: str | None
    words: Words  # those that mean it, or a kind of it
    text: Vectors | None = None  # (768,), if the vocabulary lacks it


def log_chance(chances: Scores) -> Scores:
    return np.log(chances + np.float32(1e-3))


def agreement(name: Scores, profile: Scores, trust: Scores | float) -> Scores:
    """How well language takes a view for a category: 0 at best, and about -7 at worst."""
    return trust * log_chance(name) + (1 - trust) * log_chance(profile**2)


class Language:
    def __init__(self, vocabulary: Vocabulary, head: LanguageHead) -> None:
        self.vocabulary, self._head = vocabulary, head
        self._projected = head.project(vocabulary.embeddings)

    @staticmethod
    @cache
    def load(model_id: str) -> 'Language | None':
        """None if no language head is fitted to this feature model."""
        head = LanguageHead.load(model_id)
        return Language(Vocabulary.load(), head) if head else None

    def head_chances(self, embeddings: Vectors, texts: Vectors | None = None) -> Scores:
        """(k, words), from region embeddings; and further columns for `texts` (n, 768)."""
        mapped = self._head(embeddings) / np.float32(self._head.temperature)
        return _chances(mapped, self._projected, None if texts is None else self._head.project(texts))

    def second_look_chances(self, looks: Vectors, texts: Vectors | None = None) -> Scores:
        return _chances(unit(looks) * np.float32(CONFIG.second_look_scale), self.vocabulary.embeddings, texts)

    def centred(self, looks: Vectors) -> Vectors:
        """Second looks without what all pictures share, at unit length."""
        return unit(unit(looks) - self._head.mean_picture)

    def cosines(self, views: Sequence[View], texts: Vectors) -> Scores:
        """(k, n): by how much more than a usual picture each view is like each of the `texts` (n, 768).

        Where a view has had no second look, the head stands in.
        """
        return (self.looks_of(views) @ texts.T) - self._head.mean_picture @ texts.T

    def looks_of(self, views: Sequence[View]) -> Vectors:
        """(k, 768): each view's second look, or else the head's guess at it."""
        looks = np.array([self._head.mean_picture if view.second_look is None else view.second_look for view in views])
        if unread := [row for row, view in enumerate(views) if view.second_look is None]:
            looks[unread] = self._head.restored(self._head(np.array([views[row].embedding for row in unread])))
        return looks

    def words_of(self, names: Sequence[str]) -> Words:
        return self.vocabulary.kinds(*map(self.vocabulary.find, names))

    def meaning(self, names: Sequence[str], embeddings: Vectors, looks: Vectors | None = None) -> Meaning:
        """Of a category with these examples. Where they have had no second `looks`, the head stands in."""
        words = self.words_of(names)
        embeddings = embeddings[spread_evenly(len(embeddings), CONFIG.examples)]
        head = _impression(self.head_chances(embeddings), words)
        second = head if looks is None else _impression(self.second_look_chances(looks), words)
        looks = self._head.restored(self._head(embeddings)) if looks is None else looks
        return Meaning(words, head, second, unit(self.centred(looks).mean(axis=0)))

    def best_guesses(self, views: Sequence[View]) -> list[str | None]:
        """For people to read, so a word need not stand out as it must for a `guess`."""
        if not views:
            return []
        chances = self.head_chances(np.array([view.embedding for view in views]))
        if read := [row for row, view in enumerate(views) if view.second_look is not None]:
            chances[read] = self.second_look_chances(self.looks_of([views[row] for row in read]))
        return self.vocabulary.guesses(chances, CONFIG.worth_saying)

    def contradicts(self, guess: str | None, meaning: Meaning) -> bool:
        """Whether a guess is a word that neither a category's name nor its examples bear."""
        kinds = self.vocabulary.kinds(self.vocabulary.find(guess) if guess else None)
        return bool(guess and not (kinds & meaning.words).any() and meaning.second.profile @ kinds < CONFIG.fitting / 2)

    def parent(self, name: str, embeddings: Vectors) -> str | None:
        """The vocabulary's parent for a name, if its examples are mostly taken for kinds of that parent."""
        word = self.vocabulary.find(name)
        if word is None or (parent := self.vocabulary.parent(word)) is None:
            return None
        fit = max(self.meaning([one], embeddings).head.trust for one in (name, parent))
        return parent if fit > 0.5 else None

    def family(self, parent: str, children: Sequence[Meaning]) -> Family:
        vocabulary, profile = self.vocabulary, np.mean([child.head.profile for child in children], axis=0)
        by_root, named = np.bincount(vocabulary.roots, profile, len(profile)), vocabulary.kinds(vocabulary.find(parent))
        is_named = bool(profile @ named >= by_root.max() / 2)
        words = np.maximum(named, profile / profile.max()) if is_named else (by_root / by_root.max())[vocabulary.roots]
        learned = np.max([child.head.trust * child.words for child in children], axis=0)
        return Family((words * (1 - learned)).astype(np.float32), is_named)


def _chances(scaled: Vectors, words: Vectors, texts: Vectors | None) -> Scores:
    logits = scaled @ words.T
    return softmax(logits if texts is None else np.hstack([logits, scaled @ texts.T]), axis=1)


def _impression(chances: Scores, words: Words) -> Impression:
    named = chances[:, words].sum(axis=1)
    trust = float(np.mean(named >= CONFIG.fitting * chances.max(axis=1)))
    others = (chances.sum(axis=0) - chances).clip(0) / max(1, len(chances) - 1)
    held_out = agreement(named, np.sqrt(chances * others).sum(axis=1), trust)
    # A few examples may all be better than the next photo, so the fewer they are, the further the mark drops.
    weak = np.quantile(held_out, CONFIG.weak) - 1 / (CONFIG.weak * len(chances))
    return Impression(trust, float(named.mean()), chances.mean(axis=0), float(weak))
