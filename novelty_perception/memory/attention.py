"""Closer looks are dear, so each frame gets a few: where they would teach the most."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from novelty_perception.boxes import Boxes, areas, iou, pixel_scale
from novelty_perception.memory import matching
from novelty_perception.memory.things import FADED, SHARP, Thing
from novelty_perception.results import Detection, Verdict
from novelty_perception.space.observation import Observation

URGENT = 1.0
_EDGE = 0.01  # of the frame
_SMALLEST = 10  # pixels
_RECOGNISABLE = (22, 36)  # pixels: a closer look may overlook anything smaller, and hardly anything larger
_THUMBNAIL = (10, 10)
_UNCHANGED = 14  # levels, in any channel of any cell


@dataclass(eq=False)
class Target:
    """A box that the detector gave, or the place of a thing that it should have given."""

    box: Boxes  # (4,), fractions of the frame
    thing: Thing | None  # what is probably there
    detection: Detection | None
    can_be_missed: bool = False  # finding nothing here would count against `thing`
    urgency: float = 0.0
    followed: Thing | None = None  # what its track showed a moment ago

    @property
    def track_id(self) -> int:
        return self.detection.track_id if self.detection else 0

    @property
    def tracked_frames(self) -> int:
        """Up to two: a track that the detector has seen twice is no single frame's mistake."""
        return min(2, self.detection.sightings) if self.detection else 0

    @property
    def label(self) -> str | None:
        """What the detector calls it. If that changes, it may be another thing."""
        return self.detection.parent if self.detection else None


def is_cut(box: Boxes) -> bool:
    return bool(box[:2].min() < _EDGE or box[2:].max() > 1 - _EDGE)


def pixels_of(box: Boxes, image: NDArray[np.uint8]) -> float:
    """The geometric mean of its sides."""
    return float(np.sqrt(areas(box[None])[0] * image.shape[0] * image.shape[1]))


def targets(observation: Observation, detections: Sequence[Detection], things: Sequence[Thing],
            followed: Mapping[int, Thing], checked: Mapping[int, object], named: Container[int]) -> list[Target]:
    """The most urgent first. `followed` goes by track id.

    `checked` has the things that were seen closely a moment ago, each with its target's label at that time.
    """
    found = [Target(observation.fractions(one.box), None, one) for one in detections]
    found = [target for target in found if pixels_of(target.box, observation.image) >= _SMALLEST]
    _guess_things(found, observation, things, followed)
    for one in matching.expected(observation, things):
        target = next((target for target in found if target.thing is one.thing), None)
        telling = bool(one.pixels >= np.clip(0.8 * min(view.pixels for view in one.thing.views), *_RECOGNISABLE))
        if target:
            target.can_be_missed = telling
        elif telling or one.pixels > one.thing.views[0].pixels:
            found.append(Target(one.box, one.thing, None, telling))
    for target in found:
        target.urgency = _urgency(target, observation, checked, named)
    return sorted(found, key=lambda target: -target.urgency)


def _guess_things(found: Sequence[Target], observation: Observation, things: Sequence[Thing],
                  followed: Mapping[int, Thing]) -> None:
    """By place where there is one, each thing once; else by the track."""
    apart = np.full((len(found), len(things)), 2.0)
    for row, target in enumerate(found):
        extent = observation.locate(target.box)
        if extent and observation.camera_pose is not None:
            apart[row] = matching.apartness(extent, things, observation.camera_pose[:3, 3]).clip(max=2)
        thing = target.followed = followed.get(target.track_id)
        if thing and (extent is None or thing.extent is None):
            apart[row, things.index(thing)] = 0.5
    for row, column in zip(*linear_sum_assignment(apart), strict=True):
        if apart[row, column] <= 1:
            found[row].thing = things[column]


def _urgency(target: Target, observation: Observation, checked: Mapping[int, object], named: Container[int]) -> float:
    thing, detection, pixels = target.thing, target.detection, pixels_of(target.box, observation.image)
    whole = 0.5 if is_cut(target.box) else 1.0
    if thing is None:
        assert detection
        return whole * (1.5 + detection.objectness + 0.5 * (detection.verdict != Verdict.BACKGROUND))
    if thing.misses >= FADED and detection is None:
        return 0.1
    sharper = min(1, pixels / SHARP) * whole - max(view.sharpness for view in thing.views)
    urgency = 4 * sharper * (sharper > 0.1) + 1.0 * (thing.looks < 2) + 0.5 * (thing.looks < 3)
    if observation.camera_pose is not None and not matching.seen_from_here(thing, observation.camera_pose[:3, 3]):
        urgency += 0.6 * min(1, pixels / SHARP)
    if checked.get(thing.id, ()) != target.label:
        urgency += (1.2 if thing.id in named else 0.3) + 0.7 * (detection is None and target.can_be_missed)
    return whole * urgency


class Snapshot:
    """A tiny copy of a target, to tell that looking again would show the same."""

    def __init__(self, target: Target, image: NDArray[np.uint8]) -> None:
        self._box, self._shape = target.box, image.shape
        self._thumbnail = self._read(image)

    def still_shows(self, target: Target, image: NDArray[np.uint8]) -> bool:
        return bool(image.shape == self._shape and iou(self._box[None], target.box[None])[0, 0] > 0.6
                    and cv2.absdiff(self._thumbnail, self._read(image)).max() <= _UNCHANGED)

    def _read(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        corners = self._box * pixel_scale(image.shape)
        (x0, y0), (x1, y1) = np.floor(corners[:2]).astype(int), np.ceil(corners[2:]).astype(int)
        return np.asarray(cv2.resize(image[y0:y1, x0:x1], _THUMBNAIL, interpolation=cv2.INTER_AREA), np.uint8)
