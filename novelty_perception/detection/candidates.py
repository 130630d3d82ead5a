"""Boxes with their views, from one pass of the backbone or fused from several. Boxes are pixels of the frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, intersections, iou, suppress
from novelty_perception.vectors import Scores
from novelty_perception.views import View, fuse


@dataclass(frozen=True)
class FusionConfig:
    same_object: float = 0.45  # IoU from which two candidates show one object, whatever their cores
    same_box: float = 0.55  # IoU from which two passes mean one box
    distinct: float = 0.65  # IoU below which a box is a candidate of its own
    most_boxes: int = 150
    resolved: tuple[float, float] = (1.0, 4.0)  # a box's side in patches, from barely seen to fully seen
    least_weight: float = 0.1  # of a pass that barely sees a box


CONFIG = FusionConfig()


@dataclass(frozen=True)
class Candidates:
    """k boxes."""

    boxes: Boxes
    cores: Scores  # (k, 4): x, y and their spreads, in pixels, of the part of each box that its embedding rests on
    views: Sequence[View]

    @property
    def objectness(self) -> Scores:
        return np.array([view.objectness for view in self.views], np.float32)

    def only(self, chosen: NDArray[np.bool_]) -> 'Candidates':
        return Candidates(self.boxes[chosen], self.cores[chosen], list(compress(self.views, chosen)))

    def sameness(self) -> Scores:
        """How surely each pair shows one object, (k, k) from 0 to 1.

        A part of a thing and a box around its surroundings overlap it little, but rest on the same core.
        """
        centres, spreads = self.cores[:, :2], self.cores[:, 2:]
        variance = spreads[:, None]**2 + spreads**2
        overlap = np.sqrt(2 * spreads[:, None] * spreads / variance) * np.exp(
            -(centres[:, None] - centres)**2 / (4 * variance))  # the Bhattacharyya coefficient of two Gaussians
        return np.maximum(overlap.prod(axis=2), iou(self.boxes, self.boxes) > CONFIG.same_object)


@dataclass(frozen=True)
class Pass:
    """One inference pass over a window of the frame."""

    window: Boxes  # (1, 4)
    patches: int
    found: Candidates


def joined(parts: Sequence[Candidates]) -> Candidates:
    return Candidates(np.vstack([part.boxes for part in parts]), np.vstack([part.cores for part in parts]),
                      [view for part in parts for view in part.views])


def resolution_weights(boxes: Boxes, window: Boxes, patches: int) -> NDArray[np.float64]:
    """From 0 to 1: how well a pass of this many patches over `window` (1, 4) can see each box."""
    return np.interp(np.sqrt(areas(boxes) / areas(window) * patches), CONFIG.resolved, (CONFIG.least_weight, 1))


def fuse_passes(passes: Sequence[Pass]) -> Candidates:
    """Each box as all the passes saw it. One that should have seen it and did not lowers its objectness."""
    every = joined([one.found for one in passes])
    if len(passes) == 1 or not every.views:
        return every
    seeds = every.boxes[suppress(every.boxes, every.objectness, CONFIG.distinct, CONFIG.most_boxes)]
    rows, columns, chances = np.arange(len(seeds)), [], np.zeros(len(seeds))
    for one in passes:
        weight, overlap = resolution_weights(seeds, one.window, one.patches), iou(seeds, one.found.boxes)
        overlap *= overlap > CONFIG.same_box
        matched = np.zeros_like(overlap)
        if overlap.size:
            best = (overlap * np.sqrt(one.found.objectness + 1e-6)).argmax(axis=1)
            matched[rows, best] = weight * (overlap[rows, best] > 0)
        inside = np.isclose(intersections(seeds, one.window)[:, 0], areas(seeds), rtol=0.02)
        chances += weight * (inside | matched.any(axis=1))
        columns.append(matched)
    weights = np.hstack(columns)
    weights, chances = weights[weights.any(axis=1)], chances[weights.any(axis=1)]  # a box with no area matches nothing
    views = [replace(fuse(list(compress(every.views, row)), row[row > 0]), objectness=objectness)
             for row, objectness in zip(weights, (weights @ every.objectness / chances.clip(1)).tolist(), strict=True)]
    shares = weights * (every.objectness + 1e-6)
    shares /= shares.sum(axis=1, keepdims=True)
    return Candidates(shares @ every.boxes, shares @ every.cores, views)
