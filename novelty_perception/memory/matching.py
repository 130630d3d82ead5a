"""Which remembered thing is this one, and which should the camera be seeing?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, cell_centres, sides_in_pixels
from novelty_perception.memory.things import Likeness, Thing, View
from novelty_perception.space.depth import noise, readings_at
from novelty_perception.space.observation import Extent, Observation, Vector
from novelty_perception.space.poses import from_parent

_DRIFT = 0.15  # metres that localisation may be off between two visits
_DRIFT_PER_METRE = 0.04  # and more with distance, from its heading
_SIZE_RATIO = 2.5
_SAME_SIDE = np.cos(np.radians(30))
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
_SPOTS = cell_centres(5, 5).astype(np.float64)
_SMALLEST = 16  # pixels; nothing can be said of a smaller box


@dataclass(frozen=True, eq=False)
class Expected:
    """A thing whose place is in plain view."""

    thing: Thing
    box: Boxes  # (4,), fractions of the frame
    pixels: float


def apartness(extents: Sequence[Extent | None], things: Sequence[Thing], camera: Vector | None) -> NDArray[np.float64]:
    """(extents, things): 0 at the same place and size, and above 1 where two cannot be the same or lack a place."""
    if camera is None:
        return np.full((len(extents), len(things)), np.inf)
    (seen, seen_lengths), (kept, kept_lengths) = _stacked(extents), _stacked([thing.extent for thing in things])
    reach = (_DRIFT + _DRIFT_PER_METRE * np.linalg.norm(seen - camera, axis=1)[:, None]
             + 0.4 * np.maximum(seen_lengths[:, None], kept_lengths))
    apart = np.hypot(np.linalg.norm(seen[:, None] - kept, axis=2) / reach,
                     np.log(seen_lengths[:, None] / kept_lengths) / np.log(_SIZE_RATIO) * 0.8)
    return np.where(np.isnan(apart), np.inf, apart)


def recognised(view: View, extent: Extent | None, things: Sequence[Thing], followed: Thing | None,
               likeness: Likeness) -> Thing | None:
    """The thing that `view` shows again. `followed` is the one that tracking in the image points to."""
    apart, = apartness([extent], things, view.camera)
    best, best_margin = None, 0.0
    for thing, distance in zip(things, apart, strict=True):
        if distance <= 1:
            needed = likeness.related * (0.8 + 0.4 * distance)
        elif extent is not None and thing.extent is not None:
            continue
        elif thing is followed:
            needed = likeness.related
        elif thing.extent is None:
            needed = likeness.same
        else:
            continue
        if (margin := thing.likeness_to(view) - needed) > best_margin:
            best, best_margin = thing, margin
    return best


def expected(observation: Observation, things: Sequence[Thing]) -> list[Expected]:
    """Those that lie whole in the frame, with nothing in front of them."""
    placed = [(thing, thing.extent) for thing in things if thing.extent]
    optics, depth, pose = observation.optics, observation.depth, observation.camera_pose
    if optics is None or depth is None or pose is None or not placed:
        return []
    centres, sizes = (np.array([getattr(extent, name) for _, extent in placed]) for name in ('centre', 'size'))
    corners = from_parent(pose, (centres[:, None] + _CORNERS * sizes[:, None]).reshape(-1, 3))
    places = optics.project(corners).reshape(-1, 8, 2)
    whole = np.hstack([places.min(axis=1), places.max(axis=1)]).astype(np.float32)
    boxes, nearest = whole.clip(0, 1), corners[:, 2].reshape(-1, 8).min(axis=1)
    pixels = sides_in_pixels(boxes, observation.image.shape)
    found = []
    for index in np.flatnonzero((areas(boxes) > 0.8 * areas(whole)) & (pixels >= _SMALLEST)):
        box = boxes[index]
        readings = readings_at(depth, box[:2] + _SPOTS * (box[2:] - box[:2]))
        hidden = readings < nearest[index] - _DRIFT - noise(nearest[index])
        if np.isfinite(readings).mean() > 0.3 and hidden.mean() < 0.25:
            found.append(Expected(placed[index][0], box, float(pixels[index])))
    return found


def seen_from_here(thing: Thing, camera: Vector) -> bool:
    """Whether one of its views was taken from about this side."""
    if thing.extent is None:
        return False
    rays = np.array([camera, *(view.camera for view in thing.views if view.camera is not None)]) - thing.extent.centre
    rays /= np.linalg.norm(rays, axis=1, keepdims=True).clip(1e-6)
    return bool((rays[1:] @ rays[0] >= _SAME_SIDE).any())


def same_place(first: Extent, second: Extent) -> bool:
    """Whether the smaller lies largely within the larger: two records of one object, not two neighbours."""
    sizes = first.size + 0.1, second.size + 0.1
    shared = np.minimum((sizes[0] + sizes[1]) / 2 - np.abs(first.centre - second.centre), np.minimum(*sizes)).clip(0)
    return bool(shared.prod() > 0.3 * min(sizes[0].prod(), sizes[1].prod()))


def coincide(first: Extent | None, second: Extent | None) -> bool:
    """At the same place, and of about the same size: not a mug and its table."""
    if first is None or second is None:
        return False
    shorter, longer = sorted((first.length, second.length))
    return same_place(first, second) and longer < 1.6 * shorter


def _stacked(extents: Sequence[Extent | None]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Centres (n, 3) and lengths (n,), with NaN for None."""
    rows = np.array([(*extent.centre, extent.length) if extent else (np.nan,) * 4 for extent in extents]).reshape(-1, 4)
    return rows[:, :3], rows[:, 3]
