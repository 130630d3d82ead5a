"""The instances' places and times as arrays, so that a keyframe touches only those that matter to it."""

import numpy as np
from numpy.typing import NDArray

from novelty_perception.memory.instances import Instance
from novelty_perception.space.observation import Vector

_ROW = np.dtype([('id', np.int64), ('centre', np.float64, 3), ('size', np.float64, 3), ('last_time', np.float64),
                 ('is_there', np.bool_), ('is_confirmed', np.bool_)], align=True)


class SpatialIndex:
    """One row for each instance; an instance with no place has NaN for its centre and size."""

    def __init__(self) -> None:
        self._table = np.zeros(16, _ROW)
        self._row_of: dict[int, int] = {}

    @property
    def rows(self) -> np.ndarray:
        return self._table[:len(self._row_of)]

    def put(self, instance: Instance) -> None:
        row = self._row_of.setdefault(instance.id, len(self._row_of))
        if row == len(self._table):
            self._table = np.resize(self._table, 2 * row)
        centre, size = (instance.extent.centre, instance.extent.size) if instance.extent else (np.nan, np.nan)
        self._table[row] = instance.id, centre, size, instance.last_time, instance.is_there, instance.is_confirmed

    def remove(self, id: int) -> None:
        if (row := self._row_of.pop(id, None)) is not None and row < len(self._row_of):
            self._table[row] = self._table[len(self._row_of)]
            self._row_of[int(self._table[row]['id'])] = row

    def within(self, low: Vector, high: Vector) -> np.ndarray:
        """The rows whose boxes meet the box between these corners."""
        rows = self.rows
        for axis in range(3):
            gaps = np.abs(rows['centre'][:, axis] - (low[axis] + high[axis]) / 2) - rows['size'][:, axis] / 2
            rows = rows[gaps <= (high[axis] - low[axis]) / 2]
        return rows

    def latest(self, chosen: NDArray[np.bool_]) -> list[int]:
        """The ids of the chosen rows, the last seen first."""
        return self.rows['id'][chosen][np.argsort(-self.rows['last_time'][chosen])].tolist()
