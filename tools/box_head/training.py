"""Fitting the box head to the views."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from tqdm import trange

from novelty_perception.models.dinov2_graph import DIM
from tools.box_head.loss import loss
from tools.box_head.network import LOOK, BoxHead
from tools.box_head.views import LEVELS, Shard, token_statistics

_BATCH = 8


def untrained() -> BoxHead:
    torch.manual_seed(0)
    axes = np.linalg.eigh(token_statistics()[2][:DIM, :DIM])[1][:, -LOOK:]
    return BoxHead(torch.from_numpy(axes.copy()))


def train(head: BoxHead, shards: Sequence[Shard], steps: int, left_out: Collection[str] = (),
          rate: float = 4e-3) -> BoxHead:
    """Things named in `left_out` teach it nothing."""
    torch.set_flush_denormal(True)  # far patches get vanishing attention, which is very slow arithmetic
    random = np.random.default_rng(steps)
    # Muon learns more from each step than Adam, but serves only the hidden layers' matrices.
    matrices = {one for one in head.parameters() if one.ndim == 2 and min(one.shape) > 32}
    optimisers = [
        torch.optim.Muon([one for one in head.parameters() if one in matrices], rate, weight_decay=0.05,
                         adjust_lr_fn='match_rms_adamw'),
        torch.optim.AdamW([one for one in head.parameters() if one not in matrices], rate / 2, (0.9, 0.98), fused=True)]
    schedules = [torch.optim.lr_scheduler.LambdaLR(one, lambda step: min((step + 1) / 60, 1 - step / steps))
                 for one in optimisers]
    head.train()
    for _ in trange(steps, desc='training', mininterval=10):
        shard = shards[random.integers(len(shards))]
        views = random.choice(len(shard.labels), _BATCH, replace=False)
        with torch.autocast('cpu', torch.bfloat16):
            predicted = head(torch.from_numpy(shard.tokens[views]).bfloat16().div_(LEVELS))
        loss(predicted, [shard.labels[view] for view in views], *shard.tokens.shape[1:3], left_out).backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 5, error_if_nonfinite=True)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    return head.eval()
