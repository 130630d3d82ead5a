"""Candidates to one detection for each object, by soft-NMS on their objectness."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from novelty_perception.boxes import contains
from novelty_perception.detection.candidates import Candidates
from novelty_perception.recognition.decision import Decisions
from novelty_perception.recognition.recognizer import Label, Recognizer
from novelty_perception.results import Detection, Verdict, best_first
from novelty_perception.vectors import Scores
from novelty_perception.views import View


@dataclass(frozen=True)
class SuppressionConfig:
    within: float = 0.8  # share of a box's area, from which it lies within another
    part_of: float = 0.5  # how surely a box within one of its own kind is a part of that
    same_patches: float = 0.95  # sameness from which boxes of different kinds are two readings of one thing
    unknown_rank: float = 1 / 3  # of its logit: an Unknown box must not crowd out a Known box of the same thing
    unfamiliar: float = 0.45  # objectness from which a Background box is worth reporting
    guessed: float = 2.0  # how many times less will do if it has a guess, since the head is less sure of small things
    possible: float = 0.08  # objectness from which a box may be a thing
    most_possible: int = 30  # such boxes in a frame
    plausible: float = -8.0  # logit from which a candidate is listed
    most_per_category: int = 20  # candidates


CONFIG = SuppressionConfig()


def detection(label: Label, box: Scores, view: View) -> Detection:
    return Detection(objectness=view.objectness, box=tuple(box.tolist()), view=view, **label.fields())


def select(found: Candidates, recognizer: Recognizer, *, candidates: bool = False) -> list[Detection]:
    """Known and Unknown objects, best first, then unfamiliar things.

    `candidates` adds each other plausible pair of a box and a category.
    """
    if not found.views:
        return []
    sameness = found.sameness()
    holds = contains(found.boxes, found.boxes, CONFIG.within)  # the row holds the column
    evidence, gain = recognizer.evidence(found.views), 2 * recognizer.model.weights['photos']['objectness']
    first = recognizer.decide(evidence)
    ranks = np.choose(first.verdict, [-np.inf, first.logit * CONFIG.unknown_rank, first.logit])
    own = first.category_logits.max(axis=1, initial=-np.inf)
    ranks = np.where(first.verdict == Verdict.UNKNOWN, np.maximum(ranks, own), ranks)
    named = dict(soft_nms(ranks, _clashes(first, recognizer.kinds, sameness, holds), 0, gain))
    boosts = np.array([CONFIG.guessed if one else 1 for one in evidence.language.guesses] if evidence.language else 1)
    # What lies within a Known thing is a part of it, unless it has a word of its own. An Unknown one may be a table.
    parts = holds & (first.verdict == Verdict.KNOWN)[:, None] & (boosts == 1)
    taken = np.maximum(sameness, parts)[list(named)].max(axis=0, initial=0)
    unfamiliar = dict(soft_nms(_log(found.objectness * boosts * (1 - taken)), sameness, np.log(CONFIG.unfamiliar)))

    # What suppression took off a box is taken off its objectness, so that its view alone gives the same verdict later.
    objectness = found.objectness
    for row in named.keys() | unfamiliar.keys():
        if first.verdict[row] != Verdict.BACKGROUND:
            objectness[row] *= np.exp(2 * (named[row] - ranks[row]) / gain) if row in named else (1 - taken[row])**2
    labels = recognizer.labels(replace(evidence, objectness=objectness))
    objects = {row: detection(labels[row], found.boxes[row],
                              replace(found.views[row], objectness=float(objectness[row])))
               for row in named | unfamiliar}
    others = []
    for column, category in enumerate(recognizer.categories if candidates else ()):
        listed = [row for row, one in objects.items() if one.category == category]
        logits = first.category_logits[:, column] + gain * _log(1 - sameness[listed]).sum(axis=0)
        others += [detection(recognizer.candidate(column, float(expit(logit))), found.boxes[row], found.views[row])
                   for row, logit in soft_nms(logits, sameness, CONFIG.plausible, gain, CONFIG.most_per_category)]
    return best_first(objects.values()) + sorted(others, key=lambda one: -one.score)


def possible_things(found: Candidates) -> list[Detection]:
    """One box for each thing that may be there, best first. They have no verdict, so no category shapes them."""
    kept = soft_nms(_log(found.objectness), found.sameness(), np.log(CONFIG.possible), most=CONFIG.most_possible)
    return [detection(Label(), found.boxes[row], replace(found.views[row], objectness=float(np.exp(logit))))
            for row, logit in kept]


def is_whole(view: View) -> bool:
    """Whether it is boxed well enough to be reported as a thing, even with no name."""
    return view.objectness >= CONFIG.unfamiliar


def soft_nms(logits: Scores, clashes: Scores, least: float, gain: float = 1.0,
             most: int | None = None) -> Iterator[tuple[int, np.float32]]:
    """Rows with what is left of their logits, best first, down to `least`.

    Each one taken lowers the rest by `gain` times the log of the chance that they show another object.
    """
    left = logits.astype(np.float32)
    for _ in range(len(left))[:most]:
        row = int(left.argmax())
        if left[row] < least:
            return
        yield row, left[row]
        left += gain * _log(1 - clashes[row])
        left[row] = -np.inf


def _clashes(decisions: Decisions, kinds: NDArray[np.intp], sameness: Scores, holds: NDArray[np.bool_]) -> Scores:
    """Things of different kinds may overlap, like a laptop and its keyboard; two readings of one thing may not."""
    known, child, parent = decisions.verdict == Verdict.KNOWN, np.r_[kinds, -1][decisions.child], decisions.parent
    rivals = np.where(known[:, None] & known, child[:, None] == child, parent[:, None] == parent)
    return np.where(rivals, np.maximum(sameness, CONFIG.part_of * holds), sameness >= CONFIG.same_patches)


def _log(chances: Scores) -> Scores:
    return np.log(np.maximum(chances, 1e-12))
