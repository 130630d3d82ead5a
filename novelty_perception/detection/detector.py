"""One upright frame to its detections, with as much effort as the caller can spare. Boxes are pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, iou
from novelty_perception.detection import second_opinion, windows
from novelty_perception.detection.candidates import Candidates, Pass, fuse_passes, joined
from novelty_perception.detection.reader import Reader, whole_frame, with_objectness
from novelty_perception.detection.suppression import detection, select
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.contracts import TextDetector
from novelty_perception.progress import Progress
from novelty_perception.recognition.recognizer import Recognizer, label_views
from novelty_perception.results import Box, Detection
from novelty_perception.settings import Settings
from novelty_perception.vectors import Scores, Vectors, squash

Effort = Literal['glance', 'tiles', 'careful']

PRESET_PATCHES = {'fast': 360, 'balanced': 640, 'accurate': 640}  # accurate adds a mirrored pass
MAX_PROPOSALS = 300


@dataclass(frozen=True)
class DetectorConfig:
    boxes: int = 50  # examined in each pass
    hints: int = 150  # boxes of the first pass that steer the windows
    mirrored_patches: int = 900
    windows: int = 5  # for the effort `tiles`, and one more for each part of a large frame
    careful_windows: int = 8
    vouched_for: float = 0.6  # the objectness granted to another detector's box


CONFIG = DetectorConfig()


@dataclass(frozen=True)
class Detector:
    reader: Reader
    recognizer: Recognizer | None
    settings: Settings
    text_detector: TextDetector | None = None  # asked in a careful look

    def detect(self, image: NDArray[np.uint8], effort: Effort, progress: Progress, *,
               candidates: bool = False) -> list[Detection]:
        found, text_scores = self.candidates(image, effort, progress)
        return select(found, self.recognizer, text_scores, candidates=candidates)

    def candidates(self, image: NDArray[np.uint8], effort: Effort,
                   progress: Progress) -> tuple[Candidates, Scores | None]:
        """All boxes with their views, and the text detector's scores (boxes, categories) if it was asked."""
        frame, patches = whole_frame(image), PRESET_PATCHES[self.settings.preset]
        with self.reader.read(image, patches) as reading:
            first, frame_embedding, _ = reading.examine(*reading.propose(CONFIG.boxes))
            photo = None if self.settings.reject_background else reading.as_photo()
            hints = reading.propose(CONFIG.hints) if effort != 'glance' else None
        parts = windows.cover(frame, patches, for_small_things=effort != 'glance')
        passes = [Pass(frame, patches, first), *self._passes(image, parts, patches, progress, frame_embedding)]
        if effort == 'careful' or self.settings.preset == 'accurate':
            passes.append(self._mirrored_pass(image))
        if hints:
            most = (CONFIG.careful_windows if effort == 'careful' else CONFIG.windows) + len(parts)
            places = self._windows(passes, hints, most)
            passes += self._passes(image, places, windows.CONFIG.patches, progress, frame_embedding)
        found = fuse_passes(passes)
        if photo:  # a kind of place is the whole frame
            middle = frame[:, 2:] / 2
            found = joined([Candidates(frame, np.hstack([middle, middle / 2]), [photo]), found])
        if not (effort == 'careful' and self.text_detector and self.recognizer):
            return found, None
        with self.reader.lock:
            boxes, scores = self.text_detector(image, [member.name for member in self.recognizer.members],
                                               self.reader.threads)
            return second_opinion.combine(found, reading.to_pixels(boxes), scores, reading)

    def classify_boxes(self, image: NDArray[np.uint8], boxes: Boxes) -> list[Detection]:
        """A detection for each box of another detector, in order."""
        inside = boxes.clip(0, np.tile(image.shape[1::-1], 2)).astype(np.float32)
        with self.reader.read(image, PRESET_PATCHES[self.settings.preset]) as reading:
            own, objectness = reading.propose(CONFIG.boxes)
            found = reading.examine(inside, (iou(inside, own) * objectness).max(axis=1, initial=0))[0]
        views = with_objectness(found, found.objectness.clip(CONFIG.vouched_for) * (areas(inside) > 0)).views
        return [replace(detection(label, box, view), objectness=seen.objectness)
                for label, box, view, seen in zip(label_views(self.recognizer, views), boxes, views, found.views,
                                                  strict=True)]

    def _windows(self, passes: Sequence[Pass], hints: tuple[Boxes, Scores], most: int) -> Boxes:
        """A box promises its objectness, and more the nearer it comes to some category."""
        seen = joined([one.found for one in passes])
        promise = seen.objectness
        if self.recognizer and seen.views:
            logits = self.recognizer.decide(self.recognizer.evidence(seen.views)).category_logits
            promise = promise + squash(logits.max(axis=1) / 2)
        patch_side = min(float(np.sqrt(areas(one.window)[0] / one.patches)) for one in passes if one.patches)
        return windows.promising(passes[0].window, patch_side, np.vstack([seen.boxes, hints[0]]),
                                 np.r_[promise, hints[1]]**2, most)

    def _passes(self, image: NDArray[np.uint8], places: Boxes, patches: int, progress: Progress,
                frame_embedding: Vectors | None = None) -> list[Pass]:
        passes = []
        for done, place in enumerate(places):
            progress.step('looking closer', done, len(places))
            with self.reader.read(image, patches, place[None]) as reading:
                boxes, objectness = reading.propose(CONFIG.boxes)
                whole = windows.uncut(boxes, reading.window, whole_frame(image))
                found = reading.examine(boxes[whole], objectness[whole], frame_embedding)[0]
            passes.append(Pass(reading.window, patches, found))
        return passes

    def _mirrored_pass(self, image: NDArray[np.uint8]) -> Pass:
        """At another scale and handedness, the backbone makes other mistakes."""
        with self.reader.read(np.ascontiguousarray(image[:, ::-1]), CONFIG.mirrored_patches) as reading:
            found = reading.examine(*reading.propose(CONFIG.boxes))[0]
        width = np.float32(image.shape[1])
        boxes = np.abs(width * np.array([1, 0, 1, 0], np.float32) - found.boxes[:, [2, 1, 0, 3]])
        cores = np.hstack([width - found.cores[:, :1], found.cores[:, 1:]])
        return Pass(reading.window, CONFIG.mirrored_patches, Candidates(boxes, cores, found.views))


def checked_proposals(proposals: Sequence[Box]) -> Boxes:
    if len(proposals) > MAX_PROPOSALS:
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                           f'{len(proposals)} proposals are past the limit of {MAX_PROPOSALS} for one frame.')
    boxes = np.array(proposals if len(proposals) else np.zeros((0, 4)), np.float32)
    if boxes.shape[1:] != (4,) or not np.isfinite(boxes).all() or (boxes[:, 2:] < boxes[:, :2]).any():
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'A proposal must be four finite numbers x0, y0, x1, y1.')
    return boxes
