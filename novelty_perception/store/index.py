"""The categories in a store's folder, cached so that an unchanged folder costs one `stat`."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Lock

from novelty_perception.category import Category
from novelty_perception.errors import NoveltyError
from novelty_perception.names import name_key
from novelty_perception.store.category_file import SUFFIX, file_name, file_names, read_category

_Stamp = tuple[int, int, int, int] | None

_CLOCK_TICK_S = 0.05  # changes closer together than this may leave a folder with the same time stamp
RESCAN_S = 2.0  # a file that is overwritten in place leaves no trace on its folder


@dataclass(frozen=True)
class Snapshot:
    """A store at one moment."""

    categories: tuple[Category, ...] = ()  # sorted by key
    problems: tuple[str, ...] = ()  # a sentence for each file that cannot be used
    paths: Mapping[Category, Path] = field(default_factory=dict)

    @cached_property
    def by_key(self) -> Mapping[str, Category]:
        """Every name and alias. Files copied in by hand may clash; a name then wins over an alias."""
        aliases = {name_key(alias): category for category in self.categories for alias in category.aliases}
        return aliases | {name_key(category.name): category for category in self.categories}


class FolderIndex:
    """Reads each category file once, and again only when it changes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = Lock()
        self._files: dict[str, tuple[_Stamp, Category | str]] = {}
        self._snapshot = Snapshot()
        self._folder_stamp: _Stamp = None
        self._stamp_seen_at = self._trusted_until = 0.0

    def snapshot(self, *, rescan: bool = False) -> Snapshot:
        """One `stat` of the folder while nothing changes; `rescan` looks at every file regardless."""
        with self._lock:
            stamp, now = _stamp(self._folder), time.monotonic()
            if stamp != self._folder_stamp:
                self._folder_stamp, self._stamp_seen_at = stamp, now
            elif now < self._trusted_until and not rescan:
                return self._snapshot
            self._trusted_until = 0.0
            snapshot = self._scan()
            if snapshot != self._snapshot:
                self._snapshot = snapshot
            if now - self._stamp_seen_at > _CLOCK_TICK_S:
                self._trusted_until = now + RESCAN_S
            return self._snapshot

    def _scan(self) -> Snapshot:
        try:
            paths = category_paths(self._folder)
        except FileNotFoundError:
            paths = []
        except OSError as error:
            return Snapshot(problems=(f'The store {self._folder} cannot be read: {error.strerror}.',))
        files = {}
        for path in paths:
            stamp = _stamp(path)
            known = self._files.get(path.name)
            entry = known if known and known[0] == stamp else (stamp, self._read(path))
            if isinstance(entry[1], Category) or os.path.lexists(path):  # else it was forgotten just now
                files[path.name] = entry
        self._files = files
        used, problems = {}, []
        for name, (_, content) in files.items():
            path = self._folder / name
            if isinstance(content, str):
                problems.append(content)
            elif name == (own := file_name(content.name)) or (own not in files and name in file_names(content.name)):
                used[content] = path
            else:
                problems.append(f'{path} holds {content.name!r}, so it is used only under the name {own}.')
        return Snapshot(tuple(used), tuple(problems), used)

    def _read(self, path: Path) -> Category | str:
        """The category, or the sentence that says why there is none."""
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises where permission is missing
            return f'{path} is not a file that can be read.'
        try:
            return read_category(path, str(path))
        except NoveltyError as error:
            return str(error)


def category_paths(folder: Path) -> list[Path]:
    """The category files of a folder, sorted by key."""
    paths = (path for path in folder.iterdir() if path.name.endswith(SUFFIX) and not path.name.startswith('.'))
    return sorted(paths, key=lambda path: path.stem)


def _stamp(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
