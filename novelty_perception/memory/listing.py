"""All that a map holds: the inventory, and the recurring things that no category accepts."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from novelty_perception.detection.suppression import is_whole
from novelty_perception.memory.answers import Thing, Unfamiliar
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.labelling import BATCH

_RECURRING = 3  # sightings from which an unnamed object is worth asking about
_MOST_UNFAMILIAR = 50


def inventory(instance_map: InstanceMap, near: Sequence[float] | None, radius: float, *, pictures: bool) -> list[Thing]:
    """What is Known or confirmed: by name; or those within `radius` metres of x, y, the nearest first."""
    gaps = {one: _gap(one, near) for one in instance_map.instances.values() if one.is_there}
    chosen, things = [one for one in gaps if near is None or gaps[one] <= radius], []
    language = instance_map.labeller.recognizer.language
    for batch in (chosen[start:start + BATCH] for start in range(0, len(chosen), BATCH)):
        guesses = language.best_guesses([one.view for one in batch]) if language else [None] * len(batch)
        for one, label, guess in zip(batch, instance_map.labels(batch), guesses, strict=True):
            if label.category or one.is_confirmed:
                picture = instance_map.database.pictures(one.id, 1) if pictures else []
                things.append(Thing(one.id, label.category, label.likely_parent, label.matched_by,
                                    None if label.category else label.guess or guess, label.score, one.extent,
                                    one.sightings, one.last_stamp, b''.join(picture)))
    return sorted(things, key=lambda one: (gaps[instance_map.instances[one.id]], not one.category, not one.guess,
                                           (one.category or one.guess or '').casefold(), one.id))


def unfamiliar(instance_map: InstanceMap) -> list[Unfamiliar]:
    """One for each group of `look_alikes` that has a picture to show."""
    def listed(group: Sequence[Instance]) -> Unfamiliar | None:
        leader = group[0]
        if not (pictures := instance_map.database.pictures(leader.id)):
            return None
        label, = instance_map.labels([leader])
        return Unfamiliar(leader.id, label.likely_parent, _sightings(group), max(one.last_stamp for one in group),
                          leader.extent, tuple(pictures), label.guess)

    return list(islice(filter(None, map(listed, look_alikes(instance_map))), _MOST_UNFAMILIAR))


def look_alikes(instance_map: InstanceMap) -> list[list[Instance]]:
    """The most often seen unnamed instances, grouped by their looks, to be listed and named as one kind.

    Each joins the first group whose leader it is like, so that no chain links unlike things.
    """
    whole_things = (one for one in instance_map.instances.values()
                    if one.is_confirmed and is_whole(one.view))
    seen = sorted(whole_things, key=lambda one: -one.sightings)[:2 * BATCH]
    unnamed = [one for one, label in zip(seen, instance_map.labels(seen), strict=True) if not label.category]
    directions = np.array([one.view.direction for one in unnamed])
    groups: dict[int, list[Instance]] = {}  # by the leader's row
    for row, instance in enumerate(unnamed):
        is_alike = directions @ directions[row] >= instance_map.labeller.similarity.same
        groups.setdefault(next((other for other in groups if is_alike[other]), row), []).append(instance)
    return sorted((group for group in groups.values() if _sightings(group) >= _RECURRING), key=_sightings, reverse=True)


def _sightings(group: Sequence[Instance]) -> int:
    return sum(instance.sightings for instance in group)


def _gap(instance: Instance, near: Sequence[float] | None) -> float:
    if near is None or instance.extent is None:
        return 0 if near is None else np.inf
    return float(np.linalg.norm((np.abs(instance.extent.centre[:2] - near[:2]) - instance.extent.size[:2] / 2).clip(0)))
