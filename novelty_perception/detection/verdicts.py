"""Candidate boxes to the objects of a frame."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import areas, intersections
from novelty_perception.detection.candidates import Candidates
from novelty_perception.recognition.recognizer import CODEBOOK_VETO, Recognizer, confidence
from novelty_perception.results import Detection, Verdict
from novelty_perception.vectors import Scores

# Evidence that a child lets off a thing in a frame, which is smaller, dimmer and more hidden than its example photos.
_IN_CLUTTER, _CLOSE_UP, _AMONG_LOOK_ALIKES = 0.35, 0.2, 0.03
_FRAMING = (0.75, 0.92)  # from a cluttered frame to a close-up of the one thing
_UNIFORM = (0.7, 0.78)  # a child's typical likeness, from varied examples to uniform ones
_RIVALRY = 0.7  # how much of its lag behind the nearest category is held against another one
_AT_PARENT_BOUNDARY = 0.5  # the evidence that a box is granted there
_UNFAMILIAR = 0.45  # objectness from which a Background box is worth reporting
_PLAUSIBLE = 0.04  # strength from which a candidate is listed
_MOST_PER_CATEGORY = 20


def strengths(found: Candidates) -> Scores:
    """How surely each box is one whole object of each category, (k, categories)."""
    likeness = found.children.likeness
    lag = likeness.max(axis=1, keepdims=True, initial=0) - likeness
    return (found.children.evidence - _RIVALRY * lag).clip(0) * np.sqrt(found.objectness)[:, None]


def scaled_threshold(threshold: float, sensitivity: float) -> float:
    return threshold * float(np.interp(sensitivity, [0, 0.5, 1], [0.7, 1, 1.3]))


def allowance(recognizer: Recognizer, child: NDArray[np.intp], closeness: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far below its child's boundary a thing may lie. `closeness` is 0 in clutter, and 1 for a close-up.

    Any allowance lets new siblings in too. They come nearest to a uniform child, in a family of several.
    """
    scheme = recognizer.scheme
    has_siblings = np.bincount(scheme.parent_of_)[scheme.parent_of_[child]] > 1
    close_up = np.interp(scheme.typical_[child] * has_siblings, _UNIFORM, (_CLOSE_UP, _AMONG_LOOK_ALIKES))
    return close_up + (_IN_CLUTTER - close_up) * (1 - closeness)


class Verdicts:
    """One frame's. `strength` is (k, categories), and a box is reported from `threshold` up."""

    def __init__(self, found: Candidates, strength: Scores, threshold: float, recognizer: Recognizer | None,
                 frame_size: tuple[int, int]) -> None:
        """`frame_size` is width and height in pixels."""
        self._found, self._strength, self._threshold, self._recognizer = found, strength, threshold, recognizer
        self._pixels = (found.boxes.clip(0, 1) * np.tile(frame_size, 2)).tolist()
        self._sameness = found.sameness()
        self._prediction, self._claim = None, np.zeros(len(found.boxes), np.float32)
        if recognizer:
            rows, child = np.arange(len(found.boxes)), found.children.likeness.argmax(axis=1)
            own = strength[rows, child]
            allowed = allowance(recognizer, child, np.interp(found.framing, _FRAMING, (0, 1)))
            accepted = (own >= threshold) & (found.children.margin[rows, child] + allowed >= 0)
            if recognizer.scheme.calibrated:
                accepted &= found.votes >= CODEBOOK_VETO
            self._prediction = prediction = recognizer.decide(found.parents, child, accepted)
            # A clear box that its parent just accepts is reported, but must not crowd out a Known box of that thing.
            inside = _AT_PARENT_BOUNDARY + found.parents.margin[rows, prediction.parent]
            of_parent = inside * np.sqrt(found.objectness)
            of_parent = np.minimum(of_parent, threshold + (of_parent - threshold) / 3)
            self._claim = np.choose(prediction.verdict, [0 * own, np.maximum(own, of_parent), own])

    def of_every_box(self) -> list[Detection]:
        """In the candidates' order."""
        return [self._detection(row, self._claim[row]) for row in range(len(self._claim))]

    def objects(self) -> list[Detection]:
        """One box for each object: Known and Unknown ones, best first, then unfamiliar things."""
        return [self._detection(row, claim) for row, claim in self._objects().items()]

    def with_candidates(self) -> list[Detection]:
        """The objects, then each other plausible pair of a box and a category."""
        objects = self._objects()
        listed = [self._detection(row, claim) for row, claim in objects.items()]
        others = []
        for column, member in enumerate(self._recognizer.members if self._recognizer else ()):
            known = [row for row, one in zip(objects, listed, strict=True) if one.category == member.name]
            left = self._strength[:, column] * (1 - self._sameness[known]).prod(axis=0)
            others += [Detection(Verdict.BACKGROUND, member.name, member.parent, self._score(strength),
                                 float(self._found.objectness[row]), tuple(self._pixels[row]))
                       for row, strength in self._best_first(left, _PLAUSIBLE, _MOST_PER_CATEGORY)]
        return listed + sorted(others, key=lambda one: -one.score)

    def _objects(self) -> dict[int, float]:
        """The rows that are reported, with their claims."""
        found, chosen = self._found, {}
        within = intersections(found.boxes, found.boxes) > 0.8 * areas(found.boxes)[:, None]
        if self._prediction is not None:
            known, child, parent = (self._prediction.verdict == Verdict.KNOWN, self._prediction.child,
                                    self._prediction.parent)
            # Things of different kinds may overlap, like a laptop and its keyboard; two readings of one thing may not.
            rivals = np.where(known[:, None] & known, child[:, None] == child, parent[:, None] == parent)
            clash = np.where(rivals, np.maximum(self._sameness, 0.5 * within.T), self._sameness >= 0.95)
            chosen = dict(self._best_first(self._claim, self._threshold, len(known), clash))
        taken = np.maximum(self._sameness, within.T)[list(chosen)].max(axis=0, initial=0)
        unfamiliar = self._best_first(found.objectness * (1 - taken), _UNFAMILIAR, len(taken))
        return chosen | {row: 0.0 for row, _ in unfamiliar}

    def _best_first(self, scores: Scores, least: float, most: int,
                    clash: NDArray[np.float32] | None = None) -> Iterator[tuple[int, float]]:
        """Rows with their scores. Each one taken lowers the rest by how surely they show the same object."""
        left, clash = scores.astype(np.float32), self._sameness if clash is None else clash
        for _ in range(min(most, len(left))):
            row = int(left.argmax())
            if left[row] < least:
                return
            yield row, float(left[row])
            left *= 1 - clash[row]
            left[row] = 0

    def _detection(self, row: int, claim: float) -> Detection:
        box, objectness = tuple(self._pixels[row]), float(self._found.objectness[row])
        if self._recognizer is None or self._prediction is None:
            return Detection(Verdict.BACKGROUND, None, None, 1.0, objectness, box)
        if claim < self._threshold:
            strongest = min(float(self._strength[row].max()), self._threshold)
            return Detection(Verdict.BACKGROUND, None, None, 1 - self._score(strongest), objectness, box)
        return Detection(*self._recognizer.names(self._prediction, row), self._score(claim), objectness, box)

    def _score(self, strength: float) -> float:
        return confidence(strength - self._threshold)
