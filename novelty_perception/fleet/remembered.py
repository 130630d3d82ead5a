"""A map's instances in a fleet. None is ever deleted by a peer: that a thing is gone is part of its record."""

import json
import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from operator import attrgetter

from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.fleet import instance_content, reconciling
from novelty_perception.fleet.announcer import PAGE
from novelty_perception.fleet.instance_content import MOST_LISTED, UID, Content, Picture
from novelty_perception.fleet.replica import MOST_FETCHED, Items, Ledger, Replica, remember
from novelty_perception.fleet.versions import Version
from novelty_perception.memory import Memory, existence
from novelty_perception.memory.association import Pairs
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance

# None of these is changed in place, so an instance is as it was while they are equal.
_parts_of = attrgetter('view', 'voxels', 'existence', 'last_time', 'uid', 'version', 'namings', 'denied_names',
                       'known_as')


class Instances(Replica):
    """Each is offered under its uid, and under those that were merged into it. The memory is held only briefly."""

    noun = 'thing'

    def __init__(self, perception: Perception, memory: Memory) -> None:
        super().__init__(perception)
        self._memory, self._ledger = memory, Ledger(perception, self.scope)
        self._noted: dict[int, tuple[Instance, object, tuple[str, ...]]] = {}  # by id: it, its parts and its uids
        self._instances: Mapping[int, Instance] = {}  # the memory's own table
        self._ids: dict[str, int] = {}  # by uid
        self._gone = self._ledger.read(lambda entry: Version(**entry))  # found gone, and no longer in the memory
        self._let_go: dict[str, Version] = {}  # what the memory has dropped for another reason, such as to make room
        self._most = perception.settings.memory.max_things
        self._horizon = 0.0  # the median version in the memory
        self._is_saved = True
        self.versions |= self._gone

    @staticmethod
    def scope_of(perception: Perception) -> str:
        settings = perception.settings
        return json.dumps(['instance 2', settings.map_id, settings.map_frame, perception.backend().model_id])

    def refresh(self) -> None:
        with self._held(writes=False) as instance_map:
            instances = dict(instance_map.instances)
        self._note_dropped(instances)
        due = []
        for id, instance in instances.items():
            if id not in self._noted or self._noted[id][1] != _parts_of(instance):
                if reconciling.is_shareable(instance) and reconciling.has_news(instance):
                    due.append(id)
                    self._ids[instance.uid] = id
                else:
                    self._note(instance)
        for start in range(0, min(len(due), PAGE), MOST_FETCHED):  # no more could be announced in this round
            with self._held() as instance_map:
                for id in due[start:start + MOST_FETCHED]:
                    self._current(instance_map, id)
        if self._is_full():
            self._horizon = statistics.median(one.version for one in instances.values())
        self._save()

    def receive(self, items: Items) -> None:
        super().receive(items)
        with self._held() as instance_map:
            instance_map.prune(self._perception.settings.memory.max_things)

    def _is_key(self, key: str) -> bool:
        return bool(UID.fullmatch(key))

    def _needs(self, key: str, theirs: Version) -> bool:
        if theirs.forgotten:
            return False
        if key in self._ids:
            return key not in self.versions or reconciling.adds_to(theirs, self.versions[key])
        if key in self._let_go and not reconciling.adds_to(theirs, self._let_go[key]):
            return False
        if reconciling.is_named(theirs):
            return True
        if reconciling.is_gone(theirs) or (
                key in self._gone and reconciling.order_of(theirs) <= reconciling.order_of(self._gone[key])):
            return False
        # In a full memory it would displace another thing, so it must be more recent than most.
        return not self._is_full() or reconciling.order_of(theirs)[0] > self._horizon

    def _read(self, key: str) -> tuple[Version, bytes]:
        if key in self._gone:
            return self._gone[key], b''
        with self._held(writes=False) as instance_map:
            instance = instance_map.find(self._ids.get(key, 0))
            if not (instance and instance.voxels):
                raise NoveltyError(ErrorCode.BUSY, 'It was changed just now.')
            pictures, database = [], instance_map.database
            if self._perception.settings.fleet.pictures:
                times = database.picture_times(instance.id)
                pictures = [Picture(*view, times[view[0]]) for view in database.views(instance.id)]
            neighbours = [one.uid for one in _neighbours(instance_map, instance) if one.version][:MOST_LISTED]
            return reconciling.version_of(instance), instance_content.encode(Content(instance, neighbours, pictures))

    def _take(self, key: str, theirs: Version, data: bytes) -> None:
        if not data and reconciling.is_gone(theirs):
            self._take_last_word(key, theirs)
            return
        content = instance_content.decode(data, self._perception.backend())
        if key not in _uids(content.instance) or reconciling.version_of(content.instance) != theirs:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'It is not the thing that was announced.')
        with self._held() as instance_map:
            held = self._records_of(instance_map, content.instance)
            instance = _store(instance_map, content.instance, held)
            for one in content.pictures:
                instance_map.database.add_picture(instance.id, one.viewpoint, one.quality, one.jpeg, one.taken)
            if not held:
                _merge_with_duplicate(instance_map, instance, content.neighbours)
            self._current(instance_map, instance.id)

    def _take_last_word(self, key: str, theirs: Version) -> None:
        with self._held() as instance_map:
            own = self._current(instance_map, self._ids.get(key, 0))
            if own and reconciling.order_of(theirs) > (own.version, own.version_digest):
                instance_map.database.save(own := reconciling.found_gone(own, theirs))
                self._note(own)

    def _records_of(self, instance_map: InstanceMap, theirs: Instance) -> list[Instance]:
        """Those in the memory that share a uid with it, the newest first."""
        uids = _uids(theirs)
        # Another node on this store may have added it since the last `refresh`.
        ids = {self._ids.get(uid, 0) for uid in uids} | {one.id for one in _neighbours(instance_map, theirs)
                                                         if one.uid in uids}
        return sorted(filter(None, {self._current(instance_map, id) for id in ids}), key=lambda one: -one.id)

    def _current(self, instance_map: InstanceMap, id: int) -> Instance | None:
        """The instance, once what has happened to it here has a version."""
        instance = instance_map.find(id)
        if instance:
            if reconciling.is_shareable(instance) and reconciling.has_news(instance):
                reconciling.advance(instance)
                instance_map.database.save(instance)
            self._note(instance)
        return instance

    def _note(self, instance: Instance) -> None:
        uids = _uids(instance)
        if instance.id in self._noted:
            self._withdraw(instance.id, [uid for uid in self._noted[instance.id][2] if uid not in uids])
        self._noted[instance.id] = instance, _parts_of(instance), uids
        for uid in uids:
            # One that was merged elsewhere may live on here, under another name.
            holder = self._instances.get(self._ids.get(uid, 0), instance)
            if uid == instance.uid or holder.uid != uid:
                self._ids[uid] = instance.id
                if instance.version and (version := reconciling.version_of(instance)) != self.versions.get(uid):
                    self.versions[uid] = version
            self._is_saved &= self._gone.pop(uid, None) is None

    def _note_dropped(self, instances: dict[int, Instance]) -> None:
        dropped, most = self._noted.keys() - instances.keys(), self._perception.settings.memory.max_things
        was_cleared = 2 * len(dropped) > len(self._noted) and 2 * len(instances) < most
        for id in dropped:
            instance, _, uids = self._noted.pop(id)
            for uid, version in self._withdraw(id, uids).items():
                remember(self._let_go, uid, version)
                if not instance.is_there:
                    self._note_gone(uid, instance)
        if was_cleared or most > self._most:
            self._let_go.clear()
            self._tried.clear()
        self._most = most

    def _note_gone(self, uid: str, instance: Instance) -> None:
        """Peers may not have heard of it yet, and what they still hold of it must not come back."""
        if reconciling.has_news(instance):
            reconciling.advance(instance)
        self._gone[uid] = self.versions[uid] = reconciling.last_word(instance)
        if len(self._gone) > self.most_keys:
            del self.versions[oldest := next(iter(self._gone))], self._gone[oldest]
        self._is_saved = False

    def _withdraw(self, id: int, uids: Sequence[str]) -> dict[str, Version]:
        """Stop offering these for the instance with this id, and return the versions that they had."""
        own = [uid for uid in uids if self._ids.get(uid) == id]
        for uid in own:
            del self._ids[uid]
        return {uid: self.versions.pop(uid) for uid in own if uid in self.versions}

    def _is_full(self) -> bool:
        most = self._perception.settings.memory.max_things
        return len(self._memory) >= most - most // 100  # as much is freed at once

    def _save(self) -> None:
        if not self._is_saved:
            self._ledger.write({uid: asdict(version) for uid, version in self._gone.items()})
            self._is_saved = True

    @contextmanager
    def _held(self, *, writes: bool = True) -> Iterator[InstanceMap]:
        with self._memory.held(writes=writes) as instance_map:
            if instance_map.database.problem:
                raise NoveltyError(ErrorCode.STORE_FAILED, instance_map.database.problem)
            if self.scope != self.scope_of(self._perception):
                raise NoveltyError(ErrorCode.BUSY, 'The map was changed just now.')
            self._instances = instance_map.instances
            yield instance_map


def _store(instance_map: InstanceMap, theirs: Instance, held: Sequence[Instance]) -> Instance:
    """Join their record with those that are `held` of the same object, under the last one's id; or else add it."""
    result, same = theirs, []
    for own in held:
        if not reconciling.are_named_apart(own, result):
            result = reconciling.joined(own, result)
            same.append(own)
    if not same:  # with no picture of its own here, it is due for a closer look
        result = reconciling.taken_in(replace(theirs, look_quality=0.0))
    instance_map.database.save(result)
    for own in same[:-1]:
        instance_map.database.merge(result, own.id)
    return result


def _merge_with_duplicate(instance_map: InstanceMap, instance: Instance, apart: Sequence[str]) -> None:
    """Two robots that each find one object give it two uids. Its sender knows it from those that are `apart`."""
    others = [one for one in _neighbours(instance_map, instance) if one.is_there and set(apart).isdisjoint(_uids(one))]
    if others and instance.is_there:
        logits = Pairs.of([instance], others, instance_map.kinship).by_place(instance_map.weights)[0]
        if logits.max() > 0:
            instance_map.merge(instance, others[logits.argmax()])


def _uids(instance: Instance) -> tuple[str, ...]:
    return instance.uid, *instance.merged_uids


def _neighbours(instance_map: InstanceMap, instance: Instance) -> list[Instance]:
    """The others whose boxes meet its own, give or take the drift of localisation."""
    assert instance.extent
    instance_map.refresh()
    reach = instance.extent.size / 2 + 2 * existence.CONFIG.drift
    ids = instance_map.index.within(instance.extent.centre - reach, instance.extent.centre + reach)['id'].tolist()
    return [instance_map.instances[id] for id in ids if id != instance.id]
