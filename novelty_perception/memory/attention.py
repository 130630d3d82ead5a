"""Closer looks are dear, so each frame gets a few: where they would teach the most."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from novelty_perception.boxes import Boxes
from novelty_perception.memory import matching
from novelty_perception.memory.things import FADED, Thing, is_cut, sharpness
from novelty_perception.results import Detection, Verdict
from novelty_perception.space.observation import Observation

URGENT = 1.0
_SMALLEST = 10  # pixels
_RECOGNISABLE = (22, 36)  # pixels: a closer look may overlook anything smaller, and hardly anything larger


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


def targets(observation: Observation, detections: Sequence[Detection], things: Sequence[Thing],
            followed: Mapping[int, Thing], checked: Mapping[int, object], named: Container[int]) -> list[Target]:
    """The most urgent first. `followed` goes by track id.

    `checked` has the things that were seen closely a moment ago, each with its target's label at that time.
    """
    found = [Target(observation.fractions(one.box), None, one) for one in detections]
    found = [target for target in found if observation.pixels_of(target.box) >= _SMALLEST]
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
    extents = [observation.locate(target.box) for target in found]
    apart = matching.apartness(extents, things, observation.camera_position).clip(max=2)
    for row, (target, extent) in enumerate(zip(found, extents, strict=True)):
        thing = target.followed = followed.get(target.track_id)
        if thing and (extent is None or thing.extent is None):
            apart[row, things.index(thing)] = 0.5
    for row, column in zip(*linear_sum_assignment(apart), strict=True):
        if apart[row, column] <= 1:
            found[row].thing = things[column]


def _urgency(target: Target, observation: Observation, checked: Mapping[int, object], named: Container[int]) -> float:
    thing, detection, pixels = target.thing, target.detection, observation.pixels_of(target.box)
    cut, camera = is_cut(target.box), observation.camera_position
    whole = 0.5 if cut else 1.0
    if thing is None:
        assert detection
        return whole * (1.5 + detection.objectness + 0.5 * (detection.verdict != Verdict.BACKGROUND))
    if thing.misses >= FADED and detection is None:
        return 0.1
    sharper = sharpness(pixels, cut=cut) - max(view.sharpness for view in thing.views)
    urgency = 4 * sharper * (sharper > 0.1) + 1.0 * (thing.looks < 2) + 0.5 * (thing.looks < 3)
    if camera is not None and not matching.seen_from_here(thing, camera):
        urgency += 0.6 * sharpness(pixels)
    if checked.get(thing.id, ()) != target.label:
        urgency += (1.2 if thing.id in named else 0.3) + 0.7 * (detection is None and target.can_be_missed)
    return whole * urgency
