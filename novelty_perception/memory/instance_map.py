"""The instances of one map: finding, labelling, merging and pruning them."""

import heapq
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from novelty_perception.boxes import cell_centres
from novelty_perception.memory.association import Pairs, assign
from novelty_perception.memory.database import Database
from novelty_perception.memory.index import SpatialIndex
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.labelling import Labeller, without_category
from novelty_perception.names import name_key
from novelty_perception.recognition.recognizer import Label
from novelty_perception.space.depth import readings_at
from novelty_perception.space.observation import Observation
from novelty_perception.space.poses import from_parent, to_parent

_LATEST = 200  # instances that are compared by their looks alone; also how many that are gone are kept
_ROOM_FOR_NEW = 0.2  # share of the limit that Known instances cannot keep from new ones
_GRID = cell_centres(12, 12).astype(np.float64)


class InstanceMap:
    """Use it inside a transaction of its `database`, after `refresh`."""

    def __init__(self, database: Database, labeller: Labeller) -> None:
        self.database, self.labeller, self.instances = database, labeller, database.instances
        self.weights, self.kinship = labeller.weights, labeller.similarity.kinship
        self.index = SpatialIndex()
        for id in database.take_changed() & self.instances.keys():
            self.index.put(self.instances[id])
        self.evicted = 0  # how many confirmed instances have had to make room
        self._labels: dict[int, Label] = {}  # worked out when they are first asked for
        self._unsettled: set[int] = set()  # ids of those that have changed since `settle_pictures`
        self._merged_into: dict[int, int] = {}

    def refresh(self, labeller: Labeller | None = None) -> None:
        """Take in what has changed, and the `labeller` if it is a new one."""
        if labeller and labeller is not self.labeller:
            self.labeller, self._labels = labeller, {}
        for id in self.database.take_changed():
            self._labels.pop(id, None)
            self._unsettled.add(id)
            if id in self.instances:
                self.index.put(self.instances[id])
            else:
                self.index.remove(id)

    @property
    def size(self) -> int:
        """How many instances are placed and confirmed."""
        rows = self.index.rows
        return int(np.count_nonzero(rows['is_confirmed'] & np.isfinite(rows['centre'][:, 0])))

    def find(self, id: int) -> Instance | None:
        """By its id, or by that of a record that was merged into it."""
        while id in self._merged_into:
            id = self._merged_into[id]
        return self.instances.get(id)

    def labels(self, instances: Sequence[Instance]) -> list[Label]:
        """For listings. These try every category on every instance, so a label must be surer than an answer."""
        tries = self.size * len(self.labeller.recognizer.categories)
        return [label if not label.category or self.labeller.stands_out(one, label, tries) else without_category(label)
                for one, label in zip(instances, self.likeliest_labels(instances), strict=True)]

    def likeliest_labels(self, instances: Sequence[Instance]) -> list[Label]:
        """As `Labeller.labels` gives them with the categories of this moment."""
        new = [one for one in instances if one.id not in self._labels]
        for instance, label in zip(new, self.labeller.labels(new), strict=True):
            self._labels[instance.id] = label
            if label.category or instance.known_as in self.labeller.members:
                self.database.set_known_as(instance, name_key(label.category) if label.category else '')
        return [self._labels[one.id] for one in instances]

    def settle_pictures(self, expiring: Iterable[int], restorable: Collection[str]) -> None:
        """Mark the instances that keep their pictures: those that are Known, or were as a `restorable` category.

        Only those that have changed, or whose pictures are `expiring`, need a fresh label for that.
        """
        ids, self._unsettled = self._unsettled.union(expiring) & self.instances.keys(), set()
        self.likeliest_labels([self.instances[id] for id in ids])
        kept = {*self.labeller.members, *restorable}
        for instance in self.instances.values():
            if instance.keeps_pictures != (instance.known_as in kept):
                instance.keeps_pictures = not instance.keeps_pictures
                self.database.touch(instance)

    def near(self, observation: Observation, reach: float, also: Iterable[int]) -> list[Instance]:
        """What a frame may show if the map has slipped by up to `reach` metres. Those with a place come first."""
        ids = [*also, *self.index.latest(np.isnan(self.index.rows['centre'][:, 0]))[:_LATEST]]
        optics, pose = observation.optics, observation.camera_pose
        if optics and pose is not None:
            rows = self.index.rows
            if observation.depth is not None and np.isfinite(metres := readings_at(observation.depth, _GRID)).any():
                corners = np.vstack([to_parent(pose, optics.rays(_GRID) * np.nan_to_num(metres)[:, None]), pose[:3, 3]])
                rows = self.index.within(corners.min(axis=0) - reach, corners.max(axis=0) + reach)
            ahead = from_parent(pose, rows['centre'])
            # How far each lies outside the pinhole's field of view, in metres.
            outside = (np.abs(ahead[:, :2]) - ahead[:, 2:] * np.abs(optics.rays(_GRID)[:, :2]).max(axis=0)).max(axis=1)
            rows, ahead = (each[outside < reach + rows['size'].max(axis=1) / 2] for each in (rows, ahead))
            ids += rows['id'][np.argsort(ahead[:, 2])[:2 * _LATEST]].tolist()
        else:
            ids += self.index.latest(self.index.rows['is_there'])[:_LATEST]
        return sorted(dict.fromkeys(filter(None, map(self.find, ids))), key=lambda one: one.voxels is None)

    def merge_duplicates(self, changed: Sequence[Instance], others: Sequence[Instance]) -> None:
        """Merge each of the `changed` with one of the `others` that it has turned out to be."""
        others = [one for one in dict.fromkeys(others) if one.is_there]
        if not (changed and others):
            return
        logits = Pairs.of(changed, others, self.kinship).by_place(self.weights)
        for row, column in sorted(np.argwhere(logits > 0).tolist(), key=lambda pair: -logits[tuple(pair)]):
            first, second = changed[row], others[column]
            own, other = first.existence.detected_from, second.existence.detected_from
            # Two that keyframes have mostly shown side by side are two, however near.
            if 2 * len(own & other) < max(1, min(len(own), len(other))):
                self.merge(first, second)

    def merge_moved(self, shown: Sequence[Instance], just_gone: Sequence[Instance]) -> None:
        """Join each instance that is gone with a newer one that is it, at its new place."""
        self.refresh()
        gone = self._awaited()
        lately = self.index.latest(self.index.rows['is_there'])[:_LATEST] if just_gone else [one.id for one in shown]
        newer = [one for one in map(self.instances.get, lately) if one and one.extent]
        if gone and newer:
            for row, column in assign(self.succession(newer, gone)).items():
                self.merge(gone[column], newer[row], has_moved=True)

    def succession(self, newer: Sequence[Instance], older: Sequence[Instance]) -> np.ndarray:
        """(k, n): the logits that each of the `newer` is one of the `older`, having turned up after that was seen."""
        came_later = np.array([[one.first_time] for one in newer]) > [one.last_time for one in older]
        return np.where(came_later, Pairs.of(newer, older, self.kinship).by_looks(self.weights), -np.inf)

    def prune(self, most: int) -> None:
        """Delete what is gone and not worth waiting for, and the least useful instances past `most`."""
        self.refresh()
        gone = set(self.index.latest(~self.index.rows['is_there'])) - {one.id for one in self._awaited()}
        self.database.delete(gone)
        if len(self.instances) > most:
            self._make_room(most)

    def _awaited(self) -> list[Instance]:
        """Those that are gone, and may turn up again: the latest that were confirmed, and all that a user named."""
        gone = [self.instances[id] for id in self.index.latest(~self.index.rows['is_there'])]
        confirmed = [one for one in gone if one.existence.detections > 1]
        return list(dict.fromkeys([*confirmed[:_LATEST], *filter(self._is_named, gone)]))

    def _make_room(self, most: int) -> None:
        """What a user named stays, even if that passes the limit. A hundredth is freed at once, to do this seldom."""
        others = [one for one in self.instances.values() if not self._is_named(one)]
        named, room = len(self.instances) - len(others), round(_ROOM_FOR_NEW * most)
        excess = len(self.instances) - max(most, named + room)
        if excess <= 0:
            return
        newest = set(heapq.nlargest(room, others, key=lambda one: one.first_time))
        surplus = heapq.nsmallest(excess + most // 100, others, key=lambda one: (
            one in newest, one.is_there, bool(one.known_as), one.is_confirmed, bool(one.extent), one.last_time))
        self.evicted += sum(one.is_confirmed for one in surplus)
        self.database.delete([one.id for one in surplus])

    def _is_named(self, instance: Instance) -> bool:
        """A name whose category is forgotten still counts, since the forget may be undone."""
        return bool(instance.given_name and (instance.keeps_pictures or self.labeller.given(instance)))

    def merge(self, first: Instance, second: Instance, *, has_moved: bool = False) -> None:
        """The older id stays. Two things that a user has named differently stay apart."""
        if (first is second or not {first.id, second.id} <= self.instances.keys()
                or len({first.given_name, second.given_name} - {''}) > 1):
            return
        if has_moved:
            first.forget_place()
        kept, other = sorted((first, second), key=lambda one: one.id)
        kept.absorb(other)
        self.database.merge(kept, other.id)
        self._merged_into[other.id] = kept.id
        if len(self._merged_into) > len(self.instances) + _LATEST:
            del self._merged_into[next(iter(self._merged_into))]
