"""A thing's surface as weighted voxels, which grow as more of its sides are seen. Metres, along the map's axes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from novelty_perception.space.observation import Extent, Vector
from novelty_perception.space.optics import Points
from novelty_perception.views import draw

SAMPLE = 24  # points that stand for all
_ACROSS = 12  # voxels along a thing's longest side
_STRAY = 0.15  # share of the weight at each end of an axis that may belong to neighbours, and so sets no bound
_FAINT = 5e-4  # share of the weight below which a voxel is dropped


@dataclass(frozen=True, eq=False)
class Voxels:
    extent: Extent
    offsets: NDArray[np.float32]  # (n, 3), from the extent's centre, so that float32 is exact on any map
    weights: NDArray[np.float32]  # (n,), with a sum of 1

    @classmethod
    def of_points(cls, points: Points, extent: Extent) -> 'Voxels':
        """One for each point, until they are united with others."""
        return cls(extent, (points - extent.centre).astype(np.float32),
                   np.full(len(points), 1 / len(points), np.float32))

    def united(self, other: 'Voxels', share: float) -> 'Voxels':
        """Both, with this `share` of the weight, from 0 to 1, on the other."""
        offsets = np.vstack([self.offsets, other.offsets + (other.extent.centre - self.extent.centre)])
        weights = np.concatenate([(1 - share) * self.weights, share * other.weights])
        order = np.argsort(offsets, axis=0)
        summed, axes = np.cumsum(weights[order], axis=0), np.arange(3)
        low, high = (offsets[order[(summed < part).sum(axis=0), axes], axes] for part in (_STRAY, 1 - _STRAY))
        # The size is what it would be if the weight were spread evenly along each axis.
        extent = Extent(self.extent.centre + (low + high) / 2, (high - low) / (1 - 2 * _STRAY))
        return Voxels(extent, offsets - (low + high) / 2, weights).coarsened()

    def coarsened(self) -> 'Voxels':
        """With one point for each cell of a grid that suits its size."""
        cells = np.floor(self.offsets * (_ACROSS / self.extent.length)).astype(np.int64) @ (1, 2**20, 2**40)
        _, voxel = np.unique(cells, return_inverse=True)
        weights = np.bincount(voxel, self.weights)
        sums = np.column_stack([np.bincount(voxel, self.weights * axis) for axis in self.offsets.T])
        kept = weights >= min(_FAINT, weights.max())
        return Voxels(self.extent, (sums[kept] / weights[kept, None]).astype(np.float32),
                      (weights[kept] / weights[kept].sum()).astype(np.float32))

    def shifted(self, shift: Vector) -> 'Voxels':
        return replace(self, extent=Extent(self.extent.centre + shift, self.extent.size))

    @cached_property
    def sample(self) -> Points:
        """(SAMPLE, 3) on the map, drawn by their weight."""
        return self.extent.centre + self.offsets[draw(self.weights, SAMPLE)]


def shared_volumes(offsets: NDArray[np.float64], sizes: NDArray[np.float64],
                   other_sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Cubic metres that pairs of boxes share, from the offsets between their centres and their sizes, all (..., 3)."""
    sides = np.minimum((sizes + other_sizes) / 2 - np.abs(offsets), np.minimum(sizes, other_sizes))
    return np.asarray(sides.clip(0).prod(axis=-1))
