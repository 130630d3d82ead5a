"""Where a robot can stand to face a thing: on floor that depth has shown to be free. Metres."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt, uniform_filter

from novelty_perception.space.height_map import CELL, HeightMap, cells_of
from novelty_perception.space.observation import Extent
from novelty_perception.space.poses import Pose, pose_of


@dataclass(frozen=True)
class ApproachConfig:
    step: tuple[float, float] = (-0.3, 0.12)  # below and above the base frame, between which a height is floor
    seen: float = 0.7  # share of the footprint that must be known; the rest may be a gap in the depth
    leeway: float = 1.5  # by which the distance may grow, where nothing nearer is free
    other_side: float = 0.25  # of distance that it is worth to stay on the side that it was seen from, for each radian
    in_the_way: float = 0.25  # above the thing's top, from which something between hides it


CONFIG = ApproachConfig()


def approach_pose(heights: HeightMap, route: NDArray[np.float64], thing: Extent, stand: Pose, distance: float,
                  radius: float) -> Pose | None:
    """A pose about `distance` from the thing's box, for a robot of this `radius` that has seen it from `stand`.

    The places (n, 2) on its `route` are free too.
    """
    reach = thing.size[:2].max() / 2 + distance + CONFIG.leeway + radius + CELL
    low = cells_of(thing.centre[:2] - reach)
    above = heights.window(low, cells_of(thing.centre[:2] + reach) + 1) - stand[2, 3]
    places = (np.indices(above.shape).transpose(1, 2, 0) + low + 0.5) * CELL
    driven = np.zeros(above.shape, bool)
    driven[tuple((cells_of(route[(np.abs(route - thing.centre[:2]) < reach).all(axis=1)]) - low).T)] = True
    blocked = (above < CONFIG.step[0]) | (above > CONFIG.step[1])
    known = np.isfinite(above) | (_metres_to(driven) <= radius)
    is_free = (_metres_to(blocked) > radius + CELL / 2) & (
        uniform_filter(known.astype(float), 1 + 2 * round(radius / CELL), mode='constant') >= CONFIG.seen)

    offsets, side = places - thing.centre[:2], stand[:2, 3] - thing.centre[:2]
    gaps = np.linalg.norm((np.abs(offsets) - thing.size[:2] / 2).clip(0), axis=2)
    turns = np.abs(np.angle((offsets @ [1, 1j]) * np.conj(side @ [1, 1j])))
    costs = np.abs(gaps - distance) + CONFIG.other_side * turns
    choices = np.argwhere(is_free & (gaps >= distance - CELL / 2) & (gaps <= distance + CONFIG.leeway))
    hides = (above + stand[2, 3] > thing.centre[2] + thing.size[2] / 2 + CONFIG.in_the_way) & (gaps > radius)
    for cell in choices[np.argsort(costs[tuple(choices.T)], kind='stable')]:
        place = places[tuple(cell)]
        if not hides[tuple((cells_of(np.linspace(place, thing.centre[:2], len(above))) - low).T)].any():
            yaw = np.arctan2(*(thing.centre[:2] - place)[::-1])
            return pose_of((*place, stand[2, 3]), (0, 0, np.sin(yaw / 2), np.cos(yaw / 2)))
    return None


def _metres_to(cells: NDArray[np.bool_]) -> NDArray[np.float64]:
    return distance_transform_edt(~cells, CELL) if cells.any() else np.full(cells.shape, np.inf)
