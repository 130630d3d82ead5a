"""A remembered thing. It has looks and a place but no category, so any later category can claim it."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes
from novelty_perception.detection.close_up import CloseUp
from novelty_perception.media.pixels import small_jpeg
from novelty_perception.models.contracts import SAME_VIEW
from novelty_perception.space.observation import Extent, Observation, Vector
from novelty_perception.space.poses import Pose
from novelty_perception.vectors import Vectors, unit

MOST_VIEWS = 6
_SHARP = 70.0  # pixels of a box's side, from which a nearer view shows nothing new
FADED, GONE = 2, 5  # misses in a row after which a thing is no answer, and after which it is deleted
_EDGE = 0.01  # of the frame
_PICTURE_SIDE = 224  # pixels
_OLD_PLACE = 0.7  # what earlier measurements of a position are still worth after a new one


def is_cut(box: Boxes) -> bool:
    """Whether a box of fractions (4,) touches the frame's edge."""
    return bool(box[:2].min() < _EDGE or box[2:].max() > 1 - _EDGE)


def sharpness(pixels: float, *, cut: bool = False) -> float:
    """From 0 to 1: how much a view with this side can show."""
    return min(1, pixels / _SHARP) * (0.5 if cut else 1.0)


@dataclass(eq=False)
class View:
    """One closer look."""

    embedding: Vectors  # (D,)
    descriptors: NDArray[np.int8]  # (n, d); only their directions count
    pixels: float  # the geometric mean of the box's sides
    objectness: float
    cut: bool  # by the frame's edge
    camera: Vector | None  # where it stood on the map
    base_pose: Pose | None
    has_picture: bool
    id: int = 0  # 0 until it is stored
    new_picture: bytes = b''  # held only until it is stored

    @classmethod
    def of(cls, close_up: CloseUp, observation: Observation) -> View:
        descriptors = close_up.descriptors / np.abs(close_up.descriptors).max(axis=1, keepdims=True).clip(1e-9)
        picture = b'' if close_up.picture is None else small_jpeg(close_up.picture, _PICTURE_SIDE)
        return cls(close_up.embedding, (127 * descriptors).round().astype(np.int8), observation.pixels_of(close_up.box),
                   close_up.objectness, is_cut(close_up.box), observation.camera_position, observation.base_pose,
                   bool(picture), new_picture=picture)

    @property
    def known_poses(self) -> int:
        return (self.camera is not None) + (self.base_pose is not None)

    @property
    def sharpness(self) -> float:
        return sharpness(self.pixels, cut=self.cut)

    @cached_property
    def quality(self) -> float:
        """From 0 to 1. It does not depend on any category, so it favours no verdict."""
        return self.sharpness * min(1, self.objectness / 0.7)


@dataclass(eq=False)
class Thing:
    views: tuple[View, ...] = ()  # the best first
    extent: Extent | None = None
    certainty: float = 0.0  # the summed weight of the measurements in `extent`
    sightings: int = 0  # frames
    looks: int = 0  # closer ones, also those whose view was not kept
    misses: int = 0  # since the last sighting
    last_stamp: int = 0  # nanoseconds, on the camera's clock
    last_time: float = 0.0  # seconds since 1970, which never jump back with a bag
    given_name: str = ''  # the key of the category that a user called it
    denied_names: list[str] = field(default_factory=list)  # keys too
    id: int = 0  # 0 until it is stored

    @property
    def counts(self) -> bool:
        """Whether it may be an answer: no single frame can make one."""
        return self.sightings >= 2 and self.misses < FADED

    def embeddings(self) -> Vectors:
        return np.array([view.embedding for view in self.views])

    def likeness_to(self, view: View) -> float:
        return float((self.embeddings() @ view.embedding).max())

    def appearance(self) -> Vectors:
        return unit(np.array([view.quality for view in self.views], np.float32) @ self.embeddings())

    def see(self, stamp: int) -> None:
        self.sightings, self.misses, self.last_stamp, self.last_time = self.sightings + 1, 0, stamp, time.time()

    def add_view(self, view: View) -> None:
        """Keep good views that differ from each other, and of two equals the nearer.

        Those that can serve as a goal displace those that cannot.
        """
        most = max(each.known_poses for each in (*self.views, view))
        views = [each for each in (*self.views, view) if each.known_poses == most]
        views.sort(key=lambda each: (-each.quality * (1 if each.has_picture else 0.6), -each.pixels))
        embeddings = np.array([each.embedding for each in views])
        repeats = np.tril(embeddings @ embeddings.T, -1).max(axis=1)  # the likeness to a better view
        if repeats.max() >= SAME_VIEW:
            del views[int(repeats.argmax())]
        elif len(views) > MOST_VIEWS:
            del views[int(np.argmin([each.quality**2 for each in views] * (1 - repeats)))]
        self.views, self.looks = tuple(sorted(views, key=lambda each: -each.quality)), self.looks + 1

    def measure(self, extent: Extent, view: View) -> None:
        """A near, whole view has the most say."""
        assert view.camera is not None
        weight = (0.1 if view.cut else 1) / max(1, float(np.sum((extent.centre - view.camera)**2)))
        self.certainty = self.certainty * _OLD_PLACE**min(1, weight / max(self.certainty, 1e-9) * 3) + weight
        old, share = self.extent or extent, weight / self.certainty
        self.extent = Extent(old.centre + share * (extent.centre - old.centre),
                             old.size + share * (extent.size - old.size))


@dataclass(frozen=True)
class Likeness:
    """Cosines between two views' embeddings, scaled to a back end by its `kinship`."""

    kinship: float

    @property
    def remote(self) -> float:
        """Below this, two views are not of one thing from any two sides."""
        return 0.5 * self.kinship

    @property
    def related(self) -> float:
        """Enough for two views at one place to be one thing."""
        return self.kinship

    @property
    def same(self) -> float:
        """Enough wherever they were seen."""
        return float(self.kinship**0.35)
