"""Where an SVM's boundary belongs.

With strong features an SVM's own zero lies far from its category, halfway to the negatives, so every new sibling is
accepted and Unknown never occurs. Here a child accepts what is as near to it as its own held-out examples are, and a
parent accepts what stands well out of the background. Only training data is used.
"""

from dataclasses import dataclass

import numpy as np

from novelty_perception.recognition.svm import LinearSvm
from novelty_perception.vectors import Scores

# A child gives up a share of its own held-out examples. Known siblings stand in for new ones: the nearer they come
# (as evidence, 1 being a typical example), the more it gives up.
_SIBLING_NEARNESS = (0.1, 0.3)
_GIVEN_UP = (0.11, 0.18)  # the most is what the goal of 82% Known leaves
_MOST_TRUE_FILTERED = 0.05  # the false-image filter takes some true examples too, which are given up already
_PRIOR_THRESHOLD = 0.62  # of the expected score, where there are too few examples to tell
# Few photos mostly show the very thing in its very place, and lend some likeness to all that stands there. So a match
# must be this much closer than that of a photo with the mean of very many.
_PRIOR_TYPICAL = 1.25
_PRIOR_EXAMPLES = 3.0  # how many examples the priors are worth
_BACKGROUND_SIGMAS = 4.0


@dataclass(frozen=True)
class Scale:
    """Landmarks on one SVM's scores."""

    floor: float  # the background's median
    threshold: float
    typical: float  # the median of held-out examples

    @property
    def span(self) -> float:
        return max(self.typical - self.floor, 1e-3)


def child_scale(svm: LinearSvm, background: Scores, sibling: float | None, views: float, filtered: float,
                kinship: float) -> Scale:
    """`sibling` is how high the nearest sibling's examples score; `views` counts the child's distinct examples."""
    floor = float(np.median(background))
    held_out = svm.positives - floor
    expected = kinship / np.sqrt(kinship + (1 - kinship) / views)  # a new photo's cosine with the mean of this many
    threshold, typical = _PRIOR_THRESHOLD * expected, _PRIOR_TYPICAL * np.sqrt(kinship)
    if len(held_out):
        trust = (views - 1)**2 / ((views - 1)**2 + _PRIOR_EXAMPLES**2)
        typical += trust * (float(np.median(held_out)) - typical)
        given_up = _GIVEN_UP[0] if sibling is None else np.interp(
            (sibling - floor) / max(typical, 1e-3), _SIBLING_NEARNESS, _GIVEN_UP)
        given_up -= min(filtered, _MOST_TRUE_FILTERED)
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


def with_sensitivity(scale: Scale, sensitivity: float) -> Scale:
    """0 moves the threshold halfway to the background, 0.5 leaves it, and 1 raises it to the typical example."""
    stops = [(scale.floor + scale.threshold) / 2, scale.threshold, max(scale.typical, scale.threshold)]
    return Scale(scale.floor, float(np.interp(sensitivity, [0, 0.5, 1], stops)), scale.typical)


def _above_chance(background: Scores, typical: float) -> float:
    """How far above its median the background reaches by chance, but no more than halfway to a typical example.

    The spread is read off the lower half, because some background images do show the very thing that was taught.
    """
    one_sigma_below, median = np.quantile(background, [0.16, 0.5])
    return min(float(_BACKGROUND_SIGMAS * (median - one_sigma_below)), typical / 2)
