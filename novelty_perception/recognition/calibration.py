"""Where a machine's boundary belongs.

With strong features an SVM's own zero lies far from its category, halfway to the negatives, so every new sibling is
accepted and Unknown never occurs. Here a child accepts what is as near to it as its own held-out examples are, and a
parent accepts what stands well out of the background. Only training data is used.
"""

from dataclasses import dataclass

import numpy as np

from novelty_perception.recognition.machine import Machine
from novelty_perception.vectors import Vectors

_REJECTED_EXAMPLES = 0.14  # the share of its own held-out examples that a child gives up at sensitivity 0.5
_TIGHTEST = 0.9  # of the typical score: near-identical examples must not make every other view Unknown
_PRIOR_THRESHOLD = 0.62  # of the typical score, where there are too few examples to tell
_PRIOR_EXAMPLES = 3.0  # how many examples the priors are worth
_PARENT_SIGMAS = 3.3


@dataclass(frozen=True)
class Scale:
    """Landmarks on one machine's scores."""

    floor: float  # the background's median
    threshold: float
    typical: float  # the median of held-out examples

    @property
    def span(self) -> float:
        return max(self.typical - self.floor, 1e-3)


def child_scale(machine: Machine, examples: int, background: Vectors, kinship: float, sensitivity: float) -> Scale:
    floor = float(np.median(background @ machine.direction))
    held_out = machine.positives - floor
    # The cosine that a new photo is expected to have with the mean of this many.
    expected = kinship / np.sqrt(kinship + (1 - kinship) / examples)
    typical, threshold = expected, _PRIOR_THRESHOLD * expected
    if len(held_out):
        trust = len(held_out)**2 / (len(held_out)**2 + _PRIOR_EXAMPLES**2)
        median = float(np.median(held_out))
        typical += trust * (median - typical)
        threshold += trust * (min(float(np.quantile(held_out, _REJECTED_EXAMPLES)), _TIGHTEST * median) - threshold)
    # Sensitivity 0 halves the threshold, and 1 raises it to the typical example.
    threshold = np.interp(sensitivity, [0, 0.5, 1], [threshold / 2, threshold, typical])
    return Scale(floor, floor + max(float(threshold), _noise(machine, background)), floor + typical)


def parent_scale(machine: Machine, background: Vectors) -> Scale:
    floor = float(np.median(background @ machine.direction))
    threshold = floor + _noise(machine, background)
    typical = float(np.median(machine.positives)) if len(machine.positives) else 1.0
    return Scale(floor, min(threshold, (floor + typical) / 2), typical)


def paper_scale(machine: Machine, whitened: bool) -> Scale:
    """The SVM's own zero; or Coppi et al.'s equation 1, cut at 0.5, between the mean wrong and right scores."""
    right = float(machine.positives.mean()) if len(machine.positives) else 1.0
    wrong = float(machine.negatives.mean()) if len(machine.negatives) else 0.0
    return Scale(wrong, (wrong + right) / 2 if whitened else machine.boundary, right)


def _noise(machine: Machine, background: Vectors) -> float:
    """How far above its median the background reaches by chance.

    The spread is read off low quantiles, because some background images do show the very thing that was taught.
    """
    median, one_sigma = np.quantile(background @ machine.direction, [0.5, 0.84])
    return float(_PARENT_SIGMAS * (one_sigma - median))
