"""Files, arrays and web results to examples: small JPEG copies that are both learned from and stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from novelty_perception.category import Example
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import decode_image, read_image
from novelty_perception.media.folders import image_paths
from novelty_perception.media.pixels import checked_image, small_jpeg
from novelty_perception.progress import Progress
from novelty_perception.settings import WebSettings

ImageSource = Path | str | NDArray[np.uint8]

MAX_IMAGES = 500  # in one request
PICTURE_SIDE = 336  # pixels on the long side


@dataclass(frozen=True)
class Picture:
    example: Example
    jpeg: bytes  # empty for a camera picture that an export left out

    @cached_property
    def pixels(self) -> NDArray[np.uint8]:
        """The stored JPEG as BGR (H, W, 3). Learning reads this copy, so a later rebuild gives the same result."""
        return decode_image(self.jpeg, long_side=PICTURE_SIDE)

    def dropped(self, reason: str | None) -> 'Picture':
        return replace(self, example=replace(self.example, dropped=reason))


def local_pictures(images: Sequence[ImageSource], progress: Progress) -> tuple[list[Picture], list[str]]:
    """Pictures of files, folders and BGR arrays, and a note on each file that had to be skipped."""
    arrays = [checked_image(image) for image in images if not isinstance(image, Path | str)]
    paths = image_paths(image for image in images if isinstance(image, Path | str))
    if len(arrays) + len(paths) > MAX_IMAGES:
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                           f'{len(arrays) + len(paths)} images are past the limit of {MAX_IMAGES} for one request.')
    pictures = [_picture(array, Example(f'image {number}', 'camera')) for number, array in enumerate(arrays, 1)]
    notes = []
    for done, path in enumerate(paths, 1):
        try:
            pictures.append(_picture(read_image(path, long_side=PICTURE_SIDE), Example(path.name, 'file')))
        except NoveltyError as error:
            notes.append(str(error))
        progress.step('reading', done, len(paths))
    if not pictures:
        raise NoveltyError(ErrorCode.INVALID_IMAGE, notes[0])
    return pictures, notes


def web_pictures(query: str, settings: WebSettings, progress: Progress) -> tuple[list[Picture], list[str]]:
    from novelty_perception.web import fetch_images  # icrawler is slow to import

    harvest = fetch_images(query, settings, progress)
    return [_picture(image.pixels, Example(image.credit.title, 'web', image.credit))
            for image in harvest.images], list(harvest.notes)


def _picture(image: NDArray[np.uint8], example: Example) -> Picture:
    return Picture(example, small_jpeg(image, PICTURE_SIDE))
