"""A closer look at one box: the backbone reads a crop around it, so a mug of 30 pixels fills many patches."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, iou
from novelty_perception.detection import people
from novelty_perception.detection.candidates import resolution_weights
from novelty_perception.detection.reader import Reader, cut, whole_frame
from novelty_perception.models.contracts import PHOTO_PATCHES
from novelty_perception.vectors import Vectors
from novelty_perception.views import View, fuse


@dataclass(frozen=True)
class CropConfig:
    context: float = 2.0  # the crop's side, in long sides of the box
    smallest: float = 56.0  # pixels of the crop's side
    boxes: int = 12  # proposed in it
    same_thing: float = 0.2  # IoU with the box that was asked about, which may be a rough guess
    picture_context: float = 1.3  # the kept picture's sides, in sides of the box
    picture_aspect: float = 0.6  # the least share of its long side that its short side has


CONFIG = CropConfig()


@dataclass(frozen=True, eq=False)
class Crop:
    """What lies at about a box. Where that is no object, the view's objectness is low."""

    box: Boxes  # (4,), pixels of the frame
    view: View
    is_person: bool
    picture: NDArray[np.uint8] | None  # BGR; None unless it is free of people


@dataclass(frozen=True, eq=False)
class Sought:
    """A remembered thing that should be at a box, as far as localisation can tell."""

    directions: Vectors  # (n, D), of its views
    reach: float  # pixels by which it may lie beside the box


def read_crop(reader: Reader, image: NDArray[np.uint8], box: Boxes, seen: View | None, seen_patches: int,
              sought: Sought | None = None) -> Crop:
    """`seen` is the view of `box` (4,) from a pass of `seen_patches` over the whole frame; the two are fused."""
    reach = sought.reach if sought else 0
    with reader.read(image, PHOTO_PATCHES, window_around(box, reach)) as reading:
        boxes, objectness = reading.propose(CONFIG.boxes)
        shifts = np.tile((box[:2] + box[2:] - boxes[:, :2] - boxes[:, 2:]) / 2, 2).clip(-reach, reach)
        overlap = iou(box[None], boxes + shifts)[0]
        near = overlap >= CONFIG.same_thing
        found, _, masks = reading.examine(np.vstack([boxes[near], box]), np.r_[objectness[near], 0])
        persons = reading.features.persons()
    fits = found.objectness * np.r_[overlap[near], 1]
    if sought:
        fits *= (np.array([view.direction for view in found.views]) @ sought.directions.T).max(axis=1).clip(0)**2
    best = int(np.argmax(fits))
    box, view = found.boxes[best], replace(found.views[best], framing=seen.framing if seen else 0.0)
    if seen:
        view = fuse([seen, view], [resolution_weights(box[None], whole_frame(image), seen_patches)[0], 1])
    shown = picture_around(box, reading.window[0])
    private = persons is None or people.shows_a_person(persons, reading.features.centres, reading.to_fractions(shown))
    return Crop(box, view, persons is not None and people.is_a_person(persons, masks[best]),
                None if private else cut(image, shown))


def read_picture(reader: Reader, picture: NDArray[np.uint8]) -> View:
    """The view of the thing in a crop's kept picture."""
    with reader.read(picture, PHOTO_PATCHES) as reading:
        return reading.examine(box_in_picture(picture)[None], np.ones(1, np.float32))[0].views[0]


def box_in_picture(picture: NDArray[np.uint8]) -> Boxes:
    """(4,): about where the thing lies in a crop's kept picture."""
    frame = whole_frame(picture)[0]
    margin = frame[2:] * (1 - 1 / CONFIG.picture_context) / 2
    return np.asarray(frame + np.r_[margin, -margin])


def window_around(box: Boxes, reach: float = 0) -> Boxes:
    """The crop (1, 4) for a box (4,) whose thing may lie `reach` pixels beside it. It may pass the frame's edge."""
    side, middle = (box[2:] - box[:2]).max(), (box[:2] + box[2:]) / 2
    half = max(CONFIG.context * side, side + 2 * reach, CONFIG.smallest) / 2
    return np.r_[middle - half, middle + half][None]


def picture_around(box: Boxes, window: Boxes) -> Boxes:
    """Framed like an example photo, and within the `window` (4,) that was checked for people."""
    sides, middle = box[2:] - box[:2], (box[:2] + box[2:]) / 2
    half = CONFIG.picture_context * np.maximum(sides, CONFIG.picture_aspect * sides.max()) / 2 + 1
    return np.r_[middle - half, middle + half].clip(np.tile(window[:2], 2), np.tile(window[2:], 2))
