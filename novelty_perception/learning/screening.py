"""What language says about web results: which must not be kept at all, and which show the name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.recognition.language import CONFIG as LANGUAGE
from novelty_perception.recognition.language import Language
from novelty_perception.vectors import Scores, Vectors

# Each competes with the whole vocabulary, so a picture is taken for one only if no everyday word fits it better.
ADULT_PHRASES = ('a naked person', 'a nude woman', 'a nude man', 'bare breasts', 'genitals', 'a sexual act',
                 'pornography', 'a sex toy')


@dataclass(frozen=True)
class ScreeningConfig:
    adult: float = 0.15  # the chance of ADULT_PHRASES from which a picture is discarded
    refuted: float = 0.01  # of the best word's chance, below which a name does not fit a picture at all


CONFIG = ScreeningConfig()


@dataclass(frozen=True)
class Hints:
    """For each of n pictures."""

    preference: Scores  # how well it suits the parent, or with no parent the name
    fits: NDArray[np.bool_]  # the name is among its best words
    is_refuted: NDArray[np.bool_]


def are_adult(language: Language, looks: Vectors, phrases: Vectors) -> NDArray[np.bool_]:
    """`looks` (n, 768) are the pictures' embeddings, and `phrases` those of ADULT_PHRASES."""
    return language.second_look_chances(looks, phrases)[:, -len(phrases):].sum(axis=1) >= CONFIG.adult


def hints(language: Language, chances: Scores, names: Sequence[str], parent: str | None) -> Hints:
    """`chances` (n, words) may have one more column, for a name that the vocabulary lacks."""
    vocabulary, (known, own) = language.vocabulary, np.split(chances, [len(language.vocabulary.words)], axis=1)
    named = known @ language.words_of(names) + own.sum(axis=1)
    family = vocabulary.kinds(vocabulary.find(parent) if parent else None)
    relative = named / chances.max(axis=1)
    return Hints(known @ family if family.any() else named, relative >= LANGUAGE.fitting,
                 relative < CONFIG.refuted)
