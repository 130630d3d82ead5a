"""The weights of an answer's score, fitted on whole questions: the best instance against "it is not here"."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from benchmarks.walks import Asked, questions
from novelty_perception.api import Perception
from novelty_perception.memory import scoring
from novelty_perception.memory.instances import Instance
from novelty_perception.recognition.decision import Terms, Weights, weighted_sum
from novelty_perception.recognition.recognizer import Recognizer
from novelty_perception.recognition.word_scores import WordScorer
from tools.fit_map.regression import Cases, logistic, named

WRONG = 0.04  # the share of questions that may get a wrong first answer
PRECISION = 0.85  # the share of all answers that must be true
_PENALTY = 5e-4  # on the square of each weight, for each question
_ANSWERS = 12  # of a question, on which the rivalry is fitted
# On other rooms than these, a term that counts the wrong way round would only mislead.
_BOUNDS = {'named': (None, None), 'learned': (None, None)}


@dataclass(frozen=True)
class Episode:
    """One question to one map, with a row for each pair of an instance and a category that would answer it."""

    asked: Asked
    terms: Terms  # each (n,)
    instances: Sequence[Instance]
    is_right: NDArray[np.bool_]
    size: int  # the map's confirmed instances


def episodes(walk: str, instances: Sequence[Instance], interpreter: Perception,
             recognizer: Recognizer, *, only_learned: bool = False) -> Iterator[Episode]:
    """The `interpreter` has language, so that "television" means the category "monitor" for every recognizer."""
    learned = scoring.score(recognizer, instances)
    for asked in questions(walk, 'noun'):
        question = interpreter.question(asked.phrase)
        if question.name and (only_learned or not recognizer.language):
            continue
        asking = recognizer.asking([question.name] if question.name else [])
        scored = scoring.score(asking, instances) if question.name else learned
        chosen = np.broadcast_to(np.isin(asking.categories, question.wanted), scored.terms['decision'].shape)
        if rows := [instances[row] for row in np.nonzero(chosen)[0]]:
            yield Episode(asked, Cases.of(scored.terms, chosen, False).terms, rows, asked.is_met(_places(rows)),
                          sum(one.is_confirmed for one in instances))


def with_nonsense_names(recognizer: Recognizer) -> Recognizer:
    """As if the names of its categories said nothing of their examples."""
    members = tuple(replace(one, meaning=replace(one.meaning, head=replace(one.meaning.head, trust=0.0),
                                                 second=replace(one.meaning.second, trust=0.0)))
                    for one in recognizer.members)
    words = WordScorer(recognizer.language, [one.meaning for one in members], recognizer.words.families)
    return replace(recognizer, members=members, words=words)


def fit(asked: Sequence[Episode]) -> tuple[Weights, float]:
    """The weights of a score, and its threshold."""
    ranking = _ranking(asked)
    logits = [weighted_sum(one.terms, ranking) for one in asked]
    best = np.array([own.max() for own in logits])
    is_right = np.array([one.is_right[own.argmax()] for one, own in zip(asked, logits, strict=True)])
    # Scaled so that the best answer's score is the chance that it is right.
    scale, shift = logistic([Cases({'best': best}, is_right)]).values()
    weights = named(list(ranking)[:-1], scale * np.array(list(ranking.values())) + np.eye(len(ranking))[-1] * shift)
    leeway = _leeway(asked)
    wrong = np.sort(np.r_[(scale * best + shift - leeway)[~is_right], np.zeros(len(asked))])[::-1]
    return weights, round(float(wrong[int(WRONG * len(asked))]), 3)


def fit_later(asked: Sequence[Episode], weights: Weights, threshold: float) -> tuple[Weights, float]:
    """The weights of the rivalry, and the lowest logit from 0 up at which the complete nouns are precise enough."""
    lists = [(one, leeway, own) for one, leeway in zip(asked, _leeway(asked), strict=True)
             if one.asked.answers and (own := _listed(one, weights, max(0, threshold + leeway)))]
    rivalry = logistic([replace(Cases.of(own.terms, own.counts, own.is_true), offsets=own.logits[own.counts])
                        for *_, own in lists], has_bias=False, at_most=0)
    rows = [row for one, leeway, own in lists if one.asked.is_complete for row in zip(
        np.r_[np.inf, (own.logits + weighted_sum(own.terms, rivalry) - leeway)[1:]], own.is_true, own.is_false,
        strict=True)]
    logits, is_true, is_false = np.array(sorted(rows, reverse=True)).T
    is_precise = np.cumsum(is_true) >= PRECISION * np.cumsum(is_true + is_false)
    later = np.isfinite(logits)
    return rivalry, round(max(0.0, float(logits[is_precise & later].min(initial=logits[later].max()))), 3)


def _leeway(asked: Sequence[Episode]) -> NDArray[np.float64]:
    """Up to 0: what each map's size adds to a threshold, as in `MapWeights.threshold`."""
    sizes = np.array([one.size for one in asked])
    return np.log(sizes / sizes.max())


def _ranking(asked: Sequence[Episode]) -> Weights:
    """A softmax over each question's rows and "none"."""
    names = list(asked[0].terms)
    cases = [(np.column_stack([*map(one.terms.get, names), np.ones(len(one.is_right))]).astype(np.float64),
              np.r_[one.is_right, not one.asked.answers])
             for one in asked if one.is_right.any() or not one.asked.answers]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        penalised = np.r_[weights[:-1], 0] * len(cases) * _PENALTY
        total, gradient = penalised @ weights, 2 * penalised
        for table, is_right in cases:
            chances = softmax(np.r_[table @ weights, 0])
            right = chances * is_right + 1e-300
            total, gradient = total - np.log(right.sum()), gradient + (chances - right / right.sum())[:-1] @ table
        return total, gradient

    bounds = [*(_BOUNDS.get(name, (0, None)) for name in names), (None, None)]
    return named(names, minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x)


@dataclass(frozen=True)
class _Listed:
    """The rows of an episode that pass the threshold, best first."""

    logits: NDArray[np.float32]
    terms: Terms  # of their rivalry
    is_true: NDArray[np.bool_]
    is_false: NDArray[np.bool_]

    @property
    def counts(self) -> NDArray[np.bool_]:
        """The later answers that are true or false."""
        return (self.is_true | self.is_false) & (np.arange(len(self.logits)) > 0)


def _listed(episode: Episode, weights: Weights, threshold: float) -> _Listed | None:
    logits = weighted_sum(episode.terms, weights)
    rows = np.argsort(-logits)[:min(_ANSWERS, (logits >= threshold).sum())]
    if not (instances := [episode.instances[row] for row in rows]):
        return None
    return _Listed(logits[rows], scoring.rivalry_terms(logits[rows], instances),
                   *episode.asked.matched(_places(instances)))


def _places(instances: Sequence[Instance]) -> NDArray[np.float64]:
    return np.array([one.extent.centre for one in instances])
