"""How much views look like a particular object: by its shape and print, its colours, and its second looks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.recognition.exemplars import Exemplars
from novelty_perception.recognition.language import Language
from novelty_perception.vectors import Scores, Vectors, unit
from novelty_perception.views import View

_SAME_COLOURS = np.float32(0.02)  # how far two views of one thing differ at best; it keeps a logarithm finite


@dataclass(frozen=True, eq=False)
class Appearance:
    """One taught instance."""

    own: Exemplars
    counters: Exemplars | None  # other things in its photos, and its counter-examples
    direction: Vectors  # (D,): of its SVM against those, the rest of its category and the background
    examples: int
    looks: Vectors | None = None  # (n, 768): its examples' second looks


@dataclass(frozen=True)
class AppearanceScores:
    """For k views and i instances, each (k, i)."""

    nearest: Scores  # the cosine with its nearest view
    colour: Scores  # from 0 for nothing in common, to about 4
    svm: Scores
    resemblance: Scores  # the cosine with its nearest second look
    examples: Scores  # the logarithm of their number: the best of many views is nearer by chance
    has_colour: NDArray[np.bool_]
    has_second_look: NDArray[np.bool_]
    counters: Sequence[tuple[Scores, Scores]]  # for each instance, `nearest` and `colour` of each counter (k, c)


def appearance_scores(views: Sequence[View], instances: Sequence[Appearance], context_dims: int,
                      language: Language | None) -> AppearanceScores:
    """The last `context_dims` of an embedding describe the setting, which says nothing of who stands in it."""
    seen, dims = Exemplars.of(views), len(views[0].embedding) - context_dims
    things, looked = unit(seen.embeddings[:, :dims]), np.array([view.second_look is not None for view in views])

    def likeness(kept: Exemplars | None) -> tuple[Scores, Scores]:
        if kept is None:
            return things[:, :0], things[:, :0]
        return things @ unit(kept.embeddings[:, :dims]).T, -np.log(1 + _SAME_COLOURS - seen.colours @ kept.colours.T)

    best = np.array([[each.max(axis=1) for each in likeness(one.own)] for one in instances])
    nearest, colour = best.transpose(1, 2, 0)
    resemblance = np.zeros_like(nearest)
    has_looks = np.array([one.looks is not None and language is not None for one in instances])
    if language and looked.any():
        looks = language.centred(np.array([view.second_look for view in views if view.second_look is not None]))
        for column, one in enumerate(instances):
            if one.looks is not None:
                resemblance[looked, column] = (looks @ language.centred(one.looks).T).max(axis=1)
    return AppearanceScores(
        nearest, colour, things @ unit(np.array([one.direction[:dims] for one in instances])).T, resemblance,
        np.log([[one.examples for one in instances]], dtype=np.float32),
        np.asarray(seen.colours.any(axis=1))[:, None] & np.array([one.own.colours.any() for one in instances]),
        looked[:, None] & has_looks, [likeness(one.counters) for one in instances])
