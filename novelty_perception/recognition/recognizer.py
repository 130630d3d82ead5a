"""Scores views with the codebooks and the SVMs of one state of the store, and names what is decided."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.recognition.codebook import Codebook
from novelty_perception.recognition.decision import DecisionModel, Decisions, Evidence, decide
from novelty_perception.recognition.schemes import Child, Scheme
from novelty_perception.results import Classification, Verdict
from novelty_perception.vectors import Scores, squash, unit
from novelty_perception.views import View


@dataclass(frozen=True, eq=False)
class Member:
    """One usable category."""

    name: str
    parent: str  # its own name if it has none
    codebook: Codebook
    child: Child

    @property
    def has_parent(self) -> bool:
        return self.child.has_parent


@dataclass(frozen=True)
class Label:
    """One view's verdict, in names."""

    verdict: Verdict = Verdict.BACKGROUND
    category: str | None = None  # set when Known
    parent: str | None = None  # set when Known or Unknown
    score: float = 1.0  # the confidence in the verdict, from 0.5 to 1
    likely_parent: str | None = None  # also set for a Background thing that resembles a category


class Recognizer:
    """Fixed once made, so any thread may use it. It needs at least one member."""

    def __init__(self, members: Sequence[Member], scheme: Scheme, model: DecisionModel) -> None:
        """`scheme` is fitted on the members' `child`, in order."""
        self.members, self.scheme, self.model = tuple(members), scheme, model
        spelling = {member.child.parent: member.parent for member in reversed(members)}
        self.parents = tuple(spelling[key] for key in scheme.parents_)

    def evidence(self, views: Sequence[View], text_scores: Scores | None = None) -> Evidence:
        """For one view or more."""
        parents, children = self.scheme.decision_function(np.array([view.embedding for view in views]))
        objectness, framing, pixels = np.array([(view.objectness, view.framing, view.pixels) for view in views],
                                               np.float32).T
        return Evidence(parents, children, self._codebook_evidence(views, children.likeness.argmax(axis=1)),
                        objectness, framing, pixels, text_scores)

    def decide(self, evidence: Evidence) -> Decisions:
        return decide(evidence, self.scheme, self.model)

    def label(self, decisions: Decisions, row: int) -> Label:
        verdict, member = Verdict(decisions.verdict[row]), self.members[decisions.child[row]]
        parent = None if verdict == Verdict.BACKGROUND else self.parents[decisions.parent[row]]
        likely = member.parent if member.has_parent and decisions.is_near_child[row] else None
        return Label(verdict, member.name if verdict == Verdict.KNOWN else None, parent,
                     float(squash(decisions.logit[row])), parent or likely)

    def classify(self, photo: View) -> Classification:
        decisions = self.decide(self.evidence([photo]))
        label, logits = self.label(decisions, 0), decisions.category_logits[0]
        if not label.category:  # its parent may have refused what the child accepted
            logits = logits - max(0, logits.max() + 1e-3)
        return Classification(label.verdict, label.category, label.parent, label.score,
                              dict(zip((member.name for member in self.members), squash(logits).tolist(), strict=True)))

    def _codebook_evidence(self, views: Sequence[View], nearest: NDArray[np.intp]) -> Scores:
        """Each view by one member's codebook. No other is consulted, so the cost does not grow with the store."""
        evidence = np.zeros(len(views), np.float32)
        for member in np.unique(nearest):
            codebook, rows = self.members[member].codebook, np.flatnonzero(nearest == member)
            for batch in np.array_split(rows, 1 + len(rows) // 256):
                counts = np.array([len(views[row].descriptors) for row in batch])
                descriptors = np.concatenate([views[row].descriptors for row in batch], dtype=np.float32)
                votes = codebook.votes(unit(descriptors))
                sums = np.bincount(np.repeat(np.arange(len(batch)), counts), votes, len(batch))
                evidence[batch] = codebook.evidence(sums / counts.clip(1))
        return evidence


def label_views(recognizer: Recognizer | None, views: Sequence[View]) -> list[Label]:
    """With no recognizer, all are Background."""
    if recognizer is None or not views:
        return [Label()] * len(views)
    decisions = recognizer.decide(recognizer.evidence(views))
    return [recognizer.label(decisions, row) for row in range(len(views))]
