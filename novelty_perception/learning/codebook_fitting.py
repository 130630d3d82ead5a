"""A codebook from unboxed examples: find the foreground, cluster it, and choose the size and radius."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from novelty_perception.recognition.codebook import Codebook
from novelty_perception.vectors import Vectors, distances, spread_evenly

_MOST_IMAGES = 60
_DESCRIPTORS_PER_WORD = 3  # each image offers this many per word of the largest size
_FOLDS = 3
_RADIUS_QUANTILE = 0.02  # a word's unit of radius is the distance within which this share of the background lies
RADIUS_SCALES = np.linspace(0.5, 1.1, 25, dtype=np.float32)


@dataclass(frozen=True)
class Sample:
    """One image's descriptors (n, d), and their weights (n,) in the whole image, which sum to 1."""

    descriptors: Vectors
    weights: NDArray[np.float32]


def fit_codebook(samples: Sequence[Sample], background: Vectors, sizes: Sequence[int]) -> Codebook:
    """The size and radius that best part held-out examples from `background` (images, per image, d).

    Needs two samples or more.
    """
    samples = [samples[index] for index in spread_evenly(len(samples), _MOST_IMAGES)]
    foreground = find_foreground(samples, background, _DESCRIPTORS_PER_WORD * max(sizes))
    trials = [_cross_validate(samples, foreground, background, size) for size in sizes]
    merits = np.array([_merit(own, others) for own, others in trials])
    size, scale = np.unravel_index(merits.argmax(), merits.shape)
    own, others = (shares[:, scale] for shares in trials[size])
    words = cluster(foreground, sizes[size])
    chance = float(others.mean())
    typical = max(float(np.median(own)), chance + 1e-3)
    threshold = float(np.clip(_threshold(own, others), 1e-3, 0.999))
    return Codebook(words, RADIUS_SCALES[scale] * _unit_radii(words, background), chance, threshold, typical)


def find_foreground(samples: Sequence[Sample], background: Vectors, most: int) -> list[Vectors]:
    """Those of each image's `most` heaviest descriptors that are nearer another example than the background."""
    offered = [sample.descriptors[np.argsort(-sample.weights, kind='stable')[:most]] for sample in samples]
    pool, clutter = np.vstack(offered), background.reshape(-1, background.shape[2])
    owner = np.repeat(np.arange(len(offered)), [len(descriptors) for descriptors in offered])
    foreground = []
    for index, descriptors in enumerate(offered):
        others = pool[owner != index]
        equally_many = clutter[spread_evenly(len(clutter), len(others))]
        lead = distances(descriptors, equally_many).min(axis=1) - distances(descriptors, others).min(axis=1)
        # The background may hold the very thing being taught, so the better half stays in any case.
        foreground.append(descriptors[lead >= min(0, np.median(lead))])
    return foreground


def cluster(descriptors: Sequence[Vectors], size: int) -> Vectors:
    """At most `size` words."""
    pool = np.unique(np.vstack(descriptors), axis=0)
    kmeans = KMeans(min(size, len(pool)), init='random', n_init=1, max_iter=12, random_state=0)
    return kmeans.fit(pool).cluster_centers_.astype(np.float32)


def _unit_radii(words: Vectors, background: Vectors) -> NDArray[np.float32]:
    """Words that lie where the background is dense get small radii."""
    gaps = distances(words, background.reshape(-1, background.shape[2]))
    rank = int(_RADIUS_QUANTILE * gaps.shape[1])
    return np.maximum(np.partition(gaps, rank, axis=1)[:, rank], np.float32(1e-3))


def _cross_validate(samples: Sequence[Sample], foreground: Sequence[Vectors], background: Vectors,
                    size: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Shares of held-out examples (examples, scales) and of background images (images, scales)."""
    folds = min(_FOLDS, len(samples))
    own, others = [], []
    for fold in range(folds):
        words = cluster([found for index, found in enumerate(foreground) if index % folds != fold], size)
        codebook = Codebook(words, _unit_radii(words, background), 0, 0.5, 1)
        own += [sample.weights @ (codebook.reach(sample.descriptors)[:, None] <= RADIUS_SCALES)
                for sample in samples[fold::folds]]
        reach = codebook.reach(background.reshape(-1, background.shape[2])).reshape(*background.shape[:2], 1)
        others.append((reach <= RADIUS_SCALES).mean(axis=1))
    return np.array(own, np.float32), np.vstack(others).astype(np.float32)


def _merit(own: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    """How many spreads apart the two kinds of image lie, for each scale. The root steadies a share's variance."""
    own, others = np.sqrt(own), np.sqrt(others)
    return (own.mean(axis=0) - others.mean(axis=0)) / (own.std(axis=0) + others.std(axis=0) + 0.2)


def _threshold(own: NDArray[np.float32], others: NDArray[np.float32]) -> float:
    """Midway between the weak examples and the strong background images."""
    return float(np.quantile(own, 0.15) + np.quantile(others, 0.97)) / 2
