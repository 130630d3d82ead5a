"""Scores views with the codebooks, the SVMs and the words of one state of the store, and names what is decided."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from novelty_perception.names import name_key
from novelty_perception.recognition.appearance import Appearance, appearance_scores
from novelty_perception.recognition.codebook import Codebook
from novelty_perception.recognition.decision import (
    CONFIG,
    DecisionModel,
    Decisions,
    Evidence,
    category_logits,
    decide,
    identity_score,
    instance_logits,
)
from novelty_perception.recognition.exemplars import Exemplars
from novelty_perception.recognition.language import Language, Meaning, Name
from novelty_perception.recognition.schemes import Child, Level, Scheme
from novelty_perception.recognition.word_scores import WordScorer
from novelty_perception.results import Classification, MatchedBy, Verdict
from novelty_perception.vectors import Scores, Vectors, squash, unit
from novelty_perception.views import View


@dataclass(frozen=True, eq=False)
class Member:
    """One usable category."""

    name: str
    parent: str  # its own name if it has none
    codebook: Codebook
    child: Child
    meaning: Meaning | None = None  # None without language
    views: Exemplars | None = None  # if it is an instance
    counters: Exemplars | None = None
    threshold: float = 0.5
    family: str = ''  # the parent at the top of its lineage
    appearance: Appearance | None = None  # of an instance, once its SVM is trained

    @property
    def has_parent(self) -> bool:
        return self.child.has_parent

    def lead(self, directions: Vectors) -> Scores:
        """(k,): the cosine by which its nearest example beats its nearest counter-example."""
        if self.counters is None:
            return np.full(len(directions), np.inf, np.float32)
        own, others = ((directions @ rows.T).max(axis=1) for rows in (self.child.embeddings, self.counters.embeddings))
        return own - others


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

    members: tuple[Member, ...]  # the categories that are kinds of thing
    scheme: Scheme | None  # fitted on the members' `child`, in order; None if there is no member
    model: DecisionModel
    words: WordScorer | None = None  # None without language
    names: tuple[Name, ...] = ()  # what is sought by name alone
    instances: tuple[Member, ...] = ()  # the particular objects
    context_dims: int = 0  # as in Background

    def asking(self, names: Sequence[Name]) -> 'Recognizer':
        """The same, seeking these names instead."""
        return replace(self, words=self.words.asking(names), names=tuple(names)) if self.words else self

    @property
    def language(self) -> Language | None:
        return self.words.language if self.words else None

    @property
    def categories(self) -> list[str]:
        """What each column of the logits stands for."""
        return [*(member.name for member in self.members), *(name.label for name in self.names),
                *(member.name for member in self.instances)]

    @cached_property
    def kinds(self) -> NDArray[np.intp]:
        """A number for each column, which an instance shares with its category and its category's other instances."""
        names = self.categories[:len(self.members) + len(self.names)] + [member.parent for member in self.instances]
        return np.unique(np.array(list(map(name_key, names)), str), return_inverse=True)[1]

    def evidence(self, views: Sequence[View]) -> Evidence:
        """For one view or more."""
        parents = children = Level(*np.zeros((3, len(views), 0), np.float32))
        if self.scheme:
            parents, children = self.scheme.decision_function(np.array([view.embedding for view in views]))
        objectness, framing = np.array([(view.objectness, view.framing) for view in views], np.float32).T
        looks, lead = [member.appearance for member in self.instances if member.appearance], None
        if any(member.counters for member in self.members):
            directions = np.array([view.direction for view in views])
            lead = np.column_stack([member.lead(directions) for member in self.members])
        return Evidence(parents, children, partial(self._codebook_evidence, views, {}), objectness, framing,
                        self._examples, self.words(views) if self.words else None,
                        appearance_scores(views, looks, self.context_dims, self.language) if looks else None, lead,
                        self._offsets)

    def decide(self, evidence: Evidence, logits: Scores | None = None) -> Decisions:
        return decide(evidence, self.scheme, self.model, logits=logits)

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
        if 0 <= (number := column - len(self.members)) < len(self.names):
            name = self.names[number]
            return Label(category=name.label, parent=name.parent or name.label, score=score, matched_by='name')
        member = self.members[column] if number < 0 else self.instances[number - len(self.names)]
        return Label(category=member.name, parent=member.parent, score=score, matched_by='photos')

    def classify(self, photo: View) -> Classification:
        evidence = self.evidence([photo])
        decisions = self.decide(evidence)
        label, logits = self.labels(evidence, decisions)[0], decisions.category_logits[0]
        if not label.category:  # its parent may have refused what the child accepted
            logits = logits - (logits + 1e-3).max(initial=0)
        return Classification(scores=dict(zip(self.categories, squash(logits).tolist(), strict=True)), **label.fields())

    def identity_score(self, member: Member, view: View) -> float:
        """"Is this A?", by A's codebook and A's words, or an instance's looks. No other category has a say."""
        if member.appearance:
            return float(squash(self.instance_logits(member, [view]))[0])
        votes = member.codebook.votes(unit(view.descriptors.astype(np.float32)))
        score = member.codebook.score(float(votes.sum() / max(1, len(votes))))
        refuted = bool(member.lead(view.direction[None])[0] < 0)
        if self.language and member.meaning:
            words = WordScorer(self.language, [member.meaning], [])([view])
            score = identity_score(score, float(words.best.surplus[0, 0]))
            refuted |= self.language.contradicts(words.guesses[0], member.meaning)
        return min(score, 1 - score) if refuted else score

    def instance_logits(self, instance: Member, views: Sequence[View]) -> Scores:
        """(k,): by this instance alone."""
        alone = replace(self.asking([]), members=(), scheme=None, instances=(instance,))
        return instance_logits(alone.evidence(views), self.model, alone=True)[:, 0]

    def kind_of(self, views: Sequence[View]) -> str | None:
        """The category, or else the word, that most of these views of one thing are taken for."""
        labels = replace(self.asking([]), instances=()).label_views(views)
        name, count = Counter(label.category or label.guess for label in labels).most_common(1)[0]
        return name if 2 * count > len(labels) else None

    def twins(self, name: str) -> list[str]:
        """The other instances that cannot be told from the one of this name."""
        own = next((member.views for member in self.instances if member.name == name), None)
        if own is None or len(self.instances) < 2:
            return []
        logits = instance_logits(replace(self, members=(), scheme=None).evidence(own.as_views()), self.model,
                                 alone=True)
        return [member.name for member, typical in zip(self.instances, np.median(logits, axis=0), strict=True)
                if typical >= CONFIG.twin and member.name != name]

    @cached_property
    def _offsets(self) -> Scores:
        thresholds = [*(one.threshold for one in self.members), *[0.5] * len(self.names),
                      *(one.threshold for one in self.instances)]
        return logit(np.array(thresholds, np.float32))

    @cached_property
    def _examples(self) -> Scores:
        return np.array([member.child.distinct for member in self.members], np.float32)

    def _label(self, decisions: Decisions, row: int, score: float, guess: str | None) -> Label:
        verdict, child = Verdict(decisions.verdict[row]), decisions.child[row]
        if verdict == Verdict.KNOWN:
            label = self.candidate(child, score)
            is_top = child < len(self.members) and len(self.members[child].child.lineage) < 2
            parent = self.parent(decisions.parent[row]) if is_top else label.parent
            return replace(label, verdict=verdict, parent=parent, likely_parent=parent)
        parent = self.parent(decisions.parent[row]) if verdict == Verdict.UNKNOWN else None
        is_near = decisions.is_near_child[row] and self.members[child].has_parent
        return Label(verdict, None, parent, score, parent or (self.members[child].family if is_near else None),
                     guess=guess)

    def parent(self, index: int) -> str:
        """The name of one of the scheme's parents, as its first child spells it."""
        assert self.scheme
        return self.members[int(np.argmax(self.scheme.parent_of_ == index))].family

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
