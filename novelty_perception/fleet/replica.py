"""One robot's copy of one kind of shared thing, with the ledger of its versions."""

import hashlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Protocol

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.fleet.versions import Version
from novelty_perception.store import disk

MAX_ITEMS = 50_000  # of one kind, the forgotten included; past it the oldest of those go


class Collection(Protocol):
    """Content by key. What is given to it is untrusted, and raises NoveltyError if it is unsound."""

    @property
    def scope(self) -> str:
        """Robots share it only if this is equal."""

    def digests(self) -> Mapping[str, str | None]:
        """None for what is not forgotten, but cannot be read or was only let go to make room."""

    def read(self, key: str) -> bytes: ...

    def write(self, key: str, content: bytes, *, keep_own: bool) -> None:
        """With `keep_own` the two versions clash, and nothing of the one here may be lost."""

    def delete(self, key: str) -> None: ...


class Replica:
    """For one thread. Changes here are noticed by their digests, so any program may make them, also while it is off."""

    def __init__(self, collection: Collection, store: Path, fleet: str) -> None:
        self.collection, self.scope = collection, collection.scope
        self.problems: dict[str, str] = {}  # by key: why a peer's version is not in use
        self._path = store / '.fleet' / f'{hashlib.sha256(f"{fleet} {self.scope}".encode()).hexdigest()[:16]}.json'
        self._writer = uuid.uuid4().hex[:8]  # new for each run, since a store may be copied to another robot
        self._versions: dict[str, Version] = {}
        self._held: dict[str, str | None] = {}  # the digest that each version has here; None if it is not at hand
        self._refused: dict[str, Version] = {}
        if self._path.exists():
            try:
                for key, (version, held) in json.loads(self._path.read_bytes()).items():
                    self._versions[key], self._held[key] = Version(**version), held
            except (ValueError, TypeError, AttributeError) as error:
                raise NoveltyError(ErrorCode.STORE_FAILED,
                                   f'{self._path} is damaged; delete it to join afresh.') from error
        self._saved = dict(self._versions), dict(self._held)

    def versions(self) -> dict[str, Version]:
        """What can be offered to others, once the changes here are taken in."""
        digests = self.collection.digests()
        for key in digests.keys() | self._held.keys():
            digest, held = digests.get(key), self._held.get(key)
            if key in digests and digest is None:
                self._held[key] = None
            elif digest != held:
                old = self._versions.get(key, Version(''))
                is_back = digest == old.digest and not old.forgotten
                self._set(key, old if is_back else old.changed_by(self._writer, digest), digest)
        self._save()
        return {key: one for key, one in self._versions.items() if one.forgotten or self._held[key]}

    def wanted(self, offered: Mapping[str, Version]) -> list[str]:
        """Take in a peer's versions as far as that needs no content, and return the keys that do."""
        self.versions()
        keys = [key for key, theirs in offered.items() if self._settle(key, theirs)]
        self._save()
        return keys

    def receive(self, items: Mapping[str, tuple[Version, bytes]]) -> None:
        self.versions()
        written = {}
        for key, (theirs, content) in items.items():
            if self._settle(key, theirs):
                ours = self._versions.get(key, Version('', forgotten=True))
                clashes = not (ours.forgotten or theirs.includes(ours))
                try:
                    self.collection.write(key, content, keep_own=clashes)
                except NoveltyError as error:
                    if error.code != ErrorCode.BUSY:
                        self._refused[key], self.problems[key] = theirs, f"A peer's {key} is not in use. {error}"
                else:
                    written[key] = theirs.knowing(ours), clashes
        digests = self.collection.digests()
        for key, (version, clashes) in written.items():
            is_blend = clashes and digests.get(key) not in (version.digest, None)
            self._set(key, version.changed_by(self._writer, digests[key]) if is_blend else version,
                      digests.get(key, version.digest))
        self._save()

    def _settle(self, key: str, theirs: Version) -> bool:
        """Whether their content is needed."""
        ours = self._versions.get(key, Version(theirs.digest, forgotten=True))
        if ours.includes(theirs) or self._refused.get(key) == theirs or (
                key not in self._versions and len(self._versions) >= 2 * MAX_ITEMS):
            return False
        if (ours.digest, ours.forgotten) == (theirs.digest, theirs.forgotten):
            self._set(key, ours.knowing(theirs), self._held.get(key))
        elif not (theirs.includes(ours) or theirs.beats(ours)):
            return False  # they will settle the clash, since they hold the version that gives way
        elif theirs.forgotten:
            if self._held.get(key):
                self.collection.delete(key)
            self._set(key, theirs.knowing(ours), None)
        else:
            return True
        return False

    def _set(self, key: str, version: Version, held: str | None) -> None:
        self._versions.pop(key, None)  # so that they stay in the order of their last change
        self._versions[key], self._held[key] = replace(version, changes=dict(version.changes)), held
        self.problems.pop(key, None)

    def _save(self) -> None:
        if self._saved == (self._versions, self._held):
            return
        forgotten = [key for key, one in self._versions.items() if one.forgotten]
        for key in forgotten[:max(0, len(self._versions) - MAX_ITEMS)]:
            del self._versions[key], self._held[key]
        with disk.explained(f'The file {self._path}'):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            disk.write_atomically(self._path, json.dumps(
                {key: (asdict(one), self._held[key]) for key, one in self._versions.items()}).encode())
        self._saved = dict(self._versions), dict(self._held)
