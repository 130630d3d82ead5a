"""Runs the feature model on a frame or a window of it, and turns boxes into candidates. Boxes are pixels."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import WHOLE_IMAGE, Boxes, areas, contains, pixel_scale
from novelty_perception.detection.candidates import Candidates
from novelty_perception.detection.colours import colours_of
from novelty_perception.detection.people import within
from novelty_perception.models.contracts import PHOTO_PATCHES, Backend, Features
from novelty_perception.vectors import Scores, Vectors
from novelty_perception.views import PHOTO, View, draw, quantized

_ALMOST_A_PHOTO = PHOTO - 1e-3
_A_THING = 0.3  # objectness
_MUCH_SMALLER = 0.4  # of a box's area


def whole_frame(image: NDArray[np.uint8]) -> Boxes:
    return WHOLE_IMAGE * pixel_scale(image.shape).astype(np.float32)


@dataclass(frozen=True)
class Reading:
    """One pass's features, and the window (1, 4) of the frame that they cover."""

    features: Features
    window: Boxes
    backend: Backend
    pixels: NDArray[np.uint8]  # of the window

    def to_pixels(self, fractions: Boxes) -> Boxes:
        return fractions * np.tile(self._size, 2) + np.tile(self.window[0, :2], 2)

    def to_fractions(self, boxes: Boxes) -> Boxes:
        return ((boxes - np.tile(self.window[0, :2], 2)) / np.tile(self._size, 2)).clip(0, 1).astype(np.float32)

    def propose(self, most: int) -> tuple[Boxes, Scores]:
        boxes, objectness = self.features.propose(most)
        return self.to_pixels(boxes), objectness

    def examine(self, boxes: Boxes, objectness: Scores, frame_embedding: Vectors | None = None,
                hidden: NDArray[np.bool_] | None = None) -> tuple[Candidates, Vectors, Scores]:
        """The candidates, the embedding (D,) that their framing is measured against, and their masks (k, n).

        With no `frame_embedding` the window stands for the frame. `hidden` is as in `RegionEmbedder.regions`.
        """
        features, fractions = self.features, self.to_fractions(boxes)
        regions = features.regions(np.vstack([fractions, WHOLE_IMAGE]),
                                   None if hidden is None else np.pad(hidden, ((0, 1), (0, 0))))
        embeddings, masks = regions.embeddings[:-1], regions.weights[:-1]
        frame_embedding = regions.embeddings[-1] if frame_embedding is None else frame_embedding
        if self.backend.boxes_whole_things:
            objectness = objectness * wholeness(fractions, objectness, masks, features.centres)
        persons = features.persons()
        numbers = np.column_stack([objectness, (embeddings @ frame_embedding).clip(max=_ALMOST_A_PHOTO),
                                   np.sqrt(areas(boxes)), np.zeros(len(boxes)) if persons is None else masks @ persons])
        descriptors = quantized(features.descriptors)
        views = [View(embedding.copy(), descriptors[draw(mask, self.backend.descriptors_per_view)], fit, framing, side,
                      colours=own, person=person) for embedding, mask, (fit, framing, side, person), own in zip(
                          embeddings, masks, numbers.tolist(), self._colours(fractions, masks), strict=True)]
        # A box that holds no descriptor rests on its own middle.
        middle, empty = (fractions[:, :2] + fractions[:, 2:]) / 2, 1 - masks.sum(axis=1, keepdims=True)
        centre = masks @ features.centres + empty * middle
        spread = np.sqrt((masks @ features.centres**2 + empty * middle**2 - centre**2).clip(0) + 1e-4)
        cores = np.hstack([centre * self._size + self.window[0, :2], spread * self._size])
        return Candidates(boxes, cores, views), frame_embedding, masks

    def emptied(self, found: Candidates, frame_embedding: Vectors) -> Candidates:
        """Those of its candidates that hold a much smaller thing, each read again without that: a bowl with no can."""
        boxes, is_thing = found.boxes, found.objectness >= _A_THING
        holds = (contains(boxes, boxes) & is_thing & is_thing[:, None]
                 & (areas(boxes) < _MUCH_SMALLER * areas(boxes)[:, None]))
        rows = np.flatnonzero(holds.any(axis=1))
        covers = np.array([within(self.features.centres, box) for box in self.to_fractions(boxes)])
        return self.examine(boxes[rows], found.objectness[rows], frame_embedding, holds[rows] @ covers)[0]

    def views(self, boxes: Boxes) -> list[View]:
        """Of boxes that are each taken to hold one whole thing."""
        found = self.examine(boxes, np.ones(len(boxes), np.float32))[0]
        return [replace(view, objectness=1.0) for view in found.views]

    def as_photo(self) -> View:
        """The whole window, taken to show one thing."""
        whole = self.features.regions(WHOLE_IMAGE)
        descriptors = quantized(self.features.descriptors[draw(whole.weights[0], PHOTO_PATCHES)])
        return View(whole.embeddings[0], descriptors, 1.0, PHOTO, float(np.sqrt(areas(self.window)[0])),
                    colours=self._colours(WHOLE_IMAGE, whole.weights)[0])

    def _colours(self, fractions: Boxes, masks: Scores) -> list[Vectors | None]:
        rows = colours_of(self.pixels, self.features.centres, fractions, masks)
        return [row.copy() if row.any() else None for row in rows]

    @property
    def _size(self) -> Scores:
        return self.window[0, 2:] - self.window[0, :2]


@dataclass(frozen=True)
class Reader:
    """Every pass holds `lock`, so that all callers together keep to `threads`."""

    backend: Backend
    threads: int
    lock: AbstractContextManager

    @contextmanager
    def read(self, image: NDArray[np.uint8], patches: int, window: Boxes | None = None) -> Iterator[Reading]:
        """Use the reading inside the block, since the heads run when they are first asked."""
        frame = whole_frame(image)
        corners = frame if window is None else np.hstack([np.floor(window[:, :2]), np.ceil(window[:, 2:])])
        corners = corners.clip(0, np.tile(frame[0, 2:], 2)).astype(np.float32)
        pixels = cut(image, corners[0])
        with self.lock:
            yield Reading(self.backend.describe(pixels, patches, self.threads), corners, self.backend, pixels)


def wholeness(boxes: Boxes, objectness: Scores, masks: Scores, centres: Scores) -> Scores:
    """From 0 to 1: how little of each box's mask (k, n) rests on other, much smaller things.

    The embedding of a laden table is that of what lies on it, so its box must not answer for those things.
    """
    covers = ((centres >= boxes[:, None, :2]) & (centres <= boxes[:, None, 2:])).all(axis=2) * objectness[:, None]
    order = np.argsort(areas(boxes))
    best_so_far = np.maximum.accumulate(np.vstack([np.zeros((1, len(centres)), np.float32), covers[order]]))
    smaller = best_so_far[np.searchsorted(areas(boxes)[order], _MUCH_SMALLER * areas(boxes))]
    return (1 - (masks * smaller).sum(axis=1)).clip(0)


def cut(image: NDArray[np.uint8], box: NDArray[np.floating]) -> NDArray[np.uint8]:
    x0, y0, x1, y1 = box.round().astype(int)
    return image[y0:y1, x0:x1]
