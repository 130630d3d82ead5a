"""The stage that lost a true object, and what a false alarm lay on. Boxes are pixels."""

from collections.abc import Sequence

import numpy as np

from novelty_perception.boxes import Boxes, iou
from novelty_perception.datasets import LabelledImage
from novelty_perception.evaluation.metrics import SAME_OBJECT, Hit

OUTCOMES = ('Known', 'Too weak', 'Wrongly ranked', 'Wrongly named', 'Badly boxed', 'Missed')
_TOUCHING = 0.1  # IoU


def outcome(box: Boxes, name: str, proposed: Boxes, hits: Sequence[Hit]) -> str:
    """One of OUTCOMES for a true object. `proposed` are all the boxes that were examined."""
    overlaps = iou(box[None], np.array([hit.box for hit in hits], np.float32).reshape(-1, 4))[0]
    near = sorted(((hit, overlap) for hit, overlap in zip(hits, overlaps, strict=True) if overlap >= _TOUCHING),
                  key=lambda pair: -pair[0].score)
    right = [hit for hit, overlap in near if overlap >= SAME_OBJECT]
    if any(hit.known and hit.name == name for hit in right):
        return 'Known'
    if (best := iou(box[None], proposed).max(initial=0)) < SAME_OBJECT:
        return 'Badly boxed' if best >= SAME_OBJECT / 2 else 'Missed'
    if next((overlap for hit, overlap in near if hit.name == name), 1) < SAME_OBJECT:
        return 'Wrongly ranked'  # a part or a group has the better score
    return 'Wrongly named' if right and right[0].name != name else 'Too weak'


def false_alarm(hit: Hit, image: LabelledImage) -> tuple[str, str | None] | None:
    """Why a Known box is wrong, and the class that it lies on; None if it is right."""
    overlaps, own = iou(np.array([hit.box], np.float32), image.boxes)[0], image.names == hit.name
    if (own & ((overlaps >= SAME_OBJECT) | (image.crowd & (overlaps > 0)))).any():
        return None
    if overlaps.max(initial=0) >= SAME_OBJECT:
        return 'Wrongly named', str(image.names[overlaps.argmax()])
    return 'Badly boxed' if (own & (overlaps >= _TOUCHING)).any() else 'On nothing labelled', None
