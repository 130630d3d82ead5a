"""Converts a memory file of releases 0.2 and 0.3. The numbers here are those that gave its rows their meaning."""

import base64
import hashlib
import json
import sqlite3
from typing import Any

import numpy as np

from novelty_perception.memory import existence, records
from novelty_perception.memory.existence import Existence
from novelty_perception.memory.instances import Instance
from novelty_perception.space.observation import Extent
from novelty_perception.space.voxels import Voxels
from novelty_perception.vectors import Vectors
from novelty_perception.views import View, fuse

_KEPT_KEYS = ('sightings', 'last_stamp', 'last_time', 'given_name', 'given_with', 'denied_names', 'known_as', 'uid')
_USUAL_CLARITY = 0.1  # of a measurement; format 1 did not measure sharpness


def convert(connection: sqlite3.Connection) -> None:
    """Rewrite each row of `things` in place, and fill `views` from `old_views`."""
    run = connection.execute
    for id, text in run('SELECT id, state FROM things').fetchall():
        rows = run('SELECT id, state, embedding, descriptors, taken, picture FROM old_views WHERE thing = ?',
                   (id,)).fetchall()
        states = [json.loads(row[1]) for row in rows]
        views = [_view(state, *row[2:4]) for state, row in zip(states, rows, strict=True)]
        instance = _instance(id, json.loads(text), views, states)
        run('UPDATE things SET state = ?, arrays = ?, revision = revision + 1 WHERE id = ?',
            (records.state_of(instance), records.arrays_of(instance), id))
        for state, (number, *_, taken, picture) in zip(states, rows, strict=True):
            if picture:
                run('INSERT INTO views VALUES (?, ?, ?, ?, ?)', (id, number, _quality(state), taken, picture))


def _instance(id: int, state: dict[str, Any], views: list[View], view_states: list[dict[str, Any]]) -> Instance:
    qualities = list(map(_quality, view_states))
    is_there = state['misses'] < 2
    odds = existence.CONFIG.surest * (1 if is_there else -1)
    state.setdefault('uid', hashlib.sha256(repr((id, state['last_time'])).encode()).hexdigest()[:16])
    instance = Instance(fuse(views, qualities), sum(qualities), max(qualities),
                        existence=Existence({}, odds, state['sightings']), first_time=state.get('first_time', 0.0),
                        look_weight=sum(own for own, view in zip(qualities, views, strict=True)
                                        if view.second_look is not None),
                        **{key: state[key] for key in _KEPT_KEYS if key in state})
    if state['extent']:
        extent = Extent(*map(np.array, state['extent']))
        # Only its box was kept. Points along the box's axes keep that size until it is seen again.
        instance.voxels = Voxels.of_points(extent.centre + np.vstack([np.diag(extent.size) * part
                                                                      for part in (-0.5, -0.25, 0.25, 0.5)]), extent)
    stands = [(quality / (1e-3 + np.linalg.norm(instance.extent.centre - own['camera'])), own['base_pose'])
              for quality, own in zip(qualities, view_states, strict=True)
              if instance.extent and own['camera'] and own['base_pose']]
    if stands:
        instance.goal_merit, instance.goal = float(max(stands)[0]), np.array(max(stands)[1])
    return instance


def _view(state: dict[str, Any], embedding: bytes, descriptors: bytes) -> View:
    return View(np.frombuffer(embedding, '<f2').astype(np.float32),
                np.frombuffer(descriptors, np.int8).reshape(state['descriptors']), state['objectness'],
                state.get('framing', 0.5), state['pixels'], _decoded(state.get('second_look')),
                _decoded(state.get('colours')))


def _quality(state: dict[str, Any]) -> float:
    resolution = min(1, state['pixels'] / 70) * (0.5 if state['cut'] else 1)
    return float(_USUAL_CLARITY * resolution * min(1, state['objectness'] / 0.7) + 1e-6)


def _decoded(text: str | None) -> Vectors | None:
    return np.frombuffer(base64.b64decode(text), '<f2').astype(np.float32) if text else None
