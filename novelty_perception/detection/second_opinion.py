"""A text detector's boxes and scores beside our own candidates, for a careful look. Boxes are pixels."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from novelty_perception.boxes import Boxes, iou, suppress
from novelty_perception.detection.candidates import Candidates, joined
from novelty_perception.detection.reader import Reading
from novelty_perception.vectors import Scores
from novelty_perception.views import fuse


@dataclass(frozen=True)
class SecondOpinionConfig:
    boxes: int = 40
    same_box: float = 0.6  # IoU
    least_objectness: float = 0.3  # granted to a box that we did not propose
    own_weight: float = 3.0  # of our fused view of a box, against the single pass that reads the text detector's
    borrowed: float = 0.2  # share of a score that passes to our box of the same thing, which is the worse box


CONFIG = SecondOpinionConfig()


def combine(own: Candidates, boxes: Boxes, scores: Scores, reading: Reading) -> tuple[Candidates, Scores]:
    """The text detector's best boxes, then our candidates, and its `scores` (boxes, categories) for them all."""
    best = suppress(boxes, scores.max(axis=1), CONFIG.same_box, CONFIG.boxes)
    overlap = iou(boxes[best], own.boxes)
    objectness = (overlap * own.objectness).max(axis=1, initial=0).clip(CONFIG.least_objectness)
    theirs = reading.examine(boxes[best], objectness)[0]
    overlap *= overlap > CONFIG.same_box
    views = [replace(fuse([view, *compress(own.views, row)], np.r_[1, CONFIG.own_weight * row[row > 0]]),
                     objectness=view.objectness)
             for view, row in zip(theirs.views, overlap, strict=True)]
    borrowed = CONFIG.borrowed * (overlap.T[:, :, None] * scores[best]).max(axis=1)
    return joined([replace(theirs, views=views), own]), np.vstack([scores[best], borrowed])
