"""Whether one thing is on, in, under, above or near another, from their boxes on a map whose z is up."""

from dataclasses import dataclass

import numpy as np

from novelty_perception.space.observation import Extent


@dataclass(frozen=True)
class RelationConfig:
    """Metres."""

    overhang: float = 0.2  # by which a thing may lie past a box, since only a table's near part may have been seen
    contact: float = 0.12  # by which heights may be off
    near: float = 1.0  # between two boxes


CONFIG = RelationConfig()


def gap(first: Extent, second: Extent) -> float:
    """Metres between the boxes; 0 if they meet."""
    return float(np.linalg.norm((np.abs(first.centre - second.centre) - (first.size + second.size) / 2).clip(0)))


def holds(relation: str, thing: Extent, landmark: Extent) -> bool:
    """`relation` is on, in, under, above or near."""
    if relation == 'near':
        return gap(thing, landmark) <= CONFIG.near
    if (np.abs(thing.centre - landmark.centre)[:2] > landmark.size[:2] / 2 + CONFIG.overhang).any():
        return False
    (foot, head), (base, top) = (one.centre[2] + np.array([-0.5, 0.5]) * one.size[2] for one in (thing, landmark))
    # A shelf or a sofa carries things below its top, and of a table only the top may have been seen.
    is_carried = min(base + CONFIG.contact, top - CONFIG.contact) < foot < top + CONFIG.contact
    return bool({'on': is_carried, 'in': base - CONFIG.contact < foot < top, 'above': foot >= top,
                 'under': not is_carried and head < top + CONFIG.contact and foot < top}[relation])


def is_on_the_floor(thing: Extent, floor: float) -> bool:
    return bool(thing.centre[2] - thing.size[2] / 2 < floor + 2 * CONFIG.contact)
