"""The five arrangements of SVMs in Coppi et al., behind one scikit-learn style interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from novelty_perception.recognition import calibration
from novelty_perception.recognition.calibration import Scale
from novelty_perception.recognition.machine import Machine, fit_binary, fit_one_class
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

    @cached_property
    def mean(self) -> Vectors:
        return unit(self.embeddings.mean(axis=0))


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
    """Scores of k embeddings by the m machines of one level, each (k, m)."""

    likeness: NDArray[np.float32]  # above the background's level; it ranks the machines
    evidence: NDArray[np.float32]  # 0 for the background, 1 for a typical example
    margin: NDArray[np.float32]  # in units of evidence; accepted from 0 up


@dataclass(frozen=True)
class Prediction:
    """For each of k embeddings. `child` and `parent` are the nearest, whatever the verdict."""

    verdict: NDArray[np.int_]
    child: NDArray[np.intp]  # index into the fitted children
    parent: NDArray[np.intp]  # index into `parents_`


class _Bank:
    """The machines of one level, stacked."""

    def __init__(self, machines: Sequence[Machine], scales: Sequence[Scale]) -> None:
        self._directions = np.array([machine.direction for machine in machines]).T
        self._floor, self._threshold, self._span = np.array(
            [(scale.floor, scale.threshold, scale.span) for scale in scales], np.float32).T

    def __call__(self, embeddings: Vectors) -> Level:
        scores = embeddings @ self._directions
        likeness = scores - self._floor
        return Level(likeness, likeness / self._span, (scores - self._threshold) / self._span)


@dataclass(frozen=True)
class _Task:
    """Everything that one SVM is trained on. Equal tasks give equal machines."""

    positives: tuple[Child, ...]  # none means the background
    rivals: tuple[Child, ...] = ()
    against_background: bool = False
    one_class: bool = False


class Scheme:
    """Parent and child SVMs. With `reject_background` off, every embedding is taken to belong to some parent."""

    def __init__(self, name: str, background: Vectors, kinship: float, *, sensitivity: float = 0.5,
                 calibrated: bool = True, reject_background: bool = True) -> None:
        self.arrangement = ARRANGEMENTS[name]
        self.background, self.kinship = background, kinship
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
        earlier = reuse.machines_ if reuse else {}
        self.machines_: dict[_Task, Machine] = {
            task: earlier.get(task) or self._train(task) for task in dict.fromkeys([*child_tasks, *parent_tasks])}
        machines = [self.machines_[task] for task in child_tasks]
        self._children = _Bank(machines, list(map(self._child_scale, machines, children)))
        machines = [self.machines_[task] for task in parent_tasks]
        if self.arrangement.parents == 'flat':  # what the background's SVM rejects may belong to any parent
            machines = [Machine(-one.direction, -one.boundary, -one.negatives, -one.positives) for one in machines]
        self._parents = _Bank(machines, list(map(self._parent_scale, machines)))
        return self

    def decision_function(self, embeddings: Vectors) -> tuple[Level, Level]:
        """The parents' and the children's scores for unit embeddings (k, D)."""
        return self._parents(embeddings), self._children(embeddings)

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
        if self.arrangement.children == 'one-class':
            return _Task(own, one_class=True)
        kin = self.parent_of_ == self.parent_of_[index]
        siblings = _nearest(children, kin & (np.arange(len(children)) != index), likeness, _NEAREST_SIBLINGS)
        if self.arrangement.children == 'siblings':
            return _Task(own, siblings, against_background=not siblings)
        return self._against(own, siblings + _nearest(children, ~kin, likeness, _NEAREST_STRANGERS))

    def _parent_task(self, children: Sequence[Child], family: NDArray[np.intp], likeness: NDArray[np.float32]) -> _Task:
        own = tuple(children[index] for index in family)
        if self.arrangement.parents == 'flat':
            return _Task((), tuple(children))
        if self.arrangement.parents == 'one-class':
            return _Task(own, one_class=True)
        strangers = self.parent_of_ != self.parent_of_[family[0]]
        return self._against(own, _nearest(children, strangers, likeness, _NEAREST_STRANGERS))

    def _against(self, own: tuple[Child, ...], rivals: tuple[Child, ...]) -> _Task:
        return _Task(own, rivals, against_background=self.reject_background or not rivals)

    def _train(self, task: _Task) -> Machine:
        positives = np.vstack(_rows(task.positives) or [self.background])
        if task.one_class:
            return fit_one_class(positives)
        return fit_binary(positives, np.vstack(_rows(task.rivals) + [self.background] * task.against_background))

    def _child_scale(self, machine: Machine, child: Child) -> Scale:
        if self.calibrated:
            return calibration.child_scale(
                machine, len(child.embeddings), self.background, self.kinship, self.sensitivity)
        return calibration.paper_scale(machine, whitened=self.arrangement.children == 'siblings')

    def _parent_scale(self, machine: Machine) -> Scale:
        if self.calibrated:
            return calibration.parent_scale(machine, self.background)
        return calibration.paper_scale(machine, whitened=False)


def _nearest(children: Sequence[Child], eligible: NDArray[np.bool_], likeness: NDArray[np.float32],
             most: int) -> tuple[Child, ...]:
    indices = np.flatnonzero(eligible)
    return tuple(children[index] for index in np.sort(indices[np.argsort(-likeness[indices], kind='stable')[:most]]))


def _rows(children: Sequence[Child]) -> list[Vectors]:
    each = max(1, _MOST_ROWS // max(1, len(children)))
    return [child.embeddings[spread_evenly(len(child.embeddings), each)] for child in children]
