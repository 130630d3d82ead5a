"""Logistic regression on named terms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from novelty_perception.recognition.decision import Terms, Weights

_PENALTY = 0.05  # on the square of each weight but the bias


@dataclass(frozen=True)
class Cases:
    terms: Terms  # each (n,)
    truth: NDArray[np.bool_]  # (n,)
    weight: float = 1.0  # of each
    offsets: NDArray[np.float64] | float = 0.0  # logits that are given

    @classmethod
    def of(cls, terms: Terms, chosen: NDArray[np.bool_], truth: NDArray[np.bool_] | bool,
           weight: float = 1.0) -> 'Cases':
        """The `chosen` cells of arrays that broadcast to its shape."""
        return cls({name: np.broadcast_to(term, chosen.shape)[chosen] for name, term in terms.items()},
                   np.broadcast_to(truth, chosen.shape)[chosen], weight)


def logistic(cases: Sequence[Cases], *, has_bias: bool = True, at_most: float | None = None) -> Weights:
    names = list(cases[0].terms)
    table = np.vstack([np.column_stack([*map(one.terms.get, names), np.full(len(one.truth), has_bias)])
                       for one in cases]).astype(np.float64)
    truth, shares, offsets = (np.concatenate([np.broadcast_to(getattr(one, key), one.truth.shape) for one in cases])
                              for key in ('truth', 'weight', 'offsets'))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, penalised = table @ weights + offsets, np.r_[weights[:-1], 0]
        return (shares @ (np.logaddexp(0, logits) - truth * logits) + _PENALTY * penalised @ penalised,
                (shares * (expit(logits) - truth)) @ table + 2 * _PENALTY * penalised)

    return named(names, minimize(loss, np.zeros(len(names) + 1), jac=True,
                                 bounds=[(None, at_most)] * len(names) + [(None, None)]).x)


def named(names: Sequence[str], weights: np.ndarray) -> Weights:
    """The last is the bias."""
    return dict(zip([*names, 'bias'], weights.round(4).tolist(), strict=True))
