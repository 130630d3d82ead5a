"""Seeded layouts of scanned objects, for the tests and the benchmark."""

import math
from pathlib import Path

import numpy as np

from sim.world import MODELS, Placed

# The scans that have real photos, and the folder of the data that holds those.
PHOTOS = {'adjustable spanner': 'tools/examples/adjustable_spanner', 'apple': 'web/apple', 'bottle': 'web/bottle',
          'chair': 'photos/chair', 'hammer': 'tools/examples/hammer', 'mug': 'photos/mug',
          'scissors': 'photos/scissors',
          'screwdriver': 'tools/examples/screwdriver', 'soccer ball': 'photos/soccer_ball',
          'stop sign': 'photos/stop_sign'}
SCANS = (*PHOTOS, 'banana', 'bowl', 'cracker box', 'drill')
_TOPS = [(-1.7, 2.2, 0.74), (-0.9, 2.2, 0.74), (1.2, 2.68, 0.7), (2.0, 2.68, 0.7), (3.0, 0.35, 0.72),
         (3.0, -0.35, 0.72), (-0.27, 0, 0.42), (0.27, 0, 0.42), (1.62, -2.48, 0.45), (2.18, -2.48, 0.45)]
_SHELVES = [(-3.26, -0.55, 0.475), (-3.26, -1.12, 0.885)]
_FLOORS = [(2.9, 1.7, 0), (2.95, -1.6, 0), (0.15, 2.45, 0), (-2.8, 2.2, 0), (-2.8, 0.5, 0), (-2.75, -2.2, 0)]
_ON_THE_FLOOR = ('chair', 'stop sign', 'cone', 'carton')
_JITTER = 0.1  # metres


def scan(data: Path, name: str) -> Path:
    return data / 'meshes' / name.replace(' ', '_') / 'model.obj'


def layout(data: Path, seed: int) -> list[Placed]:
    """All the scans and three look-alikes, each on a random free spot and turned at random."""
    random = np.random.default_rng(seed)
    sources = {name: scan(data, name) for name in random.permutation(SCANS).tolist()}
    sources |= {name: MODELS / f'novelty_{name}' for name in ('cone', 'carton', 'laptop')}
    movable = [name for name in sources if name not in _ON_THE_FLOOR]
    on_floor = [*_ON_THE_FLOOR, *movable[:len(_FLOORS) - len(_ON_THE_FLOOR)]]
    on_shelves = [name for name in movable if name not in on_floor][:len(_SHELVES)]
    tops, floors, shelves = (random.permutation(spots).tolist() for spots in (_TOPS, _FLOORS, _SHELVES))
    placed = []
    for name, source in sources.items():
        x, y, z = (floors if name in on_floor else shelves if name in on_shelves else tops).pop()
        yaw = random.uniform(-math.pi, math.pi)
        if name == 'stop sign':  # it has one face, which nobody would turn to the wall
            yaw = math.atan2(-y, -x) + math.pi / 2 + random.uniform(-0.5, 0.5)
        shift = (random.uniform(-_JITTER, _JITTER, 2) * (name not in on_shelves)).tolist()
        placed.append(Placed(name, source, (x + shift[0], y + shift[1], z), yaw))
    return placed
