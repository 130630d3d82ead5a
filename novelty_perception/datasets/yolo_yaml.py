"""Ultralytics' data.yaml: the names of the classes, and the images of each split."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from novelty_perception.datasets.files import IMAGE_FOLDERS, label_lines, mentions
from novelty_perception.datasets.labelled import invalid_dataset
from novelty_perception.datasets.layout import split_named
from novelty_perception.datasets.yolo_lines import Legend
from novelty_perception.errors import NoveltyError
from novelty_perception.media.folders import holds_images, image_paths
from novelty_perception.yaml_file import Repeated, line_of, read_documents

SUFFIXES = ('.yaml', '.yml')


@dataclass
class Listing:
    """The images that a data.yaml names."""

    root: Path
    has_splits: bool = False  # if not, it describes all the images under `root`
    images: list[tuple[Path, str]] = field(default_factory=list)  # each with its split
    unfound: list[str] = field(default_factory=list)  # a sentence for each image of a list that does not exist
    missing: dict[str, str] = field(default_factory=dict)  # by split, a sentence on a folder or list that gives none
    notes: list[str] = field(default_factory=list)


def data_yamls(files: Iterable[Path]) -> list[Path]:
    """Those of these files that name classes."""
    return [file for file in files if file.suffix.lower() in SUFFIXES and mentions(file, b'names')
            and any(isinstance(document, dict) and 'names' in document for document in _documents(file))]


class DataYaml:
    def __init__(self, file: Path) -> None:
        self.file, documents = file, _documents(file)
        if len(documents) != 1 or not isinstance(documents[0], dict) or 'names' not in documents[0]:
            raise invalid_dataset(f'{file} must be one YAML document with the `names` of the classes.')
        self._values = documents[0]
        for key, value in self._values.items():
            if isinstance(value, Repeated):
                raise self._fault(key, 'is given twice')
        self.legend = Legend(file, self._names(), self._key_point_values(), self._values.get('task') == 'segment')

    def listing(self) -> Listing:
        listing = self._rooted()
        for key, value in self._values.items():
            split = split_named(str(key))
            for entry in (value if isinstance(value, list) else [value]) if split and value else ():
                listing.has_splits = True
                if images := list(self._images(key, entry, listing)):
                    listing.images += [(image, split) for image in images]
                else:
                    listing.missing.setdefault(split, str(self._fault(
                        key, f'names {entry}, which gives no image under {listing.root}')))
        return listing

    def _names(self) -> dict[int, str]:
        names = self._values['names']
        pairs = names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else ()
        numbered = {int(number): name.strip() for number, name in pairs
                    if str(number).isdecimal() and isinstance(name, str) and name.strip()}
        if not numbered or len(numbered) != len(names):
            raise self._fault('names', 'must be a list of names, or give one name for each class number')
        if (count := self._values.get('nc')) and str(count) != str(len(numbered)):
            raise self._fault('nc', f'is {count}, but there are {len(numbered)} names')
        return numbered

    def _key_point_values(self) -> int:
        shape = self._values.get('kpt_shape') or ['0', '0']
        if not (isinstance(shape, list) and len(shape) == 2 and all(str(one).isdecimal() for one in shape)):
            raise self._fault('kpt_shape', 'must be two whole numbers, such as [17, 3]')
        return int(shape[0]) * int(shape[1])

    def _rooted(self) -> Listing:
        """Ultralytics takes a relative `path` from the working directory, and most people mean the file's folder."""
        path = self._values.get('path') or '.'
        if not isinstance(path, str):
            raise self._fault('path', 'must be one folder')
        for start in (self.file.parent, Path()):
            if (root := _joined(start, path)).is_dir():
                return Listing(root)
        return Listing(self.file.parent, notes=[str(self._fault(
            'path', f"names {path}, which does not exist, so the file's own folder is used"))])

    def _images(self, key: str, entry: Any, listing: Listing) -> Iterator[Path]:
        """Those of a folder, or of a text file that lists them."""
        if not isinstance(entry, str):
            raise self._fault(key, 'must be a folder, a text file of images, or a list of those')
        place = _located(entry, listing.root, keep_parent=PureWindowsPath(entry).name.lower() in IMAGE_FOLDERS)
        if place and place.is_dir():
            yield from image_paths([place]) if holds_images(place) else ()
        elif place:
            for number, line in enumerate(label_lines(place), 1):
                starts = (place.parent, listing.root) if line else ()
                if image := next(filter(None, (_located(line, start, keep_parent=True) for start in starts)), None):
                    yield image
                elif line:
                    listing.unfound.append(f'Line {number} of {place} lists {line}, which does not exist.')

    def _fault(self, key: str, fault: str) -> NoveltyError:
        return invalid_dataset(f'`{key}` at line {line_of(self._values, key)} of {self.file} {fault}.')


def _documents(file: Path) -> list[Any]:
    try:
        return read_documents(file)
    except NoveltyError as error:
        raise invalid_dataset(str(error)) from error


def _joined(start: Path, path: str) -> Path:
    return Path(os.path.normpath(start / os.path.expanduser(path.replace('\\', '/'))))  # noqa: PTH111 - it never raises


def _located(entry: str, start: Path, *, keep_parent: bool) -> Path | None:
    """The entry as it is written, or else the longest end of a path from elsewhere that exists under `start`.

    Such a path is absolute, or begins with Roboflow's `..` or with CVAT's `data`.
    """
    path = PureWindowsPath(entry)
    places = [_joined(start, entry)]
    if path.anchor or path.parts[:1] in (('..',), ('data',)):
        most = len(path.parts) - keep_parent if path.anchor else 2
        places += [start.joinpath(*path.parts[dropped:]) for dropped in range(1, most)]
    return next(filter(os.path.exists, places), None)
