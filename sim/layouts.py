"""Seeded layouts of scanned objects, for the tests and the benchmark."""

import math
from pathlib import Path

import numpy as np

from sim.world import MODELS, Placed

# The scans that have real photos, and the folder of the data that holds those.
PHOTOS = {'apple': 'web/apple', 'chair': 'photos/chair', 'mug': 'photos/mug', 'scissors': 'photos/scissors',
          'soccer ball': 'photos/soccer_ball', 'stop sign': 'photos/stop_sign'}
_TOPS = [(-1.7, 2.2, 0.74), (-0.9, 2.2, 0.74), (1.2, 2.68, 0.7), (2.0, 2.68, 0.7), (3.0, 0.35, 0.72),
         (3.0, -0.35, 0.72), (-0.27, 0, 0.42), (0.27, 0, 0.42), (1.62, -2.48, 0.45), (2.18, -2.48, 0.45)]
_FLOORS = [(2.9, 1.7, 0), (2.95, -1.6, 0), (0.15, 2.45, 0), (-2.8, 2.2, 0), (-2.8, 0.5, 0), (-2.75, -2.2, 0)]
_ON_THE_FLOOR = ('chair', 'stop sign', 'cone', 'carton')
_JITTER = 0.1  # metres


def scan(data: Path, name: str) -> Path:
    return data / 'meshes' / name.replace(' ', '_') / 'model.obj'


def layout(data: Path, seed: int) -> list[Placed]:
    """Four or five of the six, with six distractors: each on a random free spot, turned at random."""
    random = np.random.default_rng(seed)
    present = random.permutation(list(PHOTOS))[:random.integers(4, 6)].tolist()
    sources = {name: scan(data, name) for name in (*present, 'drill', 'banana')}
    sources |= {name: MODELS / f'novelty_{name}' for name in ('bottle', 'bowl', 'cone', 'carton')}
    tops, floors = random.permutation(_TOPS).tolist(), random.permutation(_FLOORS).tolist()
    placed = []
    for name, source in sources.items():
        on_floor = name in _ON_THE_FLOOR or (name == 'soccer ball' and random.random() < 0.5)
        x, y, z = (floors if on_floor else tops).pop()
        yaw = random.uniform(-math.pi, math.pi)
        if name == 'stop sign':  # it has one face, which nobody would turn to the wall
            yaw = math.atan2(-y, -x) + math.pi / 2 + random.uniform(-0.5, 0.5)
        shift = random.uniform(-_JITTER, _JITTER, 2).tolist()
        placed.append(Placed(name, source, (x + shift[0], y + shift[1], z), yaw))
    return placed
