"""A remembered object. It has views and a place but no category, so any later category can claim it."""

from __future__ import annotations

import time
import uuid
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from novelty_perception.models.contracts import SAME_VIEW
from novelty_perception.space.observation import Extent, Vector
from novelty_perception.space.poses import Pose
from novelty_perception.vectors import Vectors
from novelty_perception.views import View, fuse


@dataclass(frozen=True)
class InstanceConfig:
    most_views: int = 6
    full_resolution: float = 70.0  # pixels of a box's side, from which a nearer view shows nothing new
    full_objectness: float = 0.7  # from which a box fits as well as any
    cut_weight: float = 0.5  # of a view that the frame's edge cuts off
    no_picture_weight: float = 0.6  # of a view with no picture, when one must go
    confirmed_hits: int = 2  # frames
    faded_misses: int = 2  # in a row, after which it is no answer
    gone_misses: int = 5  # and after which it is deleted
    old_position: float = 0.7  # what earlier measurements of a position are still worth after a comparable one
    second_looks: int = 2  # how many of its best views get one
    clearer: float = 1.3  # times their quality, from which a new view gets one too
    comparable: float = 1 / 3  # of their summed weight, from which a measurement is comparable


CONFIG = InstanceConfig()


def resolution_weight(pixels: float, *, cut: bool = False) -> float:
    """From 0 to 1: how much a view with this side can show."""
    return min(1, pixels / CONFIG.full_resolution) * (CONFIG.cut_weight if cut else 1.0)


@dataclass(eq=False)
class StoredView:
    """A view, and where it was taken from."""

    view: View
    cut: bool = False  # by the frame's edge
    camera: Vector | None = None  # where it stood on the map
    base_pose: Pose | None = None
    has_picture: bool = False
    new_picture: bytes = b''  # held only until it is stored
    id: int = 0  # 0 until it is stored
    is_saved: bool = False

    @property
    def resolution(self) -> float:
        return resolution_weight(self.view.pixels, cut=self.cut)

    @property
    def quality(self) -> float:
        """From 0 to 1. It does not depend on any category, so it favours no verdict."""
        return self.resolution * min(1, self.view.objectness / CONFIG.full_objectness)


@dataclass(frozen=True, eq=False)
class Views:
    """An instance's views, the best first."""

    each: tuple[StoredView, ...] = ()

    @cached_property
    def fused(self) -> View:
        return fuse([one.view for one in self.each], [one.resolution**2 + 1e-6 for one in self.each])

    @cached_property
    def directions(self) -> Vectors:
        return np.array([one.view.direction for one in self.each])

    def with_view(self, new: StoredView) -> Views:
        """Keep good views that differ from each other, and of two equals the nearer.

        Those that can serve as a goal displace those that cannot.
        """
        def known_poses(one: StoredView) -> int:
            return (one.camera is not None) + (one.base_pose is not None)

        most = max(map(known_poses, (*self.each, new)))
        views = sorted((one for one in (*self.each, new) if known_poses(one) == most), key=lambda one: (
            -one.quality * (1 if one.has_picture else CONFIG.no_picture_weight), -one.view.pixels))
        directions = np.array([one.view.direction for one in views])
        repeats = np.tril(directions @ directions.T, -1).max(axis=1)  # the cosine with a better view
        if repeats.max() >= SAME_VIEW:
            repeat = views.pop(int(repeats.argmax()))
            twin = max(views, key=lambda one: one.view.direction @ repeat.view.direction)
            if twin.view.second_look is None and repeat.view.second_look is not None:  # it need not be read again
                twin.view, twin.is_saved = replace(twin.view, second_look=repeat.view.second_look), False
        elif len(views) > CONFIG.most_views:
            del views[int(np.argmin([one.quality**2 for one in views] * (1 - repeats)))]
        return Views(tuple(sorted(views, key=lambda one: -one.quality)))


@dataclass(eq=False)
class Instance:
    views: Views = Views()
    steady_view: StoredView | None = None  # of a track that was steadily Known, where `views` are not
    extent: Extent | None = None
    certainty: float = 0.0  # the summed weight of the measurements in `extent`
    hits: int = 0  # frames that showed it
    crops: int = 0  # closer looks, also those whose view was not kept
    misses: int = 0  # since the last hit
    last_stamp: int = 0  # nanoseconds, on the camera's clock
    first_time: float = 0.0  # seconds since 1970, which never jump back with a bag
    last_time: float = 0.0
    given_name: str = ''  # the key of the category that a user called it
    given_with: str = ''  # the digest of a picture that the category holds for as long as that naming stands
    denied_names: list[str] = field(default_factory=list)  # keys too
    known_as: str = ''  # the key of the category that it is, or was until that was forgotten
    keeps_pictures: bool = False  # or else they expire
    distinct_from: list[int] = field(default_factory=list)  # ids of neighbours that one frame showed beside it
    uid: str = field(default_factory=lambda: uuid.uuid4().hex[:16])  # the same on every robot of a fleet
    id: int = 0  # 0 until it is stored

    @property
    def is_faded(self) -> bool:
        return self.misses >= CONFIG.faded_misses

    @property
    def is_confirmed(self) -> bool:
        """Whether it may be an answer: no single frame can make one."""
        return self.hits >= CONFIG.confirmed_hits and not self.is_faded

    @property
    def unread(self) -> StoredView | None:
        """The view that is due for a second look: the best with a picture, unless enough as good have had one."""
        due = next((one for one in self.views.each if one.has_picture and one.view.second_look is None), None)
        as_good = sum(one.view.second_look is not None and CONFIG.clearer * one.quality >= due.quality
                      for one in self.views.each) if due else 0
        return due if as_good < CONFIG.second_looks else None

    def add_second_look(self, stored: StoredView, look: Vectors) -> None:
        stored.view, stored.is_saved = replace(stored.view, second_look=look), False
        self.views = Views(self.views.each)

    def similarity_to(self, view: View) -> float:
        return float((self.views.directions @ view.direction).max())

    def hit(self, stamp: int) -> None:
        self.hits, self.misses, self.last_stamp, self.last_time = self.hits + 1, 0, stamp, time.time()
        self.first_time = self.first_time or self.last_time

    def add_view(self, view: StoredView) -> None:
        self.views, self.crops = self.views.with_view(view), self.crops + 1

    def measure(self, extent: Extent, weight: float) -> None:
        """Average a new measurement of its place in."""
        fading = CONFIG.old_position**min(1, weight / max(CONFIG.comparable * self.certainty, 1e-9))
        self.certainty = self.certainty * fading + weight
        old, share = self.extent or extent, weight / self.certainty
        self.extent = Extent(old.centre + share * (extent.centre - old.centre),
                             old.size + share * (extent.size - old.size))

    def relocate(self, camera: Vector | None, base_pose: Pose | None) -> None:
        """It is no longer where it was, nor are the places that it was seen from. This stand replaces them."""
        self.certainty = 0.0
        for one in self.views.each:
            one.camera, one.base_pose, one.is_saved = camera, base_pose, False

    def absorb(self, other: Instance, *, take_place: bool) -> None:
        """Become one with another record of the same object."""
        for one in other.views.each:
            one.is_saved, self.views = False, self.views.with_view(one)
        if take_place:
            self.extent, self.certainty = other.extent, other.certainty
        if other.last_time > self.last_time:
            self.misses, self.last_stamp, self.last_time = other.misses, other.last_stamp, other.last_time
        if other.given_name and not self.given_name:
            self.given_name, self.given_with = other.given_name, other.given_with
        if other.steady_view and not self.steady_view:
            self.steady_view, other.steady_view.is_saved = other.steady_view, False
        self.uid = min(self.uid, other.uid)  # two robots that merge the same pair must agree
        self.hits, self.crops = max(self.hits, other.hits), self.crops + other.crops
        self.denied_names = sorted({*self.denied_names, *other.denied_names})
        self.distinct_from = sorted({*self.distinct_from, *other.distinct_from})
