"""The colours of the thing in a box. DINOv2 hardly sees them, and they are what parts my mug from yours."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from novelty_perception.boxes import Boxes, cell_centres
from novelty_perception.vectors import Scores, Vectors, unit
from novelty_perception.views import COLOUR_BINS

# Stored views and categories hold these bins, so they never change.
_CHROMA_EDGES = np.array([-25, -12, -4, 4, 12, 25, 45]) + 128  # of CIELAB's a and b, as OpenCV scales them
_SHAPE = (8, 8, 4)  # a, b and lightness


@dataclass(frozen=True)
class ColourConfig:
    samples: int = 5  # along each side of a patch
    blur: float = 0.6  # bins, so that a change of light moves a colour gradually
    surround: tuple[float, float] = (0.5, 2.0)  # patches outside a box, between which its setting is read


CONFIG = ColourConfig()
_SAMPLES = cell_centres(CONFIG.samples, CONFIG.samples) - np.float32(0.5)


def colours_of(pixels: NDArray[np.uint8], centres: Scores, boxes: Boxes, masks: Scores) -> Vectors:
    """(k, COLOUR_BINS): root histograms at unit length, so that a product is a Bhattacharyya coefficient.

    `masks` (k, n) weigh the patches at `centres` (n, 2). Those and `boxes` are fractions of the BGR `pixels`. A grey
    camera's image gives rows of zeros.
    """
    sparse = pixels[::7, ::7]
    if not len(centres) or (sparse == sparse[..., :1]).all():
        return np.zeros((len(boxes), COLOUR_BINS), np.float32)
    size = np.array(pixels.shape[1::-1])
    patch = (np.sqrt(size.prod() / len(centres)) / size).astype(np.float32)  # its sides, as fractions
    patches = _patch_histograms(pixels, centres, patch)
    near, far = (((centres >= boxes[:, None, :2] - gap * patch) & (centres <= boxes[:, None, 2:] + gap * patch))
                 .all(axis=2) for gap in CONFIG.surround)
    ring = (far & ~near).astype(np.float32)
    own, setting = masks @ patches, ring @ patches / ring.sum(axis=1, keepdims=True).clip(1)
    # Patches on the outline also hold the table, so a colour counts by how much more of it lies inside than around.
    return unit(np.sqrt(own**2 / (own + setting + np.float32(1e-9)) @ _blur()))


def _patch_histograms(pixels: NDArray[np.uint8], centres: Scores, patch: Scores) -> Vectors:
    """(n, COLOUR_BINS), each summing to 1."""
    size = np.ceil(CONFIG.samples / patch).astype(int)
    double = cv2.resize(pixels, (2 * size).tolist())  # a whole factor keeps the area filter on its fast path
    lab = cv2.cvtColor(cv2.resize(double, size.tolist(), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2LAB)
    x, y = ((centres[:, None] + _SAMPLES * patch) * size).astype(int).clip(0, size - 1).transpose(2, 0, 1)
    lightness, a, b = lab[y, x].transpose(2, 0, 1)
    chroma = np.digitize(np.arange(256), _CHROMA_EDGES)
    bins = np.ravel_multi_index((chroma[a], chroma[b], lightness // (256 // _SHAPE[2])), _SHAPE)
    cells = bins + COLOUR_BINS * np.arange(len(centres))[:, None]
    counts = np.bincount(cells.ravel(), minlength=COLOUR_BINS * len(centres))
    return counts.reshape(-1, COLOUR_BINS).astype(np.float32) / np.float32(len(_SAMPLES))


@cache
def _blur() -> Vectors:
    each = np.eye(COLOUR_BINS, dtype=np.float32).reshape(COLOUR_BINS, *_SHAPE)
    return gaussian_filter(each, (0, *[CONFIG.blur] * 3), mode='nearest').reshape(COLOUR_BINS, COLOUR_BINS)
