"""Which of the offered images to learn from: not repeats, blanks or false images, and one meaning of the name."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.vectors import Vectors, unit

FEWEST_TO_JUDGE = 6  # among fewer images there is no telling which is the odd one
FEWEST_TO_REFUSE = 3  # one or two poor views of the right thing can be as unlike it as another thing is
_LEAST_EDGE = 0.1  # of the brightest level: the second difference that an outline gives, and shading does not
_NEAR_BLACK = 20.0  # grey levels added to the brightest, so that a dark frame's noise is no outline
_CHANCE_SIGMAS = 2.5  # how far above the background's median an image stands if it resembles a category
_SAME_PICTURE = 0.985  # correlation of two small thumbnails
_OF_TYPICAL = 0.5  # a member of a uniform group is at least this like it, relative to the median member
_LEAST_COHESION = 0.35  # of the usual cosine within a category; below it, images have nothing in common
_SECOND_MEANING_SHARE = 0.2
_OTHER_KIND = 0.65  # of the cosine within groups, below which that between them shows different kinds
_RELATED = 0.3  # groups whose means have this cosine show one kind of thing in two ways


def repeats(images: Sequence[NDArray[np.uint8]]) -> NDArray[np.bool_]:
    """Which BGR images show an earlier one again, at any size or quality."""
    if not images:
        return np.zeros(0, bool)
    small = np.array([cv2.resize(image, (24, 24), interpolation=cv2.INTER_AREA) for image in images], np.float32)
    # Edges, because photos of different things on one plain ground correlate well in their brightness.
    edges = unit(np.hstack([np.diff(small, axis=axis).reshape(len(images), -1) for axis in (1, 2)]))
    return np.asarray(np.tril(edges @ edges.T >= _SAME_PICTURE, -1).any(axis=1))


def is_blank(image: NDArray[np.uint8]) -> bool:
    """Whether a BGR image has no outline in it, like a bare wall, floor or sky.

    Shrinking averages noise and grain away, and second differences cancel smooth shading. A lone speck is no outline.
    """
    small = cv2.resize(image.astype(np.float32), (16, 16), interpolation=cv2.INTER_AREA)
    edges = np.concatenate([np.abs(np.diff(small, 2, axis=axis)).max(axis=2).ravel() for axis in (0, 1)])
    return bool(np.sort(edges)[-len(small) // 2] < _LEAST_EDGE * (small.max() + _NEAR_BLACK))


def unlike(embeddings: Vectors, mean: Vectors, background: Vectors, kinship: float) -> NDArray[np.bool_]:
    """Which images resemble a category's unit `mean` no more than background images do by chance.

    None does where the features are too weak to tell, because true photos would not stand well clear of chance.
    """
    # The spread is read off the lower half, because some background images do show the category.
    one_sigma_below, median = np.quantile(background @ mean, [0.16, 0.5])
    chance = _CHANCE_SIGMAS * (median - one_sigma_below)
    return np.asarray((embeddings @ mean < median + chance) & (kinship > 2 * chance))


def differ_by_group(embeddings: Vectors, groups: NDArray[np.str_]) -> bool:
    """Whether images are much more like those of their own group than like the rest."""
    likeness, same = embeddings @ embeddings.T, groups[:, None] == groups
    within = same & ~np.eye(len(groups), dtype=bool)
    return bool(within.any() and likeness[~same].mean() < _OTHER_KIND * likeness[within].mean())


def meanings(embeddings: Vectors, kinship: float) -> list[NDArray[np.intp]]:
    """Groups of images that each show one kind of thing, largest first. An image in no group is false.

    `kinship` is the usual cosine between two photos of one category.
    """
    groups: list[NDArray[np.intp]] = []
    left = np.arange(len(embeddings))
    fewest = max(3, round(_SECOND_MEANING_SHARE * len(embeddings)))
    while len(left) >= fewest:
        group = left[_densest_group(embeddings[left], fewest, kinship)]
        if len(group) < fewest or _cohesion(embeddings[group]) < _LEAST_COHESION * kinship:
            break
        left = np.setdiff1d(left, group)
        likeness = [unit(embeddings[group].mean(axis=0)) @ unit(embeddings[other].mean(axis=0)) for other in groups]
        if likeness and max(likeness) >= _RELATED:
            group = np.union1d(group, groups.pop(int(np.argmax(likeness))))
        groups.append(group)
    return sorted(groups, key=lambda group: (-len(group), group[0]))


def _densest_group(embeddings: Vectors, core: int, kinship: float) -> NDArray[np.intp]:
    """The group around the `core` most alike images. Starting there keeps false images out of its mean."""
    likeness = embeddings @ embeddings.T
    neighbours = np.argsort(-likeness, axis=1, kind='stable')[:, :core]
    members = np.zeros(len(embeddings), bool)
    members[neighbours[np.take_along_axis(likeness, neighbours, axis=1).sum(axis=1).argmax()]] = True
    for _ in range(10):
        others = unit(embeddings[members].sum(axis=0) - embeddings * members[:, None])
        fit = np.einsum('ij,ij->i', others, embeddings)
        typical = float(np.median(fit[members]))
        # A varied category has a long tail of true images, and losing it would make its thresholds too tight.
        share = _OF_TYPICAL * min(1, 0.85 * typical / np.sqrt(kinship))
        members, before = fit >= min(kinship, share * typical), members
        if (members == before).all() or not members.any():
            break
    return np.flatnonzero(members)


def _cohesion(embeddings: Vectors) -> float:
    """The mean cosine between different members."""
    count = len(embeddings)
    return float((np.square(embeddings.sum(axis=0)).sum() - count) / (count * (count - 1)))
