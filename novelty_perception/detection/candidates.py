"""Boxes with all that is known about them, from one look at a frame or from several. Boxes are fractions of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from novelty_perception.boxes import WHOLE_IMAGE, Boxes, areas, intersections, iou, suppress
from novelty_perception.models.contracts import Features
from novelty_perception.recognition.recognizer import Recognizer
from novelty_perception.recognition.schemes import Level
from novelty_perception.vectors import Scores

_SAME_BOX = 0.55  # IoU from which two looks are taken to mean one box
_RESOLVED = (1.0, 4.0)  # a box's side in patches: from where a look may miss it to where it has its full say
_MOST_FUSED = 150


@dataclass(frozen=True)
class Candidates:
    """k boxes. The scores of parents and children have no columns while nothing is known."""

    boxes: Boxes
    objectness: Scores  # (k,)
    core: Scores  # (k, 4): x, y and their spreads, of the part of the box that its embedding rests on
    framing: Scores  # (k,): the cosine with the whole frame's embedding; near 1 in a photo of just this thing
    votes: Scores  # (k,): the evidence of the nearest child's codebook
    parents: Level
    children: Level

    def mixed(self, weights: Scores) -> 'Candidates':
        """New candidates, each a weighted mean of these; `weights` is (new, k)."""
        def level(one: Level) -> Level:
            return Level(weights @ one.likeness, weights @ one.evidence, weights @ one.margin)

        return Candidates(weights @ self.boxes, weights @ self.objectness, weights @ self.core, weights @ self.framing,
                          weights @ self.votes, level(self.parents), level(self.children))

    def sameness(self) -> Scores:
        """How surely each pair shows one object, (k, k) from 0 to 1.

        A part of a thing and a box around its surroundings overlap it little, but rest on the same core.
        """
        variance = self.core[:, 2:]**2
        both = variance[:, None] + variance
        gap = (self.core[:, None, :2] - self.core[:, :2])**2
        overlap = np.sqrt(2 * self.core[:, None, 2:] * self.core[:, 2:] / both) * np.exp(-gap / (4 * both))
        return np.maximum(overlap.prod(axis=2), iou(self.boxes, self.boxes) > 0.45)


@dataclass(frozen=True)
class Look:
    """One pass of the backbone over a window of the frame."""

    window: Boxes  # (1, 4)
    patches: int
    found: Candidates


def examine(features: Features, boxes: Boxes, objectness: Scores, recognizer: Recognizer | None,
            window: Boxes = WHOLE_IMAGE) -> Candidates:
    """Score `boxes`, which are fractions of the image that `features` came from: `window` of the frame."""
    regions = features.regions(np.vstack([boxes, WHOLE_IMAGE]))
    embeddings, weights = regions.embeddings[:-1], regions.weights[:-1]
    # A box that holds no descriptor rests on its own middle.
    middle, empty = (boxes[:, :2] + boxes[:, 2:]) / 2, 1 - weights.sum(axis=1, keepdims=True)
    centre = weights @ features.centres + empty * middle
    variance = (weights @ features.centres**2 + empty * middle**2 - centre**2).clip(0) + 1e-4
    start, size = window[0, :2], window[0, 2:] - window[0, :2]
    if recognizer is None:
        nothing = np.zeros((len(boxes), 0), np.float32)
        parents = children = Level(nothing, nothing, nothing)
        votes = np.zeros(len(boxes), np.float32)
    else:
        parents, children = recognizer.levels(embeddings)
        votes = recognizer.codebook_evidence(features.descriptors, weights, children.likeness.argmax(axis=1))
    return Candidates(boxes * np.tile(size, 2) + np.tile(start, 2), objectness * features.wholeness(boxes, weights),
                      np.hstack([centre * size + start, np.sqrt(variance) * size]),
                      embeddings @ regions.embeddings[-1] * (size.prod() > 0.99), votes, parents, children)


def joined(parts: Sequence[Candidates]) -> Candidates:
    def levels(each: Sequence[Level]) -> Level:
        return Level(*(np.vstack([getattr(one, name) for one in each]) for name in ('likeness', 'evidence', 'margin')))

    arrays = (np.concatenate([getattr(part, name) for part in parts])
              for name in ('boxes', 'objectness', 'core', 'framing', 'votes'))
    boxes, objectness, core, framing, votes = arrays
    return Candidates(boxes, objectness, core, framing, votes, levels([part.parents for part in parts]),
                      levels([part.children for part in parts]))


def fuse(looks: Sequence[Look]) -> Candidates:
    """Each box as all the looks that could see it saw it. A look that should have seen it and did not counts too."""
    every = joined([look.found for look in looks])
    if len(looks) == 1:
        return every
    seeds = every.boxes[suppress(every.boxes, every.objectness, 0.65, _MOST_FUSED)]
    rows, columns, chances = np.arange(len(seeds)), [], np.zeros(len(seeds), np.float32)
    for look in looks:
        say = np.interp(np.sqrt(areas(seeds) / areas(look.window) * look.patches), _RESOLVED, (0.1, 1))
        overlap = iou(seeds, look.found.boxes)
        matched = np.zeros_like(overlap)
        if overlap.size:
            best = (overlap * (overlap > _SAME_BOX) * np.sqrt(look.found.objectness + 1e-6)).argmax(axis=1)
            matched[rows, best] = say * (overlap[rows, best] > _SAME_BOX)
        inside = intersections(seeds, look.window)[:, 0] > 0.98 * areas(seeds)
        chances += say * (inside | matched.any(axis=1))
        columns.append(matched * (look.found.objectness + 1e-6))
    weights = np.hstack(columns)
    total = np.maximum(weights.sum(axis=1), np.float32(1e-12))
    fused = every.mixed(weights / total[:, None])
    # Only a look at the whole frame can tell that it is a photo of one thing.
    framing = ((weights > 0) * every.framing).max(axis=1, initial=0)
    return Candidates(fused.boxes, total / np.maximum(chances, 1), fused.core, framing, fused.votes, fused.parents,
                      fused.children)
