"""Synthetic embeddings with the structure of real ones: children around parents, and a diffuse background."""

import numpy as np

from novelty_perception.models.contracts import Background
from novelty_perception.recognition.schemes import Child
from novelty_perception.vectors import unit

DIMS = 96


class World:
    def __init__(self, seed=0):
        self._random = np.random.default_rng(seed)
        self._directions = {}
        self.background = Background(self.clutter(200), np.zeros((0, 0, 0), np.float32))

    def clutter(self, count):
        return unit(self._random.normal(size=(count, DIMS)).astype(np.float32))

    def photos(self, parent, child, count=30):
        centre = self._direction(parent) + 0.8 * self._direction((parent, child))
        return unit(centre + 0.8 * self.clutter(count))

    def child(self, parent, child, count=30):
        return Child(parent, self.photos(parent, child, count))

    def _direction(self, key):
        if key not in self._directions:
            self._directions[key] = self.clutter(1)[0]
        return self._directions[key]
