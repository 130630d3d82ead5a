"""Scores views with the codebooks, the SVMs and the words of one state of the store, and names what is decided."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from novelty_perception.recognition.codebook import Codebook
from novelty_perception.recognition.decision import (
    DecisionModel,
    Decisions,
    Evidence,
    category_logits,
    decide,
    identity_score,
)
from novelty_perception.recognition.language import Language, Meaning, Name
from novelty_perception.recognition.schemes import Child, Level, Scheme
from novelty_perception.recognition.word_scores import WordScorer
from novelty_perception.results import Classification, MatchedBy, Verdict
from novelty_perception.vectors import Scores, squash, unit
from novelty_perception.views import View


@dataclass(frozen=True, eq=False)
class Member:
    """One usable category."""

    name: str
    parent: str  # its own name if it has none
    codebook: Codebook
    child: Child
    meaning: Meaning | None = None  # None without language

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
    matched_by: MatchedBy | None = None  # set with `category`
    guess: str | None = None  # the vocabulary's word for what is not Known, if one stands out

    def fields(self) -> dict:
        """What a Detection or a Classification takes from it."""
        return {key: value for key, value in vars(self).items() if key != 'likely_parent'}


@dataclass(frozen=True, eq=False)
class Recognizer:
    """Any thread may use it."""

    members: tuple[Member, ...]
    scheme: Scheme | None  # fitted on the members' `child`, in order; None if there is no member
    model: DecisionModel
    words: WordScorer | None = None  # None without language
    names: tuple[Name, ...] = ()  # what is sought by name alone

    def asking(self, names: Sequence[Name]) -> 'Recognizer':
        """The same, seeking these names instead."""
        return replace(self, words=self.words.asking(names), names=tuple(names)) if self.words else self

    @property
    def language(self) -> Language | None:
        return self.words.language if self.words else None

    @property
    def categories(self) -> list[str]:
        """What each column of the logits stands for."""
        return [member.name for member in self.members] + [name.label for name in self.names]

    def evidence(self, views: Sequence[View]) -> Evidence:
        """For one view or more."""
        parents = children = Level(*np.zeros((3, len(views), 0), np.float32))
        if self.scheme:
            parents, children = self.scheme.decision_function(np.array([view.embedding for view in views]))
        objectness, framing = np.array([(view.objectness, view.framing) for view in views], np.float32).T
        return Evidence(parents, children, partial(self._codebook_evidence, views, {}), objectness, framing,
                        self._examples, self.words(views) if self.words else None)

    def decide(self, evidence: Evidence) -> Decisions:
        return decide(evidence, self.scheme, self.model)

    def best_logits(self, views: Sequence[View], wanted: Sequence[str] | None = None) -> Scores:
        """(k,): of each view, among the wanted categories, or else among all."""
        if not views:
            return np.zeros(0, np.float32)
        return category_logits(self.evidence(views), self.model).max(
            axis=1, initial=-np.inf, where=np.isin(self.categories, wanted or self.categories))

    def label_views(self, views: Sequence[View]) -> list[Label]:
        return self.labels(self.evidence(views)) if views else []

    def labels(self, evidence: Evidence, decisions: Decisions | None = None) -> list[Label]:
        decisions = decisions or self.decide(evidence)
        return [self._label(decisions, row, score, evidence.language.guesses[row] if evidence.language else None)
                for row, score in enumerate(squash(decisions.logit).tolist())]

    def candidate(self, column: int, score: float) -> Label:
        """A category's names, with no verdict."""
        if column < len(self.members):
            member = self.members[column]
            return Label(category=member.name, parent=member.parent, score=score, matched_by='photos')
        name = self.names[column - len(self.members)]
        return Label(category=name.label, parent=name.parent or name.label, score=score, matched_by='name')

    def classify(self, photo: View) -> Classification:
        evidence = self.evidence([photo])
        decisions = self.decide(evidence)
        label, logits = self.labels(evidence, decisions)[0], decisions.category_logits[0]
        if not label.category:  # its parent may have refused what the child accepted
            logits = logits - (logits + 1e-3).max(initial=0)
        return Classification(scores=dict(zip(self.categories, squash(logits).tolist(), strict=True)), **label.fields())

    def identity_score(self, member: Member, photo: View) -> float:
        """"Is this A?", by A's codebook and A's words. No other category has a say."""
        votes = member.codebook.votes(unit(photo.descriptors.astype(np.float32)))
        score = member.codebook.score(float(votes.sum() / max(1, len(votes))))
        if not (self.language and member.meaning):
            return score
        words = WordScorer(self.language, [member.meaning], [])([photo])
        score = identity_score(score, float(words.best.surplus[0, 0]))
        return min(score, 1 - score) if self.language.contradicts(words.guesses[0], member.meaning) else score

    @cached_property
    def _examples(self) -> Scores:
        return np.array([member.child.distinct for member in self.members], np.float32)

    def _label(self, decisions: Decisions, row: int, score: float, guess: str | None) -> Label:
        verdict, child = Verdict(decisions.verdict[row]), decisions.child[row]
        if verdict == Verdict.KNOWN:
            label = self.candidate(child, score)
            parent = self.parent(decisions.parent[row]) if child < len(self.members) else label.parent
            return replace(label, verdict=verdict, parent=parent, likely_parent=parent)
        parent = self.parent(decisions.parent[row]) if verdict == Verdict.UNKNOWN else None
        is_near = decisions.is_near_child[row] and self.members[child].has_parent
        return Label(verdict, None, parent, score, parent or (self.members[child].parent if is_near else None),
                     guess=guess)

    def parent(self, index: int) -> str:
        """The name of one of the scheme's parents, as its first child spells it."""
        assert self.scheme
        return self.members[int(np.argmax(self.scheme.parent_of_ == index))].parent

    def _codebook_evidence(self, views: Sequence[View], known: dict[bytes, Scores],
                           nearest: NDArray[np.intp]) -> Scores:
        """Each view by one member's codebook. No other is consulted, so the cost does not grow with the store."""
        if nearest.tobytes() in known:
            return known[nearest.tobytes()]
        evidence = known[nearest.tobytes()] = np.zeros(len(views), np.float32)
        for member in np.unique(nearest):
            codebook, rows = self.members[member].codebook, np.flatnonzero(nearest == member)
            for batch in np.array_split(rows, 1 + len(rows) // 256):
                counts = np.array([len(views[row].descriptors) for row in batch])
                descriptors = np.concatenate([views[row].descriptors for row in batch], dtype=np.float32)
                votes = codebook.votes(unit(descriptors))
                sums = np.bincount(np.repeat(np.arange(len(batch)), counts), votes, len(batch))
                evidence[batch] = codebook.evidence(sums / counts.clip(1))
        return evidence
