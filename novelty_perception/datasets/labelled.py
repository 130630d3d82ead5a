"""What every format is read into."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from novelty_perception.boxes import Boxes, areas
from novelty_perception.errors import ErrorCode, NoveltyError

_NONE_HELD_OUT = 'It has no other images than those for training, so the figures flatter what was learned from it.'


@dataclass(frozen=True, eq=False)
class LabelledImage:
    path: Path
    boxes: Boxes  # (n, 4) pixels of the upright image; none in a folder of a class
    names: NDArray[np.str_]  # (n,); or the one class of the whole image
    areas: NDArray[np.float32]  # (n,) of each object's mask, or else of its box
    crowd: NDArray[np.bool_]  # (n,): a box around many, or a difficult one; neither learned from nor counted
    split: str = ''  # 'train' or 'test', if the data set says

    @classmethod
    def of(cls, path: Path, boxes: ArrayLike, names: Sequence[str], split: str = '') -> 'LabelledImage':
        corners = np.array(boxes, np.float32).reshape(-1, 4)
        tidied = np.array([' '.join(name.split()) for name in names], str)
        return cls(path, corners, tidied, areas(corners), np.zeros(len(corners), bool), split)


@dataclass(frozen=True)
class Dataset:
    images: Sequence[LabelledImage]
    has_boxes: bool
    notes: Sequence[str] = ()  # sentences for the user
    missing: Mapping[str, str] = field(default_factory=dict)  # by split, why images that it names were not found

    @property
    def names(self) -> list[str]:
        return sorted({str(name) for image in self.images for name in image.names})

    def part(self, split: str) -> 'Dataset':
        """Its 'train' or its 'test' images if it has both, so that nothing is judged on what it was learned from."""
        training = [image for image in self.images if image.split == 'train']
        learned = {image.path for image in training}
        listed = [image for image in self.images if image.split == 'test']
        held_out = [image for image in listed if image.path not in learned]
        if split in self.missing and not (training if split == 'train' else listed):
            raise invalid_dataset(self.missing[split])
        if not (training and listed):
            return self._only(self.images, _NONE_HELD_OUT) if training and split == 'test' else self
        if split == 'train':
            return self._only(training, f'Its {len(training)} training images are used.')
        if not held_out:
            return self._only(listed, _NONE_HELD_OUT)
        shared = len(listed) - len(held_out)
        ending = f', without {shared} more that are training images too' if shared else ''
        return self._only(held_out, f'Its {len(held_out)} validation and test images are used{ending}.')

    def _only(self, images: Sequence[LabelledImage], note: str) -> 'Dataset':
        return replace(self, images=images, notes=(*self.notes, note))


def left_out(reasons: Sequence[str]) -> list[str]:
    """One note for all the images that cannot be used, from a sentence for each."""
    others = f' In all, {len(reasons)} images are left out.' if len(reasons) > 1 else ''
    return [reasons[0] + others] if reasons else []


def boxed_images(images: Sequence[LabelledImage], reasons: Sequence[str]) -> Dataset:
    """`reasons` has a sentence for each image that was left out. Raises INVALID_ARGUMENT if none remains."""
    if not images:
        raise invalid_dataset(' '.join(['None of the images can be used.', *reasons[:1]]))
    return Dataset(images, True, left_out(reasons))


def invalid_dataset(message: str) -> NoveltyError:
    return NoveltyError(ErrorCode.INVALID_ARGUMENT, message)


@contextmanager
def skipping_bad_image(reasons: list[str]) -> Iterator[None]:
    """An image that cannot be used adds its reason. A fault of the labels is raised."""
    try:
        yield
    except NoveltyError as error:
        if error.code != ErrorCode.INVALID_IMAGE:
            raise
        reasons.append(str(error))
