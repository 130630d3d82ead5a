"""Finding the image files among what a user names."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from novelty_perception.errors import ErrorCode, NoveltyError

IMAGE_SUFFIXES = frozenset({
    '.avif', '.bmp', '.gif', '.heic', '.heif', '.jfif', '.jpe', '.jpeg', '.jpg', '.pbm', '.pgm', '.png', '.pnm',
    '.ppm', '.tif', '.tiff', '.webp'})


def image_paths(paths: Iterable[Path | str]) -> list[Path]:
    """Each named file, and the images under each named folder in sorted order; none twice.

    Hidden files, hidden folders and other kinds of file are passed over inside a folder. A missing path, or a
    folder with no image, raises INVALID_ARGUMENT.
    """
    found: dict[str, Path] = {}
    for path in map(Path, paths):
        try:
            path.stat()
            files = sorted(_images_under(path, set())) if path.is_dir() else [path]
        except OSError as error:
            raise NoveltyError(
                ErrorCode.INVALID_ARGUMENT, f'{error.filename} cannot be read: {error.strerror}.') from error
        if not files:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The folder {path} holds no image.')
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def holds_images(folder: Path) -> bool:
    return any(_images_under(folder, set()))


def _images_under(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())  # links may form a loop
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith('.') or entry.name == 'lost+found':
            continue
        if entry.is_dir():
            if entry.resolve() not in visited:
                yield from _images_under(entry, visited)
        elif entry.suffix.lower() in IMAGE_SUFFIXES and entry.is_file():
            yield entry
