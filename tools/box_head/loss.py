"""What the box head is trained to lower."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tools.box_head.labels import Labels
from tools.box_head.network import Prediction, iou, places

_SMALLEST = 0.35  # patches on a side; the tokens say nothing of a smaller thing
_NOWHERE = np.array([[-9, -9, -8, -8]], np.float32)  # stands in for the boxes of an empty picture


def loss(predicted: Prediction, labels: Sequence[Labels], rows: int, cols: int, left_out: Collection[str]) -> Tensor:
    """The mean over a batch. Things named in `left_out` count neither as things nor as background."""
    with torch.no_grad():
        cells = places(rows, cols, 2).T.contiguous()
        each = []
        for view, own in enumerate(labels):
            truth = (np.vstack([own.boxes, _NOWHERE]) - 0.5) * np.array([cols, rows, cols, rows], np.float32)
            seen = (truth[:, 2:] - truth[:, :2]).prod(axis=1) > _SMALLEST**2
            known = [torch.from_numpy(column[seen]) for column in (
                truth, np.append(own.scores, np.float32(0)), np.append(np.isin(own.names, list(left_out)), False))]
            each.append((*_guess_targets(predicted.guesses[view], cells, *known),
                         *_box_targets(predicted.proposals[view], predicted.boxes[view], *known)))
        aim, weight, quality, care, box_aim, box_weight, box_quality, box_care = map(
            torch.stack, zip(*each, strict=True))
    error = functional.binary_cross_entropy_with_logits(predicted.guess_logits, quality, reduction='none')
    focus = (predicted.guess_logits.detach().sigmoid() - quality).abs()
    first = (2 * weight * _misfit(predicted.guesses, aim) + error * focus * care).sum(1) / (weight.sum(1) + 4).sqrt()
    error = functional.binary_cross_entropy_with_logits(predicted.logits, box_quality, reduction='none')
    second = (2 * box_weight * _misfit(predicted.boxes, box_aim) + error * box_care).sum(1)
    return (first + 0.5 * second / (box_weight.sum(1) + 4).sqrt()).mean()


def _guess_targets(guesses: Tensor, cells: Tensor, truth: Tensor, trust: Tensor, hidden: Tensor) -> tuple[Tensor, ...]:
    """For each quarter patch: the box to aim at and its weight; the quality of its guess and the weight of that."""
    centre, half = (truth[:, :2] + truth[:, 2:]) / 2, (truth[:, 2:] - truth[:, :2]) / 2
    across, down = ((cells - centre[..., None]) / half.clamp(min=0.45)[..., None]).square().unbind(1)
    inside = torch.maximum(across, down) < 1
    overlap = iou(truth, guesses)
    # A cell belongs to the box that it is central in and already guesses best; small boxes beat what they lie on.
    fit = (-1.5 * (across + down).clamp(max=2)).exp() * inside * (0.15 + overlap)
    size = 2 * half.prod(1).sqrt()
    owner = (fit * ((0.05 + trust) / size.clamp(min=1))[:, None]).max(0)[1]
    weight = fit.gather(0, owner[None])[0]
    counted = ~inside[hidden].any(0) | ((weight > 0) & ~hidden[owner])
    mass = torch.zeros(len(truth)).index_add(0, owner, weight).clamp(min=0.3)
    # Large things would otherwise drown small ones, and those under a patch are mostly noise.
    weight *= counted * (trust * (size - 0.25).clamp(0.1, 1) * size.clamp(min=1)**0.4 / mass)[owner]
    quality = (_quality(overlap) * (trust * ~hidden)[:, None]).amax(0)
    return truth[owner], weight, quality, 0.015 * counted + weight


def _box_targets(proposals: Tensor, boxes: Tensor, truth: Tensor, trust: Tensor, hidden: Tensor) -> tuple[Tensor, ...]:
    """The same for the second stage's boxes."""
    overlap = iou(proposals, truth)
    owner = (overlap * (1 + trust)).argmax(1)
    near = overlap.gather(1, owner[:, None])[:, 0]
    counted = ~(hidden[owner] & (near > 0.1))
    weight = counted * (near > 0.35) * near**2
    weight *= (trust / torch.zeros(len(truth)).index_add(0, owner, weight).clamp(min=0.5))[owner]
    quality = (_quality(iou(boxes, truth)) * trust * ~hidden).amax(1)
    # A box far from every label may be a thing that the teachers missed, so it is held less firmly to be nothing.
    return truth[owner], weight, quality, counted * (0.4 + 0.6 * (near > 0.1))


def _quality(overlap: Tensor) -> Tensor:
    return ((overlap - 0.3) / 0.55).clamp(0, 1)


def _misfit(first: Tensor, second: Tensor) -> Tensor:
    """One minus the generalised IoU of each box with its partner."""
    def area(low: Tensor, high: Tensor) -> Tensor:
        width, height = (high - low).clamp(min=0).unbind(1)
        return width * height

    (low_a, high_a), (low_b, high_b) = (boxes.transpose(1, 2).contiguous().chunk(2, dim=1) for boxes in (first, second))
    shared = area(torch.maximum(low_a, low_b), torch.minimum(high_a, high_b))
    union = area(low_a, high_a) + area(low_b, high_b) - shared + 1e-6
    return 2 - shared / union - union / (area(torch.minimum(low_a, low_b), torch.maximum(high_a, high_b)) + 1e-6)
