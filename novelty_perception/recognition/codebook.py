"""One category's visual words, each with a radius outside which a descriptor counts for nothing (Tanaka et al.)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.vectors import Vectors

_FADE = 0.25  # the outer part of a radius, over which a vote falls from 1 to 0


@dataclass(frozen=True, eq=False)
class Codebook:
    """A region's *share* is the weighted mean of its descriptors' votes."""

    words: Vectors  # (k, d)
    radii: NDArray[np.float32]  # (k,)
    chance: float  # the mean share of background images
    threshold: float  # the share from which the answer to "Is this it?" is yes
    typical: float  # the median share of held-out examples

    def reach(self, descriptors: Vectors) -> NDArray[np.float32]:
        """Each descriptor's distance to its nearest word, (n,), in that word's radii: accepted up to 1."""
        return reach_of(squared_distances(descriptors, self.words), self.radii)

    def votes(self, descriptors: Vectors) -> NDArray[np.float32]:
        """From 1 near a word to 0 for a rejected descriptor, (n,). On a frame's grid, the vote map."""
        return vote_of(self.reach(descriptors))

    def evidence(self, shares: NDArray[np.float32]) -> NDArray[np.float32]:
        """Shares on a scale that compares across categories: 0 for the background, 1 for a typical example."""
        return (shares - self.chance) / (self.typical - self.chance)

    def score(self, share: float) -> float:
        """From 0 to 1, with 0.5 at the threshold."""
        return float(np.interp(share, [0, self.threshold, 1], [0, 0.5, 1]))


def squared_distances(descriptors: Vectors, words: Vectors) -> NDArray[np.float32]:
    """Of every pair, (n, k). Rounding can leave one just below zero."""
    squares = descriptors @ (-2 * words.T)
    squares += np.einsum('ij,ij->i', words, words)
    squares += np.einsum('ij,ij->i', descriptors, descriptors)[:, None]
    return squares


def reach_of(squares: NDArray[np.float32], radii: NDArray[np.float32]) -> NDArray[np.float32]:
    """`Codebook.reach` from squared distances (n, k); infinite where there are no words."""
    return np.sqrt((squares / radii**2).min(axis=1, initial=np.inf).clip(0))


def vote_of(reach: NDArray[np.float32]) -> NDArray[np.float32]:
    """A look-alike's descriptors lie just inside the radius, and a plain count would give it full marks."""
    return ((1 - reach) / _FADE).clip(0, 1)
