"""The room from above: the height of what stands on each bit of floor. Metres, on a map whose z is up."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import cell_centres
from novelty_perception.space.depth import readings_at
from novelty_perception.space.observation import Observation
from novelty_perception.space.poses import from_parent, to_parent

CELL, TILE = 0.1, 32  # metres, and cells along a tile's side; stored tiles have these

Heights = NDArray[np.float32]  # NaN where nothing has been seen
TileKey = tuple[int, int]


@dataclass(frozen=True)
class HeightConfig:
    reach: float = 4.0  # metres, past which depth is too noisy to tell a floor from a doorstep
    headroom: float = 0.2  # metres above the camera, from which a robot passes beneath
    noise: float = 0.08  # metres by which a surface may seem to sink
    skin: float = 0.015  # metres below its top, where even a table is solid


CONFIG = HeightConfig()
_PLACES = cell_centres(240, 60).astype(np.float64)  # many rows, since a table's top is seen at a glancing angle
_rays = lru_cache(maxsize=2)(lambda optics: optics.rays(_PLACES))


class HeightMap:
    """Only tiles that hold something exist. A cell is `[x, y]`."""

    def __init__(self) -> None:
        self.tiles: dict[TileKey, Heights] = {}
        self.changed: set[TileKey] = set()

    def add(self, seen: Observation) -> None:
        assert seen.optics and seen.depth is not None and seen.camera_pose is not None
        metres = readings_at(seen.depth, _PLACES)
        near = metres < CONFIG.reach
        points = to_parent(seen.camera_pose, _rays(seen.optics)[near] * metres[near, None])
        points = points[points[:, 2] < seen.camera_pose[2, 3] + CONFIG.headroom]
        if not len(points):
            return
        cells = cells_of(points[:, :2])
        low = cells.min(axis=0)
        old = self.window(low, cells.max(axis=0) + 1)
        new = np.full_like(old, np.nan)
        np.fmax.at(new, tuple((cells - low).T), points[:, 2].astype(np.float32))
        # The floor under a table is no news about its top, unless the camera has seen through where that was.
        lower = np.argwhere(new < old - CONFIG.noise)
        tops = from_parent(seen.camera_pose,
                           np.column_stack([(lower + low + 0.5) * CELL, old[tuple(lower.T)] - CONFIG.skin]))
        hidden = lower[~(readings_at(seen.depth, seen.optics.project(tops)) > tops[:, 2] + CELL)]
        new[tuple(hidden.T)] = np.nan
        for key, in_tile, in_window in _overlaps(low, low + new.shape):
            if np.isfinite(new[in_window]).any():
                tile = self.tiles.setdefault(key, np.full((TILE, TILE), np.nan, np.float32))
                np.copyto(tile[in_tile], new[in_window], where=np.isfinite(new[in_window]))
                self.changed.add(key)

    def window(self, low: NDArray[np.int_], high: NDArray[np.int_]) -> Heights:
        """The cells from `low` up to `high`."""
        heights = np.full(high - low, np.nan, np.float32)
        for key, in_tile, in_window in _overlaps(low, high):
            if key in self.tiles:
                heights[in_window] = self.tiles[key][in_tile]
        return heights


def cells_of(places: NDArray[np.floating]) -> NDArray[np.int_]:
    return np.floor(places / CELL).astype(int)


def _overlaps(low: NDArray[np.int_], high: NDArray[np.int_]) -> Iterator[tuple[TileKey, tuple, tuple]]:
    """Each tile that a window meets, with their common cells as slices of the one and of the other."""
    for offset in np.ndindex(*((high - 1) // TILE - low // TILE + 1)):
        corner = (low // TILE + offset) * TILE
        start, end = np.maximum(low, corner), np.minimum(high, corner + TILE)
        yield (tuple((corner // TILE).tolist()), tuple(map(slice, start - corner, end - corner)),
               tuple(map(slice, start - low, end - low)))
