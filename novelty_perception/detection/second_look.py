"""The image and text model's own reading of the few boxes that matter most. Boxes are pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import iou, suppress
from novelty_perception.detection.candidates import Candidates
from novelty_perception.detection.crops import picture_around
from novelty_perception.detection.reader import cut, whole_frame
from novelty_perception.models.contracts import ImageTextModel
from novelty_perception.progress import Progress
from novelty_perception.vectors import Scores
from novelty_perception.views import View


@dataclass(frozen=True)
class SecondLookConfig:
    boxes: int = 8  # in a frame
    hopeless: float = -4.0  # logit below which a second look is not worth its time
    same_box: float = 0.5  # IoU from which two boxes share one


CONFIG = SecondLookConfig()


def look_again(model: ImageTextModel, image: NDArray[np.uint8], found: Candidates, logits: Scores,
               progress: Progress) -> Candidates:
    """`found`, with a second look for the boxes with the best `logits` (k,)."""
    best = suppress(found.boxes, logits, CONFIG.same_box, CONFIG.boxes)
    best, views = best[logits[best] >= CONFIG.hopeless], list(found.views)
    for done, row in enumerate(best):
        progress.step('looking again', done, len(best))
        look, = model.embed_pictures([cut(image, picture_around(found.boxes[row], whole_frame(image)[0]))])
        for other in [row, *_sharing(found, views, row)]:
            views[other] = replace(views[other], second_look=look)
    return replace(found, views=views)


def _sharing(found: Candidates, views: Sequence[View], row: int) -> list[int]:
    """Or else a twin of a box that the second look refutes would be reported in its place."""
    near = iou(found.boxes[[row]], found.boxes)[0] > CONFIG.same_box
    return [other for other, view in enumerate(views) if near[other] and view.second_look is None]
