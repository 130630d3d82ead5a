"""Which instance a sighting shows, and which two instances are one object."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from novelty_perception.memory.instances import Instance
from novelty_perception.space.observation import Extent, Vector
from novelty_perception.views import Similarity, View

Matrix = NDArray[np.float64]  # (sightings, instances)


@dataclass(frozen=True)
class AssociationConfig:
    drift: float = 0.15  # metres that localisation may be off between two visits
    drift_per_metre: float = 0.04  # and more with distance, from its heading
    size_share: float = 0.4  # of an object's length, by which two sides of it may lie apart
    size_ratio: float = 3.1  # of two lengths, past which they are not one object's
    needed: tuple[float, float] = (0.8, 1.2)  # times the `related` cosine: at the same place, and at the gate
    tracked_cost: float = 0.9  # the most that a sighting costs with the instance that its track showed
    most_slip: float = 1.2  # metres that the map may shift under the objects, as when a loop closes
    slip_gain: float = 0.8  # objects that a shift must explain beyond those that none does
    slips_tried: int = 24
    candidates: int = 200  # instances compared with one frame
    same_side: float = 30.0  # degrees
    padding: float = 0.1  # metres added to each side of two extents before they are compared
    same_place: float = 0.3  # share of the smaller extent that lies within the larger
    same_size: float = 1.6  # ratio of two lengths


CONFIG = AssociationConfig()


@dataclass(frozen=True, eq=False)
class Sighting:
    view: View
    extent: Extent | None = None
    cut: bool = False  # by the frame's edge, so that its extent is only a part's
    tracked: Instance | None = None  # what its track showed a frame ago


@dataclass(frozen=True, eq=False)
class Match:
    instance: Instance
    is_sure: bool  # it looks right too; otherwise only its place is
    has_moved: bool  # or the map has, under it


class Associator:
    """Matches one frame's sightings at a time, each instance once. It remembers the last slip of the map."""

    def __init__(self, similarity: Similarity) -> None:
        self._similarity = similarity
        self._slip, self._slip_time = np.zeros(3), 0.0

    def match(self, sightings: Sequence[Sighting], instances: Sequence[Instance],
              camera: Vector | None) -> list[Match | None]:
        """`camera` is where the frame was taken."""
        if not sightings or not instances:
            return [None] * len(sightings)
        directions = np.array([one.view.direction for one in sightings])
        cosines = np.array([(instance.views.directions @ directions.T).max(axis=0) for instance in instances]).T
        places = _Places(sightings, instances, camera)
        shift, stale = self._find_slip(places, cosines, sightings), np.ones(len(instances), bool)
        if shift is None:  # what has not been seen since the last slip is still where it was before that
            shift, stale = self._slip, np.array([instance.last_time < self._slip_time for instance in instances])
        here, shifted = places.costs(np.zeros(3)), np.where(stale, places.costs(shift), np.inf)
        tracked = np.array([[one.tracked is instance for instance in instances] for one in sightings])
        unplaced = np.array([instance.extent is None for instance in instances])
        # Where a shift explains a pair, it beats an equally good pair that none does: twins may have traded places.
        cost = np.minimum(here, shifted - CONFIG.slip_gain * (shifted <= 1))
        needed = self._similarity.related * np.interp(np.minimum(here, shifted), (0, 1), CONFIG.needed)
        needed = np.where(tracked, np.where(here <= 1, self._similarity.remote, self._similarity.related), needed)
        needed = np.where(unplaced & ~tracked, self._similarity.same, needed)
        cost = np.minimum(cost, np.where(tracked, CONFIG.tracked_cost, np.where(unplaced, 1, np.inf)))
        is_sure = (cost <= 1) & (cosines >= needed)
        # Any sure pair is worth more than all the doubtful ones.
        worth = np.where(is_sure, len(sightings) * (2 - cost.clip(max=1) + cosines), (1 - here).clip(0))
        matches: list[Match | None] = [None] * len(sightings)
        for pair in zip(*linear_sum_assignment(worth, maximize=True), strict=True):
            if worth[pair] > 0:
                has_moved = np.isfinite(here[pair]) and min(1, shifted[pair]) < here[pair]
                matches[pair[0]] = Match(instances[pair[1]], bool(is_sure[pair]), bool(has_moved))
        return matches

    def _find_slip(self, places: '_Places', cosines: Matrix, sightings: Sequence[Sighting]) -> Vector | None:
        """The shift of the map that explains clearly more of the frame than no shift does, if there is one."""
        low = CONFIG.needed[0] * self._similarity.related
        alike = ((cosines - low) / (self._similarity.same - low)).clip(0, 1)

        def explained(shift: Vector) -> float:
            fits = alike * places.fits(shift)
            return float(min(fits.max(axis=0).sum(), fits.max(axis=1).sum()))

        whole = np.array([not one.cut for one in sightings])[:, None]
        possible = np.flatnonzero(whole & (alike > 0) & (np.linalg.norm(places.offsets, axis=2) <= CONFIG.most_slip))
        tried = possible[np.argsort(-cosines.ravel()[possible], kind='stable')[:CONFIG.slips_tried]]
        shifts = places.offsets.reshape(-1, 3)[tried]
        unshifted = explained(np.zeros(3))
        if not len(shifts) or unshifted + CONFIG.slip_gain > alike.max(axis=1).sum():
            return None
        counts = list(map(explained, shifts))
        if max(counts) < unshifted + CONFIG.slip_gain:
            return None
        shift = shifts[int(np.argmax(counts))]
        if max(counts) > 1:  # one object alone may just have been moved
            self._slip, self._slip_time = shift, time.time()
        return np.asarray(shift)


class _Places:
    def __init__(self, sightings: Sequence[Sighting], instances: Sequence[Instance], camera: Vector | None) -> None:
        (seen, seen_lengths), (kept, kept_lengths) = (_stacked([one.extent for one in side])
                                                      for side in (sightings, instances))
        self.offsets = seen[:, None] - kept  # (sightings, instances, 3); NaN where either has no place
        distances = np.linalg.norm(seen - (np.nan if camera is None else camera), axis=1)[:, None]
        self._gate = (CONFIG.drift + CONFIG.drift_per_metre * distances
                      + CONFIG.size_share * np.maximum(seen_lengths[:, None], kept_lengths))
        self._size_cost = np.log(seen_lengths[:, None] / kept_lengths) / np.log(CONFIG.size_ratio)

    def costs(self, shift: Vector) -> Matrix:
        """With the instances shifted: 0 at the same place and size, 1 at the gate, and infinite with no place."""
        costs = np.hypot(self._distances(shift), self._size_cost)
        return np.where(np.isnan(costs), np.inf, costs)

    def fits(self, shift: Vector) -> Matrix:
        """With the instances shifted: 1 at the same place and size, and 0 from the gate on."""
        return np.nan_to_num((1 - self._distances(shift)).clip(0) * (1 - self._size_cost**2).clip(0))

    def _distances(self, shift: Vector) -> Matrix:
        return np.linalg.norm(self.offsets - shift, axis=2) / self._gate


def are_duplicates(first: Instance, second: Instance, same_category: bool, similarity: Similarity) -> bool:
    """Whether two records at one place are of one object: they are of one category, or alike in size and looks."""
    if first.extent is None or second.extent is None or first.id in second.distinct_from or (
            second.id in first.distinct_from or first.is_faded != second.is_faded):
        return False
    if same_category:
        return same_place(first.extent, second.extent)
    return coincide(first.extent, second.extent) and _cosine(first, second) >= similarity.related


def succeeds(new: Instance, missed: Instance, similarity: Similarity) -> bool:
    """Whether an instance that turned up after another went missing is that one, moved."""
    if new.first_time <= missed.last_time or new.extent is None or missed.extent is None:
        return False
    near = np.linalg.norm(new.extent.centre - missed.extent.centre) <= CONFIG.most_slip
    return bool(near or missed.is_faded) and _cosine(new, missed) >= similarity.same


def may_have_moved(new: Instance, old: Instance, similarity: Similarity) -> bool:
    """Whether one that turned up after the other was last seen looks just like it."""
    return bool(new.extent and new.first_time > old.last_time and _cosine(new, old) >= similarity.same)


def seen_from_here(instance: Instance, camera: Vector | None) -> bool:
    """Whether one of its views was taken from about this side."""
    if instance.extent is None or camera is None:
        return False
    stands = [camera, *(one.camera for one in instance.views.each if one.camera is not None)]
    rays = np.array(stands) - instance.extent.centre
    rays /= np.linalg.norm(rays, axis=1, keepdims=True).clip(1e-6)
    return bool((rays[1:] @ rays[0] >= np.cos(np.radians(CONFIG.same_side))).any())


def same_place(first: Extent, second: Extent) -> bool:
    """Whether the smaller lies largely within the larger."""
    sizes = first.size + CONFIG.padding, second.size + CONFIG.padding
    shared = np.minimum((sizes[0] + sizes[1]) / 2 - np.abs(first.centre - second.centre), np.minimum(*sizes)).clip(0)
    return bool(shared.prod() > CONFIG.same_place * min(sizes[0].prod(), sizes[1].prod()))


def coincide(first: Extent | None, second: Extent | None) -> bool:
    """At the same place, and of about the same size: not a mug and its table."""
    if first is None or second is None:
        return False
    shorter, longer = sorted((first.length, second.length))
    return longer < CONFIG.same_size * shorter and same_place(first, second)


def _cosine(first: Instance, second: Instance) -> float:
    return float((first.views.directions @ second.views.directions.T).max())


def _stacked(extents: Sequence[Extent | None]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Centres (n, 3) and lengths (n,), with NaN for None."""
    rows = np.array([(*extent.centre, extent.length) if extent else (np.nan,) * 4 for extent in extents])
    return rows[:, :3], rows[:, 3]
