"""The default back end: DINOv2-S tokens, whitened by the statistics of background images."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, cell_centres, coverage
from novelty_perception.models.backbone import Backbone, Tokens
from novelty_perception.models.box_head import BoxHead, Proposals
from novelty_perception.models.contracts import ASSETS, Background, Regions, load_asset
from novelty_perception.models.dinov2_graph import DIM
from novelty_perception.vectors import Vectors, squash, unit

BACKGROUND_FILE = ASSETS / 'background_dinov2.safetensors'
PEOPLE_FILE = ASSETS / 'people_dinov2.safetensors'
_POOLING_VERSION = 1  # raise it with any change to how descriptors or embeddings are computed
_CENTRE_BIAS = 1.5  # the corners of a box are seldom its object
_FOREGROUND_SHARPNESS = 6.0
_CONTEXT_SHARE = 0.5


@dataclass(frozen=True)
class TokenSpace:
    """Means and a whitening of background tokens. What every image has in common then counts for little."""

    patch_mean: Vectors  # (384,)
    class_mean: Vectors  # (384,)
    whitening: Vectors  # (384, 384)


class Dinov2:
    codebook_sizes = (8, 16, 32)
    descriptors_per_view = 16
    kinship = 0.5
    boxes_whole_things = True

    def __init__(self, backbone: Backbone, head: BoxHead) -> None:
        arrays, digest = load_asset(BACKGROUND_FILE)
        self.model_id = f'dinov2-{_POOLING_VERSION}-{digest}'
        self.background = Background(unit(arrays['embeddings']), unit(arrays['descriptors']), context_dims=DIM)
        self.person_threshold = float(_people_probe()['threshold'][0])
        self._space = TokenSpace(arrays['patch_mean'], arrays['class_mean'], arrays['whitening'])
        self._backbone, self._head = backbone, head

    def describe(self, image: NDArray[np.uint8], patches: int, threads: int) -> 'Dinov2Features':
        return Dinov2Features(self._backbone(image, patches, threads), self._space, self._backbone, self._head, threads)


@dataclass(frozen=True)
class Dinov2Features:
    tokens: Tokens
    space: TokenSpace
    backbone: Backbone
    head: BoxHead
    threads: int

    @cached_property
    def descriptors(self) -> Vectors:
        return unit(self._centred @ self.space.whitening)

    @cached_property
    def centres(self) -> NDArray[np.float32]:
        return cell_centres(*self.tokens.patches.shape[:2])

    @cached_property
    def _centred(self) -> Vectors:
        return self.tokens.patches.reshape(len(self.centres), -1) - self.space.patch_mean

    @cached_property
    def _proposals(self) -> Proposals:
        return self.head(self.tokens, self.threads)

    def propose(self, most: int) -> tuple[Boxes, NDArray[np.float32]]:
        return self._proposals.best(most)

    def persons(self) -> NDArray[np.float32]:
        return person_chances(self.descriptors)

    def regions(self, boxes: Boxes, hidden: NDArray[np.bool_] | None = None) -> Regions:
        """The embedding joins the object (its class token and its foreground patches) with the whole box."""
        rows, cols = self.tokens.patches.shape[:2]
        half = (boxes[:, 2:] - boxes[:, :2] + np.array([1 / cols, 1 / rows], np.float32)) / 2
        middle = (boxes[:, :2] + boxes[:, 2:]) / 2
        off_centre = sum(((self.centres[:, axis] - middle[:, axis, None]) / half[:, axis, None])**2 for axis in (0, 1))
        covered = coverage(boxes, rows, cols) * (True if hidden is None else ~hidden)
        prior = covered * np.exp(-_CENTRE_BIAS * off_centre) + np.float32(1e-12)
        # A photo's subject may lie anywhere in it, so the class token of a large box roams more freely.
        focus = covered * np.exp(-_CENTRE_BIAS * (1 - areas(boxes))[:, None] * off_centre) + np.float32(1e-12)
        summary = self.backbone.class_tokens(self.tokens, focus, self.threads) - self.space.class_mean
        weights = prior * np.exp(_FOREGROUND_SHARPNESS * (unit(summary) @ unit(self._centred).T))
        weights /= weights.sum(axis=1, keepdims=True)
        thing = unit(unit(summary @ self.space.whitening) + unit(weights @ self._centred @ self.space.whitening))
        context = unit(prior / prior.sum(axis=1, keepdims=True) @ self._centred)
        return Regions(unit(np.hstack([thing, _CONTEXT_SHARE * context])), weights)


def person_chances(descriptors: Vectors) -> NDArray[np.float32]:
    probe = _people_probe()
    return squash(descriptors @ probe['direction'] + probe['bias'])


@cache
def _people_probe() -> Mapping[str, Vectors]:
    return load_asset(PEOPLE_FILE)[0]
