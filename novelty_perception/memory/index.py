"""The instances' places as arrays, so that a frame touches only those that are near it."""

import numpy as np
from numpy.typing import NDArray

from novelty_perception.memory.instances import Instance
from novelty_perception.space.observation import Extent, Vector

_ROW = np.dtype([('id', np.int64), ('centre', np.float64, 3), ('size', np.float64, 3), ('last_time', np.float64),
                 ('misses', np.int64)])


class SpatialIndex:
    """One row for each instance; an instance with no place has NaN for its centre and size."""

    def __init__(self) -> None:
        self._table = np.zeros(16, _ROW)
        self._row_of: dict[int, int] = {}

    @property
    def rows(self) -> NDArray[np.void]:
        return self._table[:len(self._row_of)]

    def put(self, instance: Instance) -> None:
        row = self._row_of.setdefault(instance.id, len(self._row_of))
        if row == len(self._table):
            self._table = np.resize(self._table, 2 * row)
        centre, size = (instance.extent.centre, instance.extent.size) if instance.extent else (np.nan, np.nan)
        self._table[row] = instance.id, centre, size, instance.last_time, instance.misses

    def remove(self, id: int) -> None:
        if (row := self._row_of.pop(id, None)) is not None and row < len(self._row_of):
            self._table[row] = self._table[len(self._row_of)]
            self._row_of[int(self._table[row]['id'])] = row

    def near(self, points: list[Vector], radius: float, most: int) -> list[int]:
        """The ids of up to `most` instances whose boxes come within about `radius` metres of a point, nearest first."""
        if not points:
            return []
        rows, places = self.rows, np.array(points)
        for axis, (low, high) in enumerate(zip(places.min(axis=0), places.max(axis=0), strict=True)):
            gaps = np.abs(rows['centre'][:, axis] - (low + high) / 2) - rows['size'][:, axis] / 2
            rows = rows[gaps <= (high - low) / 2 + radius]
        distances = np.linalg.norm(rows['centre'][:, None] - places, axis=2).min(axis=1)
        return rows['id'][np.argsort(distances)[:most]].tolist()

    def overlapping(self, extent: Extent, padding: float) -> list[int]:
        """The ids of those whose boxes meet this one, once each side of both is `padding` metres longer."""
        rows = self.rows
        for axis in range(3):
            reach = (rows['size'][:, axis] + extent.size[axis]) / 2 + padding
            rows = rows[np.abs(rows['centre'][:, axis] - extent.centre[axis]) < reach]
        return rows['id'].tolist()

    def latest(self, chosen: NDArray[np.bool_], most: int) -> list[int]:
        """The ids of up to `most` of the chosen rows, the last seen first."""
        return self.rows['id'][chosen][np.argsort(-self.rows['last_time'][chosen])[:most]].tolist()
