"""All the confirmed instances of a map, named or not."""

from collections.abc import Sequence

import numpy as np

from novelty_perception.memory.answers import Thing
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance


def inventory(instance_map: InstanceMap, near: Sequence[float] | None, radius: float, *, pictures: bool) -> list[Thing]:
    """By name; or those within `radius` metres of x, y, the nearest first."""
    gaps = {one: _gap(one, near) for one in instance_map.instances.values() if one.is_confirmed}
    chosen = [one for one in gaps if near is None or gaps[one] <= radius]
    language = instance_map.labeller.recognizer.language
    guesses = language.best_guesses([one.views.fused for one in chosen]) if language else [None] * len(chosen)
    things = []
    for one, guess in zip(chosen, guesses, strict=True):
        label, picture = instance_map.labels[one.id], instance_map.database.pictures(one.views.each, int(pictures))
        guess = None if label.category else label.guess or guess
        things.append(((gaps[one], not label.category, not guess, (label.category or guess or '').casefold(), one.id),
                       Thing(one.id, label.category, label.likely_parent, label.matched_by, guess, label.score,
                             one.extent, one.hits, one.last_stamp, b''.join(picture))))
    return [thing for _, thing in sorted(things)]


def _gap(instance: Instance, near: Sequence[float] | None) -> float:
    if near is None or instance.extent is None:
        return 0 if near is None else np.inf
    return float(np.linalg.norm((np.abs(instance.extent.centre[:2] - near[:2]) - instance.extent.size[:2] / 2).clip(0)))
