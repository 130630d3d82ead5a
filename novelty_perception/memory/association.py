"""Whether two things are one object, as a fitted logit: by their place and looks, or by as much of that as is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from novelty_perception.boxes import Boxes, iou
from novelty_perception.memory import existence
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.measurements import Measurement
from novelty_perception.memory.weights import MapWeights
from novelty_perception.models.dinov2 import Dinov2
from novelty_perception.recognition.decision import Terms
from novelty_perception.space.observation import Vector
from novelty_perception.space.voxels import shared_volumes
from novelty_perception.vectors import Scores

MOST_SLIP = 1.2  # metres that the map may shift under the objects, as when a loop closes


@dataclass(frozen=True)
class Pairs:
    """Each of k things against each of n. Arrays are (k, n), or (k, n, 3) in metres; NaN where one has no place."""

    cosines: Scores
    offsets: NDArray[np.float64]  # from the column's centre to the row's
    sizes: tuple[NDArray[np.float64], NDArray[np.float64]]  # of the rows (k, 1, 3), and of the columns (1, n, 3)
    is_cut: NDArray[np.bool_]  # (k, 1): the row is only the part of a thing that lay in the frame

    @classmethod
    def of(cls, rows: Sequence[Measurement | Instance], columns: Sequence[Instance], kinship: float) -> 'Pairs':
        """For one row and one column or more. Cosines are put on the scale of the model that the weights are for."""
        first, second = (np.array([one.view.direction for one in side]) for side in (rows, columns))
        cosines = (first @ second.T).clip(0)**np.float32(np.log(Dinov2.kinship) / np.log(kinship))
        own, other = (np.array([(one.extent.centre, one.extent.size) if one.extent else np.full((2, 3), np.nan)
                                for one in side]) for side in (rows, columns))
        return cls(cosines, own[:, None, 0] - other[:, 0], (own[:, None, 1], other[None, :, 1]),
                   np.array([[isinstance(one, Measurement) and one.is_cut] for one in rows]))

    @property
    def are_placed(self) -> NDArray[np.bool_]:
        return np.isfinite(self.offsets[..., 0])

    def look_terms(self) -> Terms:
        own, other = (size.max(axis=2) + existence.CONFIG.drift for size in self.sizes)
        ratio = np.nan_to_num(np.log(own / other))
        return {'cosine': self.cosines, 'size ratio': np.where(self.is_cut, ratio.clip(0), np.abs(ratio))}

    def place_terms(self, shift: Vector | float = 0.0) -> Terms:
        """With the columns moved by `shift`."""
        own, other = (size + existence.CONFIG.drift for size in self.sizes)
        apart = self.offsets - shift
        shared = shared_volumes(apart, own, other)
        volumes = own.prod(axis=2), other.prod(axis=2)
        distance = np.linalg.norm(apart, axis=2) / (np.maximum(own.max(axis=2), other.max(axis=2))
                                                    + 2 * existence.CONFIG.drift)
        return self.look_terms() | {'overlap': np.sqrt(shared / (sum(volumes) - shared)), 'distance': distance,
                                    'part': self.is_cut * shared / volumes[0]}

    def image_terms(self, boxes: Boxes, expected: Boxes) -> Terms:
        """For the rows' `boxes` (k, 4), and those (n, 4) at which the columns are expected in the same image."""
        return {'cosine': self.cosines, 'overlap': np.sqrt(iou(boxes, expected))}

    def by_place(self, weights: MapWeights, shift: Vector | float = 0.0) -> Scores:
        return np.nan_to_num(weights.logits('same place', self.place_terms(shift)), nan=-np.inf)

    def by_looks(self, weights: MapWeights) -> Scores:
        """Wherever they are."""
        return weights.logits('same looks', self.look_terms())

    def by_image(self, weights: MapWeights, boxes: Boxes, expected: Boxes) -> Scores:
        return weights.logits('same box', self.image_terms(boxes, expected))


def assign(logits: Scores) -> dict[int, int]:
    """Rows to columns, each once, for the highest sum of logits. A pair below 0 is left apart."""
    return {int(row): int(column) for row, column in zip(*linear_sum_assignment(logits.clip(0), maximize=True),
                                                         strict=True) if logits[row, column] > 0}


def find_slip(pairs: Pairs, unshifted: Scores, weights: MapWeights) -> Vector | None:
    """The shift of the map that explains a keyframe over twice as well as no shift does, if there is one.

    It takes two objects, since one alone may be the twin of another. And it takes that margin, since in a row of twins
    a shift by one place explains just one more than no shift does.
    """
    looks = np.where(np.linalg.norm(pairs.offsets, axis=2) <= MOST_SLIP, pairs.by_looks(weights), -np.inf)

    def matched(logits: Scores) -> list[float]:
        return [logits[pair] for pair in assign(logits).items()]

    def after(shift: NDArray[np.float64]) -> list[float]:
        return matched(np.where(looks > 0, pairs.by_place(weights, shift), -np.inf))

    best, most = None, 2 * sum(matched(unshifted))
    if sum(after(pairs.offsets)) > most:  # or else not even a shift of its own for each pair would do
        likeliest = np.argsort(-looks, axis=None)[:min(2 * len(looks), (looks > 0).sum())]
        for shift in pairs.offsets.reshape(-1, 3)[likeliest]:
            if len(logits := after(shift)) > 1 and sum(logits) > most:
                best, most = shift, sum(logits)
    return best
