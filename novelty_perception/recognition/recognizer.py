"""Codebooks and SVMs together: verdicts on the regions of one image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.models.contracts import Regions
from novelty_perception.recognition.codebook import Codebook
from novelty_perception.recognition.schemes import Child, Level, Prediction, Scheme
from novelty_perception.results import Classification, Verdict
from novelty_perception.vectors import Vectors, squash

CODEBOOK_VETO = 0.2  # evidence below which a codebook overrules its child's SVM
_MARGIN_TO_LOGIT = 8.0
_RIVALRY = 0.1  # a category whose likeness trails the best by this much gets 1/e of its score


def confidence(margin: float) -> float:
    """A margin, in units of evidence, as a score from 0 to 1 with 0.5 at the boundary."""
    return float(squash(np.asarray(_MARGIN_TO_LOGIT * margin)))


@dataclass(frozen=True, eq=False)
class Member:
    """One usable category."""

    name: str
    parent: str  # its own name if it has none
    has_parent: bool
    codebook: Codebook
    child: Child


class Recognizer:
    """Fixed once made, so any thread may use it. It needs at least one member."""

    def __init__(self, members: Sequence[Member], scheme: Scheme) -> None:
        """`scheme` is fitted on the members' `child`, in order."""
        self.members, self.scheme = tuple(members), scheme
        spelling = {member.child.parent: member.parent for member in reversed(members)}
        self.parents = tuple(spelling[key] for key in scheme.parents_)
        real = {member.child.parent for member in members if member.has_parent}
        self._is_real_parent = np.array([key in real for key in scheme.parents_])

    def levels(self, embeddings: Vectors) -> tuple[Level, Level]:
        """The scheme's scores. A category that is its own parent takes in nothing that it does not accept itself."""
        parents, children = self.scheme.decision_function(embeddings)
        margin = np.where(self._is_real_parent, parents.margin, np.float32(-1))
        return Level(parents.likeness, parents.evidence, margin), children

    def codebook_evidence(self, descriptors: Vectors, weights: NDArray[np.float32],
                          members: NDArray[np.intp]) -> NDArray[np.float32]:
        """For k regions with these `weights` (k, n), by the codebook of one member each. No other is consulted."""
        evidence = np.zeros(len(members), np.float32)
        for member in np.unique(members):
            codebook, rows = self.members[member].codebook, members == member
            used = weights[rows].max(axis=0, initial=0) > 1e-3 / max(1, len(descriptors))
            evidence[rows] = codebook.evidence(weights[rows][:, used] @ codebook.votes(descriptors[used]))
        return evidence

    def decide(self, parents: Level, child: NDArray[np.intp], accepted: NDArray[np.bool_]) -> Prediction:
        alone = ~self._is_real_parent[self.scheme.parent_of_[child]]
        margin = parents.margin.copy()
        margin[alone & accepted, self.scheme.parent_of_[child][alone & accepted]] = 0
        return self.scheme.decide(Level(parents.likeness, parents.evidence, margin), child, accepted)

    def names(self, prediction: Prediction, row: int) -> tuple[Verdict, str | None, str | None]:
        """One region's verdict, its category if it is Known, and its parent unless it is Background."""
        verdict = Verdict(prediction.verdict[row])
        return (verdict, self.members[prediction.child[row]].name if verdict == Verdict.KNOWN else None,
                None if verdict == Verdict.BACKGROUND else self.parents[prediction.parent[row]])

    def classify(self, descriptors: Vectors, whole: Regions) -> Classification:
        """The verdict on one region that is framed as the examples were: a whole photo of one thing."""
        parents, children = self.levels(whole.embeddings)
        child = children.likeness.argmax(axis=1)
        margin = children.margin[0, child]
        if self.scheme.calibrated:
            margin = np.minimum(margin, self.codebook_evidence(descriptors, whole.weights, child) - CODEBOOK_VETO)
        prediction = self.decide(parents, child, margin >= 0)
        verdict, category, parent = self.names(prediction, 0)
        known = min(confidence(margin[0]), 1 if category else 0.499)
        inside = confidence(parents.margin[0, prediction.parent[0]])
        score = {Verdict.KNOWN: known, Verdict.UNKNOWN: min(inside, 1 - known),
                 Verdict.BACKGROUND: 1 - max(inside, known)}[verdict]
        scores = known * np.exp((children.likeness[0] - children.likeness.max()) / _RIVALRY)
        return Classification(verdict, category, parent, score,
                              dict(zip((member.name for member in self.members), scores.tolist(), strict=True)))
