"""Which instances a frame should show."""

from dataclasses import dataclass

import numpy as np

from novelty_perception.boxes import Boxes, areas, cell_centres, pixel_scale
from novelty_perception.memory import association
from novelty_perception.memory.index import SpatialIndex
from novelty_perception.memory.instances import Instance
from novelty_perception.space.depth import noise, readings_at
from novelty_perception.space.observation import Observation
from novelty_perception.space.poses import from_parent


@dataclass(frozen=True)
class VisibilityConfig:
    smallest: float = 16.0  # pixels; nothing can be said of a smaller box
    in_frame: float = 0.8  # share of its box
    measured: float = 0.3  # share of its box that must give depth readings
    hidden: float = 0.25  # share of its box with something in front, from which it is hidden
    spots: int = 5  # along each side of its box, where depth is read
    most: int = 40  # instances checked in one frame, the largest first
    dark: tuple[float, float] = (40.0, 4.0)  # mean and spread of grey levels, below which the camera sees nothing


CONFIG = VisibilityConfig()
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
_SPOTS = cell_centres(CONFIG.spots, CONFIG.spots).astype(np.float64)


def expected(observation: Observation, index: SpatialIndex) -> dict[int, Boxes]:
    """By id, the boxes (4,) in pixels of the instances that lie whole in the frame with nothing in front of them."""
    optics, depth, pose = observation.optics, observation.depth, observation.camera_pose
    if optics is None or depth is None or pose is None:
        return {}
    x, y, z = from_parent(pose, index.rows['centre']).T
    # A first cut by the pinhole's rule, with room for any lens, leaves few to project.
    ahead = np.flatnonzero(np.maximum(np.abs(x) * optics.fx / optics.width, np.abs(y) * optics.fy / optics.height)
                           < 2 * z)
    angles = index.rows['size'][ahead].max(axis=1) / z[ahead]
    rows = index.rows[ahead[np.argsort(-angles)[:CONFIG.most * len(_CORNERS)]]]
    if not len(rows):
        return {}
    corners = from_parent(pose, (rows['centre'][:, None] + _CORNERS * rows['size'][:, None]).reshape(-1, 3))
    places = optics.project(corners).reshape(len(rows), -1, 2)
    whole = np.hstack([places.min(axis=1), places.max(axis=1)]).astype(np.float32)
    boxes, nearest = whole.clip(0, 1), corners[:, 2].reshape(len(rows), -1).min(axis=1)
    pixels = (boxes * pixel_scale(observation.image.shape)).astype(np.float32)
    in_frame = (areas(boxes) > CONFIG.in_frame * areas(whole)) & (areas(pixels) >= CONFIG.smallest**2)
    found = {}
    for row in np.flatnonzero(in_frame)[:CONFIG.most]:
        readings = readings_at(depth, boxes[row, :2] + _SPOTS * (boxes[row, 2:] - boxes[row, :2]))
        hidden = readings < nearest[row] - association.CONFIG.drift - noise(nearest[row])
        if np.isfinite(readings).mean() > CONFIG.measured and hidden.mean() < CONFIG.hidden:
            found[int(rows['id'][row])] = pixels[row]
    return found


def drift_in_pixels(observation: Observation, instance: Instance) -> float:
    """How far beside its expected box an instance may show, since localisation drifts."""
    assert observation.optics and instance.extent and observation.camera_position is not None
    distance = max(float(np.linalg.norm(instance.extent.centre - observation.camera_position)),
                   association.CONFIG.drift)
    focal_length = observation.optics.fx * observation.image.shape[1] / observation.optics.width
    return focal_length * (association.CONFIG.drift / distance + association.CONFIG.drift_per_metre)


def is_dark(observation: Observation) -> bool:
    """Whether the lights are off or the lens is covered."""
    sample = observation.image[::8, ::8]
    return bool(sample.mean() < CONFIG.dark[0] and sample.std(axis=(0, 1)).max() < CONFIG.dark[1])
