"""What the names of a data set's folders and files say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from novelty_perception.datasets.files import IMAGE_FOLDERS, normalised

_SPLITS = {**dict.fromkeys(('train', 'training'), 'train'),
           **dict.fromkeys(('val', 'valid', 'validation', 'test', 'testing'), 'test')}


def split_named(name: str) -> str:
    """'train' or 'test' for a name such as `train2017` or `Valid`, and '' for any other."""
    return _SPLITS.get(name.lower().rstrip('0123456789'), '')


def split_of(path: PurePath) -> str:
    """From a path within the data set. A whole name, such as `valid`, outweighs a word of `instances_val.json`."""
    words = [word for part in path.parts for word in re.split('[-_.]', part)]
    return next(filter(None, map(split_named, [*reversed(path.parts), *reversed(words)])), '')


def is_image_folder(folder: Path) -> bool:
    """FiftyOne calls it `data`."""
    return folder.name.lower() in (*IMAGE_FOLDERS, 'data')


@dataclass(frozen=True)
class Layout:
    """Tells a data set's own folders from its neighbours."""

    given: Sequence[Path]  # the folders that the user named, normalised

    @classmethod
    def of(cls, paths: Sequence[Path]) -> 'Layout':
        return cls([normalised(path) for path in paths if path.is_dir()])

    def own_folders(self, folder: Path) -> list[Path]:
        """The folder and those above it, up to the one that was given, and on past any such as `images/train`."""
        folders = [normalised(folder)]
        for parent in folders[0].parents:
            below = folders[-1]
            if not (any(map(parent.is_relative_to, self.given)) or is_image_folder(below)
                    or parent.name.lower() in IMAGE_FOLDERS or below.name.lower() in ('labels', 'obj')
                    or split_named(below.name.removeprefix('obj_').removesuffix('_data'))):  # CVAT's obj_train_data
                break
            folders.append(parent)
        return folders

    def split(self, image: Path) -> str:
        folder = normalised(image).parent
        return next((split_of(folder.relative_to(root)) for root in self.given if folder.is_relative_to(root)), '')
