"""The instances of one map, with their labels and answers kept up to date as each one changes."""

import heapq
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from novelty_perception.memory import association
from novelty_perception.memory.answers import Answer, answer_for
from novelty_perception.memory.database import Database
from novelty_perception.memory.index import SpatialIndex
from novelty_perception.memory.instances import CONFIG, Instance
from novelty_perception.memory.labelling import Labeller
from novelty_perception.memory.retention import surplus
from novelty_perception.names import name_key
from novelty_perception.recognition.recognizer import Label
from novelty_perception.space.observation import Vector
from novelty_perception.views import Similarity

_MOST_THINGS = 10_000


class InstanceMap:
    """Use it inside a transaction of its `database`, after `refresh`."""

    def __init__(self, database: Database, labeller: Labeller, similarity: Similarity) -> None:
        self.database, self.labeller, self.similarity = database, labeller, similarity
        self.instances = database.instances
        self.index = SpatialIndex()
        self.labels: dict[int, Label] = {}
        self.answers: dict[str, dict[int, Answer]] = defaultdict(dict)  # the confirmed Known ones, by category and id
        self.evicted = 0  # how many confirmed instances have had to make room
        self.let_go: deque[str] = deque(maxlen=_MOST_THINGS)  # the uids of the last of those
        self._merged_into: dict[int, int] = {}
        self._unread: set[int] = set()  # ids of the confirmed ones that are due for a second look

    def find(self, id: int) -> Instance | None:
        """By its id, or by that of a record that was merged into it."""
        while id in self._merged_into:
            id = self._merged_into[id]
        return self.instances.get(id)

    def candidates(self, points: list[Vector], tracked: Iterable[Instance | None]) -> list[Instance]:
        """The instances that sightings at these points, or with no place, may show."""
        config = association.CONFIG
        ids = [*self.index.near(points, config.most_slip, config.candidates),
               *self.index.latest(np.isnan(self.index.rows['centre'][:, 0]), config.candidates),
               *(instance.id for instance in tracked if instance)]
        return [self.instances[id] for id in dict.fromkeys(ids)]

    def refresh(self, labeller: Labeller | None = None) -> None:
        """Label what has changed, or everything if `labeller` is a new one, and merge the duplicates that arise."""
        stale = self.database.take_changed()
        if labeller and labeller is not self.labeller:
            self.labeller, moved, stale = labeller, stale, stale | self.instances.keys()
        else:
            moved = stale
        while stale:
            for id in sorted(self._relabel(stale, moved)):
                if id in self.instances:
                    self._merge_duplicates(self.instances[id])
            stale = moved = self.database.take_changed()

    def unread(self) -> list[Instance]:
        """The confirmed instances that are due for a second look."""
        self._unread &= self.instances.keys()
        return [self.instances[id] for id in self._unread]

    def due_for_a_second_look(self, in_view: Collection[int], is_busy: bool) -> list[Instance]:
        """At most one, the latest. While crops are still being read, one in view may yet get a better view."""
        ready = (one for one in self.unread() if not (is_busy and one.id in in_view))
        return heapq.nlargest(1, ready, lambda one: (one.views.fused.second_look is None, one.last_time))

    def keep_apart(self, first: Instance, second: Instance) -> None:
        """One frame shows them side by side, so they are two, however near."""
        if (first.extent and second.extent and second.id not in first.distinct_from
                and association.same_place(first.extent, second.extent)):
            first.distinct_from.append(second.id)
            self.database.save(first)

    def merge_moved(self, seen: Sequence[Instance], missed: Collection[int]) -> None:
        """Join each instance that has gone missing with one that is it at its new place.

        That may be among those `seen` now; or, for the ids that this frame `missed`, among all that were seen lately.
        """
        missing = self.index.latest(self.index.rows['misses'] > 0, association.CONFIG.candidates)
        lately = self.index.latest(self.index.rows['misses'] == 0, association.CONFIG.candidates) if missed else ()
        fresh = [instance for instance in seen if instance.crops <= CONFIG.most_views]
        for old in (self.instances[id] for id in missing if id in self.instances):
            new = [self.instances[id] for id in lately if id in self.instances] if old.id in missed else fresh
            successor = next((one for one in new if one.id in self.instances and old.misses
                              and association.succeeds(one, old, self.similarity)), None)
            if successor and self._may_merge(old, successor):
                old.relocate(successor.views.each[0].camera, successor.views.each[0].base_pose)
                self._merge(old, successor, take_place=True)

    def prune(self, most: int) -> None:
        """Delete the instances that are gone, and the least useful ones past `most`. Named ones are neither."""
        gone = self.index.rows['id'][self.index.rows['misses'] >= CONFIG.gone_misses].tolist()
        self.database.delete([id for id in gone if not self._is_named(self.instances[id])])
        if len(self.instances) > most:
            known = {id for answers in self.answers.values() for id in answers}
            named = {id for id, instance in self.instances.items() if instance.given_name and self._is_named(instance)}
            ids = surplus(self.instances, known, named, most)
            self.evicted += sum(self.instances[id].is_confirmed for id in ids)
            self.let_go.extend(self.instances[id].uid for id in ids if self.instances[id].hits >= CONFIG.confirmed_hits)
            self.database.delete(ids)

    def _is_named(self, instance: Instance) -> bool:
        """A name whose category is forgotten still counts, since the forget may be undone."""
        return bool(self.labeller.given(instance) or (instance.given_name and instance.keeps_pictures))

    def _relabel(self, stale: set[int], moved: set[int]) -> set[int]:
        """Returns the ids that may now have a duplicate."""
        before = {id: self.labels.pop(id, Label()).category for id in stale}
        for id, category in before.items():
            if category:
                self.answers[category].pop(id, None)
            if id not in self.instances:
                self.index.remove(id)
            elif id in moved:
                self.index.put(self.instances[id])
        instances = [self.instances[id] for id in stale if id in self.instances]
        for instance, label in zip(instances, self.labeller.labels(instances), strict=True):
            self.labels[instance.id] = label
            (self._unread.add if instance.is_confirmed and instance.unread else self._unread.discard)(instance.id)
            if label.category and instance.is_confirmed:
                self.answers[label.category][instance.id] = answer_for(instance, label)
            if label.category or instance.known_as in self.labeller.members:
                self.database.set_known_as(instance, name_key(label.category) if label.category else '')
        return {one.id for one in instances
                if one.id in moved or self.labels[one.id].category not in (None, before[one.id])}

    def _merge_duplicates(self, instance: Instance) -> None:
        if instance.extent is None:
            return
        category = self.labels[instance.id].category
        for id in self.index.overlapping(instance.extent, association.CONFIG.padding):
            other = self.instances.get(id)
            if other and other is not instance and self._may_merge(instance, other) and association.are_duplicates(
                    instance, other, category is not None and category == self.labels[id].category, self.similarity):
                older, newer = sorted((instance, other), key=lambda one: one.id)
                self._merge(older, newer, take_place=self._clarity(newer) > self._clarity(older))
                return

    def _may_merge(self, first: Instance, second: Instance) -> bool:
        """Not where that would cost a name, or spoil a Known instance with what is not."""
        categories = {self.labels[one.id].category for one in (first, second)}
        given = {one.given_name for one in (first, second)} - {''}
        return len(categories) == 1 and len(given) <= 1 or (first.misses > 0 and not second.given_name)

    def _clarity(self, instance: Instance) -> float:
        return self.labels[instance.id].score * instance.views.each[0].quality

    def _merge(self, kept: Instance, other: Instance, *, take_place: bool) -> None:
        kept.absorb(other, take_place=take_place)
        self.database.save(kept)
        self.database.delete([other.id])
        self._merged_into[other.id] = kept.id
        if len(self._merged_into) > len(self.instances) + association.CONFIG.candidates:
            del self._merged_into[next(iter(self._merged_into))]
