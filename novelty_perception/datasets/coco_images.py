"""Finds the images that a COCO file lists. The format does not say which folder its `file_name`s start from."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath, PureWindowsPath
from urllib.parse import unquote

from novelty_perception.datasets.files import normalised
from novelty_perception.datasets.labelled import invalid_dataset
from novelty_perception.datasets.layout import is_image_folder, split_of
from novelty_perception.media.folders import holds_images, image_paths

Parts = tuple[str, ...]


def image_root(file: Path, root: Path) -> Path:
    """The nearest folder around the file, up to `root`, that holds any image."""
    inside = [folder for folder in file.parents if folder.is_relative_to(root)]
    return next(filter(holds_images, inside), root)


def find_images(names: Sequence[str], file: Path, root: Path) -> dict[str, Path]:
    """The image under `root` for each name that has one. All names start from one folder, so no namesake stands in.

    Tools also write the paths of the computer that labelled. So while no image is found, all lose their first folder.
    """
    by_name = defaultdict(list)
    for path in image_paths([root]) if holds_images(root) else ():
        by_name[path.name].append(path)
    listed = {name: _parts(name, by_name) for name in names}
    for dropped in range(max(map(len, listed.values()), default=0)):
        tails = {name: parts[min(dropped, len(parts) - 1):] for name, parts in listed.items()}
        uses = Counter(tails.values())
        by_folder: dict[Path, dict[str, Path]] = defaultdict(dict)
        other_splits = set()
        for name, tail in tails.items():
            for path in by_name.get(tail[-1], ()) if uses[tail] == 1 else ():
                if (parts := normalised(path).parts)[-len(tail):] != tail:
                    continue
                folder = Path(*parts[:-len(tail)])
                if _same_split(folder, listed[name][:-len(tail)], file, root):
                    by_folder[folder][name] = path
                else:
                    other_splits.add(folder)
        if by_folder:
            return by_folder[_likeliest(by_folder, file)]
        if other_splits:
            raise invalid_dataset(f'The images that {file} lists are only in {min(other_splits)}, which is of another '
                                  'split; if they are meant, move the file into that folder.')
    return {}


def _parts(name: str, by_name: Mapping[str, object]) -> Parts:
    """Label Studio writes a name as in a URL."""
    path = PureWindowsPath(name)
    return (path if path.name in by_name else PureWindowsPath(unquote(name))).parts or ('',)


def _same_split(folder: Path, dropped: Parts, file: Path, root: Path) -> bool:
    """A training image does not stand in for its namesake in `val`."""
    meant = split_of(file.relative_to(root)) or split_of(PurePath(*dropped[-2:]))
    found = split_of(PurePath(*folder.parts[len(normalised(root).parts):]))
    return not (meant and found) or meant == found


def _likeliest(by_folder: Mapping[Path, Mapping[str, Path]], file: Path) -> Path:
    """The folder that the file is named after, or else a usual one, or else the one with the most of its images."""
    words = {file.stem, *re.split('[-_.]', file.stem)}

    def rank(folder: Path) -> tuple[bool, bool, int]:
        is_usual = is_image_folder(folder) or folder == normalised(file).parent
        return folder.name in words, is_usual, len(by_folder[folder])

    best, *others = sorted(by_folder, key=rank, reverse=True)
    if others and rank(others[0]) == rank(best):
        raise invalid_dataset(f'The images that {file} lists could be those in {best} or in {others[0]}; move the '
                              'file into the folder that it labels.')
    return best
