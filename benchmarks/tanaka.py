"""Tanaka et al.'s three experiments, the automatic radius and size, and the product on their ten categories."""

import argparse
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from benchmarks import tanaka_paper as paper
from benchmarks.data import photos, splits
from benchmarks.frame_memo import TowersMemo
from benchmarks.memo import empty_store, memo_backend
from benchmarks.report import print_table, save_plot
from benchmarks.tanaka_paper import identification, recognition
from novelty_perception.api import Perception
from novelty_perception.learning.codebook_fitting import Sample, cluster, find_foreground, fit_codebook
from novelty_perception.learning.examples import local_pictures
from novelty_perception.media.files import read_image
from novelty_perception.models.contracts import PHOTO_PATCHES
from novelty_perception.progress import Progress
from novelty_perception.recognition.codebook import squared_distances, vote_of
from novelty_perception.threads import serial_libraries

SPLIT = splits()['tanaka']
NAMES: list[str] = SPLIT['categories']
LABELS = np.repeat(np.arange(len(NAMES)), SPLIT['test'])
FROM_THE_WEB = ('pizza', 'sunflower')
SWEPT_SIZES = {'sift': (250, 500, 1000, 2000), 'dinov2': (4, 8, 16, 32, 64)}
SWEPT_RADII = np.arange(0.1, 1.5, 0.02, dtype=np.float32)  # descriptors have length 1
LOOK_ALIKES = (('web/cat', 'web/dog'), ('web/dog', 'web/cat'), ('photos/school_bus', 'photos/fire_truck'),
               ('photos/helicopter', 'photos/airplane'), ('photos/motorbike', 'web/bicycle'),
               ('web/bicycle', 'photos/motorbike'), ('photos/stapler', 'photos/scissors'),
               ('photos/ketch', 'photos/schooner'))

backend_of = cache(memo_backend)


def training_files(folder: str) -> list[Path]:
    return photos(folder)[:SPLIT['train']]


def held_out_images(folder: str) -> list[NDArray[np.uint8]]:
    return [read_image(path) for path in photos(folder)[SPLIT['train']:][:SPLIT['test']]]


def folder_of(name: str, web: bool = False) -> str:
    return f'{"web" if web and name in FROM_THE_WEB else SPLIT["root"]}/{name}'


@cache
def samples(features: str, web: bool = False) -> tuple[list[list[Sample]], list[list[Sample]]]:
    """Each category's training and test images, read as the product reads them."""
    def read(image: NDArray[np.uint8]) -> Sample:
        described = backend_of(features).describe(image, PHOTO_PATCHES, 1)
        return Sample(described.descriptors, described.whole.weights[0])

    lessons = [local_pictures(training_files(folder_of(name, web)), Progress())[0] for name in NAMES]
    return ([[read(picture.pixels) for picture in lesson] for lesson in lessons],
            [list(map(read, held_out_images(folder_of(name)))) for name in NAMES])


def the_papers_experiments() -> None:
    """As in the paper, the radius is the one that does best on the test images."""
    trials = [paper.experiment(*samples('sift'), size) for size in paper.SIZES]
    by_radius = np.array([[trial.by_count(radius) for radius in paper.RADII] for trial in trials])
    radii = [paper.RADII[best] for best in by_radius.argmax(axis=1)]
    by_size = {
        'Own codebooks, rejection, count': by_radius.max(axis=1).tolist(),
        'Own codebooks, rejection, kNN': list(map(paper.Experiment.by_own_histograms, trials, radii)),
        'Own codebooks, no rejection, kNN': [trial.by_own_histograms(np.inf) for trial in trials],
        'Shared codebook, kNN': [trial.by_shared_histograms(svm=False) for trial in trials],
        'Shared codebook, SVM': [trial.by_shared_histograms(svm=True) for trial in trials]}
    print_table('Recognition against size', ['Method', *map(str, paper.SIZES)],
                [[method, *rates] for method, rates in by_size.items()] + [['Best radius', *radii]])
    largest, radius = trials[-1], radii[-1]
    answers = {'kNN, no rejection': largest.answers_by_knn(np.inf), 'kNN, rejection': largest.answers_by_knn(radius),
               'Threshold on the count': largest.answers_by_count(radius),
               'The same, tuned on the test images': max(
                   map(largest.best_answers_by_count, paper.RADII),
                   key=lambda table: identification(table, LABELS)[:, 2].mean())}
    measures = {method: identification(table, LABELS).mean(axis=0) for method, table in answers.items()}
    print_table(f'Identification, {paper.SIZES[-1]} words, radius {radius}', ['Method', 'Precision', 'Recall', 'F'],
                [[method, *row] for method, row in measures.items()])
    print_table(f'Recognition against radius, {paper.SIZES[-1]} words', list(map(str, paper.RADII[::2])),
                [by_radius[-1, ::2].tolist()])
    _plot_experiments(by_size, measures, by_radius[-1])

    web = paper.experiment(*samples('sift', web=True), paper.SIZES[-1])
    print_table("The paper's method with examples from the web", _WEB_HEADER,
                _web_rows([(trial.accepted(radius)[:, ~trial.train], trial.answers_by_count(radius))
                           for trial in (largest, web)]))


def radius_and_size(backends: Sequence[str]) -> None:
    figure, rows = Figure(figsize=(5.5 * len(backends), 3.8)), []
    for axes, features in zip(figure.subplots(1, len(backends), squeeze=False)[0], backends, strict=True):
        backend, (train, test) = backend_of(features), samples(features)
        images = [image for group in test for image in group]
        codebooks = [fit_codebook(lesson, backend.background.descriptors, backend.codebook_sizes) for lesson in train]
        automatic = recognition(np.array([[image.weights @ codebook.votes(image.descriptors) - codebook.chance
                                           for image in images] for codebook in codebooks]), LABELS)
        rates = _sweep(features, train, images)
        size, fading, radius = np.unravel_index(rates.argmax(), rates.shape)
        rows.append([features, automatic, ' '.join(str(len(codebook.words)) for codebook in codebooks), rates.max(),
                     f'{SWEPT_SIZES[features][size]} words, radius {SWEPT_RADII[radius]:.2f}, '
                     f'{"fading votes" if fading else "count"}'])
        for words, curve in zip(SWEPT_SIZES[features], rates[:, fading], strict=True):
            axes.plot(SWEPT_RADII, curve, label=f'{words} words')
        axes.axhline(automatic, color='black', linestyle='--', label='automatic')
        axes.set(title=features, xlabel='One fixed radius (descriptors of length 1)', ylabel='Recognition',
                 ylim=(0, 1.02))
        axes.legend(fontsize=8)
    print_table('Radius and size', ['Features', 'Automatic', 'Sizes chosen', 'Best fixed', 'At'], rows)
    save_plot(figure, 'tanaka-radius-and-size')


def _sweep(features: str, train: Sequence[Sequence[Sample]], images: Sequence[Sample]) -> NDArray[np.float64]:
    """Recognition (sizes, count or fading votes, radii), with the product's foreground and weights."""
    backend = backend_of(features)
    foregrounds = [find_foreground(lesson, backend.background.descriptors, 3 * max(backend.codebook_sizes))
                   for lesson in train]
    shares = np.zeros((len(SWEPT_SIZES[features]), 2, len(SWEPT_RADII), len(train), len(images)))
    for size, category in np.ndindex(len(shares), len(train)):
        words = cluster(foregrounds[category], SWEPT_SIZES[features][size])
        for index, image in enumerate(images):
            nearest = np.sqrt(squared_distances(image.descriptors, words).min(axis=1).clip(0))
            reach = nearest / SWEPT_RADII[:, None]
            shares[size, :, :, category, index] = (reach <= 1) @ image.weights, vote_of(reach) @ image.weights
    rates = [recognition(scores, LABELS) for scores in shares.reshape(-1, len(train), len(images))]
    return np.reshape(rates, shares.shape[:3])


def the_product(features: str) -> None:
    images = [image for name in NAMES for image in held_out_images(folder_of(name))]
    outcomes, rows = [], []
    with empty_store(backend_of(features), features=features, threads=1, language='off') as perception:
        for web, names in ((False, NAMES), (True, FROM_THE_WEB)):
            kept = sum(perception.learn(name, training_files(folder_of(name, web)), mode='replace').kept
                       for name in names)
            verdicts = [perception.classify(image) for image in images]
            scores = np.array([[verdict.scores[name] for verdict in verdicts] for name in NAMES])
            answers = np.array([_answers(perception, name, images) for name in NAMES])
            outcomes.append((scores, answers))
            rows.append(['two from the web' if web else 'photos', f'{kept} of {SPLIT["train"] * len(names)}',
                         recognition(scores, LABELS), *identification(answers, LABELS).mean(axis=0)])
    print_table(f'The product with {features}', ['Examples', 'Kept', 'Recognition', 'Precision', 'Recall', 'F'], rows)
    print_table(f'The product with {features} and examples from the web', _WEB_HEADER, _web_rows(outcomes))


def look_alikes(features: str) -> None:
    rows = []
    with empty_store(backend_of(features), TowersMemo(), features=features, threads=1) as perception:
        for taught, other in LOOK_ALIKES:
            name = Path(taught).name
            perception.learn(name, training_files(taught))
            rows.append([name, Path(other).name, *(np.mean(_answers(perception, name, held_out_images(folder)))
                                                   for folder in (taught, other))])
    print_table(f'Look-alikes with {features}', ['A', 'Look-alike', 'Yes to A', 'Yes to the look-alike'],
                [*rows, ['Mean', '', *np.mean([row[2:] for row in rows], axis=0)]])


def _answers(perception: Perception, name: str, images: Sequence[NDArray[np.uint8]]) -> list[bool]:
    return [perception.identify(name, image).accepted for image in images]


_WEB_HEADER = ('Category', 'Recognised, photos', 'Recognised, web', 'F, photos', 'F, web')


def _web_rows(outcomes: Sequence[tuple[NDArray[np.float64], NDArray[np.bool_]]]) -> list[list[Any]]:
    """From the scores and answers (categories, test images) after learning from photos, and from the web."""
    return [[NAMES[label],
             *(recognition(scores[:, label == LABELS], LABELS[label == LABELS]) for scores, _ in outcomes),
             *(identification(answers, LABELS)[label, 2] for _, answers in outcomes)]
            for label in map(NAMES.index, FROM_THE_WEB)]


def _plot_experiments(by_size: dict[str, list[float]], measures: dict[str, NDArray[np.float64]],
                      by_radius: NDArray[np.float64]) -> None:
    figure = Figure(figsize=(14, 4))
    sizes, bars, radii = figure.subplots(1, 3)
    for method, rates in by_size.items():
        sizes.plot(paper.SIZES, rates, marker='o', label=method)
    sizes.set(title='Recognition against size', xlabel='Words in a codebook', xticks=paper.SIZES)
    for place, (method, row) in enumerate(measures.items()):
        bars.bar(np.arange(3) + 0.21 * (place - 1.5), row, 0.21, label=method)
    bars.set(title='Identification', xticks=range(3), xticklabels=['Precision', 'Recall', 'F'])
    radii.plot(paper.RADII, by_radius, marker='o', label=f'{paper.SIZES[-1]} words')
    radii.plot(300, 0.435, 'k*', markersize=11, label="The paper's best (trained on web images)")
    radii.set(title='Recognition against radius', xlabel='Radius (descriptors of length 512)')
    for axes in (sizes, bars, radii):
        axes.set(ylim=(0, 1.25 if axes is bars else 1), yticks=np.linspace(0, 1, 6))
        axes.legend(fontsize=8)
    save_plot(figure, 'tanaka-experiments')


@serial_libraries()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--only', choices=('paper', 'radius', 'product', 'look-alikes'))
    parser.add_argument('--features', nargs='+', choices=SWEPT_SIZES, default=list(SWEPT_SIZES))
    arguments = parser.parse_args()
    if arguments.only in (None, 'paper'):
        the_papers_experiments()
    if arguments.only in (None, 'radius'):
        radius_and_size(arguments.features)
    for features in arguments.features:
        if arguments.only in (None, 'product'):
            the_product(features)
        if arguments.only in (None, 'look-alikes'):
            look_alikes(features)


if __name__ == '__main__':
    main()
