"""One upright frame to its candidates, with as much effort as the caller can spare. Boxes are pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, iou
from novelty_perception.detection import windows
from novelty_perception.detection.candidates import Candidates, Pass, fuse_passes, joined
from novelty_perception.detection.reader import Reader, whole_frame
from novelty_perception.detection.second_look import look_again
from novelty_perception.detection.suppression import detection
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.contracts import ImageTextModel
from novelty_perception.progress import Progress
from novelty_perception.recognition.recognizer import Recognizer
from novelty_perception.results import Box, Detection
from novelty_perception.settings import Settings
from novelty_perception.vectors import Scores, Vectors, squash

Effort = Literal['glance', 'tiles', 'careful']

PRESET_PATCHES = {'fast': 252, 'balanced': 432, 'accurate': 432}
PRESET_WINDOWS = {'fast': 0, 'balanced': 0, 'accurate': 2}
MAX_PROPOSALS = 300


@dataclass(frozen=True)
class DetectorConfig:
    boxes: int = 50  # examined in each pass
    hints: int = 150  # boxes of the first pass that steer the windows
    windows: int = 5  # for the efforts past a glance, and one more for each part of a large frame
    careful_patches: int = 825  # of a careful look's second pass over the frame
    windows_in_turn: int = 3  # that a moving camera's frames share, one each
    vouched_for: float = 0.6  # the objectness granted to another detector's box


CONFIG = DetectorConfig()


@dataclass(frozen=True)
class Detector:
    reader: Reader
    recognizer: Recognizer
    settings: Settings
    second_look: ImageTextModel | None = None  # reads the best boxes again
    wanted: Sequence[str] | None = None  # the categories that closer looks are spent on, if not all
    number: int | None = None  # the frame's, if a glance is to take its turn at one window

    def candidates(self, image: NDArray[np.uint8], effort: Effort, progress: Progress) -> Candidates:
        """All boxes with their views."""
        frame, patches = whole_frame(image), PRESET_PATCHES[self.settings.preset]
        parts = windows.cover(frame, patches, for_small_things=effort != 'glance')
        chosen = self._chosen_windows(effort, len(parts))
        with self.reader.read(image, patches) as reading:
            first, frame_embedding, _ = reading.examine(*reading.propose(CONFIG.boxes))
            emptied = reading.emptied(first, frame_embedding) if self.recognizer.instances and first.views else None
            photo = None if self.settings.reject_background else reading.as_photo()
            hints = reading.propose(CONFIG.hints) if chosen.stop else None
        passes = [Pass(frame, patches, first), *self._passes(image, parts, patches, progress, frame_embedding)]
        if hints:
            places = self._windows(passes, hints, chosen.stop)[chosen]
            passes += self._passes(image, places, windows.CONFIG.patches, progress, frame_embedding)
        if effort == 'careful':
            passes += self._passes(image, frame, CONFIG.careful_patches, progress)
        found = fuse_passes(passes)
        if emptied:  # a taught thing has only a few views, and none of it holding something else
            logits = self.recognizer.best_logits(emptied.views, [member.name for member in self.recognizer.instances])
            found = joined([found, emptied.only(logits >= 0)])
        if photo:  # a kind of place is the whole frame
            middle = frame[:, 2:] / 2
            found = joined([Candidates(frame, np.hstack([middle, middle / 2]), [photo]), found])
        if self.second_look and found.views:
            logits = self.recognizer.best_logits(found.views, self.wanted)
            found = look_again(self.second_look, image, found, logits, progress)
        return found

    def classify_boxes(self, image: NDArray[np.uint8], boxes: Boxes) -> list[Detection]:
        """A detection for each box of another detector, in order."""
        inside = boxes.clip(0, np.tile(image.shape[1::-1], 2)).astype(np.float32)
        with self.reader.read(image, PRESET_PATCHES[self.settings.preset]) as reading:
            own, objectness = reading.propose(CONFIG.boxes)
            objectness = (iou(inside, own) * objectness).max(axis=1, initial=0)
            views = reading.examine(inside, objectness.clip(CONFIG.vouched_for) * (areas(inside) > 0))[0].views
        return [replace(detection(label, box, view), objectness=seen) for label, box, view, seen in zip(
            self.recognizer.label_views(views), boxes, views, objectness.tolist(), strict=True)]

    def _chosen_windows(self, effort: Effort, parts: int) -> slice:
        """Of the promising windows, best first, those to read."""
        if effort != 'glance':
            return slice(CONFIG.windows + parts)
        if self.number is not None and self.settings.preset == 'balanced':
            return slice(self.number % CONFIG.windows_in_turn, self.number % CONFIG.windows_in_turn + 1)
        return slice(PRESET_WINDOWS[self.settings.preset])

    def _windows(self, passes: Sequence[Pass], hints: tuple[Boxes, Scores], most: int) -> Boxes:
        """A box promises its objectness, and more the nearer it comes to some category."""
        seen = joined([one.found for one in passes])
        promise = seen.objectness + squash(self.recognizer.best_logits(seen.views, self.wanted) / np.float32(2))
        patch_side = min(float(np.sqrt(areas(one.window)[0] / one.patches)) for one in passes)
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


def checked_proposals(proposals: Sequence[Box]) -> Boxes:
    if len(proposals) > MAX_PROPOSALS:
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                           f'{len(proposals)} proposals are past the limit of {MAX_PROPOSALS} for one frame.')
    boxes = np.array(proposals if len(proposals) else np.zeros((0, 4)), np.float32)
    if boxes.shape[1:] != (4,) or not np.isfinite(boxes).all() or (boxes[:, 2:] < boxes[:, :2]).any():
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'A proposal must be four finite numbers x0, y0, x1, y1.')
    return boxes
