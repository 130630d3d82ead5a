"""Fisher vectors of any box of an image, on a spatial pyramid (Coppi et al.), and a sketch that shortens them."""

import hashlib
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from novelty_perception.vectors import Vectors, unit

SKETCH_LENGTH = 4096
_LEAST_POSTERIOR = 1e-3  # of the likeliest Gaussian's; a descriptor then belongs to a few, and pooling is sparse

# The cuts of all the pyramid's levels make 4 x 2 tiles, and each of its eight cells is a sum of tiles.
_ROW_CUTS = np.array([1 / 3, 1 / 2, 2 / 3])
_PYRAMID = np.array([np.outer(rows, columns).ravel() for rows, columns in [
    ([1, 1, 1, 1], [1, 1]),
    ([1, 1, 0, 0], [1, 0]), ([1, 1, 0, 0], [0, 1]), ([0, 0, 1, 1], [1, 0]), ([0, 0, 1, 1], [0, 1]),
    ([1, 0, 0, 0], [1, 1]), ([0, 1, 1, 0], [1, 1]), ([0, 0, 0, 1], [1, 1])]], np.float32)


@dataclass(frozen=True)
class Vocabulary:
    """A PCA from 128 to d numbers, and a mixture of K diagonal Gaussians on its output."""

    pca_mean: Vectors  # (128,)
    pca_axes: Vectors  # (128, d)
    priors: NDArray[np.float32]  # (K,)
    means: Vectors  # (K, d)
    variances: Vectors  # (K, d)


class FisherEncoder:
    """One image's descriptors, assigned to the Gaussians once and then pooled over any number of boxes."""

    def __init__(self, vocabulary: Vocabulary, descriptors: Vectors, centres: NDArray[np.float32]) -> None:
        """`centres` (n, 2) are x, y in the unit of the boxes."""
        self._vocabulary, self._centres = vocabulary, centres
        reduced = (descriptors - vocabulary.pca_mean) @ vocabulary.pca_axes
        self._powers = np.hstack([np.ones((len(reduced), 1), np.float32), reduced, reduced**2])
        self._descriptor, self._gaussian, self._posterior = _posteriors(vocabulary, self._powers)

    def gradients(self, box: NDArray[np.float32]) -> NDArray[np.float32]:
        """Coppi et al.'s equations 2 and 3, (8, 2, K, d): by mean and by deviation, in each cell of the pyramid.

        The cells are the box, its quarters in reading order, and three bands from the top. An empty one is zero.
        """
        priors, means, variances = self._vocabulary.priors, self._vocabulary.means, self._vocabulary.variances
        x, y = ((self._centres - box[:2]) / np.maximum(box[2:] - box[:2], 1e-9)).T
        inside = ((x >= 0) & (x < 1) & (y >= 0) & (y < 1))[self._descriptor]
        tile = 2 * np.searchsorted(_ROW_CUTS, y, side='right') + (x >= 0.5)
        members, tiles = self._descriptor[inside], _PYRAMID.shape[1]
        pooling = coo_array((self._posterior[inside], (tile[members] * len(priors) + self._gaussian[inside], members)),
                            shape=(tiles * len(priors), len(self._powers)))
        sums = (_PYRAMID @ (pooling.tocsr() @ self._powers).reshape(tiles, -1)).reshape(len(_PYRAMID), len(priors), -1)
        mass, first, second = np.split(sums, [1, 1 + means.shape[1]], axis=2)
        by_mean = first - mass * means
        by_deviation = (second - means * (first + by_mean)) / variances - mass
        scale = 1 / (np.maximum(mass.sum(axis=1, keepdims=True), 1) * np.sqrt(priors)[:, None])
        return np.stack([by_mean * scale / np.sqrt(variances), by_deviation * (scale * np.float32(0.5**0.5))], axis=1)

    def vector(self, box: NDArray[np.float32]) -> Vectors:
        """(8 * 2 * K * d,): the Hellinger map of `gradients`, with all cells of equal length and the whole of one."""
        gradients = self.gradients(box).reshape(len(_PYRAMID), -1)
        return unit(unit(np.copysign(np.sqrt(np.abs(gradients)), gradients)).ravel())


def sketch(vector: Vectors) -> Vectors:
    """A count sketch of a vector whose length is a multiple of SKETCH_LENGTH.

    Inner products of unit vectors are kept without bias, with a standard error of 1 / sqrt(SKETCH_LENGTH).
    """
    return np.einsum('ij,ij->j', vector.reshape(-1, SKETCH_LENGTH), _signs(len(vector)).reshape(-1, SKETCH_LENGTH))


@cache
def _signs(count: int) -> NDArray[np.float32]:
    """From a hash, because NumPy's generators may change between versions and stored sketches must not."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b'fisher sketch').digest(count // 8), np.uint8))
    return 2 * bits.astype(np.float32) - 1


def _posteriors(vocabulary: Vocabulary,
                powers: Vectors) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """Descriptor, Gaussian and posterior of each pair that matters, given the rows (1, x, x squared)."""
    means, variances = vocabulary.means, vocabulary.variances
    constant = np.log(vocabulary.priors) - 0.5 * (np.log(variances) + means**2 / variances).sum(axis=1)
    logs = powers @ np.hstack([constant[:, None], means / variances, -0.5 / variances]).T
    best = logs.max(axis=1)
    pairs = np.flatnonzero(logs >= (best + np.float32(np.log(_LEAST_POSTERIOR)))[:, None])
    descriptor, gaussian = np.divmod(pairs, len(means))
    odds = np.exp(logs.ravel()[pairs] - best[descriptor])
    return descriptor, gaussian, (odds / np.bincount(descriptor, odds)[descriptor]).astype(np.float32)
