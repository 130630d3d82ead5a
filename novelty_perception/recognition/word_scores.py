"""Language's scores for a batch of views, against one set of categories, parents and names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from novelty_perception.recognition.language import CONFIG, Family, Impression, Language, Meaning, Name, agreement
from novelty_perception.vectors import Scores, Vectors
from novelty_perception.views import View

_STANDS_OUT = 0.45  # the chance from which a word is a guess, and from which a name is trusted in full


@dataclass(frozen=True)
class WordScores:
    """One reader's, for k views, m categories and n names. Chances run from 0 to 1."""

    name: Scores  # (k, m): the chance of each category's words
    profile: Scores  # (k, m): the Bhattacharyya coefficient with each category's profile
    relative: Scores  # (k, m): `name` over that of the category's examples
    trust: Scores  # (k, m): in each category's name; less, if the reader cannot tell it from its neighbours
    surplus: Scores  # (k, m): by how much the view's `agreement` passes that of a weak example
    new_kind: Scores  # (k, parents): the chance of each parent's family, but for its learned children
    asked: Scores  # (k, n): the chance of each Name


@dataclass(frozen=True)
class LanguageScores:
    head: WordScores
    best: WordScores  # the second look's, for the views that have one
    has_second_look: NDArray[np.bool_]  # (k,)
    resemblance: Scores  # (k, m): the cosine of a second look with each category's
    covers: NDArray[np.bool_]  # (n, m): the category is a kind of the name
    is_named_family: NDArray[np.bool_]  # (parents,): its own name fits its children
    names_a_new_kind: NDArray[np.bool_]  # (k, parents): words under the parent's own name stand out
    guesses: Sequence[str | None]


class WordScorer:
    def __init__(self, language: Language, meanings: Sequence[Meaning], families: Sequence[Family],
                 names: Sequence[Name] = ()) -> None:
        self.language, self._meanings, self.families = language, meanings, families
        size, dimensions = language.vocabulary.embeddings.shape
        self._words = _stacked([one.words for one in meanings], size)
        self._new_kinds = _stacked([one.new_kinds for one in families], size)
        self._is_named = np.array([one.is_named for one in families], bool)
        self._head = _Impressions([one.head for one in meanings], size)
        self._second = _Impressions([one.second for one in meanings], size)
        self._looks = _stacked([one.looks for one in meanings], dimensions)
        self._asked = _stacked([name.words for name in names], size)
        self._with_text = [column for column, name in enumerate(names) if name.text is not None]
        self._texts = np.array([names[column].text for column in self._with_text]) if self._with_text else None
        self._covers = (self._asked @ self._words.T == self._words.sum(axis=1)) & (self._head.trust > 0.5)

    def asking(self, names: Sequence[Name]) -> 'WordScorer':
        return WordScorer(self.language, self._meanings, self.families, names)

    def __call__(self, views: Sequence[View]) -> LanguageScores:
        chances = self.language.head_chances(np.array([view.embedding for view in views]), self._texts)
        head = best = self._scores(chances, self._head)
        looked, resemblance = np.array([view.second_look is not None for view in views]), np.zeros_like(head.name)
        if looked.any():
            looks = np.array([view.second_look for view in views if view.second_look is not None])
            chances[looked] = self.language.second_look_chances(looks, self._texts)
            resemblance[looked] = self.language.centred(looks) @ self._looks.T
            best = WordScores(*(own.copy() for own in vars(head).values()))
            for key, own in vars(self._scores(chances[looked], self._second)).items():
                getattr(best, key)[looked] = own
        guesses = self.language.vocabulary.guesses(chances[:, :self._words.shape[1]], _STANDS_OUT)
        return LanguageScores(head, best, looked, resemblance, self._covers, self._is_named,
                              (best.new_kind >= _STANDS_OUT) & self._is_named, guesses)

    def _scores(self, chances: Scores, impressions: '_Impressions') -> WordScores:
        chances, of_texts = np.split(chances, [self._words.shape[1]], axis=1)
        name, profile, asked = chances @ self._words.T, np.sqrt(chances) @ impressions.roots.T, chances @ self._asked.T
        asked[:, self._with_text] += of_texts
        trust = impressions.trust * (impressions.typical / _STANDS_OUT).clip(max=1)
        return WordScores(name, profile, name / impressions.typical.clip(CONFIG.fitting),
                          np.broadcast_to(trust, name.shape),
                          agreement(name, profile, impressions.trust) - impressions.weak,
                          chances @ self._new_kinds.T, asked)


class _Impressions:
    def __init__(self, each: Sequence[Impression], size: int) -> None:
        self.roots = np.sqrt(_stacked([one.profile for one in each], size))
        self.trust, self.typical, self.weak = _stacked([(one.trust, one.typical, one.weak) for one in each], 3).T


def _stacked(rows: Sequence[ArrayLike], width: int) -> Vectors:
    return np.array(rows, np.float32).reshape(-1, width)
