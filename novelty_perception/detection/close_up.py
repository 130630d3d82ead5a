"""A closer look at one box: the backbone reads its surroundings alone, so a mug of 30 pixels fills many patches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, iou, pixel_scale
from novelty_perception.models.contracts import PHOTO_PATCHES, Backend
from novelty_perception.vectors import Vectors

SAMPLED_DESCRIPTORS = 16
_CONTEXT = 2.0  # the window's side, in long sides of the box
_PICTURE_CONTEXT = 1.3
_SMALLEST_WINDOW = 56  # pixels
_BOXES = 12
_SAME_THING = 0.2  # IoU with the box that was asked about, which may be a rough guess
_A_THING = 0.3  # objectness
_SURELY_A_PERSON, _PERSON_EDGE = 0.75, 0.3  # with a sure patch nearby, a picture is withheld for one doubtful patch
_PERSON_PATCHES = 3  # or for this many likely ones, since a plain wall gives a stray one or two
_PERSON_SHARE = 0.2  # of a box's weight, from which it is a person
_HALF_PATCH = 0.5 / PHOTO_PATCHES**0.5


@dataclass(frozen=True, eq=False)
class CloseUp:
    box: Boxes  # (4,), fractions of the frame
    objectness: float
    embedding: Vectors  # (D,)
    descriptors: Vectors  # (SAMPLED_DESCRIPTORS or 0, d), drawn by their weight: enough for any later codebook's vote
    is_person: bool
    picture: NDArray[np.uint8] | None  # BGR; None unless it is free of people


def look_closer(image: NDArray[np.uint8], box: Boxes, backend: Backend, threads: int) -> CloseUp | None:
    """The thing at about `box` (4,), in fractions of the frame; None if there is none."""
    size = pixel_scale(image.shape)
    window = window_around(box * size, image)
    start, side = np.tile(window[:2], 2), np.tile(window[2:] - window[:2], 2)
    features = backend.describe(cut(image, window), PHOTO_PATCHES, threads)
    boxes, objectness = features.propose(_BOXES)
    overlap = iou(((box * size - start) / side)[None].astype(np.float32), boxes)[0]
    near = overlap >= _SAME_THING
    if not near.any():
        return None
    boxes, regions = boxes[near], features.regions(boxes[near])
    objectness = objectness[near] * features.wholeness(boxes, regions.weights)
    best = int(np.argmax(objectness * overlap[near]))
    if objectness[best] < _A_THING:
        return None
    weights, pixels = regions.weights[best], boxes[best] * side + start
    shown = picture_around(pixels, window)
    persons = features.persons()
    private = persons is None or shows_a_person(persons, features.centres, (shown - start) / side)
    return CloseUp((pixels / size).astype(np.float32), float(objectness[best]), regions.embeddings[best],
                   features.descriptors[_drawn(weights)], persons is not None and is_a_person(persons, weights),
                   None if private else cut(image, shown))


def window_around(pixels: NDArray[np.floating], image: NDArray[np.uint8]) -> NDArray[np.int_]:
    half = max(_CONTEXT * (pixels[2:] - pixels[:2]).max(), _SMALLEST_WINDOW) / 2
    middle = ((pixels[:2] + pixels[2:]) / 2).clip(0, image.shape[1::-1])
    return np.r_[middle - half, middle + half].round().clip(0, pixel_scale(image.shape)).astype(int)


def picture_around(pixels: NDArray[np.floating], window: NDArray[np.int_]) -> NDArray[np.int_]:
    """Framed like an example photo, and within the window that was checked for people."""
    sides = pixels[2:] - pixels[:2]
    half, middle = _PICTURE_CONTEXT * np.maximum(sides, 0.6 * sides.max()) / 2 + 1, (pixels[:2] + pixels[2:]) / 2
    return np.r_[middle - half, middle + half].round().clip(np.tile(window[:2], 2), np.tile(window[2:], 2)).astype(int)


def within(centres: NDArray[np.float32], box: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Which patches, by their centres (n, 2), touch a box (4,)."""
    return np.asarray(((centres >= box[:2] - _HALF_PATCH) & (centres <= box[2:] + _HALF_PATCH)).all(axis=1))


def shows_a_person(persons: NDArray[np.float32], centres: NDArray[np.float32], box: NDArray[np.floating]) -> bool:
    chances = persons[within(centres, box)]
    beside_a_person = persons.max() > _SURELY_A_PERSON and (chances > _PERSON_EDGE).any()
    return bool(beside_a_person or (chances > 0.5).sum() >= _PERSON_PATCHES)


def is_a_person(persons: NDArray[np.float32], weights: NDArray[np.float32]) -> bool:
    return bool(weights @ persons > _PERSON_SHARE)


def cut(image: NDArray[np.uint8], corners: NDArray[np.int_]) -> NDArray[np.uint8]:
    return image[corners[1]:corners[3], corners[0]:corners[2]]


def _drawn(weights: NDArray[np.float32]) -> NDArray[np.intp]:
    """Indices at even steps of the summed weight, so that their plain mean stands for the weighted one."""
    if not weights.any():
        return np.zeros(0, np.intp)
    steps = (np.arange(SAMPLED_DESCRIPTORS) + 0.5) / SAMPLED_DESCRIPTORS
    return np.searchsorted(np.cumsum(weights), steps * weights.sum())
