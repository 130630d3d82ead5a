"""Today's verdicts on instances that were seen at any time: their score, the decision, and what users have said."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import expit

from novelty_perception.errors import NoveltyError
from novelty_perception.memory import scoring
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.weights import MapWeights
from novelty_perception.names import are_versions, endings, format_1_key, name_key, original_name
from novelty_perception.recognition.language import Name
from novelty_perception.recognition.recognizer import Label, Member, Recognizer
from novelty_perception.results import Verdict
from novelty_perception.store import CategoryStore
from novelty_perception.vectors import Scores, Vectors
from novelty_perception.views import Similarity

BATCH = 256  # instances that are scored at once


class Labeller:
    """Fixed to one state of the store, the settings and the rejections."""

    def __init__(self, recognizer: Recognizer, rejected: Mapping[str, Vectors], similarity: Similarity,
                 store: CategoryStore, weights: MapWeights) -> None:
        self.recognizer, self.rejected, self.similarity, self.weights = recognizer, rejected, similarity, weights
        self._store = store
        self.members = {key(one.name): one for key in (format_1_key, name_key)
                        for one in (*recognizer.members, *recognizer.instances)}
        self._taught_with: dict[str, set[str]] = {}
        self._keys: dict[str, set[str]] = {}

    def asking(self, name: Name) -> 'Labeller':
        """The same, which also seeks this name."""
        return Labeller(self.recognizer.asking([name]), self.rejected, self.similarity, self._store, self.weights)

    def labels(self, instances: Sequence[Instance]) -> list[Label]:
        """Each is Known as what it more likely is than not, and its score is the chance of that."""
        batches = (instances[start:start + BATCH] for start in range(0, len(instances), BATCH))
        return [label for batch in batches for label in self._labels(batch)]

    def logits(self, instances: Sequence[Instance], wanted: Sequence[str]) -> Scores:
        """(k, c): the score of each for each of the recognizer's categories; minus infinity unless it is `wanted`."""
        logits = scoring.score(self.recognizer, instances).logits(self.weights)
        return np.where(np.isin(self.recognizer.categories, wanted), logits, -np.inf)

    def stands_out(self, instance: Instance, label: Label, tries: int) -> bool:
        """Whether a Known label is sure enough to be given, if it is the best of so many `tries`."""
        return bool(label.score >= expit(self.weights.threshold(scoring.key_for(self.recognizer, instance), tries)))

    def given(self, instance: Instance) -> Member | None:
        """The category that a user called it, unless that lesson was since undone, forgotten or replaced."""
        member = self.members.get(instance.given_name)
        return member if member and instance.given_with in self._digests(member.name) else None

    def kind_for(self, name: str, label: Label) -> str | None:
        """The category of a thing with this label, if `name` is no kind of its own and does not say another."""
        vocabulary = self.recognizer.language.vocabulary if self.recognizer.language else None
        member = self.members.get(name_key(label.category)) if label.category else None
        kind = member.parent if member and member.views else label.category
        if vocabulary is None:
            return kind
        said = next((noun for noun in (name, *endings(name)) if vocabulary.find(noun) is not None), None)
        if said is None or said == name:
            return None if said else kind
        seen = vocabulary.find(kind or label.guess or name)
        return (kind or said) if seen is not None and vocabulary.are_related(seen, vocabulary.find(said) or 0) else None

    def keys_of(self, category: str) -> set[str]:
        """The keys that may stand for this category in what was stored, with those of its other versions."""
        if category not in self._keys:
            names = {original_name(category), *self._versions_of(category)}
            self._keys[category] = {key for name in names for key in (name_key(name), format_1_key(name))
                                    if key not in self.members or self.members[key].name in names}
        return self._keys[category]

    def denies(self, instance: Instance, category: str) -> bool:
        """Whether a user rejected this instance, or one that looks just like it, as this category."""
        if not (instance.denied_names or self.rejected):
            return False
        return any(key in instance.denied_names or (
            key in self.rejected and (self.rejected[key] @ instance.view.direction).max() >= self.similarity.same)
            for key in self.keys_of(category))

    def _labels(self, instances: Sequence[Instance]) -> list[Label]:
        """The frame's decision, on the map's scores: so a category's SVM and codebook must accept a thing here too."""
        scored = scoring.score(self.recognizer, instances)
        decisions = self.recognizer.decide(scored.evidence, scored.logits(self.weights))
        chances = expit(decisions.logit, dtype=np.float64).tolist()
        labels = [replace(label, score=chance) if label.category else label
                  for label, chance in zip(self.recognizer.labels(scored.evidence, decisions), chances, strict=True)]
        return list(map(self._with_users_word, instances, labels))

    def _with_users_word(self, instance: Instance, label: Label) -> Label:
        if given := self.given(instance):
            return Label(Verdict.KNOWN, given.name, given.parent, 1.0, given.parent, 'photos')
        return without_category(label) if label.category and self.denies(instance, label.category) else label

    def _versions_of(self, category: str) -> set[str]:
        """Its name, and those under which a fleet keeps other versions of it."""
        return {category, *(one.name for one in self.members.values() if are_versions(one.name, category))}

    def _digests(self, category: str) -> set[str]:
        """Of its pictures from a camera; and if it has any, the empty one, which format 1 gave every naming."""
        if category not in self._taught_with:
            digests: set[str] = set()
            for name in self._versions_of(category):
                with suppress(NoveltyError):  # it was forgotten just now
                    digests.update(self._store.camera_digests(name))
            self._taught_with[category] = digests and digests | {''}
        return self._taught_with[category]


def without_category(label: Label) -> Label:
    """What is left of a Known label that a user has rejected."""
    if label.parent == label.category or label.matched_by == 'name':
        return Label(score=label.score)
    return replace(label, verdict=Verdict.UNKNOWN, category=None, matched_by=None)
