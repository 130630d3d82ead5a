"""OWL-ViT's boxes and scores, checked by our own categories. Part of a careful look if the extra is installed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, iou, suppress
from novelty_perception.detection.candidates import Candidates, examine, joined
from novelty_perception.detection.verdicts import strengths
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.contracts import Features
from novelty_perception.recognition.recognizer import Recognizer
from novelty_perception.vectors import Scores

Peer = Callable[[NDArray[np.uint8], Sequence[str], int], tuple[Boxes, Scores]]

_BOXES = 40
_SAME_BOX = 0.6
_NEUTRAL = 0.17  # the peer's score that neither adds to a strength nor takes from it
_SAY = 0.8  # the exponent of the peer's score
_UNSUPPORTED = 0.6  # what is left of our own strength at least, since a name may mean nothing to the peer


@cache
def load_peer() -> Peer | None:
    """None unless the extra `careful` is installed."""
    if not (find_spec('torch') and find_spec('transformers')):
        return None
    from novelty_perception.models.owl_vit import REPOSITORY, OwlVit

    try:
        return OwlVit()
    except OSError as error:
        raise NoveltyError(
            ErrorCode.MODEL_UNAVAILABLE,
            f'Cannot download {REPOSITORY} for a careful look; connect once, or turn second_opinion off.') from error


def combine(own: Candidates, boxes: Boxes, scores: Scores, features: Features,
            recognizer: Recognizer) -> tuple[Candidates, Scores]:
    """Our candidates and the peer's best, with their joint strengths. `scores` is (boxes, categories)."""
    best = suppress(boxes, scores.max(axis=1), 0.7, _BOXES)
    overlap = iou(boxes[best], own.boxes)
    theirs = examine(features, boxes[best], (overlap * own.objectness).max(axis=1, initial=0).clip(0.3), recognizer)
    if len(own.boxes):  # where we have a box too, our closer looks know more than the one glance
        weights = np.hstack([np.eye(len(best)), 3 * overlap * (overlap > _SAME_BOX) * own.objectness], dtype=np.float32)
        mixed = joined([theirs, own]).mixed(weights / weights.sum(axis=1, keepdims=True))
        theirs = replace(mixed, boxes=theirs.boxes, objectness=theirs.objectness)
    found = joined([theirs, own])
    borrowed = ((overlap.T * (overlap.T > _SAME_BOX))[:, :, None] * scores[best]).max(axis=1)
    support = np.vstack([scores[best], 0.2 * borrowed])  # of two boxes on one thing, the peer's is the better
    # The peer judges boxes too, so our objectness has half its usual weight; and we alone never rule a box out.
    checked = strengths(replace(found, objectness=np.sqrt(0.6 * found.objectness))) + 0.1
    return found, np.maximum(checked * (support / _NEUTRAL)**_SAY, _UNSUPPORTED * strengths(found), dtype=np.float32)
