"""A codebook from unboxed examples: find the foreground, cluster it, and choose the size and radius."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.cluster import KMeans

from novelty_perception.recognition.codebook import Codebook, reach_of, squared_distances, vote_of
from novelty_perception.vectors import Vectors, spread_evenly

_MOST_IMAGES = 60
_DESCRIPTORS_PER_WORD = 3  # each image offers this many per word of the largest size
_REFERENCE_NUMBERS = 400_000  # descriptors times their length; this bounds the cost of finding the foreground
_NEIGHBOURS = 16  # a word's unit of radius is its distance from this many nearest background descriptors
RADIUS_SCALES = np.linspace(0.8, 1.2, 81, dtype=np.float32)
_MOST_CHANCE = 0.08  # the radius grows until background images have this share,
_MOST_TYPICAL = 0.9  # or until held-out examples have this one: past it, only look-alikes gain
_ENOUGH_FOR_A_SPREAD = 20  # examples


@dataclass(frozen=True)
class Sample:
    """One image's descriptors (n, d), and their weights (n,) in the whole image, which sum to 1."""

    descriptors: Vectors
    weights: NDArray[np.float32]


def fit_codebook(samples: Sequence[Sample], background: Vectors, sizes: Sequence[int]) -> Codebook:
    """The size and radius that best part held-out examples from `background` (images, per image, d).

    Needs two samples or more, each with a descriptor.
    """
    samples = [samples[index] for index in spread_evenly(len(samples), _MOST_IMAGES)]
    foreground = find_foreground(samples, background, _DESCRIPTORS_PER_WORD * max(sizes))
    # A word of one descriptor says no more than that descriptor, so small lessons have fewer sizes to try.
    most = max(1, sum(map(len, foreground)) // 2)
    trials = [_try_size(samples, foreground, background, size) for size in sorted({min(size, most) for size in sizes})]
    return max(trials, key=lambda trial: trial[0])[1]


def find_foreground(samples: Sequence[Sample], background: Vectors, most: int) -> list[Vectors]:
    """Those of each image's `most` heaviest descriptors that are nearer another example than the background."""
    offered = [sample.descriptors[np.argsort(-sample.weights, kind='stable')[:most]] for sample in samples]
    pool, clutter = np.vstack(offered), background.reshape(-1, background.shape[2])
    chosen = spread_evenly(len(pool), _REFERENCE_NUMBERS // pool.shape[1])
    reference, owner = pool[chosen], np.repeat(np.arange(len(offered)), list(map(len, offered)))[chosen]
    foreground = []
    for index, descriptors in enumerate(offered):
        others = reference[owner != index]
        equally_many = clutter[spread_evenly(len(clutter), len(others))]
        to_clutter, to_others = (squared_distances(descriptors, side).min(axis=1) for side in (equally_many, others))
        lead = to_clutter - to_others
        # The background may hold the very thing being taught, so the better half stays in any case.
        foreground.append(descriptors[lead >= min(0, np.median(lead))])
    return foreground


def cluster(descriptors: Sequence[Vectors], size: int) -> Vectors:
    """At most `size` words."""
    pool = np.vstack(descriptors)
    # Repeats would leave clusters empty. One projection tells rows apart, many times faster than comparing them.
    pool = pool[np.unique((pool * np.sqrt(np.arange(1, pool.shape[1] + 1))).sum(axis=1), return_index=True)[1]]
    kmeans = KMeans(min(size, len(pool)), init='random', n_init=1, max_iter=5, tol=0, random_state=0)
    return kmeans.fit(pool).cluster_centers_.astype(np.float32)


def _try_size(samples: Sequence[Sample], foreground: Sequence[Vectors], background: Vectors,
              size: int) -> tuple[float, Codebook]:
    """A codebook of this size, preceded by how well it parts held-out examples from the background."""
    words, without_each = _words_with_and_without(foreground, size)
    to_clutter = squared_distances(words, background.reshape(-1, background.shape[2]))
    # Words that lie where the background is dense get small radii.
    units = np.sqrt(np.array([np.partition(row, _NEIGHBOURS)[:_NEIGHBOURS].mean() for row in to_clutter]).clip(1e-6))
    others = _votes_by_scale(reach_of(to_clutter.T, units)).reshape(*background.shape[:2], -1).mean(axis=1)
    own = np.array([
        sample.weights @ _votes_by_scale(reach_of(squared_distances(sample.descriptors, moved), units[remaining]))
        for sample, (remaining, moved) in zip(samples, without_each, strict=True)])
    scale = _choose_scale(own, others)
    own, others = own[:, scale], others[:, scale]
    chance = float(others.mean())
    typical = max(float(np.median(own)), chance + 1e-3)
    threshold = float(np.clip(_threshold(own, others), 1e-3, 0.999))
    return _merit(own, others), Codebook(words, RADIUS_SCALES[scale] * units, chance, threshold, typical)


def _words_with_and_without(foreground: Sequence[Vectors],
                            size: int) -> tuple[Vectors, list[tuple[NDArray[np.bool_], Vectors]]]:
    """The words; and for each image, which words remain without it and where they then lie.

    A word is the mean of its members, so an image is held out by subtraction, with no second clustering.
    """
    centres = cluster(foreground, size)
    members = [squared_distances(found, centres).argmin(axis=1) for found in foreground]
    counts = np.array([np.bincount(nearest, minlength=len(centres)) for nearest in members], np.float32)
    sums = np.array([csr_array((np.ones(len(found), np.float32), (nearest, np.arange(len(found)))),
                               shape=(len(centres), len(found))) @ found
                     for nearest, found in zip(members, foreground, strict=True)])
    used = counts.any(axis=0)
    counts, sums = counts[:, used], sums[:, used]
    without_each = [(count > 0, total[count > 0] / count[count > 0, None])
                    for count, total in zip(counts.sum(axis=0) - counts, sums.sum(axis=0) - sums, strict=True)]
    return sums.sum(axis=0) / counts.sum(axis=0)[:, None], without_each


def _votes_by_scale(reach: NDArray[np.float32]) -> NDArray[np.float32]:
    return vote_of(reach[:, None] / RADIUS_SCALES)


def _choose_scale(own: NDArray[np.float32], others: NDArray[np.float32]) -> int:
    """An index into RADIUS_SCALES, from the shares (images, scales) of held-out examples and of the background."""
    # A few examples, or views of one thing, understate how much a category varies, so they cannot stop it early.
    narrowest = 0.98 + 0.45 / len(own)
    wanted = (np.median(own, axis=0) <= _MOST_TYPICAL) | (narrowest >= RADIUS_SCALES)
    return max(0, int((wanted & (others.mean(axis=0) <= _MOST_CHANCE)).sum()) - 1)  # shares only grow with the radius


def _merit(own: NDArray[np.float32], others: NDArray[np.float32]) -> float:
    """How many spreads apart the two kinds of image lie. The root steadies a share's variance."""
    own, others = np.sqrt(own), np.sqrt(others)
    return float((own.mean() - others.mean()) / (own.std() + others.std() + 0.2))


def _threshold(own: NDArray[np.float32], others: NDArray[np.float32]) -> float:
    """Midway between the weak examples and the strong background images.

    The background holds few look-alikes, so two floors keep them out: half the typical share, for a varied category;
    and two spreads below nine tenths of it, for a uniform one.
    """
    weak, typical = np.quantile(own, [0.15, 0.5])
    fence = 0.9 * typical - 2 * (typical - weak) if len(own) >= _ENOUGH_FOR_A_SPREAD else 0
    return float(max((weak + np.quantile(others, 0.97)) / 2, typical / 2, fence))
