"""A closer look: both models read one window of a frame, so that a mug of 30 pixels fills many patches."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes
from novelty_perception.detection import people
from novelty_perception.detection.reader import Reader, cut, whole_frame
from novelty_perception.models.contracts import PHOTO_PATCHES, ImageTextModel
from novelty_perception.views import View


@dataclass(frozen=True)
class CropConfig:
    context: float = 2.0  # a crop's side, in long sides of the box
    smallest: float = 56.0  # pixels of a crop's side
    picture_context: float = 1.3  # the kept picture's sides, in sides of the box
    picture_aspect: float = 0.6  # the least share of its long side that its short side has


CONFIG = CropConfig()


@dataclass(frozen=True, eq=False)
class Crop:
    """One box of a window."""

    view: View  # its objectness is 1, since the box was given
    picture: NDArray[np.uint8] | None  # BGR; None if it may show a person


def read_window(reader: Reader, second_look: ImageTextModel | None, image: NDArray[np.uint8], window: Boxes,
                boxes: Boxes) -> list[Crop]:
    """Each of the `boxes` (k, 4) that lie in a `window` (1, 4), both in pixels, from one pass of each model."""
    with reader.read(image, PHOTO_PATCHES, window) as reading:
        views = reading.views(boxes)
        persons = reading.features.persons()
    if second_look:
        looks = second_look.embed_regions(reading.pixels, reading.to_fractions(boxes))
        views = [replace(view, second_look=look) for view, look in zip(views, looks, strict=True)]
    crops = []
    for view, box in zip(views, boxes, strict=True):
        shown = picture_around(box, reading.window[0])
        is_private = (persons is None or view.person >= reader.backend.person_threshold * view.pixels
                      or people.has_a_bystander(persons, reading.features.centres, reading.to_fractions(shown)))
        crops.append(Crop(view, None if is_private else cut(image, shown)))
    return crops


def read_picture(reader: Reader, picture: NDArray[np.uint8]) -> View:
    """The view of the thing in a crop's kept picture."""
    with reader.read(picture, PHOTO_PATCHES) as reading:
        return reading.views(box_in_picture(picture)[None])[0]


def box_in_picture(picture: NDArray[np.uint8]) -> Boxes:
    """(4,): about where the thing lies in a crop's kept picture."""
    frame = whole_frame(picture)[0]
    margin = frame[2:] * (1 - 1 / CONFIG.picture_context) / 2
    return np.asarray(frame + np.r_[margin, -margin])


def window_around(box: Boxes) -> Boxes:
    """The crop (1, 4) for a box (4,). It may pass the frame's edge."""
    side, middle = (box[2:] - box[:2]).max(), (box[:2] + box[2:]) / 2
    half = max(CONFIG.context * side, CONFIG.smallest) / 2
    return np.r_[middle - half, middle + half][None]


def picture_around(box: Boxes, window: Boxes) -> Boxes:
    """Framed like an example photo, and within the `window` (4,) that was checked for people."""
    sides, middle = box[2:] - box[:2], (box[:2] + box[2:]) / 2
    half = CONFIG.picture_context * np.maximum(sides, CONFIG.picture_aspect * sides.max()) / 2 + 1
    return np.r_[middle - half, middle + half].clip(np.tile(window[:2], 2), np.tile(window[2:], 2))
