"""Finds the object in example photos that show more than it: by a box, its name, an empty scene, and what recurs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, intersections
from novelty_perception.detection.reader import Reader, whole_frame
from novelty_perception.recognition.exemplars import Exemplars, joined
from novelty_perception.vectors import Scores, Vectors, spread_evenly
from novelty_perception.views import Similarity


@dataclass(frozen=True)
class SubjectConfig:
    patches: int = 432
    boxes: int = 20  # in a photo
    least_objectness: float = 0.05
    centring: float = 0.35  # of the photo's sides: how far from its middle people put its subject
    unnamed: float = 0.02  # the chance of the name that every thing is granted, since the name may mean nothing
    seeds: int = 3  # photos whose things are each tried as the subject
    same_thing: float = 0.5  # share of the smaller box, from which two boxes are a thing and its part
    rival: float = 0.4  # of the best thing's score, from which another makes the photos ambiguous


CONFIG = SubjectConfig()


@dataclass(frozen=True)
class Things:
    """What one photo shows."""

    boxes: Boxes  # (k, 4), fractions of it
    looks: Exemplars
    prominence: Scores  # (k,): how likely each is to be what the photo was taken of
    is_given: bool  # the user has pointed at it, so it is the only one


class SubjectFinder:
    """`naming` gives the chance that region embeddings show the name. `by_colour` is for views of one object."""

    def __init__(self, reader: Reader, naming: Callable[[Vectors], Scores] | None, *, by_colour: bool) -> None:
        self._reader, self._naming, self._by_colour = reader, naming, by_colour
        self._similarity = Similarity(reader.backend.kinship)
        self._absent: Exemplars | None = None

    def exclude(self, images: Iterable[NDArray[np.uint8]]) -> None:
        """Nothing that these show is the object."""
        self._absent = joined(*[self.things(image).looks for image in images])

    def things(self, image: NDArray[np.uint8], given: Sequence[float] | None = None) -> Things:
        """`given` is the object's box, in fractions. A photo with no thing in it is taken whole."""
        with self._reader.read(image, CONFIG.patches) as reading:
            boxes, objectness = reading.propose(CONFIG.boxes)
            likely = objectness >= CONFIG.least_objectness
            boxes, objectness = boxes[likely], objectness[likely]
            if given or not len(boxes):
                boxes = reading.to_pixels(np.array([given], np.float32)) if given else whole_frame(image)
                objectness = np.ones(1, np.float32)
            found = reading.examine(boxes, objectness)[0]
        boxes, looks = reading.to_fractions(boxes), Exemplars.of(found.views)
        off_centre = (((boxes[:, :2] + boxes[:, 2:]) / 2 - 0.5)**2).sum(axis=1)
        prominence = found.objectness * np.exp(-off_centre / (2 * CONFIG.centring**2)) * areas(boxes)**0.25
        if self._naming:
            prominence *= self._naming(looks.embeddings) + CONFIG.unnamed
        if self._absent:
            prominence *= (1 - self._likeness(looks, self._absent).max(axis=1)).clip(1e-3)**2
        return Things(boxes, looks, prominence, bool(given))

    def find(self, photos: Sequence[Things], known: Exemplars | None) -> list[Boxes | None] | None:
        """The object's box (4,) in each photo that shows it; or None if it could be more than one thing.

        `known` are earlier views of it.
        """
        if anchors := joined(known, *(photo.looks for photo in photos if photo.is_given)):
            return self._followed(photos, anchors)
        trials = sorted((self._tried(photos, seed, row) for seed in spread_evenly(len(photos), CONFIG.seeds)
                         for row in range(len(photos[seed].boxes))), key=lambda trial: -trial[0])
        best, rows, likeness = trials[0]
        chosen = np.array([photo.boxes[row] for photo, row in zip(photos, rows, strict=True)])
        for score, other_rows, _ in trials[1:]:
            other = np.array([photo.boxes[row] for photo, row in zip(photos, other_rows, strict=True)])
            shared = intersections(chosen, other).diagonal() / np.minimum(areas(chosen), areas(other))
            if score >= CONFIG.rival * best and np.mean(shared < CONFIG.same_thing) > 0.5:
                return None
        return [box if alike >= self._similarity.remote else None for box, alike in zip(chosen, likeness, strict=True)]

    def _tried(self, photos: Sequence[Things], seed: int, row: int) -> tuple[float, list[int], list[float]]:
        """One thing as the subject: its score, and its best match in each photo with their likeness."""
        own, rows, likeness, scores = photos[seed].looks[[row]], [], [], []
        for number, photo in enumerate(photos):
            alike = self._likeness(photo.looks, own)[:, 0]
            rows.append(row if number == seed else int(np.argmax(alike**2 * np.sqrt(photo.prominence))))
            likeness.append(float(alike[rows[-1]]))
            scores.append(photo.prominence[rows[-1]])
        recurs = np.mean(np.delete(likeness, seed)) if len(photos) > 1 else 1
        return float(recurs**2 * np.mean(scores)), rows, likeness

    def _followed(self, photos: Sequence[Things], anchors: Exemplars) -> list[Boxes | None]:
        """Each match is an anchor for the next photo, so that an object may turn in a video."""
        boxes: list[Boxes | None] = []
        for photo in photos:
            alike = self._likeness(photo.looks, anchors).max(axis=1)
            row = int(np.argmax(alike**2 * photo.prominence**0.25))
            boxes.append(photo.boxes[row] if photo.is_given or alike[row] >= self._similarity.remote else None)
            if alike[row] >= self._similarity.related:
                anchors = joined(anchors, photo.looks[[row]]) or anchors
        return boxes

    def _likeness(self, first: Exemplars, second: Exemplars) -> Scores:
        cosines = (first.embeddings @ second.embeddings.T).clip(0)
        in_colour = self._by_colour and first.colours.any() and second.colours.any()
        return cosines * (first.colours @ second.colours.T) if in_colour else cosines
