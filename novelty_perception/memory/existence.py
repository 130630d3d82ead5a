"""Whether an instance is there, as log-odds: up with each independent detection, and down when its place is empty."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, pixel_scale
from novelty_perception.memory.weights import MapWeights
from novelty_perception.recognition.decision import Terms
from novelty_perception.recognition.language import log_chance
from novelty_perception.space.depth import noise, readings_at
from novelty_perception.space.observation import Observation
from novelty_perception.space.poses import from_parent
from novelty_perception.space.voxels import SAMPLE, Voxels
from novelty_perception.vectors import Scores
from novelty_perception.views import View


@dataclass(frozen=True)
class ExistenceConfig:
    surest: float = 6.0  # log-odds either way, so that a change is believed after a few keyframes
    viewpoints: int = 8  # the latest, whose evidence a return to them replaces
    smallest: float = 0.03  # radians of a thing's side, below which neither a detector nor depth can be relied on
    drift: float = 0.08  # metres that localisation may be off between two visits,
    heading_drift: float = 0.08  # and radians by which that may move a thing in the image


CONFIG = ExistenceConfig()


@dataclass(frozen=True)
class Existence:
    """Evidence is kept by viewpoint, so a parked robot or a replayed bag cannot count one view many times."""

    recent: Mapping[int, float] = field(default_factory=dict)  # log-odds by viewpoint, the oldest first
    earlier: float = 0.0  # the log-odds before those
    earlier_detections: int = 0

    @cached_property
    def log_odds(self) -> float:
        total = self.earlier
        for evidence in self.recent.values():
            total = _bounded(total + evidence)
        return total

    @cached_property
    def detected_from(self) -> set[int]:
        """The recent viewpoints that showed it."""
        return {viewpoint for viewpoint, evidence in self.recent.items() if evidence > 0}

    @property
    def detections(self) -> int:
        return self.earlier_detections + len(self.detected_from)

    @property
    def misses_in_a_row(self) -> int:
        return sum(1 for _ in takewhile(lambda evidence: evidence <= 0, reversed(list(self.recent.values()))))

    def after(self, viewpoint: int, evidence: float) -> Existence:
        recent, earlier, detections = dict(self.recent), self.earlier, self.earlier_detections
        if recent.pop(viewpoint, 0) > 0 >= evidence:  # it was detected all the same
            detections += 1
        recent[viewpoint] = evidence
        if len(recent) > CONFIG.viewpoints:
            oldest = recent.pop(next(iter(recent)))
            earlier, detections = _bounded(earlier + oldest), detections + (oldest > 0)
        return Existence(recent, earlier, detections)

    def followed_by(self, later: Existence) -> Existence:
        """Of two records of one object. A miss of the earlier may only mean that the later got the detection."""
        joined = Existence({}, max(self.earlier, later.earlier), self.earlier_detections + later.earlier_detections)
        for viewpoint, evidence in (*self.recent.items(), *later.recent.items()):
            if evidence > 0 or (viewpoint in later.recent and viewpoint not in self.detected_from):
                joined = joined.after(viewpoint, evidence)
        return joined


@dataclass(frozen=True)
class Expectation:
    """What a keyframe should show of k instances."""

    boxes: Boxes  # (k, 4), pixels, cut to the frame
    visible: Scores  # (k,): the share of its points that are in the frame, give depth, and have nothing in front;
    # 0 if it is too far away
    seen_through: Scores  # (k,): the share behind which depth goes on

    @property
    def is_in_plain_view(self) -> NDArray[np.bool_]:
        return self.visible > 0.5

    def depth_terms(self) -> Terms:
        """Squared, since depth passes a few points along the outline of any thing."""
        return {'seen through': self.seen_through**2}

    def detection_terms(self, views: Sequence[View], records: Sequence[Existence]) -> Terms:
        """What tells whether the detector would give each of them here, if it is there.

        Misses come in runs, so each further one is less of a surprise.
        """
        hits, misses = np.log1p([(len(one.detected_from), one.misses_in_a_row) for one in records], dtype=np.float32).T
        objectness, usual_size = np.array([(view.objectness, view.pixels) for view in views], np.float32).T
        return {'objectness': log_chance(objectness), 'visible': log_chance(self.visible), 'hits': hits,
                'misses': misses, 'size': log_chance((np.sqrt(areas(self.boxes)) / usual_size).clip(max=1))}


def expect(observation: Observation, shapes: Sequence[Voxels]) -> Expectation:
    """For one shape or more, in a frame that has optics and a pose."""
    optics, pose = observation.optics, observation.camera_pose
    assert optics and pose is not None
    points = from_parent(pose, np.vstack([voxels.sample for voxels in shapes]))
    places, metres = optics.project(points), points[:, 2].clip(CONFIG.drift)
    by_shape = np.nan_to_num(places, nan=-1).reshape(len(shapes), -1, 2).clip(0, 1)
    scale = pixel_scale(observation.image.shape)
    boxes = (np.hstack([by_shape.min(axis=1), by_shape.max(axis=1)]) * scale).astype(np.float32)
    if observation.depth is None:
        return Expectation(boxes, *np.zeros((2, len(shapes)), np.float32))
    # Depth must pass a point on both sides too, or else a thing that has only drifted would seem gone.
    width = 1 + 2 * round(CONFIG.heading_drift * optics.fx * observation.depth.shape[1] / optics.width)
    readings = np.where(observation.depth > 0, observation.depth, np.inf).astype(np.float32)
    nearest = np.asarray(cv2.erode(readings, np.ones((1, width), np.uint8)), np.float32)
    tolerance = noise(metres) + CONFIG.drift
    is_large = np.sqrt(areas(boxes)) * optics.width / scale[0] >= CONFIG.smallest * optics.fx
    visible = (readings_at(observation.depth, places) > metres - tolerance) & is_large.repeat(SAMPLE)
    seen_through = visible & (readings_at(nearest, places) > metres + tolerance)
    return Expectation(boxes, *(each.reshape(len(shapes), -1).mean(axis=1, dtype=np.float32)
                                for each in (visible, seen_through)))


def detection_evidence(views: Sequence[View], records: Sequence[Existence], viewpoint: int,
                       weights: MapWeights) -> Scores:
    """(k,), above 0: for a first detection, minus the logarithm of the chance that it is spurious.

    One from another viewpoint has had to fit the instance's place and looks, so it settles the matter.
    """
    objectness = np.array([view.objectness for view in views], np.float32)
    first = np.logaddexp(0, weights.logits('real', {'objectness': log_chance(objectness)}))
    return np.where([one.detections > (viewpoint in one.detected_from) for one in records], CONFIG.surest, first)


def miss_evidence(expected: Expectation, views: Sequence[View], records: Sequence[Existence], weights: MapWeights, *,
                  is_repeat: bool) -> Scores:
    """(k,), up to 0: what depth says, and the logarithm of the chance that the detector overlooks each.

    The detector overlooks the same things from the same pose, so a repeated view adds only depth.
    """
    overlooked = -np.logaddexp(0, weights.logits('detected', expected.detection_terms(views, records)))
    return weights.logits('still there', expected.depth_terms()) + overlooked * (not is_repeat)


def _bounded(log_odds: float) -> float:
    return min(max(log_odds, -CONFIG.surest), CONFIG.surest)
