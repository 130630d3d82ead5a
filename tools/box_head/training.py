"""Fitting the box head to views, and saving it as ONNX."""

import io
from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from novelty_perception.models.box_head import patch_places
from novelty_perception.models.dinov2_graph import DIM
from tools.box_head.network import BoxHead
from tools.box_head.views import View

_BATCH = 4
_LOOK_AXES = 45


def train(views: Sequence[View], steps: int, left_out: Collection[str] = ()) -> BoxHead:
    """A head fitted on `steps` views. Patches on objects named in `left_out` teach it nothing."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # far patches get vanishing attention, which is very slow arithmetic
    random = np.random.default_rng(0)
    sample = torch.from_numpy(np.vstack([view.tokens[::3, ::3].reshape(-1, view.tokens.shape[2])
                                         for view in views[::5]])).float()
    mean, spread = sample.mean(0), sample.std(0)
    axes = torch.linalg.eigh(torch.cov(((sample - mean) / spread)[:, :DIM].T))[1][:, -_LOOK_AXES:]
    head = BoxHead(mean, spread, axes.contiguous()).train()
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 3e-3, total_steps=steps // _BATCH, pct_start=0.08, cycle_momentum=False)
    for _ in trange(steps // _BATCH, desc='training', mininterval=10):
        for index in random.integers(len(views), size=_BATCH):
            _loss(head, views[index], left_out).backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 4)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return head.eval()


def to_onnx(head: BoxHead) -> bytes:
    example = torch.zeros(6, 7, len(head.mean)), torch.from_numpy(patch_places(6, 7))
    file = io.BytesIO()
    torch.onnx.export(head, example, file, dynamo=False, opset_version=17,
                      input_names=['tokens', 'places'], output_names=['boxes', 'quality'],
                      dynamic_axes={'tokens': {0: 'rows', 1: 'cols'}, 'places': {0: 'n'}, 'boxes': {0: 'n'},
                                    'quality': {0: 'n'}})
    return file.getvalue()


def _loss(head: BoxHead, view: View, left_out: Collection[str]) -> Tensor:
    rows, cols = view.tokens.shape[:2]
    places = torch.from_numpy(patch_places(rows, cols))
    boxes, quality = head(torch.from_numpy(view.tokens).float(), places)
    if not len(view.boxes):
        return (functional.softplus(quality) * quality.sigmoid().detach() ** 2).sum() / 100
    truth = (torch.from_numpy(view.boxes) - 0.5) * torch.tensor([cols, rows, cols, rows])
    centre, half = (truth[:, :2] + truth[:, 2:]) / 2, (truth[:, 2:] - truth[:, :2]) / 2
    reach = (places[:, None] - centre) / half.clamp(min=0.75)
    inside = reach.abs().amax(2) < 1
    # A patch belongs to the box whose centre it is nearest, with small boxes favoured over what they lie on.
    centred = (-2 * reach.square().sum(2)).exp() * inside
    claim, owner = (centred / half.prod(1).clamp(min=0.25).sqrt()).max(1)
    weight = centred.gather(1, owner[:, None])[:, 0] * (claim > 0)
    hidden = torch.from_numpy(np.isin(view.names, list(left_out)))
    counted = ~inside[:, hidden].any(1) | ((claim > 0) & ~hidden[owner])
    mass = torch.zeros(len(truth)).index_add(0, owner, weight)
    weight = counted * weight / mass[owner].clamp(min=1) ** 0.75  # large objects would otherwise drown small ones
    weight *= (half.prod(1).sqrt() * 2 - 0.5).clamp(0.1, 1)[owner]  # what is smaller than a patch is mostly noise
    overlap, hull_gap = _iou_and_gap(boxes, truth[owner])
    box_loss = (weight * (1 - overlap + hull_gap)).sum()
    target = _iou_and_gap(boxes.detach()[:, None], truth)[0].amax(1).sub(0.2).div(0.7).clamp(0, 1)
    error = functional.binary_cross_entropy_with_logits(quality, target, reduction='none')
    focus = (quality.sigmoid().detach() - target).abs()
    quality_loss = (error * focus * (0.05 * counted + weight)).sum()
    return (2 * box_loss + quality_loss) / (weight.sum() + 4).sqrt() / 4


def _iou_and_gap(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and the share of the two boxes' hull that neither covers."""
    def area(low: Tensor, high: Tensor) -> Tensor:
        size = (high - low).clamp(min=0)
        return size[..., 0] * size[..., 1]

    low_a, high_a, low_b, high_b = first[..., :2], first[..., 2:], second[..., :2], second[..., 2:]
    shared = area(torch.maximum(low_a, low_b), torch.minimum(high_a, high_b))
    union = area(low_a, high_a) + area(low_b, high_b) - shared + 1e-6
    return shared / union, 1 - union / (area(torch.minimum(low_a, low_b), torch.maximum(high_a, high_b)) + 1e-6)
