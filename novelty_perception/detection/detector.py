"""One frame to its objects, with as much effort as the caller can spare."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import WHOLE_IMAGE, Boxes, areas, iou, pixel_scale
from novelty_perception.detection import second_opinion, windows
from novelty_perception.detection.candidates import Candidates, Look, examine, fuse, joined
from novelty_perception.detection.verdicts import Verdicts, scaled_threshold, strengths
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.contracts import PHOTO_PATCHES, Backend
from novelty_perception.progress import Progress
from novelty_perception.recognition.recognizer import Recognizer
from novelty_perception.results import Box, Detection
from novelty_perception.settings import Settings
from novelty_perception.vectors import Scores

Effort = Literal['glance', 'tiles', 'careful']

PRESET_PATCHES = {'fast': 360, 'balanced': 640, 'accurate': 640}  # accurate adds a mirrored look
MAX_PROPOSALS = 300
THRESHOLD = 0.40  # the strength at which under 5 in 1,000 absent categories are reported; see benchmarks/find.py
_BOXES = 50
_TILE_PATCHES = 560
_MIRRORED_PATCHES = 900
_CLOSER_LOOKS = 5
_VOUCHED_FOR = 0.6  # the objectness granted to another detector's box


class Detector:
    def __init__(self, backend: Backend, recognizer: Recognizer | None, settings: Settings, threads: int) -> None:
        self._backend, self._recognizer, self._settings, self._threads = backend, recognizer, settings, threads
        self._patches = PRESET_PATCHES[settings.preset]

    def detect(self, image: NDArray[np.uint8], effort: Effort, progress: Progress) -> Verdicts:
        features = self._backend.describe(image, self._patches, self._threads)
        found = examine(features, *features.propose(_BOXES), self._recognizer)
        if not self._settings.reject_background:  # a kind of place is the whole frame
            sure = np.ones(1, np.float32)
            found = joined([replace(examine(features, WHOLE_IMAGE, sure, self._recognizer), objectness=sure), found])
        looks = [Look(WHOLE_IMAGE, self._patches, found)]
        asks_peer = effort == 'careful' and self._settings.second_opinion and self._recognizer
        peer = second_opinion.load_peer() if asks_peer else None
        closer = effort == 'careful' and peer is None  # the peer takes the time that these looks would
        if closer or self._settings.preset == 'accurate':
            looks.append(self._mirrored_look(image))
        if effort != 'glance':
            looks += self._looks(image, windows.tiles(*_size(image), _TILE_PATCHES), _TILE_PATCHES, progress)
        if closer:
            looks += self._closer_looks(image, fuse(looks), progress)
        found = fuse(looks)
        if peer and self._recognizer:
            boxes, scores = peer(image, [member.name for member in self._recognizer.members], self._threads)
            return self._verdicts(image, *second_opinion.combine(found, boxes, scores, features, self._recognizer))
        return self._verdicts(image, found, strengths(found))

    def classify_boxes(self, image: NDArray[np.uint8], proposals: Sequence[Box]) -> list[Detection]:
        """A verdict for each box of another detector, given in pixels."""
        if len(proposals) > MAX_PROPOSALS:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               f'{len(proposals)} proposals are past the limit of {MAX_PROPOSALS} for one frame.')
        if not len(proposals):
            return []
        pixels = np.array(proposals, np.float32)
        if pixels.shape[1:] != (4,) or not np.isfinite(pixels).all() or (pixels[:, 2:] < pixels[:, :2]).any():
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'A proposal must be four finite numbers x0, y0, x1, y1.')
        boxes = (pixels / pixel_scale(image.shape).astype(np.float32)).clip(0, 1)
        features = self._backend.describe(image, self._patches, self._threads)
        own, objectness = features.propose(_BOXES)
        found = examine(features, boxes, (iou(boxes, own) * objectness).max(axis=1, initial=0), self._recognizer)
        objectness = found.objectness
        found = replace(found, objectness=objectness.clip(_VOUCHED_FOR) * (areas(boxes) > 0))
        detections = self._verdicts(image, found, strengths(found)).of_every_box()
        return [replace(one, box=tuple(box), objectness=thing)
                for one, box, thing in zip(detections, pixels.tolist(), objectness.tolist(), strict=True)]

    def _closer_looks(self, image: NDArray[np.uint8], found: Candidates, progress: Progress) -> list[Look]:
        promise = strengths(found).max(axis=1, initial=0) + 0.01 * found.objectness
        width, height = _size(image)
        places = windows.closer_looks(found.boxes, promise, width / height, _CLOSER_LOOKS)
        return self._looks(image, places, PHOTO_PATCHES, progress)

    def _looks(self, image: NDArray[np.uint8], places: Boxes, patches: int, progress: Progress) -> list[Look]:
        looks, size = [], pixel_scale(image.shape)
        for done, place in enumerate(places):
            progress.step('looking closer', done, len(places))
            corners = np.r_[np.floor(place * size)[:2], np.ceil(place * size)[2:]].clip(0, size).astype(int)
            x0, y0, x1, y1 = corners
            window = (corners / size)[None].astype(np.float32)
            features = self._backend.describe(image[y0:y1, x0:x1], patches, self._threads)
            boxes, objectness = features.propose(_BOXES)
            whole = windows.uncut(boxes, window)
            looks.append(Look(window, patches,
                              examine(features, boxes[whole], objectness[whole], self._recognizer, window)))
        return looks

    def _mirrored_look(self, image: NDArray[np.uint8]) -> Look:
        """At another scale and handedness, the backbone makes other mistakes."""
        features = self._backend.describe(np.ascontiguousarray(image[:, ::-1]), _MIRRORED_PATCHES, self._threads)
        found = examine(features, *features.propose(_BOXES), self._recognizer)
        boxes = np.abs(np.array([1, 0, 1, 0], np.float32) - found.boxes[:, [2, 1, 0, 3]])
        core = np.hstack([1 - found.core[:, :1], found.core[:, 1:]])
        return Look(WHOLE_IMAGE, _MIRRORED_PATCHES, replace(found, boxes=boxes, core=core))

    def _verdicts(self, image: NDArray[np.uint8], found: Candidates, strength: Scores) -> Verdicts:
        threshold = scaled_threshold(THRESHOLD, self._settings.sensitivity)
        return Verdicts(found, strength, threshold, self._recognizer, _size(image))


def _size(image: NDArray[np.uint8]) -> tuple[int, int]:
    return image.shape[1], image.shape[0]
