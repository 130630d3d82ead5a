"""The one decision: scores to Known, Unknown or Background, for photos, boxes, tracks and instances alike.

A view is Known when two things hold. Its *logit* says that it is one whole object of its nearest category, and not
clutter; and that category's SVM and codebook *accept* it, so that it is no new sibling. A whole photo is taken to show
one thing, so acceptance alone decides it. A name that was asked for has no SVM, so its logit alone decides.
So does that of a taught instance, which has the last word: my mug is more than a mug.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from novelty_perception.models.contracts import ASSETS, model_family
from novelty_perception.recognition.appearance import AppearanceScores
from novelty_perception.recognition.language import log_chance
from novelty_perception.recognition.schemes import Level, Scheme
from novelty_perception.recognition.word_scores import LanguageScores
from novelty_perception.results import Verdict
from novelty_perception.vectors import Scores
from novelty_perception.views import PHOTO

Terms = dict[str, Scores]  # each (k, m) or (k, 1)
Weights = Mapping[str, float]  # by term; `bias` puts the threshold at a logit of zero
Basis = Literal['photos', 'photos and words', 'photos and name', 'name']  # what a logit rests on

SECOND_LOOK = ', with a second look'  # after a Basis, in the key of the weights for views that have had one
COLOUR_LIMIT = 'instance at most'
_WORD_TERMS = {'photos': (), 'photos and words': ('profile',), 'photos and name': ('relative', 'profile'),
               'name': ('asked',)}  # fields of WordScores
_LEAST_EVIDENCE = 0.02  # keeps its logarithm finite


@dataclass(frozen=True)
class DecisionConfig:
    """The values that no labelled data set here can fit."""

    codebook_veto: float = 0.2  # evidence below which a codebook overrules its child's SVM
    margin_gain: float = 8.0  # logits for each unit of margin, in a photo's score
    lag_gain: float = 10.0  # logits for each unit of likeness that a category trails the nearest by, in a photo
    likely_parent: float = 0.2  # evidence from which the nearest category's parent is a Background thing's likely one
    counter_gain: float = 40.0  # the most logits for each unit of cosine by which an example beats a counter-example
    twin: float = 3.0  # logit from which another thing cannot be told from an instance
    even_examples: float = 8.0  # at which words weigh as much as photos alone: fewer mostly show one particular thing
    word_gain: float = 0.06  # margin for each unit by which a log chance passes its mark
    identity_gain: float = 0.1  # the same, in a codebook's score
    plainly_named: float = 0.25  # chance of its name past which a view gains margin: a cat on its back is a cat
    family_mark: float = 0.15  # the chance of a parent's new kinds at which language neither helps nor hinders it


CONFIG = DecisionConfig()


@dataclass(frozen=True)
class DecisionModel:
    """What `python -m tools.fit_decision` fits for one feature model and its heads."""

    fitted_for: str  # the model id, and the digest of each head
    weights: Mapping[str, Weights]  # by Basis, `unknown`, `unknown with words`, `instance_key` and COLOUR_LIMIT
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
    """All that is known about k views, for m categories, n names and i instances."""

    parents: Level
    children: Level
    codebook: Callable[[NDArray[np.intp]], Scores]  # for one child of each view (k,), its codebook's evidence (k,)
    objectness: Scores  # (k,), as in View
    framing: Scores  # (k,)
    examples: Scores  # (m,): how many different views each category was learned from
    language: LanguageScores | None = None
    instances: AppearanceScores | None = None
    lead: Scores | None = None  # (k, m): the cosine by which its examples are nearer than its counter-examples
    offsets: Scores | None = None  # (m + n + i,): the logit of each one's own threshold

    @property
    def lag(self) -> Scores:
        """(k, m): the likeness by which each category trails the nearest."""
        return self.children.likeness.max(axis=1, keepdims=True, initial=-np.inf) - self.children.likeness

    def terms(self, basis: Basis, *, second_look: bool = False) -> Terms:
        terms, words = {'objectness': log_chance(self.objectness)[:, None]}, self.language
        if basis != 'name':
            terms |= {'evidence': log_chance(self.children.evidence.clip(_LEAST_EVIDENCE)), 'lag': self.lag}
        if words is None:
            return terms
        for key in _WORD_TERMS[basis]:
            # The head knows everyday kinds best, and SigLIP 2 rare ones. Neither's ignorance may veto the other.
            chances = getattr(words.head, key)
            terms[key] = log_chance((chances + getattr(words.best, key)) / 2 if second_look else chances)
        return terms | {'resemblance': words.resemblance} if second_look and basis != 'name' else terms

    def instance_terms(self, *, colour: bool, second_look: bool) -> Terms:
        names = 'nearest', 'svm', 'examples', *['colour'] * colour, *['resemblance'] * second_look
        return {'objectness': log_chance(self.objectness)[:, None]} | {name: getattr(self.instances, name)
                                                                      for name in names}

    def limited(self, logits: Scores, config: DecisionConfig) -> Scores:
        """The categories' logits (k, m), as their own thresholds and counter-examples leave them."""
        logits = logits if self.offsets is None else logits - self.offsets[:logits.shape[1]]
        return logits if self.lead is None else np.minimum(logits, np.float32(config.counter_gain) * self.lead)

    def unknown_terms(self, *, words: bool) -> Terms:
        terms = {'objectness': log_chance(self.objectness)[:, None], 'framing': self.framing[:, None]}
        if words and self.language:
            return terms | {'new kind': log_chance(self.language.best.new_kind)}
        return terms | {'margin': self.parents.margin}


@dataclass(frozen=True)
class Decisions:
    """For k views. `child` and `parent` are the nearest, whatever the verdict."""

    verdict: NDArray[np.int_]
    child: NDArray[np.intp]  # a column of `category_logits`; -1 if there is none
    parent: NDArray[np.intp]
    logit: Scores  # (k,): the confidence in the verdict, from 0 up
    category_logits: Scores  # (k, m + n + i): that the view is one whole object of each category, name and instance
    is_near_child: NDArray[np.bool_]  # (k,): it resembles its nearest category, if too little for a verdict


def decide(evidence: Evidence, scheme: Scheme | None, model: DecisionModel,
           config: DecisionConfig = CONFIG, logits: Scores | None = None) -> Decisions:
    """`scheme` is None if nothing has been learned. The map gives `logits` of its own in place of `category_logits`."""
    logits = category_logits(evidence, model, config) if logits is None else logits
    count = len(evidence.framing)
    if scheme:
        decisions = _by_photos(evidence, logits, scheme, model, config)
    else:
        none = np.full(count, -1)
        decisions = Decisions(np.full(count, Verdict.BACKGROUND), none, none, np.full(count, np.inf, np.float32),
                              logits, np.zeros(count, bool))
    if evidence.language and len(covers := evidence.language.covers):
        decisions = _by_name(decisions, covers)
    if evidence.instances:
        first = logits.shape[1] - evidence.instances.nearest.shape[1]
        decisions = _overruled(decisions, first, logits[:, first:])
    return decisions


def category_logits(evidence: Evidence, model: DecisionModel, config: DecisionConfig = CONFIG) -> Scores:
    """(k, m + n + i). A category's name counts as far as its own examples bear it out."""
    words = evidence.language

    def on(basis: Basis) -> Scores:
        logits = weighted_sum(evidence.terms(basis), model.weights[basis])
        if words and words.has_second_look.any():
            closer = weighted_sum(evidence.terms(basis, second_look=True), model.weights[basis + SECOND_LOOK])
            return np.where(words.has_second_look[:, None], closer, logits)
        return logits

    logits = on('photos')
    if words:
        with_words = words.best.trust * on('photos and name') + (1 - words.best.trust) * on('photos and words')
        logits += word_shares(evidence, config) * (with_words - logits)
    return np.hstack([evidence.limited(logits, config), *([on('name')] if words else []),
                      *([instance_logits(evidence, model)] if evidence.instances else [])])


def instance_key(*, colour: bool, second_look: bool) -> str:
    return 'instance' + ' in colour' * colour + SECOND_LOOK * second_look


def instance_logits(evidence: Evidence, model: DecisionModel, *, alone: bool = False) -> Scores:
    """(k, i). A view that is nearer to one of an instance's counter-examples is not that instance.

    Unless each is judged `alone`, the one that fits best lowers the others.
    """
    scores = evidence.instances
    assert scores
    logits = np.zeros_like(scores.nearest)
    for colour, second_look in product((False, True), repeat=2):
        if (cells := (scores.has_colour == colour) & (scores.has_second_look == second_look)).any():
            terms = evidence.instance_terms(colour=colour, second_look=second_look)
            key = instance_key(colour=colour, second_look=second_look)
            logits[cells] = weighted_sum(terms, model.weights[key])[cells]
    if evidence.offsets is not None:
        logits -= evidence.offsets[-logits.shape[1]:]
    lag = 0 if alone else logits.max(axis=1, keepdims=True) - logits
    weights = model.weights[instance_key(colour=True, second_look=False)]
    of_shape, of_colour = weights.get('nearest', 0) + weights.get('svm', 0), weights.get('colour', 0)
    lead = of_shape * scores.nearest + of_colour * scores.colour - np.column_stack([
        (of_shape * nearest + of_colour * colour).max(axis=1, initial=-np.inf) for nearest, colour in scores.counters])
    # Shape cannot make up for another colour, so that is no term of the sum, but a limit to it.
    limit = np.where(scores.has_colour, weighted_sum({'colour': scores.colour}, model.weights[COLOUR_LIMIT]), np.inf)
    return np.minimum(logits - lag, np.minimum(lead, limit)).astype(np.float32)


def word_shares(evidence: Evidence, config: DecisionConfig = CONFIG) -> Scores:
    """(m,): how much of each category's logit comes from the weights that have words."""
    return evidence.examples**2 / (evidence.examples**2 + np.float32(config.even_examples**2))


def margins(evidence: Evidence, child: NDArray[np.intp], scheme: Scheme, config: DecisionConfig = CONFIG) -> Scores:
    """(k,): how far one child of each view accepts it as a photo: its SVM, shifted by its words, and its codebook."""
    cells, words = (np.arange(len(child)), child), evidence.language
    margin = evidence.children.margin[cells]
    if words:  # twins share their words, so only a name can speak for a category, though any word can speak against it
        surplus = words.best.surplus[cells]
        trust, plain = words.best.trust[cells], (words.best.name[cells] - np.float32(config.plainly_named)).clip(0)
        margin = margin + np.float32(config.word_gain) * np.minimum(surplus, trust * surplus) + trust * plain
    return np.minimum(margin, evidence.codebook(child) - config.codebook_veto) if scheme.calibrated else margin


def identity_score(codebook_score: float, surplus: float, config: DecisionConfig = CONFIG) -> float:
    """"Is this A?", from 0 to 1: A's codebook, shifted by how much better its words fit than on a weak example."""
    return float(np.clip(codebook_score + config.identity_gain * surplus, 0, 1))


def weighted_sum(terms: Terms, weights: Weights) -> Scores:
    total = sum(np.float32(weight) * terms[name] for name, weight in weights.items() if name != 'bias')
    return np.asarray(total + np.float32(weights['bias']))


def _by_photos(evidence: Evidence, logits: Scores, scheme: Scheme, model: DecisionModel,
               config: DecisionConfig) -> Decisions:
    rows, is_photo = np.arange(len(evidence.framing)), evidence.framing >= PHOTO
    lag, learned = evidence.lag, logits[:, :evidence.children.margin.shape[1]]
    child = np.where(is_photo, lag.argmin(axis=1), learned.argmax(axis=1))
    # A thing in a frame is smaller, dimmer and more hidden than in its example photos.
    margin = margins(evidence, child, scheme, config) + model.allowance * (PHOTO - evidence.framing.clip(0))
    as_photo = evidence.limited(config.margin_gain * margin[:, None] - config.lag_gain * lag, config)
    learned[is_photo] = as_photo[is_photo]
    if evidence.offsets is not None:
        margin = margin - evidence.offsets[child] / config.margin_gain
    own, parents = learned[rows, child], evidence.parents
    accepted = (margin >= 0) & (own >= 0)
    words = evidence.language
    of_parents = weighted_sum(evidence.unknown_terms(words=bool(words)),
                              model.weights['unknown with words' if words else 'unknown'])
    if words:
        open_to_words = ~accepted[:, None] & scheme.is_real_parent_
        shift = open_to_words * np.float32(config.word_gain) * log_chance(words.best.new_kind / config.family_mark)
        # Words cannot tell where a parent ends whose name they do not know, so there they cannot widen it.
        shift = np.where(words.is_named_family, shift, shift.clip(max=0))
        # A family's SVM has seen only its learned children, and a word knows that a tram is a vehicle too.
        vouched = open_to_words & words.names_a_new_kind
        parents = replace(parents, likeness=parents.likeness + shift + vouched,
                          margin=np.maximum(parents.margin + shift, np.where(vouched, shift, -np.inf)))

    prediction = scheme.decide(parents, child, accepted)
    inside = config.margin_gain * parents.margin[rows, prediction.parent]
    of_parent = of_parents[rows, prediction.parent]
    of_parent = np.where(is_photo, np.minimum(inside, np.abs(own)).clip(0), np.maximum(of_parent, own))
    verdict = np.where((prediction.verdict == Verdict.UNKNOWN) & (of_parent < 0), Verdict.BACKGROUND,
                       prediction.verdict)
    of_background = -np.where(is_photo, np.maximum(inside, own), own).clip(max=0)
    return Decisions(verdict, child, prediction.parent, np.choose(verdict, [of_background, of_parent, own]), logits,
                     evidence.children.evidence[rows, child] >= config.likely_parent)


def _by_name(decisions: Decisions, covers: NDArray[np.bool_]) -> Decisions:
    """A name that passes is the verdict, unless the view is Known as a learned kind of that name."""
    names, learned = covers.shape
    logits, known = decisions.category_logits[:, learned:learned + names].copy(), decisions.verdict == Verdict.KNOWN
    logits[known] = np.where(covers.T[decisions.child[known]], -np.inf, logits[known])
    return _overruled(decisions, learned, logits)


def _overruled(decisions: Decisions, first: int, logits: Scores) -> Decisions:
    """Where one of these logits passes, it is the verdict. They stand for the columns from `first` on."""
    best = logits.max(axis=1)
    doubt = np.where(decisions.verdict == Verdict.BACKGROUND, np.minimum(decisions.logit, -best), decisions.logit)
    return replace(decisions, verdict=np.where(best >= 0, Verdict.KNOWN, decisions.verdict),
                   child=np.where(best >= 0, first + logits.argmax(axis=1), decisions.child),
                   logit=np.where(best >= 0, best, doubt))
