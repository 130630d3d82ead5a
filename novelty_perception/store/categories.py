"""The store: a folder of category files that threads and processes can share."""

import difflib
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from novelty_perception.category import Category
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import format_1_key, name_key
from novelty_perception.store import category_file, disk, exchange, seeding
from novelty_perception.store.category_file import file_name, file_names, invalid_file, same_content
from novelty_perception.store.history import History
from novelty_perception.store.index import FolderIndex, Snapshot

_log = logging.getLogger(__name__)


def default_store_folder() -> Path:
    data_home = Path(os.environ.get('XDG_DATA_HOME', ''))
    return (data_home if data_home.is_absolute() else Path.home() / '.local/share') / 'novelty_perception' / 'store'


class CategoryStore:
    """Reading takes no lock and writes nothing. The folder is made by the first write."""

    def __init__(self, folder: Path, check_import: Callable[[Category], None] = lambda _: None) -> None:
        """`check_import` raises for a category whose arrays cannot be used."""
        self._check_import = check_import
        self.folder = Path(folder).absolute()
        self._index = FolderIndex(self.folder)
        self._history = History(self.folder)

    def snapshot(self) -> Snapshot:
        """The store now. The same object while nothing changes, and the same Category for each unchanged file."""
        return self._index.snapshot()

    def find(self, name: str) -> Category | None:
        """The category with this name or alias."""
        return self.snapshot().by_key.get(name_key(name))

    def get(self, name: str) -> Category:
        """Like `find`, but raises UNKNOWN_CATEGORY."""
        return self._get(name, self.snapshot())

    def pictures(self, name: str) -> tuple[bytes, ...]:
        """One JPEG for each of the category's examples; empty bytes for a camera picture that an export left out."""
        path = self._file_of(name)
        return category_file.read_with_pictures(path, str(path))[1]

    def write(self, category: Category, pictures: Sequence[bytes], *, replacing: Category | None = None,
              undoable: bool = True) -> None:
        """Add `category`, or put it in the place of `replacing`. `undoable=False` is for rebuilding in place."""
        data = category_file.encode(category, pictures)
        with self._writing() as snapshot:
            taken = snapshot.by_key
            old = None
            if replacing is not None:
                old = taken.get(name_key(replacing.name))
                if old is None or not same_content(old, replacing):
                    raise NoveltyError(
                        ErrorCode.BUSY, f'The category {replacing.name!r} was changed meanwhile; try again.')
            self._check_place(category, taken, old)
            self._put(category, data, old, undoable=undoable)

    def forget(self, name: str) -> None:
        """Remove a category, or a file of that name that cannot be used. `undo` brings it back."""
        self._forgettable(name, self._index.snapshot(rescan=True))  # a mistyped folder should not become a store
        with self._writing() as snapshot:
            self._history.remove(self._forgettable(name, snapshot))

    def undo(self) -> str:
        """Take back the last replace or forget, and return the name of the category that came back."""
        nothing = NoveltyError(ErrorCode.NOTHING_TO_UNDO, 'There is no replace or forget to undo.')
        if self._history.last() is None:
            raise nothing
        with self._writing() as snapshot:
            step = self._history.last()
            if step is None:
                raise nothing
            try:
                category = category_file.read_category(step.saved, str(step.saved))
            except NoveltyError:
                name = step.saved.stem  # an unusable file goes back as it was
            else:
                name = category.name
                if step.saved.name in file_names(name):
                    step = self._history.renamed(step, file_name(name))
                others = {key: other for key, other in snapshot.by_key.items()
                          if file_name(other.name) not in (step.current.name, step.saved.name)}
                _check_names_free(category, others, None, f', so {step.saved} cannot be put back')
            self._history.restore(step)
            return name

    def restorable(self) -> set[str]:
        """The keys of the categories that `undo` can still bring back."""
        return self._history.saved_keys()

    def export(self, names: Iterable[str], path: Path, *, camera_pictures: bool = False,
               overwrite: bool = False) -> None:
        """Write these categories to one file. Camera pictures may show people, so by default they are left out."""
        files = sorted({self._file_of(name) for name in names})
        if not files:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'There is no category to export.')
        if os.path.lexists(path) and not overwrite:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'{path} exists already; replace it or name another file.')
        exchange.write_export(files, Path(path), camera_pictures=camera_pictures)

    def shareable(self, name: str, *, camera_pictures: bool) -> bytes:
        """One category's file, as an export would hold it."""
        return exchange.shareable(self._file_of(name), camera_pictures=camera_pictures)

    def checked(self, data: bytes, label: str) -> tuple[Category, tuple[bytes, ...]]:
        """Such a file's category and pictures, checked as an import is."""
        return exchange.checked(data, label, self._check_import)

    def import_file(self, path: Path, *, replace: bool = False, skip_existing: bool = False) -> tuple[str, ...]:
        """Add the categories of an export, a category file or a folder of them, and return the names added.

        All are checked before any is written. One that the store holds in just that form is passed over. Any other
        whose name is taken raises CATEGORY_EXISTS, unless `replace` or `skip_existing` says what to do.
        """
        incoming = exchange.read_import(Path(path), self._check_import)
        with self._writing() as snapshot:
            stored = snapshot.by_key
            taken, accepted = dict(stored), []
            for category, data in incoming:
                key = name_key(category.name)
                old = stored.get(key)
                if old is not None and same_content(old, category):
                    continue
                if skip_existing and any(other in taken for other in _keys(category)):
                    continue
                if not replace or old is None or name_key(old.name) != key:
                    old = None
                self._check_place(category, taken, old)
                taken |= dict.fromkeys(_keys(category), category)
                accepted.append((category, data, old))
            for category, data, old in accepted:
                self._put(category, data, old, undoable=True)
        return tuple(category.name for category, _, _ in accepted)

    def seed(self, folder: Path) -> None:
        """Copy in each category file of `folder` once in the store's life, and keep untouched ones up to date.

        A store that cannot be written stays as it is, with a warning, because it can still be read.
        """
        try:
            with disk.explained(f'The store {self.folder}'):
                if seeding.plan_seeding(folder, self.folder, self._index) is None:
                    return
            with disk.locked(self.folder):
                if plan := seeding.plan_seeding(folder, self.folder, self._index):
                    seeding.carry_out(plan, self.folder)
        except NoveltyError as error:
            _log.warning('The starter set was not brought up to date. %s', error)

    @contextmanager
    def _writing(self) -> Iterator[Snapshot]:
        """Take the lock, give any file of an earlier release its present name, and yield a fresh snapshot."""
        with disk.locked(self.folder):
            snapshot = self._index.snapshot(rescan=True)
            for category, path in snapshot.paths.items():
                if path != self._path(category.name):
                    disk.move(path, self._path(category.name))
                    snapshot = self._index.snapshot(rescan=True)
            yield snapshot

    def _path(self, name: str) -> Path:
        return self.folder / file_name(name)

    def _file_of(self, name: str) -> Path:
        snapshot = self.snapshot()
        return snapshot.paths[self._get(name, snapshot)]

    def _get(self, name: str, snapshot: Snapshot) -> Category:
        key = name_key(name)
        if key in snapshot.by_key:
            return snapshot.by_key[key]
        for problem in snapshot.problems:
            if problem.startswith(tuple(f'{self.folder / file} ' for file in file_names(name))):
                raise invalid_file(problem)
        by_words = {format_1_key(known): category for category in snapshot.categories
                    for known in _keys(category).values()}
        nearest = difflib.get_close_matches(format_1_key(name), by_words, n=1, cutoff=0.5)
        hint = f'; the nearest is {by_words[nearest[0]].name!r}' if nearest else ''
        raise NoveltyError(ErrorCode.UNKNOWN_CATEGORY, f'There is no category {name!r}{hint}.')

    def _forgettable(self, name: str, snapshot: Snapshot) -> Path:
        own, earlier = (self.folder / file for file in file_names(name))
        for path in (own,) if name_key(name) in snapshot.by_key else (own, earlier):
            if os.path.lexists(path) and path not in snapshot.paths.values():
                return path
        return snapshot.paths[self._get(name, snapshot)]

    def _check_place(self, category: Category, taken: Mapping[str, Category], old: Category | None) -> None:
        _check_names_free(category, taken, old)
        path = self._path(category.name)
        if os.path.lexists(path) and (old is None or path != self._path(old.name)):
            raise invalid_file(f'{path} cannot be used and is never overwritten; forget {category.name!r} first.')

    def _put(self, category: Category, data: bytes, old: Category | None, *, undoable: bool) -> None:
        path = self._path(category.name)
        if old is not None and (undoable or self._path(old.name) != path):
            self._history.replace(self._path(old.name), path, data)
        else:
            disk.write_atomically(path, data)


def _keys(category: Category) -> dict[str, str]:
    return {name_key(name): name for name in (category.name, *category.aliases)}


def _check_names_free(category: Category, taken: Mapping[str, Category], old: Category | None,
                      consequence: str = '') -> None:
    for key, name in _keys(category).items():
        holder = taken.get(key)
        if holder is not None and holder is not old:
            clash = (f'The category {holder.name!r} exists already' if name_key(holder.name) == key
                     else f'{name!r} is already an alias of {holder.name!r}')
            raise NoveltyError(ErrorCode.CATEGORY_EXISTS, f'{clash}{consequence}.')
