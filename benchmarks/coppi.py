"""Coppi et al.'s protocol on four taxonomies: `defaults`, `schemes`, `curve` and `trees`, or all of them."""

import os
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice, product

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.coppi_protocol import KINDS, SETS, Answer, Outcomes, Split, cells, protocol, rate, scheme_answers
from benchmarks.data import photos
from benchmarks.fisher_vectors import exact_embeddings
from benchmarks.frame_memo import FrameMemo, TowersMemo
from benchmarks.memo import empty_store, memo_backend
from benchmarks.parts import run_parts
from benchmarks.report import print_table, save_plot
from novelty_perception.api import Perception
from novelty_perception.media.files import read_image
from novelty_perception.models.contracts import PHOTO_PATCHES, Background
from novelty_perception.recognition.schemes import ARRANGEMENTS
from novelty_perception.recognition.taxonomy import visual_groups
from novelty_perception.results import Verdict
from novelty_perception.vectors import Vectors, unit

PAPER = {('transport', 'b-svms'): '.66 / .20 / .40', ('transport', 'b-svms/flat'): '.67 / .39 / .62',
         ('scenes', 'b-svms'): '.65 / .46', ('scenes', 'b-svms/flat'): '.68 / .57',
         ('boats', 'b-svms'): '.73 / .95 / .95', ('boats', 'oc-svms'): '.67 / .49 / .64',
         ('boats', 'b/oc-svms'): '.71 / .68 / .97', ('boats', 'flat'): '.84 / .86 / .95'}  # boats: their motorbikes

_REPEATS = int(os.environ.get('REPEATS', 25))  # of `defaults`, which learns every category anew in each

backend = cache(memo_backend)


@cache
def image(folder: str, index: int) -> np.ndarray:
    return read_image(photos(folder)[index])


@cache
def embeddings(folder: str) -> Vectors:
    count = max(max(indices) for name in SETS for split in protocol(name)
                for own, indices in (*split.test.items(), *split.train.items()) if own == folder) + 1
    return np.vstack([backend().describe(image(folder, index), PHOTO_PATCHES, 1).whole.embeddings
                      for index in range(count)])


def dinov2_answers(split: Split, *arguments: str, **options: object) -> list[list[Answer]]:
    return scheme_answers(split, embeddings, backend().background, backend().kinship, *arguments, **options)


def defaults() -> None:
    """The whole product: filter, codebooks, SVMs and words, through `classify` and through `detect`."""
    rows, totals, towers = [], {}, TowersMemo()
    backends = {'classify': backend(), 'detect': FrameMemo()}
    for name in (*SETS, 'animals'):
        results: dict[tuple[str, str], list[Outcomes]] = defaultdict(list)
        for split in islice(protocol(name), _REPEATS):
            with empty_store(backend(), threads=1, reject_background=split.reject_background) as teacher:
                folders = {teacher.learn(folder.rpartition('/')[2], [photos(folder)[index] for index in indices],
                                         parent=split.parents[folder]).category.name: folder
                           for folder, indices in split.train.items()}
                for route, language in product(backends, ('full', 'off')):
                    perception = Perception(replace(teacher.settings, language=language), backend=backends[route],
                                            towers=towers)
                    results[route, language].append(split.outcomes([
                        _answer(perception, route == 'detect', folders, item) for item in split.items()]))
        rows += [(name, *mode, *cells(repeats)) for mode, repeats in results.items()]
        totals[name] = sum(results['classify', 'full'], Outcomes())
        print(*rows[-4:], sep='\n', file=sys.stderr, flush=True)
    print_table("The product's defaults", ['Set', 'Through', 'Language', *KINDS], rows)
    _plot_confusion({name: totals[name] for name in SETS})


def _answer(perception: Perception, detect: bool, folders: Mapping[str, str], item: tuple[str, int]) -> Answer:
    """Through `detect`, an image's answer is that of its best object."""
    best = next(iter(perception.detect(image(*item))), None) if detect else perception.classify(image(*item))
    return (best.verdict, folders.get(best.category or ''), best.parent) if best else (Verdict.BACKGROUND, None, None)


def schemes() -> None:
    """Like the paper's Table 1. The SVMs alone decide."""
    fisher = exact_embeddings()
    fisher_background = Background(fisher['background'], np.zeros((0, 0, 0), np.float32))
    rows = []
    for name in SETS:
        for scheme in ARRANGEMENTS:
            runs = [[split.outcomes(answers[0]) for answers in (
                scheme_answers(split, fisher.__getitem__, fisher_background, 0, scheme, calibrated=False),
                dinov2_answers(split, scheme, calibrated=False), dinov2_answers(split, scheme))]
                for split in protocol(name)]
            rows.append((name, scheme, PAPER.get((name, scheme), ''), *map(_brief, zip(*runs, strict=True))))
    print_table('Known / Novel / Unseen by scheme', ['Set', 'Scheme', 'Paper', 'Fisher vectors, paper thresholds',
                                                     'DINOv2, paper thresholds', 'DINOv2, calibrated'], rows)


def _brief(repeats: Sequence[Outcomes]) -> str:
    rates = np.array([[rate(outcomes, kind) for kind in KINDS[:3]] for outcomes in repeats])
    return ' / '.join(f'{column.mean():.2f}±{column.std():.2f}'.replace('0.', '.')
                      for column in rates.T if not np.isnan(column).any())


def curve() -> None:
    """Known against Novel as `sensitivity` goes from 0 to 1."""
    sensitivities = np.linspace(0, 1, 21)
    figure, axes = plt.subplots(figsize=(5.5, 4.5))
    for name in SETS:
        known, novel = np.mean([[[rate(split.outcomes(answers), kind) for kind in KINDS[:2]]
                                 for answers in dinov2_answers(split, sensitivities=sensitivities)]
                                for split in protocol(name)], axis=0).T
        line, = axes.plot(known, novel, label=name)
        axes.plot(known[10], novel[10], 'o', color=line.get_color())
    axes.set(xlabel='Known', ylabel='Novel', title='Sensitivity from 1 (left) to 0; dots mark 0.5', ylim=(0, 1))
    axes.grid(alpha=0.3)
    axes.legend()
    save_plot(figure, 'coppi-curve')


def trees() -> None:
    """The given taxonomy against a proposed and a random one with as many parents.

    A tree is made from all children's training images, as a user would make it before a new kind turns up. Novel then
    asks for the parent that the tree gave the left-out child, and a child that the tree left alone has none.
    """
    rows, random = [], np.random.default_rng(0)
    for name in ('transport', 'scenes'):
        results: dict[str, list[Outcomes]] = {'given': [], 'proposed': [], 'random': []}
        for split in protocol(name):
            folders = list(split.parents)
            means = unit(np.array([np.delete(embeddings(folder), split.test[folder], axis=0).mean(axis=0)
                                   for folder in folders]))
            groups = visual_groups(means, backend().kinship, len(set(split.parents.values())))
            proposed = {folders[index]: f'group {number}' for number, group in enumerate(groups) for index in group}
            shuffled = dict(zip(folders, random.permutation(list(split.parents.values())).tolist(), strict=True))
            for tree, parents in zip(results, (split.parents, proposed, shuffled), strict=True):
                results[tree].append(split.outcomes(dinov2_answers(split, parents=parents)[0], parents))
        rows += [(name, tree, *cells(repeats, KINDS[:3])) for tree, repeats in results.items()]
    print_table('Taxonomies', ['Set', 'Tree', *KINDS[:3]], rows)


def _plot_confusion(totals: Mapping[str, Outcomes]) -> None:
    figure, grid = plt.subplots(2, 2, figsize=(15, 13), height_ratios=(2, 1), layout='constrained')
    for axes, (name, outcomes) in zip(grid.ravel(), totals.items(), strict=True):
        truths = sorted({key[:2] for key in outcomes}, key=lambda key: (KINDS.index(key[0]), key[1]))
        answers = list(dict.fromkeys([*(right for _, right in truths), *(given for _, _, given in outcomes)]))
        shares = np.array([[outcomes[*truth, answer] for answer in answers] for truth in truths], float)
        shares *= 100 / shares.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap='Blues', vmin=0, vmax=100, aspect='auto')
        for (row, column), share in np.ndenumerate(shares.round()):
            if share:
                axes.text(column, row, f'{share:.0f}', ha='center', va='center', color='w' if share > 55 else 'k')
        axes.set_xticks(range(len(answers)), answers, rotation=50, ha='right')
        axes.set_yticks(range(len(truths)), [right.replace('Unknown', 'novel') if kind in KINDS[:2] else kind
                                             for kind, right in truths])
        axes.set_title(f'{name}: % of each kind of test image (rows) by answer')
    save_plot(figure, 'coppi-confusion')


if __name__ == '__main__':
    run_parts(defaults, schemes, curve, trees)
