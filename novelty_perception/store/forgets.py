"""The record of which categories a person removed. It tells a forget from a file that was merely lost.

Each is an empty file in `.forgets`. Callers that write hold the store's lock.
"""

import os
from pathlib import Path

from novelty_perception.store import disk
from novelty_perception.store.category_file import SUFFIX

_FORGOTTEN, _RESTORED = '.forgotten', '.restored'


class Forgets:
    def __init__(self, store: Path) -> None:
        self._store = store
        self._folder = store / '.forgets'

    def standing(self) -> set[str]:
        """The keys that were forgotten, and have not come back since."""
        return {mark.stem for mark in self._folder.glob('*' + _FORGOTTEN)}

    def ever(self) -> set[str]:
        """Also those that have come back, and those of which a change was undone."""
        return {mark.stem for mark in self._folder.glob('*')}

    def ended(self) -> set[str]:
        """Those of `standing` whose file is there again."""
        return {key for key in self.standing() if os.path.lexists(self._store / (key + SUFFIX))}

    def add(self, key: str) -> None:
        """Call it before the file is removed, so that a kill in between loses no forget."""
        self._mark(key + _FORGOTTEN)

    def add_undo(self, key: str) -> None:
        self._mark(key + _RESTORED)

    def settle(self) -> None:
        for key in self.ended():
            disk.move(self._folder / (key + _FORGOTTEN), self._folder / (key + _RESTORED))

    def _mark(self, name: str) -> None:
        self._folder.mkdir(exist_ok=True)
        disk.write_atomically(self._folder / name, b'')
