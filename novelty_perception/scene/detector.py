"""One frame to its objects."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, intersections, suppress
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.features.base import Backend, Features
from novelty_perception.recognition.recognizer import CODEBOOK_VETO, MARGIN_TO_LOGIT, Recognizer
from novelty_perception.results import Box, Detection, Verdict
from novelty_perception.settings import Settings
from novelty_perception.vectors import squash

MAX_PROPOSALS = 300
_PATCHES = 640
_BOXES = 50
_THING = 0.4


class Detector:
    def __init__(self, backend: Backend, recognizer: Recognizer | None, settings: Settings, threads: int) -> None:
        self._backend, self._recognizer, self._settings, self._threads = backend, recognizer, settings, threads

    def detect(self, image: NDArray[np.uint8], candidates: bool = False) -> list[Detection]:
        features = self._backend.describe(image, _PATCHES, self._threads)
        boxes, objectness = features.propose(_BOXES)
        found = self._judge(image, features, boxes, objectness)
        rank = np.array([one.verdict + one.objectness * one.score for one in found], np.float32)
        kept = [index for index in suppress(boxes, rank, 0.4) if objectness[index] > (0.2 if found[index].category else _THING)]
        within = intersections(boxes, boxes) > 0.8 * areas(boxes)[:, None]
        return [found[index] for at, index in enumerate(kept)
                if not any(within[index, other] and found[other].parent == found[index].parent for other in kept[:at])]

    def classify_boxes(self, image: NDArray[np.uint8], proposals: Sequence[Box]) -> list[Detection]:
        pixels = np.array(proposals, np.float32).reshape(-1, 4)
        if len(pixels) > MAX_PROPOSALS or not np.isfinite(pixels).all():
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'Proposals must be at most {MAX_PROPOSALS} finite boxes.')
        if not len(pixels):
            return []
        boxes = (pixels / np.tile(np.float32(image.shape[1::-1]), 2)).clip(0, 1)
        return self._judge(image, self._backend.describe(image, _PATCHES, self._threads), boxes, np.ones(len(boxes)))

    def _judge(self, image: NDArray[np.uint8], features: Features, boxes: Boxes,
               objectness: NDArray[np.float32]) -> list[Detection]:
        pixels = [tuple(box) for box in (boxes * np.tile(image.shape[1::-1], 2)).tolist()]
        recognizer = self._recognizer
        if recognizer is None:
            return [Detection(Verdict.BACKGROUND, None, None, 1.0, float(thing), box)
                    for thing, box in zip(objectness, pixels, strict=True)]
        regions = features.regions(boxes)
        parents, children = recognizer.levels(regions)
        rows, child = np.arange(len(boxes)), children.likeness.argmax(axis=1)
        margin = np.minimum(children.margin[rows, child] + 0.1 + 0.25 * (1 - areas(boxes)**0.5),
                            recognizer.codebook_evidence(features.descriptors, regions, rows, child) - CODEBOOK_VETO)
        prediction = recognizer.decide(parents, child, margin >= 0)
        score = squash(MARGIN_TO_LOGIT * np.abs(margin))
        return [Detection(*recognizer.names(prediction, row), float(score[row]), float(objectness[row]), pixels[row])
                for row in rows]
