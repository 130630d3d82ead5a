"""What every format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from novelty_perception.boxes import Boxes, areas
from novelty_perception.errors import ErrorCode, NoveltyError

MAX_LABEL_BYTES = 2**30
_TRAINING, _TESTING = {'train', 'training'}, {'val', 'valid', 'validation', 'test', 'testing'}


@dataclass(frozen=True, eq=False)
class LabelledImage:
    path: Path
    boxes: Boxes  # (n, 4) pixels of the upright image; none in a folder of a class
    names: NDArray[np.str_]  # (n,); or the one class of the whole image
    areas: NDArray[np.float32]  # (n,) of each object's mask, or else of its box
    crowd: NDArray[np.bool_]  # (n,): a box around many, which is neither learned from nor counted
    split: str = ''  # 'train' or 'test', if the data set says

    @classmethod
    def of(cls, path: Path, boxes: ArrayLike, names: Sequence[str], split: str = '') -> 'LabelledImage':
        corners = np.array(boxes, np.float32).reshape(-1, 4)
        return cls(path, corners, np.array(names, str), areas(corners), np.zeros(len(corners), bool), split)


@dataclass(frozen=True)
class Dataset:
    images: Sequence[LabelledImage]
    has_boxes: bool
    notes: Sequence[str] = ()  # sentences for the user

    @property
    def names(self) -> list[str]:
        return sorted({str(name) for image in self.images for name in image.names})

    def part(self, split: str) -> 'Dataset':
        """Its 'train' or its 'test' images if it has both, so that nothing is judged on what it was learned from."""
        if not {'train', 'test'} <= {image.split for image in self.images}:
            return self
        images = [image for image in self.images if image.split == split]
        which = 'training' if split == 'train' else 'validation and test'
        return replace(self, images=images, notes=(*self.notes, f'Its {len(images)} {which} images are used.'))


def split_of(path: Path) -> str:
    """From names such as `train2017`, `valid` or `instances_val.json`, in a path within the data set."""
    words = {word.rstrip('0123456789') for part in path.parts
             for word in part.lower().replace('-', '_').replace('.', '_').split('_')}
    return 'test' if words & _TESTING else 'train' if words & _TRAINING else ''


def label_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_LABEL_BYTES:
        raise invalid_dataset(f'{path} is larger than the limit of {MAX_LABEL_BYTES // 2**20} MB.')
    return path.read_bytes()


def invalid_dataset(message: str) -> NoveltyError:
    return NoveltyError(ErrorCode.INVALID_ARGUMENT, message)
