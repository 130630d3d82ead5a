"""SigLIP 2, whose embeddings the head learns to give."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, pixel_scale
from novelty_perception.detection.crops import picture_around
from novelty_perception.detection.reader import cut, whole_frame
from novelty_perception.models.siglip2 import Siglip2
from novelty_perception.models.weights import SIGLIP2, SIGLIP2_TOKENIZER
from novelty_perception.vectors import Vectors


@cache
def siglip2() -> Siglip2:
    return Siglip2(SIGLIP2.fetched(), SIGLIP2_TOKENIZER.fetched())


def embed_boxes(image: NDArray[np.uint8], boxes: Boxes) -> Vectors:
    """Unit embeddings (k, 768) of boxes, as fractions, cut as the product cuts its pictures."""
    frame = whole_frame(image)[0]
    pictures = [cut(image, picture_around(box, frame)) for box in boxes * pixel_scale(image.shape)]
    return siglip2().embed_pictures(pictures, 1)
