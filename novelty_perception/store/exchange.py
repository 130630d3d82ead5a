"""Export and import. An export is a zip archive of category files."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from novelty_perception.category import Category, Origin
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.store import category_file, disk
from novelty_perception.store.category_file import SUFFIX, invalid_file
from novelty_perception.store.index import category_paths

MAX_EXPORT_BYTES = 2**30


def shareable(file: Path, withheld: Collection[Origin]) -> bytes:
    """The file without the pictures of these origins. Their examples keep a digest, by which they are known again."""
    category, pictures = category_file.read_with_pictures(file, str(file))
    examples, shared = list(category.examples), list(pictures)
    for number, digest in enumerate(category_file.picture_digests(category, pictures)):
        if examples[number].origin in withheld:
            examples[number], shared[number] = replace(examples[number], digest=digest), b''
    return category_file.encode(replace(category, examples=tuple(examples)), shared)


def filled_in(category: Category, pictures: Sequence[bytes], file: Path) -> list[bytes]:
    """Its pictures, and in place of those that were left out, the same ones from another version's `file`."""
    other, own = category_file.read_with_pictures(file, str(file))
    by_digest = {category_file.digest_of(picture): picture for picture in own}
    # Release 0.3 gave no digests. Its examples are known by their place, if the category only adds to the other.
    ours, theirs = (one.arrays.get('embeddings', np.zeros(0)) for one in (other, category))
    is_addition = category.examples[:len(own)] == other.examples and np.array_equal(theirs[:len(ours)], ours)
    by_place = dict(enumerate(own)) if is_addition else {}
    return [picture or (by_digest.get(example.digest, b'') if example.digest else by_place.get(number, b''))
            for number, (example, picture) in enumerate(zip(category.examples, pictures, strict=True))]


def checked(source: Path | bytes, label: str, check: Callable[[Category], None]) -> tuple[Category, tuple[bytes, ...]]:
    category, pictures = category_file.read_with_pictures(source, label)
    try:
        check(category)
    except NoveltyError as error:
        raise invalid_file(f'Nothing was imported, because {label} cannot be used. {error}') from error
    return category, pictures


def write_export(files: Iterable[Path], path: Path, *, camera_pictures: bool) -> None:
    withheld: tuple[Origin, ...] = () if camera_pictures else ('camera',)
    members = {file.name: shareable(file, withheld) for file in files}
    data = category_file.pack(members)
    if len(data) > MAX_EXPORT_BYTES:
        raise NoveltyError(
            ErrorCode.INVALID_ARGUMENT,
            f'An export holds at most {MAX_EXPORT_BYTES // 2**20} MB; name fewer categories.')
    with disk.explained(f'The file {path}'):
        disk.write_atomically(path, data)


def read_import(path: Path, check: Callable[[Category], None]) -> list[tuple[Category, bytes]]:
    """Each category at `path`, checked, and its file's bytes. They are encoded again, which drops stray members."""
    incoming = []
    for source, label in _sources(path):
        category, pictures = checked(source, label, check)
        incoming.append((category, category_file.encode(category, pictures)))
    if not incoming:
        raise invalid_file(f'{path} holds no category.')
    return incoming


def _sources(path: Path) -> Iterator[tuple[Path | bytes, str]]:
    try:
        files = category_paths(path) if path.is_dir() else None
    except OSError as error:
        raise invalid_file(f'{path} cannot be read: {error.strerror}.') from error
    if files is not None:
        yield from ((file, str(file)) for file in files)
        return
    with category_file.opened(path, str(path), MAX_EXPORT_BYTES) as archive:
        if category_file.DESCRIPTION in archive.namelist():
            yield path, str(path)
            return
        for member in map(PurePosixPath, archive.namelist()):
            if member.suffix == SUFFIX and not any(part.startswith('.') for part in member.parts):
                yield category_file.read_member(archive, str(member)), f'{str(member)!r} in {path}'
