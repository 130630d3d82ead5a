"""Where an SVM's boundary belongs.

With strong features an SVM's own zero lies far from its category, halfway to the negatives, so every new sibling is
accepted and Unknown never occurs. Here a child accepts what is as near to it as its own held-out examples are, and a
parent accepts what stands well out of the background. Only training data is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from novelty_perception.recognition.svm import LinearSvm
from novelty_perception.vectors import Scores


@dataclass(frozen=True)
class CalibrationConfig:
    # A child gives up a share of its own held-out examples. Known siblings stand in for new ones: the nearer they
    # come, the more it gives up. The most is what the goal of 82% Known leaves.
    given_up: tuple[float, float] = (0.11, 0.18)  # shares of its examples
    sibling_nearness: tuple[float, float] = (0.1, 0.3)  # evidence at which those shares hold
    sibling_quantile: float = 0.9  # of a sibling's examples, which says how near it comes
    most_true_filtered: float = 0.05  # share of the examples: true ones that the filter has given up already
    prior_threshold: float = 0.62  # share of the expected score, where there are too few examples to tell
    # Few photos mostly show the very thing in its very place, and lend some likeness to all that stands there.
    prior_typical: float = 1.25  # times the cosine of a photo with the mean of very many
    prior_examples: float = 3.0  # examples that the priors are worth
    background_sigmas: float = 4.0  # standard deviations that the background reaches by chance


CONFIG = CalibrationConfig()


@dataclass(frozen=True)
class Scale:
    """Landmarks on one SVM's scores."""

    floor: float  # the background's median
    threshold: float
    typical: float  # the median of held-out examples

    @property
    def span(self) -> float:
        return max(self.typical - self.floor, 1e-3)

    def shift(self, sensitivity: float) -> float:
        """How far the threshold moves: at 0 halfway to the background, at 0.5 not at all, at 1 to a typical example."""
        stops = [(self.floor - self.threshold) / 2, 0, max(self.typical - self.threshold, 0)]
        return float(np.interp(sensitivity, [0, 0.5, 1], stops))


def child_scale(svm: LinearSvm, background: Scores, siblings: Sequence[Scores], views: float, filtered: float,
                kinship: float) -> Scale:
    """`siblings` has the scores of each sibling's examples; `views` counts the child's distinct examples."""
    floor = float(np.median(background))
    held_out = svm.positives - floor
    expected = kinship / np.sqrt(kinship + (1 - kinship) / views)  # a new photo's cosine with the mean of this many
    threshold, typical = CONFIG.prior_threshold * expected, CONFIG.prior_typical * np.sqrt(kinship)
    if len(held_out):
        trust = (views - 1)**2 / ((views - 1)**2 + CONFIG.prior_examples**2)
        typical += trust * (float(np.median(held_out)) - typical)
        nearest = max((np.quantile(scores, CONFIG.sibling_quantile) for scores in siblings), default=floor)
        given_up = np.interp((nearest - floor) / max(typical, 1e-3), CONFIG.sibling_nearness, CONFIG.given_up)
        given_up -= min(filtered, CONFIG.most_true_filtered)
        # Weibull's positions make that share hold for new photos too, however few the examples.
        threshold += trust * (float(np.quantile(held_out, given_up, method='weibull')) - threshold)
    return Scale(floor, floor + max(threshold, _above_chance(background, typical)), floor + typical)


def parent_scale(svm: LinearSvm, background: Scores) -> Scale:
    floor = float(np.median(background))
    typical = float(np.median(svm.positives)) if len(svm.positives) else 1.0
    return Scale(floor, floor + _above_chance(background, typical - floor), typical)


def paper_scale(svm: LinearSvm, whitened: bool) -> Scale:
    """The SVM's own zero; or Coppi et al.'s equation 1, cut at 0.5, between the mean wrong and right scores."""
    right = float(svm.positives.mean()) if len(svm.positives) else 1.0
    wrong = float(svm.negatives.mean()) if len(svm.negatives) else 0.0
    return Scale(wrong, (wrong + right) / 2 if whitened else svm.boundary, right)


def _above_chance(background: Scores, typical: float) -> float:
    """How far above its median the background reaches by chance, but no more than halfway to a typical example.

    The spread is read off the lower half, because some background images do show the very thing that was taught.
    """
    one_sigma_below, median = np.quantile(background, [0.16, 0.5])
    return min(float(CONFIG.background_sigmas * (median - one_sigma_below)), typical / 2)
