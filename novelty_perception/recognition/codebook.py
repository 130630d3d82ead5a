"""One category's visual words, each with a radius outside which a descriptor counts for nothing (Tanaka et al.)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.vectors import Vectors, distances


@dataclass(frozen=True, eq=False)
class Codebook:
    """A region's *share* is the weighted part of its descriptors that some word accepts."""

    words: Vectors  # (k, d)
    radii: NDArray[np.float32]  # (k,)
    chance: float  # the mean share of background images
    threshold: float  # the share from which the answer to "Is this it?" is yes
    typical: float  # the median share of held-out examples

    def reach(self, descriptors: Vectors) -> NDArray[np.float32]:
        """Each descriptor's distance to its nearest word, (n,), in that word's radii: accepted up to 1."""
        return (distances(descriptors, self.words) / self.radii).min(axis=1)

    def votes(self, descriptors: Vectors) -> NDArray[np.float32]:
        """1 for each accepted descriptor and 0 for each rejected one, (n,). On a frame's grid, the vote map."""
        return (self.reach(descriptors) <= 1).astype(np.float32)

    def evidence(self, shares: NDArray[np.float32]) -> NDArray[np.float32]:
        """Shares on a scale that compares across categories: 0 for the background, 1 for a typical example."""
        return (shares - self.chance) / (self.typical - self.chance)

    def score(self, share: float) -> float:
        """From 0 to 1, with 0.5 at the threshold."""
        return float(np.interp(share, [0, self.threshold, 1], [0, 0.5, 1]))
