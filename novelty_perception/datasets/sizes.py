"""Boxes in the pixels of the size that a label file lists, to those of the upright image."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes
from novelty_perception.datasets.labelled import invalid_dataset
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import image_size

_SAME_SHAPE = 0.05  # the log of the ratio of two aspects; shrinking rounds the sides


def box_scale(file: Path, image: Path, listed: tuple[float, float], boxes: Boxes, *,
              known_upright: bool = False) -> NDArray[np.float64]:
    """The factors (2,) for x and y, since an image may have been shrunk. `listed` is width and height, or zeros.

    Raises INVALID_IMAGE if the image has to be left out, and INVALID_ARGUMENT if it is not the one that was labelled.
    """
    size, sides = np.array(image_size(image)), np.array(listed)
    if not (sides > 0).all():
        return np.ones(2)
    if _is_even(size / sides):
        return size / sides
    fault = f'{file} gives {image.name} as {listed[0]:g} x {listed[1]:g}, but upright that is {size[0]} x {size[1]}'
    if not _is_even(size / sides[::-1]):
        raise invalid_dataset(f'{fault}.')
    # The size is that of a photo before its EXIF turn. Some tools then give upright boxes, and others do not.
    reach = np.floor(boxes[:, 2:].max(axis=0, initial=0))
    if known_upright or not len(boxes) or ((reach > sides).any() and (reach <= sides[::-1]).all()):
        return size / sides[::-1]
    raise NoveltyError(ErrorCode.INVALID_IMAGE, f'{fault}, so it is not known which way its boxes are turned.')


def _is_even(scale: NDArray[np.float64]) -> bool:
    return bool(abs(np.log(scale[0] / scale[1])) <= _SAME_SHAPE)
