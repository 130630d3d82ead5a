"""The images that the head learns from. No benchmark tests on any of them."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.data import CACHE, DATA, photos, splits

Image = NDArray[np.uint8]

CLONES = CACHE / 'scenes'
# GitHub repositories to clone into CLONES: which of their files are scenes, and one in how many is used.
REPOSITORIES = {
    'MiguelARD/DoorDetect-Dataset': ('images/*.jpg', 12),
    'emanhamed/Houses-dataset': ('Houses Dataset/*_[bk]*.jpg', 16),
    'vincent317/GTEA_GAZE_PLUS-VOC2007-format-': ('JPEGImages/*.jpg', 32),
}
_LONGEST_SIDE = 800


def scenes() -> list[str]:
    """The keys of the images that show many things."""
    keys = [str(path.relative_to(DATA)) for path in photos('unlabelled')]
    for repository, (pattern, step) in REPOSITORIES.items():
        paths = sorted((CLONES / Path(repository).name).glob(pattern))
        if not paths:
            raise SystemExit(f'Clone https://github.com/{repository} into {CLONES} first.')
        keys += [str(path.relative_to(CLONES)) for path in paths[::step]]
    return keys


@cache
def portraits() -> dict[str, str]:
    """The keys of the photos of one thing, with that thing's name."""
    coppi = splits()['coppi']
    tested = {*coppi['unseen']['categories'],
              *(child for tree in coppi['taxonomies'].values() for kin in tree['parents'].values() for child in kin)}
    folders = [(f'photos/{path.name}', 30) for path in (DATA / 'photos').iterdir() if path.name not in tested]
    folders += [(f'web/{path.name}', 50) for path in (DATA / 'web').iterdir()]
    return {str(path.relative_to(DATA)): path.parent.name.replace('_', ' ')
            for folder, most in sorted(folders) for path in photos(folder)[:most]}


def read(key: str) -> Image:
    """The BGR image of a key, which is its path within the data or within CLONES."""
    image = cv2.imread(str(DATA / key if (DATA / key).exists() else CLONES / key))
    scale = _LONGEST_SIDE / max(image.shape)
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 1 else image
