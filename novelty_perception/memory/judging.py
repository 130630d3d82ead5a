"""What the categories of today say about things that were seen at any time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from novelty_perception.detection.verdicts import allowance, scaled_threshold
from novelty_perception.memory.things import Likeness, Thing, View
from novelty_perception.names import name_key
from novelty_perception.recognition.recognizer import CODEBOOK_VETO, Recognizer, confidence
from novelty_perception.vectors import Scores, Vectors, unit

# Strength is evidence times objectness. That counts for more here than in a frame, because a closer look gives a whole
# object a high one, and a piece of furniture that merely resembles it a low one.
THRESHOLD = 0.375
_ALONE = 0.04  # more is asked of a thing that one closer look alone speaks for
_CLOSE_UP = (55, 130)  # pixels: from a blurred view to one that fills the backbone as an example photo does
_NEARLY_A_CHILD = 0.2  # evidence from which the nearest category's parent is the likely one


@dataclass(frozen=True)
class Judgement:
    category: str | None = None  # None unless it is Known
    parent: str | None = None  # also the likely parent of a thing that is not
    score: float = 0.0
    clear_views: tuple[View, ...] = ()  # the clearest, then the others that show it whole and as that category


class Judge:
    """Fixed to one state of the store, the settings and the rejections."""

    def __init__(self, recognizer: Recognizer | None, rejected: Mapping[str, Vectors], likeness: Likeness) -> None:
        self.recognizer, self.rejected, self._likeness = recognizer, rejected, likeness
        members = recognizer.members if recognizer else ()
        self._columns = {name_key(member.name): column for column, member in enumerate(members)}
        self._judged: dict[int, tuple[object, Judgement]] = {}

    def of_things(self, things: Mapping[int, Thing]) -> dict[int, Judgement]:
        """For all that the memory holds."""
        judgements = {id: self.of_stored(thing) for id, thing in things.items()}
        for id in self._judged.keys() - things.keys():
            del self._judged[id]
        return judgements

    def of_stored(self, thing: Thing) -> Judgement:
        """Judged again only when it has changed."""
        basis, earlier = (thing.views, thing.looks, thing.given_name, *thing.denied_names), self._judged.get(thing.id)
        if earlier is None or earlier[0] != basis:
            earlier = self._judged[thing.id] = basis, self.of(thing)
        return earlier[1]

    def denies(self, thing: Thing, key: str) -> bool:
        """Whether a user rejected this thing, or one that looks just like it, as this category."""
        rows = self.rejected.get(key)
        return key != thing.given_name and (key in thing.denied_names or (
            rows is not None and bool((rows @ thing.embeddings().T).max() >= self._likeness.same)))

    def of(self, thing: Thing) -> Judgement:
        recognizer = self.recognizer
        if recognizer is None:
            return Judgement()
        parents, children = recognizer.levels(thing.embeddings())
        weights = np.array([view.quality for view in thing.views], np.float32)**2
        weights /= weights.sum()
        given = self._columns.get(thing.given_name)
        column = int((weights @ children.likeness).argmax()) if given is None else given
        member, evidence = recognizer.members[column], children.evidence[:, column]
        strength = evidence * [view.objectness for view in thing.views]
        threshold = scaled_threshold(THRESHOLD, recognizer.scheme.sensitivity)
        margin = float(weights @ strength) - threshold
        if given is not None or (margin >= _ALONE * (thing.looks < 2)
                                 and _accepts(recognizer, column, thing.views, children.margin[:, column], weights)
                                 and not self.denies(thing, name_key(member.name))):
            score = 1.0 if given is not None else confidence(margin)
            clearest, *others = np.argsort(-weights * strength, kind='stable')
            clear = [clearest, *(row for row in others if strength[row] >= threshold and not thing.views[row].cut)]
            return Judgement(member.name, member.parent, score, tuple(thing.views[row] for row in clear))
        inside = weights @ parents.margin >= 0
        if inside.any():
            return Judgement(None, recognizer.parents[int(np.where(inside, weights @ parents.likeness, -1).argmax())])
        return Judgement(None, member.parent if member.has_parent and weights @ evidence >= _NEARLY_A_CHILD else None)


def _accepts(recognizer: Recognizer, column: int, views: Sequence[View], margins: Scores, weights: Scores) -> bool:
    """Whether both the child's SVM and its codebook do."""
    closeness = np.interp([view.pixels for view in views], _CLOSE_UP, (0, 1))
    if weights @ (margins + allowance(recognizer, np.full(len(views), column), closeness)) < 0:
        return False
    codebook = recognizer.members[column].codebook
    shares = [codebook.votes(unit(view.descriptors.astype(np.float32))).sum() / max(1, len(view.descriptors))
              for view in views]
    evidence = weights @ codebook.evidence(np.array(shares, np.float32))
    return bool(evidence >= CODEBOOK_VETO) or not recognizer.scheme.calibrated
