"""One linear SVM on unit embeddings, with the held-out scores that its threshold is set from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.svm import SVC, OneClassSVM

from novelty_perception.vectors import Vectors

COSTS = (3.0, 30.0, 300.0, 3000.0)  # the total cost of each side, shared among its examples
_GOOD_ENOUGH = 0.98  # held-out AUC that ends the search
_WORTH_A_HIGHER_COST = 0.01  # in AUC. A lower cost stays nearer the class mean, which is what tells novelty
_OUTLIER_SHARE = 0.15  # nu of the one-class SVM


@dataclass(frozen=True, eq=False)
class Machine:
    """Its score for an embedding is the cosine with `direction`."""

    direction: Vectors  # (D,), unit length
    boundary: float  # the score at the SVM's own zero
    positives: NDArray[np.float32]  # each positive example's score had it been left out; none if there is only one
    negatives: NDArray[np.float32]  # the same for the negative examples


def fit_binary(positives: Vectors, negatives: Vectors, costs: tuple[float, ...] = COSTS) -> Machine:
    """An SVM whose two sides weigh the same, with its cost chosen by leave-one-out cross-validation."""
    examples = np.vstack([positives, negatives])
    is_positive = np.arange(len(examples)) < len(positives)
    kernel = (examples @ examples.T).astype(np.float64)
    balance = np.where(is_positive, 1 / len(positives), 1 / len(negatives))
    tried: list[tuple[float, Machine]] = []
    for cost in costs:
        svm = SVC(kernel='precomputed', C=cost, shrinking=False).fit(kernel, is_positive, sample_weight=balance)
        machine = _machine(svm, examples, is_positive)
        tried.append((_separation(machine), machine))
        if tried[-1][0] >= _GOOD_ENOUGH:
            break
    best = max(separation for separation, _ in tried)
    return next(machine for separation, machine in tried if separation >= best - _WORTH_A_HIGHER_COST)


def fit_one_class(positives: Vectors) -> Machine:
    """On unit vectors, this hyperplane is the smallest sphere that holds most of the examples."""
    svm = OneClassSVM(kernel='precomputed', nu=_OUTLIER_SHARE).fit((positives @ positives.T).astype(np.float64))
    return _machine(svm, positives, np.ones(len(positives), bool))


def _machine(svm: SVC | OneClassSVM, examples: Vectors, is_positive: NDArray[np.bool_]) -> Machine:
    pull = np.zeros(len(examples), np.float32)
    pull[svm.support_] = svm.dual_coef_[0]
    normal = pull @ examples
    length = max(float(np.linalg.norm(normal)), 1e-9)
    positives, negatives = (_left_out_scores(normal, examples[side], pull[side])
                            for side in (is_positive, ~is_positive))
    return Machine(normal / length, float(-svm.intercept_[0] / length), positives, negatives)


def _left_out_scores(normal: Vectors, side: Vectors, pull: NDArray[np.float32]) -> NDArray[np.float32]:
    """Without refitting: an example's pull on the normal is handed to the rest of its side, in proportion."""
    if len(side) < 2:
        return np.zeros(0, np.float32)
    own = pull @ side
    others = 1 - pull / (pull.sum() or 1)
    normals = normal - own + (own - pull[:, None] * side) / np.maximum(others, 1e-3)[:, None]
    return np.einsum('ij,ij->i', normals, side) / np.maximum(np.linalg.norm(normals, axis=1), 1e-9)


def _separation(machine: Machine) -> float:
    """The area under the ROC curve of the held-out scores; perfect where there is nothing to hold out."""
    count, against = len(machine.positives), len(machine.negatives)
    if not count or not against:
        return 1.0
    ranks = rankdata(np.concatenate([machine.positives, machine.negatives]))
    return float((ranks[:count].sum() - count * (count + 1) / 2) / (count * against))
