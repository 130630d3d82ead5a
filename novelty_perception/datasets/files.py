"""Reading label files, and where they lie in relation to their images."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from novelty_perception.datasets.labelled import invalid_dataset

MAX_LABEL_BYTES = 2**30
IMAGE_FOLDERS = ('images', 'jpegimages')  # in lower case


def label_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_LABEL_BYTES:
            raise invalid_dataset(f'{path} is larger than the limit of {MAX_LABEL_BYTES // 2**20} MB.')
        return path.read_bytes()
    except OSError as error:
        raise invalid_dataset(f'{path} cannot be read: {error.strerror}.') from error


def label_lines(path: Path) -> list[str]:
    """Without the spaces around each."""
    try:
        return [line.strip() for line in label_bytes(path).decode('utf-8-sig').splitlines()]
    except UnicodeDecodeError as error:
        line = error.object[:error.start].count(b'\n') + 1
        raise invalid_dataset(f'Line {line} of {path} is not text in UTF-8; save the file as UTF-8.') from None


def ascii_bytes(path: Path) -> bytes:
    """For telling what kind of file it is. One in UTF-16 must be noticed too, even if it is then refused."""
    return label_bytes(path).replace(b'\0', b'')


def mentions(path: Path, *words: bytes) -> bool:
    content = ascii_bytes(path)
    return all(word in content for word in words)


def label_file(image: Path, suffix: str, label_folders: Sequence[str]) -> Path | None:
    """The image's namesake at the same place under one of `label_folders` and not under `images`, or else beside it."""
    whole = normalised(image)
    images = next((folder for folder in whole.parents if folder.name.lower() in IMAGE_FOLDERS), None)
    places = [images.with_name(name) / whole.relative_to(images) for name in label_folders] if images else []
    return next((file for place in (*places, image) if (file := place.with_suffix(suffix)).is_file()), None)


def files_under(folder: Path) -> Iterator[Path]:
    """In sorted order, without hidden files and folders."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith('.'))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith('.'))


def files_in(folder: Path, *patterns: str) -> list[Path]:
    return sorted(file for pattern in patterns for file in folder.glob(pattern)
                  if file.is_file() and not file.name.startswith('.'))


def normalised(path: Path) -> Path:
    """Absolute and without `..`. Links stay, since the labels lie with a link and not with its target."""
    return Path(os.path.normpath(path.absolute()))
