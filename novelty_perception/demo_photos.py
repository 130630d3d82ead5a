"""Real photos that are free to redistribute, from scikit-image's wheel, for the demos."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import read_image


def demo_photos() -> dict[str, NDArray[np.uint8]]:
    """BGR (H, W, 3) photos under the keys cat, coffee and motorcycle."""
    return {'cat': _photo('chelsea.png'), 'coffee': _photo('coffee.png'), 'motorcycle': _photo('motorcycle_left.png')}


def second_motorcycle_view() -> NDArray[np.uint8]:
    """The same motorcycle from the other camera of a stereo pair, as BGR (H, W, 3)."""
    return _photo('motorcycle_right.png')


def _photo(file_name: str) -> NDArray[np.uint8]:
    # Only the files are needed. Importing scikit-image is slow, and its loaders may go to the network.
    package = find_spec('skimage')
    if package is None or package.origin is None:
        raise NoveltyError(
            ErrorCode.INVALID_IMAGE, 'The demo photos come with scikit-image; run `pip install scikit-image`.')
    return read_image(Path(package.origin).parent / 'data' / file_name)
