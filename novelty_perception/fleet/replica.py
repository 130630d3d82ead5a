"""One robot's copy of one kind of shared thing. What it lacks it fetches, and absence never deletes anything."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.fleet.versions import Version
from novelty_perception.names import MAX_KEY_BYTES
from novelty_perception.store import disk

MAX_ITEMS = 50_000  # in any table that a peer can make grow
MOST_FETCHED = 256  # keys in one request
_PASSING = (ErrorCode.BUSY, ErrorCode.STORE_FAILED)  # these say nothing about what a peer sent

Items = Mapping[str, tuple[Version, bytes]]  # by key, with the content
Key = TypeVar('Key')
Value = TypeVar('Value')


class Replica(ABC):
    """For one thread. `refresh` notices the changes here, so any program may make them, also while the node is off.

    All that comes from a peer is untrusted.
    """

    noun: ClassVar[str]
    most_keys: ClassVar[int] = 5000

    def __init__(self, perception: Perception) -> None:
        self._perception, self.scope = perception, self.scope_of(perception)
        self.versions: dict[str, Version] = {}  # what it offers to others
        self.problems: dict[str, str] = {}  # why a peer's version is not in use, by its key; under '' for a limit
        # By key and digest: a version that was fetched, and ours after that. To fetch it again would change nothing.
        self._tried: dict[tuple[str, str], tuple[Version, Version | None]] = {}

    @staticmethod
    @abstractmethod
    def scope_of(perception: Perception) -> str:
        """Robots share it only if this is equal."""

    @abstractmethod
    def refresh(self) -> None:
        """Bring `versions` up to date."""

    def wanted(self, offered: dict[str, Version]) -> list[str]:
        """The first keys whose content is needed. The versions before them are taken in, and leave `offered`."""
        keys, settled = [], []
        for key, theirs in offered.items():
            if self._tried.get((key, theirs.digest)) != (theirs, self.versions.get(key)) and self._needs(key, theirs):
                keys.append(key)
                if len(keys) == MOST_FETCHED:
                    break
            else:
                settled.append(key)
        for key in settled:
            del offered[key]
        self._save()
        return keys

    def accepted(self, offered: Mapping[str, Version]) -> dict[str, Version]:
        """Those of a peer's versions that are within the limits. No other may be passed to `wanted`."""
        sound = {key: one for key, one in offered.items() if self._is_key(key) and one.is_within_limits}
        if len(sound) < len(offered):
            self.problems[''] = f'A peer offered a {self.noun} whose key or version is past the limits.'
        return sound

    def read(self, keys: Iterable[str], most_bytes: int) -> Items:
        """What it holds of these, in order, until the content has passed this size."""
        items = {}
        for key in keys:
            if most_bytes > 0 and key in self.versions and not self.versions[key].forgotten:
                try:
                    items[key] = self._read(key)
                except NoveltyError:  # it has just changed, and the next state will say how
                    continue
                most_bytes -= len(items[key][1])
        return items

    def receive(self, items: Items) -> None:
        taken = self.accepted({key: version for key, (version, _) in items.items()})
        for key, theirs in taken.items():
            try:
                self._take(key, theirs, items[key][1])
            except NoveltyError as error:
                if error.code in _PASSING:
                    raise
                remember(self.problems, key, f"A peer's {self.noun} {key} is not in use. {error}")
            else:
                self.problems.pop(key, None)
            remember(self._tried, (key, theirs.digest), (theirs, self.versions.get(key)))
        self._save()

    @abstractmethod
    def _needs(self, key: str, theirs: Version) -> bool:
        """Take in their version as far as that needs no content, and return whether it does."""

    @abstractmethod
    def _read(self, key: str) -> tuple[Version, bytes]: ...

    @abstractmethod
    def _take(self, key: str, theirs: Version, content: bytes) -> None:
        """Raises NoveltyError if the content is unsound."""

    def _save(self) -> None:  # noqa: B027 - not every kind has a ledger
        """Write its ledger, if that has changed."""

    def _is_key(self, key: str) -> bool:
        return (0 < len(key) <= MAX_KEY_BYTES and len(key.encode()) <= MAX_KEY_BYTES and key.isprintable()
                and not {'/', '.'} & set(key))

    def _has_room_for(self, key: str) -> bool:
        if key in self.versions or len(self.versions) < self.most_keys:
            return True
        self.problems[''] = f"A peer's {self.noun} is not in use, since a fleet shares at most {self.most_keys}."
        return False


class Ledger:
    """A replica's file in the store's `.fleet`, with an entry for each key."""

    def __init__(self, perception: Perception, scope: str) -> None:
        name = hashlib.sha256(f'{perception.settings.fleet.name} {scope}'.encode()).hexdigest()[:16]
        self._path: Path = perception.store.folder / '.fleet' / f'{name}.json'

    def read(self, parse: Callable[[Any], Value]) -> dict[str, Value]:
        try:
            return {key: parse(entry) for key, entry in json.loads(self._path.read_bytes()).items()}
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise NoveltyError(ErrorCode.STORE_FAILED, f'{self._path} is damaged; delete it to join afresh.') from error

    def write(self, entries: Mapping[str, object]) -> None:
        with disk.explained(f'The file {self._path}'):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            disk.write_atomically(self._path, json.dumps(entries).encode())


def remember(table: dict[Key, Value], key: Key, value: Value) -> None:
    """Past MAX_ITEMS entries, the oldest goes."""
    table.pop(key, None)
    table[key] = value
    if len(table) > MAX_ITEMS:
        del table[next(iter(table))]
