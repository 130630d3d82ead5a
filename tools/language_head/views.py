"""Our own readings of an image. One teacher embedding serves its box in every view."""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.data import digest
from novelty_perception.boxes import WHOLE_IMAGE, Boxes, areas, pixel_scale
from novelty_perception.models.contracts import PHOTO_PATCHES, Backend, Features
from novelty_perception.models.loading import load_backend
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings
from tools.box_head.sources import read

_FRAME_PATCHES = 450
_OTHER_PATCHES = (300, 850)
_CROP_PATCHES = (150, 256)
_CROP_MARGIN = (0.05, 0.5)  # of the box, on each side
_JITTER = 0.08  # of the box, for each side
_COPIES = 3  # of each box in each view; the first is exact


@dataclass(frozen=True)
class Readings:
    """n embeddings from one view."""

    boxes: NDArray[np.intp]  # (n,): which of the image's boxes each shows
    embeddings: NDArray[np.float16]  # (n, D)


@cache
def backend() -> Backend:
    return load_backend(Settings(), Progress())


def random_for(key: str, view: int = 0) -> np.random.Generator:
    return np.random.default_rng([int(digest(key.encode()), 16), view])


@lru_cache(maxsize=1)  # choosing the boxes and the first view share this pass
def plain_features(key: str) -> Features:
    return backend().describe(read(key), PHOTO_PATCHES if _is_photo(key) else _FRAME_PATCHES, 1)


def read_view(key: str, boxes: Boxes, view: int) -> Readings:
    """View 0 is the plain image. Odd ones are mirrored and degraded, and the other even ones close in on one box."""
    random, shown = random_for(key, view), np.arange(len(boxes))
    if view == 0:
        features = plain_features(key)
    elif view % 2:
        patches = random.uniform(*np.log(_CROP_PATCHES if _is_photo(key) else _OTHER_PATCHES))
        features = backend().describe(_degraded(read(key)[:, ::-1], random), round(np.exp(patches)), 1)
        boxes = np.abs(np.array([1, 0, 1, 0], np.float32) - boxes[:, [2, 1, 0, 3]])
    else:
        shown = random.integers(len(boxes), size=1)
        crop, boxes = _close_up(read(key), boxes[shown], random)
        features = backend().describe(crop, int(random.integers(*_CROP_PATCHES)), 1)
    sizes = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    copies = [boxes, *(boxes + sizes * random.uniform(-_JITTER, _JITTER, boxes.shape) for _ in range(_COPIES - 1))]
    if view and areas(boxes).min() == 1:  # a photo of one thing: the thing's own box means the same
        copies[-1] = np.vstack([features.propose(1)[0], WHOLE_IMAGE])[:1]
    regions = features.regions(np.vstack(copies).clip(0, 1).astype(np.float32))
    return Readings(np.tile(shown, _COPIES), regions.embeddings.astype(np.float16))


def _is_photo(key: str) -> bool:
    return key.startswith(('photos/', 'web/', 'background/'))


def _degraded(image: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    """As a robot's camera might give it: dimmer, tinted, softer, noisier and compressed."""
    soft = cv2.GaussianBlur(np.ascontiguousarray(image), (0, 0), random.uniform(0.2, 1.3))
    lit = soft * (random.uniform(0.55, 1.15) * random.uniform(0.9, 1.1, 3)).astype(np.float32)
    noisy = (lit + random.uniform(0, 5) * random.standard_normal(lit.shape, np.float32)).clip(0, 255).astype(np.uint8)
    quality = int(random.integers(40, 95))
    return cv2.imdecode(cv2.imencode('.jpg', noisy, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def _close_up(image: NDArray[np.uint8], box: Boxes, random: np.random.Generator) -> tuple[NDArray[np.uint8], Boxes]:
    """The surroundings of one box (1, 4), and the box as fractions of them."""
    scale = pixel_scale(image.shape)
    pixels = box[0] * scale
    margin = np.tile(pixels[2:] - pixels[:2], 2) * random.uniform(*_CROP_MARGIN, 4) + 1
    x0, y0, x1, y1 = (pixels + margin * [-1, -1, 1, 1]).round().clip(0, scale).astype(int)
    crop = image[y0:y1, x0:x1]
    return crop, ((pixels - [x0, y0, x0, y0]) / pixel_scale(crop.shape))[None].astype(np.float32)
