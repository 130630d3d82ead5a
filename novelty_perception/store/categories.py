"""The store: a folder of category files that threads and processes can share."""

import difflib
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import dropwhile
from pathlib import Path

from novelty_perception.category import Category, Origin
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import are_versions, format_1_key, name_key, original_name
from novelty_perception.store import category_file, disk, exchange, seeding
from novelty_perception.store.category_file import file_name, file_names, invalid_file, same_content
from novelty_perception.store.forgets import Forgets
from novelty_perception.store.history import History, Step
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
        self._history, self._forgets = History(self.folder), Forgets(self.folder)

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

    def camera_digests(self, name: str) -> list[str]:
        """Of the category's pictures from a camera, in order, also of those that were left out."""
        path = self._file_of(name)
        category, pictures = category_file.read_with_pictures(path, str(path))
        digests = zip(category.examples, category_file.picture_digests(category, pictures), strict=True)
        return [digest for example, digest in digests if example.origin == 'camera']

    def completed(self, category: Category, pictures: Sequence[bytes]) -> Sequence[bytes]:
        """Its `pictures`, with those that were left out filled in from the store's own version of it, or its last."""
        path = self._path(category.name)
        last = next((step.saved for step in self._history.steps() if step.saved.name == path.name), None)
        for file in filter(None, (path, last)):
            with suppress(NoveltyError):  # there is none, or it is damaged
                pictures = exchange.filled_in(category, pictures, file)
        return pictures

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

    def forget(self, name: str, *, from_peer: bool = False) -> None:
        """Remove a category with its other versions, or a file of that name that cannot be used. `undo` brings it back.

        A forget `from_peer` removes just that one. Nobody here may notice it for long, so it always stays undoable.
        """
        self._forgettable(name, self._index.snapshot(rescan=True))  # a mistyped folder should not become a store
        with self._writing() as snapshot:
            path, by_path = self._forgettable(name, snapshot), {own: one for one, own in snapshot.paths.items()}
            if path in by_path and self._is_usable(by_path[path]):
                versions = [] if from_peer else [own for own, one in by_path.items()
                                                 if _is_version_of(one.name, by_path[path].name)]
                for own in (*versions, path):
                    self._forgets.add(own.stem)
                    self._history.remove(own, lasting=from_peer)
            else:  # to set a damaged file aside is no decision about the category
                self._history.remove(path, lasting=from_peer)

    def undo(self, name: str | None = None) -> str:
        """Take back the last replace or forget, of any category or of this one. Returns the name that came back."""
        files = file_names(name) if name else None

        def steps() -> Iterator[Step]:
            return dropwhile(lambda step: files is not None and step.saved.name not in files, self._history.steps())

        nothing = NoveltyError(ErrorCode.NOTHING_TO_UNDO,
                               f'There is no replace or forget {f"of {name!r} " if name else ""}to undo.')
        if next(steps(), None) is None:
            raise nothing
        with self._writing():
            earlier = steps()
            if (step := next(earlier, None)) is None:
                raise nothing
            restored, was_forgotten = _saved_name(step), not step.current.exists()
            self._restore(step)
            for step in earlier:  # its other versions were forgotten just before it
                if not (was_forgotten and _is_version_of(_saved_name(step), restored)) or step.current.exists():
                    break
                self._restore(step)
            return restored

    def forgotten(self) -> set[str]:
        """The keys of the categories that a person has removed, unlike those whose files are merely missing."""
        if self._forgets.ended():  # a file was copied back by hand
            with disk.locked(self.folder):
                self._forgets.settle()
        return self._forgets.standing()

    def is_seeded(self, name: str) -> bool:
        """Whether the category is only there because it came with the starter set."""
        return seeding.is_seeded(self._path(name))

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

    def shareable(self, name: str, withheld: Collection[Origin]) -> bytes:
        """One category's file, without the pictures of these origins."""
        return exchange.shareable(self._file_of(name), withheld)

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
            self._forgets.settle()

    def _restore(self, step: Step) -> None:
        try:
            category = category_file.read_category(step.saved, str(step.saved))
        except NoveltyError:
            pass  # an unusable file goes back as it was
        else:
            if step.saved.name in file_names(category.name):
                step = self._history.renamed(step, file_name(category.name))
            others = {key: other for key, other in self._index.snapshot(rescan=True).by_key.items()
                      if file_name(other.name) not in (step.current.name, step.saved.name)}
            _check_names_free(category, others, None, f', so {step.saved} cannot be put back')
        if step.current.name != step.saved.name:  # it was replaced under another name, which now goes
            self._forgets.add(step.current.stem)
        self._history.restore(step)
        self._forgets.add_undo(step.saved.stem)

    def _is_usable(self, category: Category) -> bool:
        try:
            self._check_import(category)
        except NoveltyError:
            return False
        return True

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
        if old is not None and self._path(old.name) != path:
            self._forgets.add(name_key(old.name))
        if old is not None and (undoable or self._path(old.name) != path):
            self._history.replace(self._path(old.name), path, data)
        else:
            disk.write_atomically(path, data)


def _saved_name(step: Step) -> str:
    try:
        return category_file.read_category(step.saved, str(step.saved)).name
    except NoveltyError:
        return step.saved.stem


def _is_version_of(name: str, original: str) -> bool:
    return original_name(name) != name and original_name(original) == original and are_versions(name, original)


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
