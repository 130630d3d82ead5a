"""The five arrangements of SVMs in Coppi et al., behind one scikit-learn style interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from novelty_perception.models.contracts import SAME_VIEW, Background
from novelty_perception.recognition import calibration
from novelty_perception.recognition.calibration import Scale
from novelty_perception.recognition.svm import fit_binary, fit_one_class
from novelty_perception.results import Verdict
from novelty_perception.vectors import Vectors, spread_evenly, unit

# These keep the cost of one SVM, and the number of SVMs that a new category disturbs, the same in any size of store.
_NEAREST_SIBLINGS = 12
_NEAREST_STRANGERS = 6
_MOST_ROWS = 360  # for each side of an SVM, besides the background


@dataclass(frozen=True, eq=False)
class Child:
    """One category's training data. Compared by identity: pass the same object again and its SVMs are reused."""

    parent: str
    embeddings: Vectors  # (n, D), unit length
    filtered: float = 0.0  # the share of its examples that were dropped as unlike the others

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


class _Bank:
    """The SVMs of one level, stacked."""

    def __init__(self, trained: Sequence[tuple[Vectors, Scale]], sensitivity: float) -> None:
        self._directions = np.array([direction for direction, _ in trained]).T
        scales = [calibration.with_sensitivity(scale, sensitivity) for _, scale in trained]
        self._floor, self._threshold, self.span = np.array(
            [(scale.floor, scale.threshold, scale.span) for scale in scales], np.float32).T

    def __call__(self, embeddings: Vectors) -> Level:
        scores = embeddings @ self._directions
        likeness = scores - self._floor
        return Level(likeness, likeness / self.span, (scores - self._threshold) / self.span)


@dataclass(frozen=True)
class _Task:
    """Everything that one SVM is trained on. Equal tasks give equal SVMs."""

    level: Literal['parent', 'child']
    positives: tuple[Child, ...]
    rivals: tuple[Child, ...] = ()
    against_background: bool = False
    one_class: bool = False


class Scheme:
    """Parent and child SVMs. With `reject_background` off, every embedding is taken to belong to some parent."""

    def __init__(self, name: str, background: Background, kinship: float, *, sensitivity: float = 0.5,
                 calibrated: bool = True, reject_background: bool = True) -> None:
        self.arrangement = ARRANGEMENTS[name]
        self.kinship, self._context_dims = kinship, background.context_dims
        self._background = {level: self._view(level, background.embeddings) for level in ('parent', 'child')}
        self.sensitivity, self.calibrated, self.reject_background = sensitivity, calibrated, reject_background

    def fit(self, children: Sequence[Child], reuse: 'Scheme | None' = None) -> 'Scheme':
        """Train on one or more children. SVMs of `reuse`, on the same background, whose inputs are unchanged stay."""
        self.parents_ = tuple(sorted({child.parent for child in children}))
        self.parent_of_ = np.array([self.parents_.index(child.parent) for child in children])
        means = np.array([child.mean for child in children])
        likeness = means @ means.T
        families = [np.flatnonzero(self.parent_of_ == parent) for parent in range(len(self.parents_))]
        child_tasks = [self._child_task(children, index, likeness[index]) for index in range(len(children))]
        parent_tasks = [self._parent_task(children, family, likeness[family].max(axis=0)) for family in families]
        earlier = reuse.trained_ if reuse and reuse.calibrated == self.calibrated else {}
        self.trained_: dict[_Task, tuple[Vectors, Scale]] = {
            task: earlier.get(task) or self._trained(task) for task in dict.fromkeys([*child_tasks, *parent_tasks])}
        self._parents = _Bank([self.trained_[task] for task in parent_tasks], sensitivity=0.5)
        self._children = _Bank([self.trained_[task] for task in child_tasks], self.sensitivity)
        self.typical_ = self._children.span  # each child's likeness to its own typical example
        return self

    def decision_function(self, embeddings: Vectors) -> tuple[Level, Level]:
        """The parents' and the children's scores for unit embeddings (k, D)."""
        return self._parents(self._view('parent', embeddings)), self._children(self._view('child', embeddings))

    def predict(self, embeddings: Vectors) -> Prediction:
        parents, children = self.decision_function(embeddings)
        child = children.likeness.argmax(axis=1)
        return self.decide(parents, child, children.margin[np.arange(len(child)), child] >= 0)

    def decide(self, parents: Level, child: NDArray[np.intp], accepted: NDArray[np.bool_]) -> Prediction:
        """Verdicts, given each embedding's nearest child and whether that child accepts it."""
        rows, own_parent = np.arange(len(child)), self.parent_of_[child]
        inside = (parents.margin >= 0) | (not self.reject_background)
        flat = self.arrangement.parents == 'flat'
        if flat or (self.calibrated and self.arrangement.children == 'all'):
            # This child has met the background itself, so it speaks for its parent, however mixed the family is.
            inside[rows, own_parent] |= accepted
        known = accepted & inside[rows, own_parent]
        nearest = np.where(inside | ~inside.any(axis=1, keepdims=True), parents.likeness, -np.inf).argmax(axis=1)
        verdict = np.select([known, inside.any(axis=1)], [Verdict.KNOWN, Verdict.UNKNOWN], Verdict.BACKGROUND)
        return Prediction(verdict, child, np.where(known | flat, own_parent, nearest))

    def _child_task(self, children: Sequence[Child], index: int, likeness: NDArray[np.float32]) -> _Task:
        own = (children[index],)
        kin = self.parent_of_ == self.parent_of_[index]
        siblings = _nearest(children, kin & (np.arange(len(children)) != index), likeness, _NEAREST_SIBLINGS)
        if self.arrangement.children == 'one-class':
            return _Task('child', own, siblings, one_class=True)
        if self.arrangement.children == 'siblings':
            return _Task('child', own, siblings, against_background=not siblings)
        return self._against('child', own, siblings + _nearest(children, ~kin, likeness, _NEAREST_STRANGERS))

    def _parent_task(self, children: Sequence[Child], family: NDArray[np.intp], likeness: NDArray[np.float32]) -> _Task:
        own = tuple(children[index] for index in family)
        if self.arrangement.parents == 'flat':
            # Flat's background SVM, turned round: whatever it rejects may belong to any parent.
            return _Task('parent', tuple(children), against_background=True)
        if self.arrangement.parents == 'one-class':
            return _Task('parent', own, one_class=True)
        strangers = self.parent_of_ != self.parent_of_[family[0]]
        return self._against('parent', own, _nearest(children, strangers, likeness, _NEAREST_STRANGERS))

    def _against(self, level: Literal['parent', 'child'], own: tuple[Child, ...], rivals: tuple[Child, ...]) -> _Task:
        return _Task(level, own, rivals, against_background=self.reject_background or not rivals)

    def _trained(self, task: _Task) -> tuple[Vectors, Scale]:
        background = self._background[task.level]
        own, rivals = ([self._view(task.level, rows) for rows in _rows(side)] for side in (task.positives, task.rivals))
        negatives = rivals + [background] * task.against_background
        svm = fit_one_class(np.vstack(own)) if task.one_class else fit_binary(np.vstack(own), np.vstack(negatives))
        if not self.calibrated:
            whitened = task.level == 'child' and self.arrangement.children == 'siblings'
            return svm.direction, calibration.paper_scale(svm, whitened)
        chance = background @ svm.direction
        if task.level == 'parent':
            return svm.direction, calibration.parent_scale(svm, chance)
        child, = task.positives
        sibling = max((float(np.quantile(rows @ svm.direction, 0.9))
                       for rival, rows in zip(task.rivals, rivals, strict=True) if rival.parent == child.parent),
                      default=None)
        return svm.direction, calibration.child_scale(
            svm, chance, sibling, child.distinct, child.filtered, self.kinship)

    def _view(self, level: str, embeddings: Vectors) -> Vectors:
        """Siblings share their setting (a road, a desk), so it helps to tell a parent and only blurs a child."""
        if not self._context_dims:
            return embeddings
        thing, context = embeddings[:, :-self._context_dims], embeddings[:, -self._context_dims:]
        return unit(thing) if level == 'child' else unit(np.hstack([unit(thing), unit(context)]))


def _nearest(children: Sequence[Child], eligible: NDArray[np.bool_], likeness: NDArray[np.float32],
             most: int) -> tuple[Child, ...]:
    indices = np.flatnonzero(eligible)
    return tuple(children[index] for index in np.sort(indices[np.argsort(-likeness[indices], kind='stable')[:most]]))


def _rows(children: Sequence[Child]) -> list[Vectors]:
    each = max(1, _MOST_ROWS // max(1, len(children)))
    return [child.embeddings[spread_evenly(len(child.embeddings), each)] for child in children]
