"""Tanaka et al.'s method and baselines as they describe them: Lowe's SIFT, one radius, and plain counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from novelty_perception.learning.codebook_fitting import Sample, cluster
from novelty_perception.recognition.codebook import squared_distances
from novelty_perception.vectors import Vectors, unit

SIZES = (250, 500, 750, 1000)
RADII = range(0, 501, 25)
_SIFT_LENGTH = 512  # the paper's radii are in this unit
_NEIGHBOURS = 5
_FALSE_YES = 0.05  # the share of other categories' training images that pass the threshold

Labels = NDArray[np.intp]


@dataclass(frozen=True)
class Quantised:
    """Some images under one codebook: each descriptor's nearest word, and its distance from it."""

    size: int
    words: list[Labels]
    gaps: list[NDArray[np.float32]]

    def histograms(self, radius: float = np.inf) -> NDArray[np.float64]:
        """(images, size), as shares of each image's descriptors. What they lack of 1 is the rejection word."""
        return np.array([np.bincount(words[gaps < radius], minlength=self.size) / max(1, len(words))
                         for words, gaps in zip(self.words, self.gaps, strict=True)])


@dataclass(frozen=True)
class Experiment:
    """Training and test images together, under codebooks of one size."""

    labels: Labels
    train: NDArray[np.bool_]
    own: list[Quantised]  # one for each category
    shared: Quantised

    def accepted(self, radius: float) -> NDArray[np.float64]:
        """(categories, images)"""
        return np.array([codebook.histograms(radius).sum(axis=1) for codebook in self.own])

    def by_count(self, radius: float) -> float:
        return recognition(self.accepted(radius)[:, ~self.train], self.labels[~self.train])

    def by_own_histograms(self, radius: float) -> float:
        return self._rate(KNeighborsClassifier(_NEIGHBOURS), np.hstack([one.histograms(radius) for one in self.own]))

    def by_shared_histograms(self, svm: bool) -> float:
        classifier = SVC(kernel='linear', C=10) if svm else KNeighborsClassifier(_NEIGHBOURS)
        return self._rate(classifier, self.shared.histograms())

    def answers_by_count(self, radius: float) -> NDArray[np.bool_]:
        """"Is this A?", (categories, test images)."""
        return np.array([shares[~self.train] > np.quantile(shares[self.train & (self.labels != label)], 1 - _FALSE_YES)
                         for label, shares in enumerate(self.accepted(radius))])

    def best_answers_by_count(self, radius: float) -> NDArray[np.bool_]:
        """A ceiling: each category's threshold is the one with the best F on the test images."""
        answers = []
        for label, shares in enumerate(self.accepted(radius)[:, ~self.train]):
            truth, tries = self.labels[~self.train] == label, shares >= shares[:, None]
            answers.append(tries[((tries & truth).sum(axis=1) / (tries.sum(axis=1) + truth.sum())).argmax()])
        return np.array(answers)

    def answers_by_knn(self, radius: float) -> NDArray[np.bool_]:
        """Yes where A wins among the nearest training histograms under A's codebook."""
        return np.array([self._guesses(KNeighborsClassifier(_NEIGHBOURS), codebook.histograms(radius)) == label
                         for label, codebook in enumerate(self.own)])

    def _rate(self, classifier: KNeighborsClassifier | SVC, histograms: NDArray[np.float64]) -> float:
        return float(np.mean(self._guesses(classifier, histograms) == self.labels[~self.train]))

    def _guesses(self, classifier: KNeighborsClassifier | SVC, histograms: NDArray[np.float64]) -> Labels:
        # Of unit length, because a codebook accepts far more of the images that it was made from than of new ones.
        rows = unit(np.sqrt(histograms, dtype=np.float32))
        return np.asarray(classifier.fit(rows[self.train], self.labels[self.train]).predict(rows[~self.train]))


def experiment(train: Sequence[Sequence[Sample]], test: Sequence[Sequence[Sample]], size: int) -> Experiment:
    """From each category's images as the `sift` back end describes them."""
    groups = [[_SIFT_LENGTH * unit(sample.descriptors**2) for sample in group] for group in (*train, *test)]
    images = [image for group in groups for image in group]
    group_of = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    lessons = groups[:len(train)]
    return Experiment(group_of % len(train), group_of < len(train),
                      [_quantise(images, cluster(lesson, size)) for lesson in lessons],
                      _quantise(images, cluster([image for lesson in lessons for image in lesson], size)))


def recognition(scores: NDArray[np.floating], labels: Labels) -> float:
    """The share of images whose best category in `scores` (categories, images) is right. A tie counts as a guess."""
    best = scores == scores.max(axis=0)
    return float(np.mean(best[labels, np.arange(len(labels))] / best.sum(axis=0)))


def identification(answers: NDArray[np.bool_], labels: Labels) -> NDArray[np.float64]:
    """Precision, recall and F of each category, (categories, 3), from its answers (categories, images)."""
    truth = labels == np.arange(len(answers))[:, None]
    right, said, true = (table.sum(axis=1) for table in (answers & truth, answers, truth))
    return np.stack([right / np.maximum(said, 1), right / true, 2 * right / (said + true)], axis=1)


def _quantise(images: Sequence[Vectors], words: Vectors) -> Quantised:
    nearest, gaps = [], []
    for image in images:
        squares = squared_distances(image, words)
        nearest.append(squares.argmin(axis=1))
        gaps.append(np.sqrt(squares[np.arange(len(image)), nearest[-1]].clip(0)))
    return Quantised(len(words), nearest, gaps)
