"""The five arrangements of SVMs in Coppi et al., behind one scikit-learn style interface."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from novelty_perception.models.contracts import SAME_VIEW, Background
from novelty_perception.recognition import calibration
from novelty_perception.recognition.calibration import Scale
from novelty_perception.recognition.svm import CONFIG as SVM
from novelty_perception.recognition.svm import fit_binary, fit_one_class
from novelty_perception.results import Verdict
from novelty_perception.vectors import Vectors, spread_evenly, unit


@dataclass(frozen=True)
class SchemeConfig:
    """These keep the cost of one SVM, and the number of SVMs that a new category disturbs, the same in any store."""

    nearest_siblings: int = 12  # categories
    nearest_strangers: int = 6  # categories
    most_rows: int = 360  # examples on each side of an SVM, besides the background


CONFIG = SchemeConfig()


@dataclass(frozen=True, eq=False)
class Child:
    """One category's training data."""

    parent: str
    embeddings: Vectors  # (n, D), unit length
    filtered: float = 0.0  # the share of its examples that were dropped as outliers
    has_parent: bool = True  # if not, `parent` is its own name, and takes in nothing that the child does not accept
    lineage: tuple[str, ...] = ()  # its key, then those of the categories that it is a kind of

    def includes(self, other: 'Child') -> bool:
        """Whether the other is this one or a kind of it, and so no negative for it."""
        return other is self or bool(self.lineage and self.lineage[0] in other.lineage)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.embeddings.tobytes() + repr((self.parent, self.filtered)).encode()).digest()

    @cached_property
    def mean(self) -> Vectors:
        return unit(self.embeddings.mean(axis=0))

    @cached_property
    def distinct(self) -> float:
        """How many different views the examples amount to: a burst of one scene is worth one photo."""
        return float((1 / ((self.embeddings @ self.embeddings.T > SAME_VIEW).sum(axis=1).clip(1))).sum())


@dataclass(frozen=True)
class Arrangement:
    parents: Literal['binary', 'one-class', 'flat']
    children: Literal['siblings', 'all', 'one-class']  # what a child is trained against


ARRANGEMENTS = {
    'b-svms': Arrangement('binary', 'siblings'),
    'oc-svms': Arrangement('one-class', 'one-class'),
    'b/oc-svms': Arrangement('binary', 'one-class'),
    'flat': Arrangement('flat', 'all'),
    'b-svms/flat': Arrangement('binary', 'all'),
}


@dataclass(frozen=True)
class Level:
    """Scores of k embeddings by the m SVMs of one level, each (k, m)."""

    likeness: NDArray[np.float32]  # above the background's level; it ranks the SVMs
    evidence: NDArray[np.float32]  # 0 for the background, 1 for a typical example
    margin: NDArray[np.float32]  # in units of evidence; accepted from 0 up


@dataclass(frozen=True)
class Prediction:
    """For each of k embeddings. `child` and `parent` are the nearest, whatever the verdict."""

    verdict: NDArray[np.int_]
    child: NDArray[np.intp]  # index into the fitted children
    parent: NDArray[np.intp]  # index into `parents_`


@dataclass(frozen=True, eq=False)
class Trained:
    direction: Vectors  # (D,): an embedding's score is its product with this
    scale: Scale


class _Bank:
    """The SVMs of one level, stacked. `sensitivity` acts here and nowhere else: it takes evidence off every score."""

    def __init__(self, trained: Sequence[Trained], sensitivity: float) -> None:
        self._directions = np.array([one.direction for one in trained]).T
        self._floor, self._threshold, self._span, self._shift = np.array(
            [(one.scale.floor, one.scale.threshold, one.scale.span, one.scale.shift(sensitivity)) for one in trained],
            np.float32).T

    def __call__(self, embeddings: Vectors) -> Level:
        scores = embeddings @ self._directions
        shifted = scores - self._shift
        return Level(scores - self._floor, (shifted - self._floor) / self._span,
                     (shifted - self._threshold) / self._span)


@dataclass(frozen=True)
class _Task:
    """Everything that one SVM is trained on. Equal tasks give equal SVMs."""

    level: Literal['parent', 'child']
    positives: tuple[Child, ...]
    rivals: tuple[Child, ...] = ()
    against_background: bool = False
    one_class: bool = False

    def digest(self, options: object) -> bytes:
        shape = repr((options, self.level, len(self.positives), self.against_background, self.one_class)).encode()
        return hashlib.sha256(b''.join([shape, *(child.digest for child in self.positives + self.rivals)])).digest()


class Scheme:
    """Parent and child SVMs. With `reject_background` off, every embedding is taken to belong to some parent."""

    def __init__(self, name: str, background: Background, kinship: float, *, sensitivity: float = 0.5,
                 calibrated: bool = True, reject_background: bool = True) -> None:
        self.arrangement = ARRANGEMENTS[name]
        self.kinship, self._gains = kinship, _gains(background)
        self._background = {level: background.embeddings * gain for level, gain in self._gains.items()}
        self.sensitivity, self.calibrated, self.reject_background = sensitivity, calibrated, reject_background

    def fit(self, children: Sequence[Child], reuse: Mapping[bytes, Trained] | None = None) -> 'Scheme':
        """Train on one or more children. `reuse` is an earlier `trained_` on the same background."""
        self.parents_ = tuple(sorted({child.parent for child in children}))
        self.parent_of_ = np.array([self.parents_.index(child.parent) for child in children])
        means = np.array([child.mean for child in children])
        likeness = means @ means.T
        families = [np.flatnonzero(self.parent_of_ == parent) for parent in range(len(self.parents_))]
        child_tasks = [self._child_task(children, index, likeness[index]) for index in range(len(children))]
        parent_tasks = [self._parent_task(children, family, likeness[family].max(axis=0)) for family in families]
        earlier, options = reuse or {}, (self.calibrated, self.arrangement.children)
        keys = {task: task.digest(options) for task in (*child_tasks, *parent_tasks)}
        self.trained_ = {key: earlier.get(key) or self._trained(task) for task, key in keys.items()}
        self._parents = _Bank([self.trained_[keys[task]] for task in parent_tasks], sensitivity=0.5)
        self._children = _Bank([self.trained_[keys[task]] for task in child_tasks], self.sensitivity)
        self.is_real_parent_ = np.bincount(self.parent_of_, [child.has_parent for child in children]) > 0
        return self

    def decision_function(self, embeddings: Vectors) -> tuple[Level, Level]:
        """The parents' and the children's scores for embeddings (k, D). They are linear in the embeddings."""
        parents = self._parents(embeddings)
        margin = np.where(self.is_real_parent_, parents.margin, np.float32(-1))
        return Level(parents.likeness, parents.evidence, margin), self._children(embeddings)

    def predict(self, embeddings: Vectors) -> Prediction:
        parents, children = self.decision_function(embeddings)
        child = children.likeness.argmax(axis=1)
        return self.decide(parents, child, children.margin[np.arange(len(child)), child] >= 0)

    def decide(self, parents: Level, child: NDArray[np.intp], accepted: NDArray[np.bool_]) -> Prediction:
        """Verdicts, given each embedding's nearest child and whether that child accepts it."""
        rows, own_parent = np.arange(len(child)), self.parent_of_[child]
        inside = (parents.margin >= 0) | (not self.reject_background)
        flat = self.arrangement.parents == 'flat'
        # A child that has met the background itself speaks for its parent, however mixed the family is.
        speaks_for_parent = flat or (self.calibrated and self.arrangement.children == 'all')
        inside[rows, own_parent] |= accepted & (speaks_for_parent | ~self.is_real_parent_[own_parent])
        known = accepted & inside[rows, own_parent]
        nearest = np.where(inside | ~inside.any(axis=1, keepdims=True), parents.likeness, -np.inf).argmax(axis=1)
        verdict = np.select([known, inside.any(axis=1)], [Verdict.KNOWN, Verdict.UNKNOWN], Verdict.BACKGROUND)
        return Prediction(verdict, child, np.where(known | flat, own_parent, nearest))

    def _child_task(self, children: Sequence[Child], index: int, likeness: NDArray[np.float32]) -> _Task:
        own = (children[index],)
        kin = self.parent_of_ == self.parent_of_[index]
        is_sibling = kin.copy()
        is_sibling[kin] = [not children[index].includes(children[other]) for other in np.flatnonzero(kin).tolist()]
        siblings = _nearest(children, is_sibling, likeness, CONFIG.nearest_siblings)
        if self.arrangement.children == 'one-class':
            return _Task('child', own, siblings, one_class=True)
        if self.arrangement.children == 'siblings':
            return _Task('child', own, siblings, against_background=not siblings)
        return self._against('child', own, siblings + _nearest(children, ~kin, likeness, CONFIG.nearest_strangers))

    def _parent_task(self, children: Sequence[Child], family: NDArray[np.intp], likeness: NDArray[np.float32]) -> _Task:
        own = tuple(children[index] for index in family)
        if self.arrangement.parents == 'flat':
            # Flat's background SVM, turned round: whatever it rejects may belong to any parent.
            return _Task('parent', tuple(children), against_background=True)
        if self.arrangement.parents == 'one-class':
            return _Task('parent', own, one_class=True)
        strangers = self.parent_of_ != self.parent_of_[family[0]]
        return self._against('parent', own, _nearest(children, strangers, likeness, CONFIG.nearest_strangers))

    def _against(self, level: Literal['parent', 'child'], own: tuple[Child, ...], rivals: tuple[Child, ...]) -> _Task:
        return _Task(level, own, rivals, against_background=self.reject_background or not rivals)

    def _trained(self, task: _Task) -> Trained:
        background, gain = self._background[task.level], self._gains[task.level]
        own, rivals = ([unit(rows * gain) for rows in _rows(side)] for side in (task.positives, task.rivals))
        negatives = rivals + [background] * task.against_background
        svm = fit_one_class(np.vstack(own)) if task.one_class else fit_binary(np.vstack(own), np.vstack(negatives))
        if not self.calibrated:
            scale = calibration.paper_scale(svm, task.level == 'child' and self.arrangement.children == 'siblings')
        elif task.level == 'parent':
            scale = calibration.parent_scale(svm, background @ svm.direction)
        else:
            child, = task.positives
            siblings = [rows @ svm.direction for rival, rows in zip(task.rivals, rivals, strict=True)
                        if rival.parent == child.parent]
            scale = calibration.child_scale(svm, background @ svm.direction, siblings, child.distinct, child.filtered,
                                            self.kinship)
        return Trained(svm.direction * gain, scale)


def train_instance(own: Vectors, negatives: Sequence[Vectors], background: Background,
                   reuse: Mapping[bytes, Trained]) -> tuple[bytes, Trained]:
    """The SVM of one particular object, and its key. Each group of `negatives` weighs as much as the background."""
    key = hashlib.sha256(b'instance' + b'|'.join(rows.tobytes() for rows in (own, *negatives))).digest()
    if key in reuse:
        return key, reuse[key]
    gain, count = _gains(background)['child'], CONFIG.most_rows // 3
    others = [rows[np.linspace(0, len(rows) - 1, count).round().astype(int)]
              for rows in (*negatives, background.embeddings)]
    svm = fit_binary(unit(own * gain), unit(np.vstack(others) * gain), SVM.costs[:1])
    return key, Trained(svm.direction, calibration.paper_scale(svm, whitened=False))


def _gains(background: Background) -> dict[str, Vectors]:
    """For each level, the factors (D,) that take an embedding to what its SVMs see, at unit length.

    Siblings share their setting (a road, a desk), so that helps to tell a parent and only blurs a child.
    """
    dims = background.embeddings.shape[1]
    is_object = np.arange(dims) < dims - background.context_dims
    lengths = [np.linalg.norm(background.embeddings * part, axis=1).mean() for part in (is_object, ~is_object)]
    each_part_to_one = (1 / np.where(is_object, *lengths)).astype(np.float32)
    return {'child': each_part_to_one * is_object,
            'parent': each_part_to_one / np.float32(np.sqrt(2 if background.context_dims else 1))}


def _nearest(children: Sequence[Child], eligible: NDArray[np.bool_], likeness: NDArray[np.float32],
             most: int) -> tuple[Child, ...]:
    indices = np.flatnonzero(eligible)
    return tuple(children[index] for index in np.sort(indices[np.argsort(-likeness[indices], kind='stable')[:most]]))


def _rows(children: Sequence[Child]) -> list[Vectors]:
    each = max(1, CONFIG.most_rows // max(1, len(children)))
    return [child.embeddings[spread_evenly(len(child.embeddings), each)] for child in children]
