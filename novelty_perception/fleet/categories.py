"""A store's categories in a fleet. Version vectors order their changes, and only a person's forget removes one."""

import uuid
from dataclasses import asdict, replace
from weakref import WeakKeyDictionary

from novelty_perception.api import Perception
from novelty_perception.category import Category, Origin
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.fleet.replica import MAX_ITEMS, Items, Ledger, Replica
from novelty_perception.fleet.versions import Version
from novelty_perception.names import name_key, version_name
from novelty_perception.store import Snapshot
from novelty_perception.store.category_file import content_digest, invalid_file


class Categories(Replica):
    noun = 'category'

    def __init__(self, perception: Perception) -> None:
        super().__init__(perception)
        self._store, self._ledger = perception.store, Ledger(perception, self.scope)
        self._writer = _new_writer()
        self._digests: WeakKeyDictionary[Category, str] = WeakKeyDictionary()
        self._snapshot: Snapshot | None = None  # the last that was taken in
        self._held: dict[str, str] = {}  # the digest that each version has here; a refreshed starter has another
        restorable = self._store.restorable()
        for key, (version, held) in self._ledger.read(lambda entry: (Version(**entry[0]), entry[1])).items():
            # Release 0.3 took any missing file for a forget, and has None here. A real forget left a step to undo.
            is_proven = held is not None or (version.forgotten and key in restorable)
            if is_proven and self.accepted({key: version}):
                self.versions[key], self._held[key] = version, held or ''
        self._size = sum(map(_size, self.versions.values()))  # writers in the whole ledger
        self._is_saved = True

    @staticmethod
    def scope_of(perception: Perception) -> str:
        return 'category'  # one of another feature model is rebuilt from its pictures

    def refresh(self) -> None:
        snapshot = self._store.snapshot()
        if snapshot is not self._snapshot:
            held, forgotten = {name_key(one.name): one for one in snapshot.categories}, self._store.forgotten()
            for key in [key for key, digest in self._held.items() if digest and key not in held]:
                self._note_missing(key, is_forgotten=key in forgotten)
            for key, category in held.items():
                if self._digest(category) != self._held.get(key):
                    self._note_changed(key, category)
            self._snapshot = snapshot
            self._tried.clear()  # what stood in a version's way may be gone
        self._save()

    def wanted(self, offered: dict[str, Version]) -> list[str]:
        self.refresh()
        # A category's other versions are forgotten before it, as by a forget here, so that one undo restores all.
        for key in sorted((key for key, one in offered.items() if one.forgotten), reverse=True):
            self._needs(key, offered.pop(key))
        return super().wanted(offered)

    def receive(self, items: Items) -> None:
        self.refresh()
        super().receive(items)

    def _note_missing(self, key: str, *, is_forgotten: bool) -> None:
        if is_forgotten:
            self._set(key, self.versions[key].changed_by(self._writer, None), '')
        else:
            self._set(key, None, '')
            self._writer = _new_writer()  # or else its next version here would seem older than the lost one

    def _note_changed(self, key: str, category: Category) -> None:
        old, digest = self.versions.get(key), self._digest(category)
        if not self._store.is_seeded(category.name):
            self._set(key, (old or Version(digest)).changed_by(self._writer, digest), digest)
        elif old and old.forgotten:
            self._store.forget(category.name, from_peer=True)
        else:  # seeding is nobody's change, so it gives way to any
            self._set(key, old or Version(digest), digest)

    def _needs(self, key: str, theirs: Version) -> bool:
        ours = self.versions.get(key)
        if (ours and ours.includes(theirs)) or not self._has_room_for(key):
            return False
        if self._size + _size(theirs) - _size(ours) > MAX_ITEMS:
            self.problems[''] = "A peer's category is not in use, since the fleet's ledger is full."
            return False
        ours = ours or Version(theirs.digest, forgotten=True)
        if (ours.digest, ours.forgotten) == (theirs.digest, theirs.forgotten):
            self._set(key, ours.knowing(theirs), self._held.get(key, ''))
        elif not (theirs.includes(ours) or theirs.beats(ours)):
            return False  # they will settle the clash, since they hold the version that gives way
        elif theirs.forgotten:
            if own := self._own(key):
                self._store.forget(own.name, from_peer=True)
            self._set(key, theirs.knowing(ours), '')
        else:
            return True
        return False

    def _read(self, key: str) -> tuple[Version, bytes]:
        category = self._own(key)
        if category is None:
            raise NoveltyError(ErrorCode.BUSY, f'The category {key} was forgotten just now.')
        # Only what came from the web is public. A file may be a photo of a room, with the people in it.
        withheld: tuple[Origin, ...] = () if self._perception.settings.fleet.pictures else ('camera', 'file')
        return self.versions[key], self._store.shareable(category.name, withheld)

    def _take(self, key: str, theirs: Version, content: bytes) -> None:
        if not self._needs(key, theirs):
            return
        category, pictures = self._store.checked(content, f'The category {key}')
        if name_key(category.name) != key:
            raise invalid_file(f'It holds {category.name!r}.')
        ours, old = self.versions.get(key, theirs), self._own(key)
        if old and not theirs.includes(ours):
            self._keep_beside(old)
        self._store.write(category, self._store.completed(category, pictures), replacing=old)
        self._set(key, theirs.knowing(ours), self._digest(category))

    def _keep_beside(self, loser: Category) -> None:
        """As a kind of the winner, so that both answer to the name. Every robot that holds it makes the same copy."""
        name = version_name(loser.name, self._digest(loser))
        if not (self._store.find(name) or name_key(name) in self.versions):
            self._store.write(replace(loser, name=name, aliases=(),
                                      parent=loser.parent if loser.instance else loser.name),
                              self._store.pictures(loser.name))

    def _own(self, key: str) -> Category | None:
        """The category of this very name. Raises BUSY if it has changed since the last `refresh`."""
        category = self._store.snapshot().by_key.get(key)
        if category is None or name_key(category.name) != key:
            return None
        if self._digest(category) != self._held.get(key):
            raise NoveltyError(ErrorCode.BUSY, f'The category {category.name!r} was changed just now.')
        return category

    def _digest(self, category: Category) -> str:
        if category not in self._digests:
            self._digests[category] = content_digest(category)
        return self._digests[category]

    def _set(self, key: str, version: Version | None, held: str) -> None:
        self._size += _size(version) - _size(self.versions.pop(key, None))
        self._held.pop(key, None)
        if version:
            self.versions[key], self._held[key] = version, held
        self._is_saved = False

    def _save(self) -> None:
        if not self._is_saved:
            self._ledger.write({key: (asdict(one), self._held[key]) for key, one in self.versions.items()})
            self._is_saved = True


def _new_writer() -> str:
    """One for each run, since a store may be copied to another robot."""
    return uuid.uuid4().hex[:8]


def _size(version: Version | None) -> int:
    return len(version.changes) if version else 0
