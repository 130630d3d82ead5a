"""Votes at scattered places as a picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

_CELLS = 96  # along each side


def painted(votes: NDArray[np.float32], centres: NDArray[np.float32], height: int, width: int) -> NDArray[np.float32]:
    """The local mean (height, width) of n votes at `centres` (n, 2), which are fractions; 0 far from any."""
    sigma = 0.5 * _CELLS / np.sqrt(max(len(votes), 100))  # half the usual gap between two centres
    edges = np.linspace(0, 1, _CELLS + 1)
    total, count = (cv2.GaussianBlur(np.histogram2d(centres[:, 1], centres[:, 0], edges, weights=weights)[0],
                                     (0, 0), sigma) for weights in (votes, np.ones_like(votes)))
    return cv2.resize(total / np.maximum(count, 1e-3), (width, height)).astype(np.float32)
