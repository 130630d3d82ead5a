"""One linear SVM on unit embeddings, with the held-out scores that its threshold is set from.

scikit-learn is imported where it is used: that takes half a second, and a process with cached SVMs never needs it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from novelty_perception.vectors import Vectors, unit


@dataclass(frozen=True)
class SvmConfig:
    costs: tuple[float, ...] = (3.0, 30.0, 300.0)  # the total cost of each side, shared among its examples
    folds: int = 3
    good_enough: float = 0.98  # held-out AUC that ends the search for a cost
    worth_a_higher_cost: float = 0.01  # AUC. A lower cost stays nearer the class mean, which is what tells novelty
    outlier_share: float = 0.15  # nu of the one-class SVM


CONFIG = SvmConfig()


@dataclass(frozen=True, eq=False)
class LinearSvm:
    """Its score for an embedding is the product with `direction`: a cosine, or on the scale of one."""

    direction: Vectors  # (D,)
    boundary: float  # the score at the SVM's own zero
    positives: NDArray[np.float32]  # each positive example's score when held out; none if there is only one
    negatives: NDArray[np.float32]  # the same for the negative examples

    @property
    def gap(self) -> float:
        return max(float(np.median(self.positives) - np.median(self.negatives)), 1e-3)

    def scaled_like(self, other: 'LinearSvm') -> 'LinearSvm':
        """A higher cost turns away from the class mean and so shrinks all cosines, yet SVMs are ranked by score."""
        gain = other.gap / self.gap
        return LinearSvm(self.direction * gain, self.boundary * gain, self.positives * gain, self.negatives * gain)


def fit_binary(positives: Vectors, negatives: Vectors, costs: tuple[float, ...] = CONFIG.costs) -> LinearSvm:
    """An SVM whose two sides weigh the same, with the lowest cost that cross-validation finds good."""
    from sklearn.svm import SVC

    examples = np.vstack([positives, negatives])
    is_positive = np.arange(len(examples)) < len(positives)
    kernel = (examples @ examples.T).astype(np.float64)

    def trained(cost: float, rows: NDArray[np.bool_]) -> tuple[NDArray[np.float32], float]:
        """Each example's weight in the normal, and the intercept."""
        sides = is_positive[rows]
        svm = SVC(kernel='precomputed', C=cost, shrinking=False).fit(
            kernel if rows.all() else kernel[rows][:, rows], sides,
            sample_weight=np.where(sides, 1 / sides.sum(), 1 / (~sides).sum()))
        dual_coef = np.zeros(len(examples), np.float32)
        dual_coef[np.flatnonzero(rows)[svm.support_]] = svm.dual_coef_[0]
        return dual_coef, float(svm.intercept_[0])

    def fitted(cost: float) -> LinearSvm:
        dual_coef, intercept = trained(cost, np.ones(len(examples), bool))
        normal = dual_coef @ examples
        own, others = (_left_out_scores(normal, examples[side], dual_coef[side])
                       for side in (is_positive, ~is_positive))
        boundary = -intercept / max(float(np.linalg.norm(normal)), 1e-9)
        if dual_coef[is_positive].sum() > 0.98 * cost:  # all lie within the margin, which leaves the intercept open
            boundary = float(own.mean() + others.mean()) / 2 if len(own) and len(others) else 0.25
        return LinearSvm(unit(normal), boundary, own, others)

    best = cheapest = fitted(costs[0])
    separation, folds = _separation(best.positives, best.negatives), np.arange(len(examples)) % CONFIG.folds
    for cost in costs[1:] if min(len(positives), len(negatives)) >= CONFIG.folds else ():
        if separation >= CONFIG.good_enough:
            break
        scores = np.zeros(len(examples), np.float32)
        for fold in range(CONFIG.folds):
            scores[folds == fold] = examples[folds == fold] @ unit(trained(cost, folds != fold)[0] @ examples)
        tried = _separation(scores[is_positive], scores[~is_positive])
        if tried >= separation + CONFIG.worth_a_higher_cost:
            separation = tried
            dearer = replace(fitted(cost), positives=scores[is_positive], negatives=scores[~is_positive])
            best = dearer.scaled_like(cheapest)
    return best


def fit_one_class(positives: Vectors) -> LinearSvm:
    """On unit vectors, this hyperplane is the smallest sphere that holds most of the examples.

    In many dimensions new examples fall outside far more often than nu says, so the radius is cross-validated.
    """
    from sklearn.svm import OneClassSVM

    kernel = (positives @ positives.T).astype(np.float64)
    svm = OneClassSVM(kernel='precomputed', nu=CONFIG.outlier_share).fit(kernel)
    dual_coef = np.zeros(len(positives), np.float32)
    dual_coef[svm.support_] = svm.dual_coef_[0]
    normal = dual_coef @ positives
    held_out = _left_out_scores(normal, positives, dual_coef)
    boundary = float(np.quantile(held_out, CONFIG.outlier_share)) if len(held_out) else 0.5
    return LinearSvm(unit(normal), boundary, held_out, np.zeros(0, np.float32))


def _left_out_scores(normal: Vectors, side: Vectors, dual_coef: NDArray[np.float32]) -> NDArray[np.float32]:
    """Leave-one-out without refitting: an example's coefficient is handed to the rest of its side, in proportion.

    This is exact at a low cost, where all examples weigh alike, and pessimistic at a high one.
    """
    if len(side) < 2:
        return np.zeros(0, np.float32)
    own = dual_coef @ side
    others = 1 - dual_coef / (dual_coef.sum() or 1)
    normals = normal - own + (own - dual_coef[:, None] * side) / np.maximum(others, 1e-3)[:, None]
    return np.einsum('ij,ij->i', unit(normals), side)


def _separation(positives: NDArray[np.float32], negatives: NDArray[np.float32]) -> float:
    """The area under the ROC curve; perfect where there was nothing to hold out."""
    from sklearn.metrics import roc_auc_score

    if not len(positives) or not len(negatives):
        return 1.0
    scores = np.r_[positives, negatives]
    return float(roc_auc_score(np.arange(len(scores)) < len(positives), scores))
