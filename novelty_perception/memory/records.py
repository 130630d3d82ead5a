"""Instances as the database's rows. The keys here are the format, and docs/memory.md describes them."""

import json

import numpy as np

from novelty_perception.memory.existence import Existence
from novelty_perception.memory.instances import Instance
from novelty_perception.space.observation import Extent
from novelty_perception.space.voxels import Voxels
from novelty_perception.views import View

# Attributes of Instance that are stored under their own names.
_KEYS = ('weight', 'best_weight', 'look_weight', 'look_quality', 'goal_merit', 'sightings', 'last_stamp', 'first_time',
         'last_time', 'given_name', 'given_with', 'namings', 'denied_names', 'known_as', 'uid', 'merged_uids',
         'version', 'version_digest', 'shared_state')


def state_of(instance: Instance) -> str:
    view, odds = instance.view, instance.existence
    return json.dumps({key: getattr(instance, key) for key in _KEYS} | {
        'objectness': view.objectness, 'framing': view.framing, 'pixels': view.pixels,
        'existence': [list(odds.recent), list(odds.recent.values()), odds.earlier, odds.earlier_detections],
        'lengths': [[part.size for part in parts] for parts in _parts(instance)],
        'descriptors': view.descriptors.shape})


def arrays_of(instance: Instance) -> bytes:
    exact, single, half = (np.concatenate([part.ravel() for part in parts]) for parts in _parts(instance))
    return b''.join([exact.astype('<f8').tobytes(), single.astype('<f4').tobytes(), half.astype('<f2').tobytes(),
                     instance.view.descriptors.tobytes()])


def instance_from_row(id: int, text: str, named: int, arrays: bytes) -> Instance:
    """Raises ValueError, LookupError or TypeError if the row is damaged."""
    state, start, parts = json.loads(text), 0, []
    for kind, lengths in zip(('<f8', '<f4', '<f2'), state['lengths'], strict=True):
        numbers = np.frombuffer(arrays, kind, sum(lengths), start)
        start += numbers.nbytes
        numbers = numbers.astype(np.float64 if kind == '<f8' else np.float32)
        for length in lengths:
            parts.append(numbers[:length] if length else None)
            numbers = numbers[length:]
    box, goal, offsets, weights, embedding, second_look, colours = parts
    if embedding is None:
        raise ValueError('an instance has no embedding')
    descriptors = np.frombuffer(arrays[start:], np.int8).reshape(state['descriptors'])
    view = View(embedding, descriptors, state['objectness'], state['framing'], state['pixels'], second_look, colours)
    voxels = None
    if box is not None and offsets is not None and weights is not None:
        voxels = Voxels(Extent(box[:3], box[3:]), offsets.reshape(len(weights), 3), weights)
    viewpoints, evidence, *earlier = state['existence']
    return Instance(view, voxels=voxels, existence=Existence(dict(zip(viewpoints, evidence, strict=True)), *earlier),
                    goal=None if goal is None else goal.reshape(4, 4), keeps_pictures=bool(named), id=id,
                    **{key: state[key] for key in _KEYS})


def _parts(instance: Instance) -> list[list[np.ndarray]]:
    """Its arrays of float64, of float32 and of float16. One that it lacks is empty."""
    view, voxels = instance.view, instance.voxels
    box = np.r_[voxels.extent.centre, voxels.extent.size] if voxels else None
    groups = ((box, instance.goal), (voxels.offsets, voxels.weights) if voxels else (None, None),
              (view.embedding, view.second_look, view.colours))
    return [[np.zeros(0) if part is None else part for part in group] for group in groups]
