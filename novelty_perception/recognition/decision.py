"""The one decision: scores to Known, Unknown or Background, for photos, boxes, tracks and instances alike.

A view is Known when two things hold. Its *logit* says that it is one whole object of its nearest category, and not
clutter; and that category's SVM and codebook *accept* it, so that it is no new sibling. A whole photo is taken to show
one thing, so acceptance alone decides it.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from novelty_perception.models.contracts import ASSETS, model_family
from novelty_perception.recognition.schemes import Level, Scheme
from novelty_perception.results import Verdict
from novelty_perception.vectors import Scores
from novelty_perception.views import PHOTO

Terms = dict[str, Scores]  # each (k, m) or (k, 1)
Weights = Mapping[str, float]  # by term; `bias` puts the threshold at a logit of zero

_LEAST_EVIDENCE = 0.02  # keeps its logarithm finite


@dataclass(frozen=True)
class DecisionConfig:
    """The values that no labelled data set here can fit."""

    codebook_veto: float = 0.2  # evidence below which a codebook overrules its child's SVM
    margin_gain: float = 8.0  # logits for each unit of margin, in a photo's score
    lag_gain: float = 10.0  # logits for each unit of likeness that a category trails the nearest by, in a photo
    likely_parent: float = 0.2  # evidence from which the nearest category's parent is a Background thing's likely one
    unsupported: float = 1.5  # the most logits that a text detector takes away, since a name may mean nothing to it


CONFIG = DecisionConfig()


@dataclass(frozen=True)
class DecisionModel:
    """What `python -m tools.fit_decision` fits for one feature model and its box head."""

    fitted_for: str  # the model id, and the digest of each head
    known: Weights
    known_with_text_detector: Weights
    unknown: Weights
    allowance: float  # the margin that a view in pure clutter may lack; less, the more it is framed like a photo

    @staticmethod
    def path(model_id: str) -> Path:
        return ASSETS / f'decision_{model_family(model_id)}.json'

    @classmethod
    def load(cls, path: Path) -> 'DecisionModel':
        return cls(**json.loads(path.read_text()))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + '\n')


@dataclass(frozen=True)
class Evidence:
    """All that is known about k views, for m categories."""

    parents: Level
    children: Level
    codebook: Scores  # (k,): the evidence of the nearest child's codebook
    objectness: Scores  # (k,), as in View
    framing: Scores  # (k,)
    pixels: Scores  # (k,)
    text_scores: Scores | None = None  # (k, m) from 0 to 1: a text detector's, for the categories' names

    @property
    def nearest(self) -> NDArray[np.intp]:
        return self.children.likeness.argmax(axis=1)

    def known_terms(self) -> Terms:
        likeness = self.children.likeness
        terms = {'evidence': _log(self.children.evidence.clip(_LEAST_EVIDENCE)),
                 'lag': likeness.max(axis=1, keepdims=True) - likeness, 'objectness': _log(self.objectness)[:, None]}
        return terms if self.text_scores is None else terms | {'text': _log(self.text_scores)}

    def unknown_terms(self) -> Terms:
        return {'margin': self.parents.margin, 'objectness': _log(self.objectness)[:, None],
                'framing': self.framing[:, None]}


@dataclass(frozen=True)
class Decisions:
    """For k views. `child` and `parent` are the nearest, whatever the verdict."""

    verdict: NDArray[np.int_]
    child: NDArray[np.intp]
    parent: NDArray[np.intp]
    logit: Scores  # (k,): the confidence in the verdict, from 0 up
    category_logits: Scores  # (k, m): that the view is one whole object of each category
    is_near_child: NDArray[np.bool_]  # (k,): it resembles its nearest category, if too little for a verdict


def decide(evidence: Evidence, scheme: Scheme, model: DecisionModel, config: DecisionConfig = CONFIG) -> Decisions:
    rows, child, is_photo = np.arange(len(evidence.framing)), evidence.nearest, evidence.framing >= PHOTO
    # A thing in a frame is smaller, dimmer and more hidden than in its example photos.
    margin = evidence.children.margin[rows, child] + model.allowance * (PHOTO - evidence.framing.clip(0))
    if scheme.calibrated:
        margin = np.minimum(margin, evidence.codebook - config.codebook_veto)
    terms = evidence.known_terms()
    logits = weighted_sum(terms, model.known)
    if evidence.text_scores is not None:
        logits = np.maximum(weighted_sum(terms, model.known_with_text_detector), logits - config.unsupported)
    logits[is_photo] = config.margin_gain * margin[is_photo, None] - config.lag_gain * terms['lag'][is_photo]
    own = logits[rows, child]

    prediction = scheme.decide(evidence.parents, child, (margin >= 0) & (own >= 0))
    inside = config.margin_gain * evidence.parents.margin[rows, prediction.parent]
    of_parent = weighted_sum(evidence.unknown_terms(), model.unknown)[rows, prediction.parent]
    of_parent = np.where(is_photo, np.minimum(inside, np.abs(own)).clip(0), np.maximum(of_parent, own))
    verdict = np.where((prediction.verdict == Verdict.UNKNOWN) & (of_parent < 0), Verdict.BACKGROUND,
                       prediction.verdict)
    of_background = -np.where(is_photo, np.maximum(inside, own), own).clip(max=0)
    return Decisions(verdict, child, prediction.parent, np.choose(verdict, [of_background, of_parent, own]), logits,
                     evidence.children.evidence[rows, child] >= config.likely_parent)


def weighted_sum(terms: Terms, weights: Weights) -> Scores:
    total = sum(np.float32(weight) * terms[name] for name, weight in weights.items() if name != 'bias')
    return np.asarray(total + np.float32(weights['bias']))


def _log(scores: Scores) -> Scores:
    return np.log(scores + np.float32(1e-3))
