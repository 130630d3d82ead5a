"""Fits the head to the teacher's embeddings, and scores it on images that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from torch import nn
from torch.nn import functional

from novelty_perception.models.language_head import LanguageHead
from novelty_perception.vectors import Vectors
from tools.language_head.crops import Crops
from tools.language_head.named import Named

Weights = dict[str, Vectors]

TEACHER_SCALE = 112.7  # SigLIP 2's own, from cosines to logits
_BATCH = 256


@dataclass(frozen=True)
class Recipe:
    hidden: int = 512
    dimensions: int = 256
    epochs: int = 30
    rate: float = 2e-3
    decay: float = 0.1
    dropout: float = 0.2
    word_loss: float = 0.1  # the weight of the cross-entropy over the vocabulary, beside the cosine
    name_loss: float = 0.05  # and that of the other teachers' names
    ridge: float = 1.0


@dataclass(frozen=True)
class Pairs:
    """n of our embeddings, of m crops."""

    embeddings: Vectors  # (n, D)
    crop: NDArray[np.intp]  # (n,)
    targets: Vectors  # (m, 768)

    @classmethod
    def of(cls, images: Sequence[Crops], views: Sequence[int]) -> 'Pairs':
        starts = np.cumsum([0, *(len(image.boxes) for image in images)])
        readings = [(start, image.view(view)) for start, image in zip(starts, images, strict=False) for view in views]
        return cls(np.vstack([one.embeddings for _, one in readings], dtype=np.float32),
                   np.concatenate([start + one.boxes for start, one in readings]),
                   np.vstack([image.targets for image in images], dtype=np.float32))


def fit_ridge(pairs: Pairs, penalty: float) -> tuple[Vectors, Vectors]:
    """A linear map and its bias. Each crop counts once, however often it was read."""
    inputs, targets = pairs.embeddings, pairs.targets[pairs.crop]
    centred = inputs - inputs.mean(axis=0)
    weighted = centred.T / np.bincount(pairs.crop)[pairs.crop].astype(np.float32)
    linear = np.linalg.solve(weighted @ centred + penalty * np.eye(len(weighted)), weighted @ targets)
    return linear.astype(np.float32), (targets.mean(axis=0) - inputs.mean(axis=0) @ linear).astype(np.float32)


def fit(pairs: Pairs, named: Named, texts: Vectors, recipe: Recipe) -> Weights:
    """The head's weights, with the teacher's temperature. With no epochs it is the ridge map."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    linear, bias = fit_ridge(pairs, recipe.ridge)
    # The network works on numbers of about unit size, and in the directions that hold most of the targets.
    gain = float(np.sqrt(pairs.embeddings.shape[1]))
    basis = _basis(pairs, texts, recipe.dimensions)
    direct, hidden = nn.Linear(len(linear), recipe.dimensions), nn.Linear(len(linear), recipe.hidden)
    output = nn.Linear(recipe.hidden, recipe.dimensions, bias=False)
    direct.weight.data, direct.bias.data = torch.tensor((linear @ basis).T), torch.tensor(gain * bias @ basis)
    nn.init.zeros_(output.weight)
    inputs, targets = torch.tensor(gain * pairs.embeddings), torch.tensor(pairs.targets @ basis)
    words = torch.tensor(TEACHER_SCALE * (texts - texts.mean(axis=0)) @ basis)
    wanted = torch.tensor(softmax(TEACHER_SCALE * pairs.targets @ texts.T, axis=1))
    optimiser = torch.optim.AdamW([{'params': direct.parameters(), 'lr': recipe.rate / 10},
                                   {'params': [*hidden.parameters(), *output.parameters()]}],
                                  recipe.rate, weight_decay=recipe.decay, fused=True)
    steps = recipe.epochs * len(targets) // _BATCH
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 30, 1 - step / max(steps, 1)))
    crops = torch.tensor(pairs.crop)
    named_inputs, names, meant = map(torch.tensor, (gain * named.embeddings, named.name, named.words))
    shares = np.bincount(named.name)[named.name]**-0.5  # or else most of what is learned would be people
    drawn = np.random.default_rng(0).choice(len(shares), (steps, _BATCH), p=shares / shares.sum())
    for others in torch.tensor(drawn):
        rows = torch.randint(len(inputs), (_BATCH,))
        with torch.autocast('cpu', torch.bfloat16):
            noisy = functional.dropout(torch.cat([inputs[rows], named_inputs[others]]), recipe.dropout)
            mapped = functional.normalize((direct(noisy) + output(hidden(noisy).relu())).float())
            own, of_named = functional.linear(mapped, words).float().log_softmax(dim=1).split(_BATCH)
        loss = -(recipe.word_loss * (own * wanted[crops[rows]]).sum(dim=1)
                 + recipe.name_loss * ((of_named.clamp(min=-30).exp() * meant[names[others]]).sum(dim=1) + 1e-4).log()
                 + (mapped[:_BATCH] * targets[crops[rows]]).sum(dim=1)).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    tensors = {'linear': direct.weight.T, 'output_bias': direct.bias / gain, 'hidden': hidden.weight.T,
               'hidden_bias': hidden.bias / gain, 'output': output.weight.T}
    return {**{name: np.ascontiguousarray(tensor.detach().numpy()) for name, tensor in tensors.items()},
            'basis': basis, 'mean_picture': pairs.targets.mean(axis=0),
            'temperature': np.array([1 / TEACHER_SCALE], np.float32)}


def assess(weights: Weights, pairs: Pairs, texts: Vectors) -> dict[str, float]:
    """How well the head agrees with the teacher, at the temperature where it does best."""
    head = LanguageHead(weights)
    mapped = head(pairs.embeddings)
    cosines = mapped @ head.project(texts).T
    wanted = softmax(TEACHER_SCALE * pairs.targets @ texts.T, axis=1)[pairs.crop]
    best = minimize_scalar(lambda scale: -(wanted * log_softmax(np.float32(scale) * cosines, axis=1)).sum(1).mean(),
                           bounds=(TEACHER_SCALE / 4, 2 * TEACHER_SCALE), options={'xatol': 1})
    rank = (cosines > np.take_along_axis(cosines, wanted.argmax(axis=1)[:, None], axis=1)).sum(axis=1)
    return {'cosine': float((mapped * head.project(pairs.targets)[pairs.crop]).sum(axis=1).mean()),
            'cross-entropy': float(best.fun), 'top 1': float((rank < 1).mean()), 'top 5': float((rank < 5).mean()),
            'temperature': float(1 / best.x)}


def _basis(pairs: Pairs, texts: Vectors, dimensions: int) -> Vectors:
    """Orthonormal columns (768, dimensions) that hold most of both the targets and the differences between words."""
    images, words = pairs.targets, texts - texts.mean(axis=0)
    moments = images.T @ images / images.var(axis=0).sum() / len(images) + words.T @ words / (words**2).sum()
    return np.ascontiguousarray(np.linalg.eigh(moments)[1][:, :-dimensions - 1:-1])
