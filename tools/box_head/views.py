"""Training pictures as the backbone's tokens, kept on disk in shards so that training never runs the backbone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from benchmarks.data import CACHE, cached
from novelty_perception.boxes import WHOLE_IMAGE
from novelty_perception.models.backbone import Backbone
from novelty_perception.models.box_head import BoxHead
from novelty_perception.models.contracts import PATCH
from novelty_perception.models.dinov2 import Dinov2, Dinov2Features
from novelty_perception.models.weights import load_weights, weights_file
from tools.box_head.augment import Pictures
from tools.box_head.labels import Labels
from tools.box_head.sources import read
from tools.box_head.targets import targets

LEVELS = 24  # steps of a stored token to one standard deviation
SHARDS = 96
_SHARD = 96  # views
_FRAME = {Pictures.scene: 0.58, Pictures.mosaic: 0.2, Pictures.heap: 0.22}
_CROP = {Pictures.close_up: 0.45, Pictures.portrait: 0.27, Pictures.scene: 0.13, Pictures.heap: 0.15}
# Rows, columns and kinds of picture of each shard in turn: what the presets, the windows and the photos are read at.
_SHARDS = ((18, 24, _FRAME), (16, 16, _CROP), (19, 26, _FRAME), (17, 23, _FRAME), (25, 33, _FRAME), (14, 18, _CROP),
           (18, 24, _FRAME), (16, 27, _FRAME), (12, 13, _CROP), (22, 19, _FRAME), (18, 25, _FRAME), (20, 27, _FRAME))


@dataclass(frozen=True)
class Shard:
    tokens: NDArray[np.int8]  # (views, rows, cols, 1152), standardised, in 1 / LEVELS
    labels: Sequence[Labels]
    embeddings: Sequence[NDArray[np.float16]]  # (boxes, D) of each view's labels, for the language head


def shard(number: int) -> Shard:
    """It is made on first use, which takes some seconds."""
    path = CACHE / 'box-head-views' / f'{number}.npy'

    def make() -> tuple[list[Labels], list[NDArray[np.float16]]]:
        rows, cols, kinds = _SHARDS[number % len(_SHARDS)]
        random = np.random.default_rng(number)
        pictures = Pictures(random, cols * PATCH, rows * PATCH)
        mean, spread, _ = token_statistics()
        tokens, labels, embeddings = [], [], []
        for draw in random.choice(np.array(list(kinds)), _SHARD, p=list(kinds.values())):
            image, found = draw(pictures)
            features = backend().describe(pictures.degraded(image), rows * cols, 1)
            tokens.append(np.rint((_tokens(features) - mean) * (LEVELS / spread)).clip(-127, 127).astype(np.int8))
            labels.append(found)
            regions = features.regions(np.vstack([found.boxes, WHOLE_IMAGE]))  # which also serves a view with no box
            embeddings.append(regions.embeddings[:-1].astype(np.float16))
        np.save(path, tokens)
        return labels, embeddings

    labels, embeddings = cached(f'box-head-views/{number}', make)
    return Shard(np.load(path, mmap_mode='r'), labels, embeddings)


@cache
def token_statistics() -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
    """The mean and the spread (1152,) of tokens, and their correlations (1152, 1152)."""
    def measure() -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
        sample = np.vstack([np.vstack(_tokens(backend().describe(read(key), 432, 1)))[::3]
                            for key in sorted(targets())[::25]])
        return sample.mean(axis=0), sample.std(axis=0), np.corrcoef(sample.T, dtype=np.float32)

    return cached('box-head-token-statistics', measure)


@cache
def backend() -> Dinov2:
    return Dinov2(Backbone(load_weights(weights_file())), BoxHead())


def _tokens(features: Dinov2Features) -> NDArray[np.float32]:
    return np.dstack([features.tokens.patches, features.tokens.detail])
