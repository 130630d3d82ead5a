"""Small operations on rows of vectors."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Vectors = NDArray[np.float32]
Scores = NDArray[np.float32]


def unit(vectors: Vectors) -> Vectors:
    """Each row scaled to length one; a row of zeros stays as it is."""
    return vectors / np.maximum(np.sqrt(np.einsum('...i,...i', vectors, vectors))[..., None], np.float32(1e-12))


def spread_evenly(count: int, most: int) -> NDArray[np.intp]:
    """Indices of at most `most` of `count` items, at even steps."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def squash(margin: NDArray[np.float32]) -> NDArray[np.float32]:
    """The logistic function: a margin to a score from 0 to 1, with 0.5 at the boundary."""
    return expit(margin)
