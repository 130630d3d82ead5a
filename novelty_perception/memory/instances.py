"""A remembered object. It has a look, a shape and odds of being there, but no category, so any can claim it later."""

from __future__ import annotations

import time
import uuid
from dataclasses import dataclass, field, replace

import numpy as np

from novelty_perception.memory.existence import Existence
from novelty_perception.memory.measurements import Measurement
from novelty_perception.space.observation import Extent, Observation, Vector
from novelty_perception.space.poses import Pose
from novelty_perception.space.voxels import Voxels
from novelty_perception.vectors import Vectors, unit
from novelty_perception.views import View, fuse

_HISTORY = 8  # the past weighs at most as much as this many of its best views, so that an instance can still change


@dataclass(eq=False)
class Instance:
    view: View  # the weighted mean of all its views; its second look is the mean of SigLIP 2's readings
    weight: float  # of all those views
    best_weight: float  # of one of them
    voxels: Voxels | None = None  # None if no view had depth
    existence: Existence = field(default_factory=Existence)
    look_weight: float = 0.0  # the summed quality of its second looks
    look_quality: float = 0.0  # of its best closer look
    goal: Pose | None = None  # of the robot, where it saw the thing best for how near it was
    goal_merit: float = 0.0
    sightings: int = 0  # frames that showed it
    last_stamp: int = 0  # nanoseconds, on the camera's clock
    first_time: float = field(default_factory=time.time)  # seconds since 1970, which never jump back with a bag
    last_time: float = 0.0
    given_name: str = ''  # the key of the category that a user called it
    given_with: str = ''  # the digest of a picture that the category holds for as long as that naming stands
    namings: int = 0  # how often its given name has changed, so that a fleet can tell the later one
    denied_names: list[str] = field(default_factory=list)  # keys too
    known_as: str = ''  # the key of the category that it is, or was until that was forgotten
    keeps_pictures: bool = False  # or else they expire
    uid: str = field(default_factory=lambda: uuid.uuid4().hex[:16])  # the same on every robot of a fleet
    merged_uids: list[str] = field(default_factory=list)  # under which a fleet knew the records that it absorbed
    version: int = 0  # of what was seen of it, in a fleet; 0 until it is shared
    version_digest: str = ''  # tells apart two versions with one number
    shared_state: str = ''  # a digest of how it was here at that version, by which the fleet notices a change
    id: int = 0  # 0 until it is stored

    @classmethod
    def of(cls, measurement: Measurement) -> Instance:
        voxels = measurement.voxels.coarsened() if measurement.voxels else None
        return cls(measurement.view, measurement.weight, measurement.weight, voxels)

    @property
    def extent(self) -> Extent | None:
        return self.voxels.extent if self.voxels else None

    @property
    def is_there(self) -> bool:
        return self.existence.log_odds > 0

    @property
    def is_confirmed(self) -> bool:
        """Whether it is there, and more than one keyframe has shown it."""
        return self.is_there and self.existence.detections > 1

    def add(self, measurement: Measurement) -> None:
        self._blend(measurement.view, measurement.weight, measurement.voxels)
        self.best_weight = max(self.best_weight, measurement.weight)

    def add_closer_look(self, view: View, weight: float, quality: float) -> None:
        """A closer look tells what it looks like, but not how good a box it makes, nor how cluttered its frames are."""
        self._blend(replace(view, objectness=self.view.objectness, framing=self.view.framing), weight, None)
        self._blend_second_look(view.second_look, quality)

    def seen(self, stamp: int) -> None:
        self.sightings, self.last_stamp, self.last_time = self.sightings + 1, stamp, time.time()

    def offer_goal(self, measurement: Measurement, observation: Observation) -> None:
        """A chair is as clear from across the room as from beside it, but only the latter is worth driving to."""
        if measurement.extent and observation.base_pose is not None:
            merit = measurement.weight / (observation.distance_to(measurement.extent) + 1e-3)
            if merit >= self.goal_merit:
                self.goal, self.goal_merit = observation.base_pose, merit

    def shift(self, shift: Vector) -> None:
        """The map has slipped under it."""
        self.voxels, self.goal_merit = self.voxels and self.voxels.shifted(shift), 0.0

    def forget_place(self) -> None:
        """It has moved, so neither its old place nor what was seen there counts any more."""
        self.voxels, self.goal, self.goal_merit = None, None, 0.0
        self.existence = Existence(earlier_detections=self.existence.detections)

    def set_given_name(self, key: str, picture_digest: str) -> None:
        self.given_name, self.given_with, self.namings = key, picture_digest, self.namings + 1

    def absorb(self, other: Instance) -> None:
        """Become one with another record of the same object."""
        self._blend(other.view, other.weight, other.voxels)
        self._blend_second_look(other.view.second_look, other.look_weight)
        earlier, later = sorted((self, other), key=lambda one: one.last_time)
        self.existence = earlier.existence.followed_by(later.existence)
        self.last_stamp, self.last_time = later.last_stamp, later.last_time
        if other.goal_merit > self.goal_merit:
            self.goal, self.goal_merit = other.goal, other.goal_merit
        if other.given_name and not self.given_name:
            self.given_name, self.given_with = other.given_name, other.given_with
        self.best_weight = max(self.best_weight, other.best_weight)
        self.look_quality = max(self.look_quality, other.look_quality)
        self.sightings = max(self.sightings, other.sightings)
        self.first_time = min(self.first_time, other.first_time)
        self.denied_names = sorted({*self.denied_names, *other.denied_names})
        shared_uids = {uid for one in (self, other) if one.version for uid in (one.uid, *one.merged_uids)}
        self.uid = min(self.uid, other.uid)  # two robots that merge the same pair must agree
        self.merged_uids = sorted(shared_uids - {self.uid})
        self.namings, self.version = max(self.namings, other.namings), max(self.version, other.version)

    def _blend(self, view: View, weight: float, voxels: Voxels | None) -> None:
        own = min(self.weight, _HISTORY * self.best_weight)
        self.view = replace(fuse([self.view, view], [own, weight]), second_look=self.view.second_look)
        self.weight = own + weight
        if voxels:
            self.voxels = self.voxels.united(voxels, weight / self.weight) if self.voxels else voxels.coarsened()

    def _blend_second_look(self, look: Vectors | None, weight: float) -> None:
        if look is not None:
            if self.view.second_look is not None:
                look = unit(np.float32(self.look_weight) * self.view.second_look + np.float32(weight) * look)
            self.view, self.look_weight = replace(self.view, second_look=look), self.look_weight + weight
