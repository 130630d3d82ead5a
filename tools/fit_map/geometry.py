"""The weights of association and existence. The labelled boxes say which measurements show one object.

The walks have exact poses, and nothing in them is moved. So drift, replaced things and removed things are made up.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from benchmarks.walks import frames, objects
from novelty_perception.api import Perception
from novelty_perception.memory import Memory, existence
from novelty_perception.memory.association import MOST_SLIP, Pairs
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.measurements import Measurement, measure
from novelty_perception.memory.weights import MapWeights
from novelty_perception.recognition.decision import Weights
from novelty_perception.recognition.language import log_chance
from novelty_perception.space.observation import Extent, Observation
from novelty_perception.space.voxels import shared_volumes
from tools.fit_map.regression import Cases, logistic

_SAME, _OTHER = 0.3, 0.1  # 3D IoU from which a measurement shows a labelled object, and below which it does not
_REPLACED = 0.05  # the weight of a case in which another thing stands at an object's place
_REMOVED = 0.5  # metres by which an instance is displaced, to stand for one that has gone


def cases_of(walk: str, perception: Perception) -> dict[str, list[Cases]]:
    """By the key of the weights. Each object's instance is built from the measurements that truly show it."""
    cases, random = defaultdict(list), np.random.default_rng(0)
    truth, instances = list(objects(walk).values()), {}
    for observation in frames(walk)[::2]:
        seen = [one for one in measure(observation, perception.examine(observation.image).boxes) if one.extent]
        overlaps = _overlaps([one.extent for one in seen], truth)
        # Of an object's measurements in one frame, only the one that fits best is it. The rest are its parts.
        shows = (overlaps >= _SAME) & (overlaps == overlaps.max(axis=0, initial=0)) & (
            overlaps == overlaps.max(axis=1, keepdims=True))
        if seen and instances:
            known = list(instances)
            for key, own in _frame_cases(observation, seen, list(instances.values()), shows[:, known],
                                         overlaps[:, known] < _OTHER, random):
                cases[key].append(own)
        for row, column in np.argwhere(shows):
            if column in instances:
                instances[column].add(seen[row])
            else:
                instances[column] = Instance.of(seen[row])
    cases['real'] = list(_recurrences(walk, perception))
    return cases


def fit(cases: Sequence[Mapping[str, Sequence[Cases]]]) -> dict[str, Weights]:
    weights = {key: logistic([own for one in cases for own in one[key]]) for key in cases[0]}
    # Depth that meets a thing's points may meet anything, such as the table that it lay on. So it says nothing.
    return weights | {'still there': {**weights['still there'], 'bias': 0}}


def detection_cases(walk: str, perception: Perception, weights: MapWeights) -> Iterator[Cases]:
    """Whether each instance in plain view was detected, as the map itself associates. All of them are there."""
    with Memory(perception, weights) as memory:
        for frame in frames(walk)[::2]:
            with memory.held(writes=False) as instance_map:
                known = [one for one in instance_map.instances.values() if one.voxels and one.is_there]
            if known:
                expected = existence.expect(frame, [one.voxels for one in known])
                terms = expected.detection_terms([one.view for one in known], [one.existence for one in known])
            memory.observe(frame, perception.examine(frame.image).boxes)
            if known:
                is_detected = np.array([(instance_map.find(one.id) or one).last_stamp == frame.stamp for one in known])
                yield Cases.of(terms, expected.is_in_plain_view, is_detected)


def _frame_cases(observation: Observation, seen: Sequence[Measurement], instances: Sequence[Instance],
                 is_same: NDArray[np.bool_], is_other: NDArray[np.bool_],
                 random: np.random.Generator) -> Iterator[tuple[str, Cases]]:
    pairs, is_clear = Pairs.of(seen, instances, kinship=0.5), is_same | is_other
    is_near = is_clear & (np.linalg.norm(pairs.offsets, axis=2) < 2 * MOST_SLIP)
    drift = random.normal(0, existence.CONFIG.drift, 3) * (1, 1, 0)
    for shift in (0, drift):
        yield 'same place', Cases.of(pairs.place_terms(shift), is_near, is_same)
    replaced = replace(pairs, cosines=random.permuted(np.where(is_other, pairs.cosines, 0), axis=1))
    yield 'same place', Cases.of(replaced.place_terms(), is_same, False, 2 * _REPLACED)
    yield 'same looks', Cases.of(pairs.look_terms(), is_clear, is_same)

    shapes = [one.voxels for one in instances]
    expected = existence.expect(observation, shapes)
    boxes, in_view = np.array([one.box for one in seen]), expected.is_in_plain_view
    yield 'same box', Cases.of(pairs.image_terms(boxes, expected.boxes), is_clear & in_view, is_same)
    yield 'same box', Cases.of(replaced.image_terms(boxes, expected.boxes), is_same & in_view, False, _REPLACED)
    turns = np.exp(2j * np.pi * random.random(len(shapes)))
    for shifts, is_there in (([drift] * len(shapes), True), (_REMOVED * np.c_[turns.real, turns.imag, 0 * turns.real],
                                                             False)):
        moved = existence.expect(observation, [one.shifted(shift) for one, shift in zip(shapes, shifts, strict=True)])
        yield 'still there', Cases.of(moved.depth_terms(), moved.is_in_plain_view, is_there)


def _recurrences(walk: str, perception: Perception) -> Iterator[Cases]:
    """A detection is taken to be real if a frame before or after it has a box at the same place."""
    seen = [[one for one in measure(frame, perception.examine(frame.image).boxes) if one.extent]
            for frame in frames(walk)[::2]]
    for before, now, after in zip(seen, seen[1:], seen[2:], strict=False):
        overlaps = _overlaps([one.extent for one in now], [one.extent for one in (*before, *after)])
        yield Cases({'objectness': log_chance(np.array([one.view.objectness for one in now]))},
                    overlaps.max(axis=1, initial=0) >= _SAME)


def _overlaps(first: Sequence[Extent], second: Sequence[Extent]) -> NDArray[np.float64]:
    """(k, n): the IoU of boxes that are padded, since a thing's one side is flat."""
    (centres, sizes), (other_centres, other_sizes) = (
        np.reshape([(one.centre, one.size + 0.1) for one in side], (-1, 2, 3)).swapaxes(0, 1)
        for side in (first, second))
    shared = shared_volumes(centres[:, None] - other_centres, sizes[:, None], other_sizes)
    return shared / (sizes.prod(axis=1)[:, None] + other_sizes.prod(axis=1) - shared)
