"""Closer looks are dear, so a keyframe gets the few windows in which they would teach the most. Boxes are pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, contains, pixel_scale
from novelty_perception.detection.crops import Crop
from novelty_perception.media.pixels import small_jpeg
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.measurements import Measurement
from novelty_perception.models.siglip2_graph import PATCH, SIDE
from novelty_perception.vectors import Scores


@dataclass(frozen=True)
class CloserLookConfig:
    zooms: tuple[int, ...] = (1, 2, 4)  # how many times smaller than the frame a window may be
    legible: float = 4.0  # SigLIP 2's patches along a box's side, from which it is read as well as it can be
    finest: float = 6.0  # pixels in a patch's side; magnifying further shows nothing new
    clearly_better: float = 1.3  # times the quality of an instance's best look, from which another is worth taking
    least_gain: float = 0.5  # of a window, where the first good look at a sure instance gains 1
    most: int = 2  # windows for one keyframe


CONFIG = CloserLookConfig()


@dataclass(frozen=True, eq=False)
class Window:
    box: Boxes  # (1, 4)
    zoom: float
    rows: NDArray[np.intp]  # (k,): the measurements that it holds
    qualities: Scores  # (k,), above 0: how well it shows each


@lru_cache(maxsize=2)
def windows_of(shape: tuple[int, ...]) -> Boxes:
    """(n, 4), the widest first. Those of one size overlap by half."""
    windows = [np.r_[corner, np.add(corner, 2)] / (2 * zoom)
               for zoom in CONFIG.zooms for corner in np.ndindex(2 * zoom - 1, 2 * zoom - 1)]
    return (np.array(windows) * pixel_scale(shape)).astype(np.float32)


def resolutions(windows: Boxes, boxes: Boxes) -> Scores:
    """(n, k), from 0 to 1: how well each window resolves each box; 0 unless it holds nearly all of it."""
    patch_sides = np.maximum(np.sqrt(areas(windows)) * PATCH / SIDE, CONFIG.finest)
    holds = contains(windows, boxes)
    return np.asarray(holds * (np.sqrt(areas(boxes)) / patch_sides[:, None] / CONFIG.legible).clip(max=1), np.float32)


def choose_windows(shape: tuple[int, ...], seen: Sequence[tuple[Measurement, Instance]], *,
                   with_second_look: bool) -> list[Window]:
    """For a keyframe of this shape, and the instance that each of its measurements showed."""
    if not seen:
        return []
    windows = windows_of(shape)
    chosen: list[Window] = []
    qualities = resolutions(windows, np.array([one.box for one, _ in seen])) * [one.clarity for one, _ in seen]
    # A look that was taken while SigLIP 2 was still being fetched is worth taking again.
    best = np.array([0 if with_second_look and one.view.second_look is None else one.look_quality for _, one in seen])
    sureness = np.array([min(1, one.view.objectness * one.existence.detections) for _, one in seen])
    while len(chosen) < CONFIG.most:
        gains = (qualities - CONFIG.clearly_better * best).clip(0) / np.maximum(qualities.max(axis=0), best + 1e-9)
        choice = int(np.argmax(gains @ sureness))
        if gains[choice] @ sureness < CONFIG.least_gain:
            break
        rows = np.flatnonzero(qualities[choice] > 0)
        chosen.append(Window(windows[[choice]], float(windows[0, 2] / np.ptp(windows[choice, ::2])), rows,
                             qualities[choice, rows]))
        best = np.maximum(best, qualities[choice])
    return chosen


def add_closer_looks(instance_map: InstanceMap, viewpoint: int, window: Window,
                     seen: Sequence[tuple[Measurement, Instance]], crops: Sequence[Crop],
                     are_people: Sequence[bool]) -> None:
    """Each argument has one entry for each of the window's rows. What proves to be a person is not remembered."""
    database = instance_map.database
    for (measurement, old), crop, quality, is_person in zip(seen, crops, window.qualities.tolist(), are_people,
                                                            strict=True):
        if (instance := instance_map.find(old.id)) is None:
            continue
        if not is_person:
            instance.add_closer_look(crop.view, measurement.weight * window.zoom, quality)
            # A look whose picture is withheld counts only in part, so that the thing gets another try.
            credit = quality if crop.picture is not None else min(quality, instance.look_quality + quality / 3)
            instance.look_quality = max(instance.look_quality, credit)
            database.save(instance)
            if crop.picture is not None:
                database.add_picture(instance.id, viewpoint, quality, small_jpeg(crop.picture, SIDE))
        elif not (instance.look_quality or instance.given_name):  # or else somebody only stands before it
            database.delete([instance.id])
