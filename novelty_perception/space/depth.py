"""Which depth readings in a box are its object's own. Depth is metres along the optical axis, NaN for no reading."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import cell_centres
from novelty_perception.space.optics import Optics, Places, Points
from novelty_perception.space.poses import Pose, to_parent

Depth = NDArray[np.float32]  # (height, width); it covers the colour image, at any resolution

_INSIDE = cell_centres(20, 20).astype(np.float64)  # fractions of a box
_CENTRALITY = np.exp(-1.5 * (((_INSIDE - 0.5) * 2)**2).sum(axis=1))
_AROUND = np.array([place for place in cell_centres(16, 16) * 1.9 - 0.45 if np.abs(place - 0.5).max() > 0.6], float)
_BESIDE = np.abs(_AROUND[:, 1] - 0.5) < 0.5
_SIDES = np.array([_BESIDE & (_AROUND[:, 0] < 0), _BESIDE & (_AROUND[:, 0] > 1)])  # left and right of it
_TRIPLES = np.random.default_rng(0).random((48, 3))
_LAYERS = np.linspace(0.02, 0.98, 25)  # the quantiles of a box's readings at which its thing may lie
_MOST_PLANES = 3
_PLANE_SHARE = 0.2  # of the readings around a box, from which a plane counts as a floor, a table or a wall
_STANDS_OUT = 0.08  # of a box's readings; with fewer in front of the planes, the thing is flat
_REGISTERED_WIDTH = 320


def noise(metres: NDArray[np.floating] | float) -> NDArray[np.float64]:
    """How far apart two readings of one surface may be. A stereo or structured-light sensor's error is quadratic."""
    return np.asarray(0.008 + 0.006 * np.square(metres), np.float64)


def readings_at(depth: Depth, places: Places) -> NDArray[np.float64]:
    """NaN for zero, the infinities, and places outside the image."""
    x, y = places.T
    inside = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
    rows, columns = (np.where(inside, scaled, 0).astype(int) for scaled in (y * depth.shape[0], x * depth.shape[1]))
    metres = depth[rows, columns].astype(np.float64)
    return np.where(inside & np.isfinite(metres) & (metres > 0), metres, np.nan)


def own_points(box: NDArray[np.floating], depth: Depth, optics: Optics,
               mask: Places | None = None) -> tuple[Points, Points] | None:
    """Points on the thing in a box of fractions (4,), in the camera's frame; None if it gave no readings.

    What lies on a plane that goes on around the box is the wall or the table. What lies behind such a plane shows
    through a door, a window or a mirror, and is moved onto it. Of the rest, the thing is the layer, about as deep as
    the box is wide, that fills most of the box's middle. `mask` has the thing's own places.
    The second result adds the layer's points on those planes, where the thing meets them.
    """
    start, size = box[:2], box[2:] - box[:2]
    inside, weights = (_INSIDE, _CENTRALITY) if mask is None else ((mask - start) / size, np.ones(len(mask)))
    places = start + inside * size
    metres = readings_at(depth, places)
    valid = np.isfinite(metres)
    explained = np.zeros(len(metres), bool)
    for plane, is_on_both_sides in _planes(readings_at(depth, start + _AROUND * size)):
        inverse_depth = inside @ plane[:2] + plane[2]
        if is_on_both_sides:
            metres = np.where(inverse_depth * metres > 1, 1 / inverse_depth.clip(1e-6), metres)
        explained |= _near(inverse_depth, metres)
    own = valid & ~explained
    if weights @ own < _STANDS_OUT * weights.sum():
        # A poster is as flat as its wall. But around glass or black plastic, only the wall gives readings.
        if weights @ valid < 0.75 * weights.sum():
            return None
        own = valid
    if not own.any():
        return None
    angle = np.sqrt(size[0] * optics.width / optics.fx * size[1] * optics.height / optics.fy)
    ordered = np.sort(metres[own])
    layers = ordered[(_LAYERS * len(ordered)).astype(int), None]
    members = np.abs(metres - layers) <= min(0.6 * angle, 0.25) * (1 + (mask is not None)) * layers + noise(layers)
    # The nearer layer wins a close call, since a chair is mostly gaps.
    best = members[np.argmax(((members & own) @ weights) / layers[:, 0]**2)]
    points = optics.rays(places[best]) * metres[best, None]
    return (points[own[best]], points) if own[best].any() else None


def registered(depth: Depth, own: Optics, colour: Optics, pose_in_colour: Pose) -> Depth:
    """A depth camera's image as the colour camera would have measured it."""
    step = max(1, round(depth.shape[1] / _REGISTERED_WIDTH))
    rows, columns = np.nonzero(np.isfinite(depth[::step, ::step]))
    places = (np.column_stack([columns, rows]) * step + 0.5) / depth.shape[::-1]
    points = to_parent(pose_in_colour, own.rays(places) * depth[rows * step, columns * step, None])
    # A little coarser than the source, so that no cell between two readings stays empty.
    scale = 0.8 * (own.fx * depth.shape[1] / own.width / step) / colour.fx
    size = np.clip(np.round(np.array([colour.width, colour.height]) * scale), 1, 2 * _REGISTERED_WIDTH).astype(int)
    cells = colour.project(points) * size
    inside = ((cells >= 0) & (cells < size)).all(axis=1)
    nearest = np.full(size[::-1], np.nan, np.float32)
    np.fmin.at(nearest, tuple(cells[inside].astype(int).T[::-1]), points[inside, 2].astype(np.float32))
    return nearest


def _planes(around: NDArray[np.float64]) -> Iterator[tuple[NDArray[np.float64], bool]]:
    """By RANSAC on inverse depth, in which a plane is linear in the place, as fractions of the box.

    Each comes as its three coefficients, and whether it is most of what lies both left and right of the box.
    """
    left = np.isfinite(around)
    least = max(8, _PLANE_SHARE * left.sum())
    for _ in range(_MOST_PLANES):
        if left.sum() < least:
            break
        terms, metres = np.column_stack([_AROUND[left], np.ones(left.sum())]), around[left]
        triples = (_TRIPLES * len(metres)).astype(int)
        (x, y), (u, v) = (terms[triples[:, 1:], :2] - terms[triples[:, :1], :2]).transpose(1, 2, 0)
        triples = triples[np.abs(x * v - y * u) > 1e-3]  # three places in a line give no plane
        planes = np.linalg.solve(terms[triples], 1 / metres[triples][..., None])[..., 0]
        fits = _near(planes @ terms.T, metres)
        if (counts := np.count_nonzero(fits, axis=1)).max(initial=0) < least:
            break
        members = fits[counts.argmax()]
        plane = np.linalg.lstsq(terms[members], 1 / metres[members], rcond=None)[0]
        rows = np.flatnonzero(left)[members]
        yield plane, bool((2 * _SIDES[:, rows].sum(axis=1) > _SIDES.sum(axis=1)).all())
        left[rows] = False


def _near(inverse_depth: NDArray[np.float64], metres: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray(np.abs(inverse_depth - 1 / metres) <= noise(metres) / metres**2)
