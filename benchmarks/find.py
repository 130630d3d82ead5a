"""Finding 24 categories in real frames, beside OWL-ViT: `accuracy`, `sizes` and `kinds`, or all of them.

Each frame is read by a box head that never saw it. Train those first: `python -m tools.box_head VARIANT`.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
from tqdm import tqdm

from benchmarks.data import CACHE, Frame, frames, photos, splits
from benchmarks.find_metrics import SMALLEST_AREA, Hit, Hits, Scores
from benchmarks.frame_memo import FrameMemo
from benchmarks.held_out import LEFT_OUT_KINDS, head_file
from benchmarks.memo import empty_store, memo_backend
from benchmarks.parts import run_parts
from benchmarks.peer import peer_hits, remembered_peer
from benchmarks.report import print_table
from novelty_perception.api import Perception
from novelty_perception.boxes import iou, pixel_scale
from novelty_perception.detection import detector, second_opinion
from novelty_perception.media.files import read_image
from novelty_perception.results import Verdict

MODES = {  # effort and settings
    'fast': ('glance', {'preset': 'fast'}),
    'balanced': ('glance', {}),
    'accurate': ('glance', {'preset': 'accurate'}),
    'tiles': ('tiles', {}),
    'careful': ('careful', {'second_opinion': False}),
    'careful with the extra': ('careful', {}),
}
PEER = 'OWL-ViT B/32'
RESULTS = CACHE / 'find.json'  # benchmarks.speed plots these against time
_FALSE_FOUND_AIM = 0.0047  # on the fold that a threshold is chosen on
_THRESHOLDS = np.arange(0.36, 0.49, 0.02)

backend = cache(FrameMemo)


@contextmanager
def taught(with_backend: object = None, **settings: object) -> Iterator[Perception]:
    """The product with the 24 categories."""
    find = splits()['find']
    with empty_store(memo_backend(), threads=1) as teacher, empty_store(with_backend, **settings) as perception:
        for name, folder in find['categories'].items():
            teacher.learn(name, photos(folder)[:find['train']])
        perception.store.import_file(teacher.store.folder)
        yield perception


def our_hits(perception: Perception, mode: str) -> Hits:
    effort, settings = MODES[mode]
    original, hits = perception.settings, {}
    perception.configure(original.updated(settings))
    with mock.patch.object(second_opinion, 'load_peer', lambda: remembered_peer):
        for frame in tqdm(frames(), desc=mode, mininterval=10, leave=False):
            backend().head = head_file(f'without-fold-{frame.fold}')
            hits[frame.id] = [Hit(found.category, found.score, found.box, found.verdict == Verdict.KNOWN)
                              for found in perception.detect(image(frame), candidates=True, effort=effort)
                              if found.category]
    perception.configure(original)
    return hits


@cache
def image(frame: Frame) -> np.ndarray:
    return read_image(frame.path)


def accuracy() -> None:
    with taught(backend(), threads=1) as perception:
        results = {mode: our_hits(perception, mode) for mode in MODES}
        results['balanced, threshold from the other fold'] = _with_held_out_threshold(perception, results['balanced'])
    results[PEER] = _peer_results()
    scores = {mode: Scores(hits) for mode, hits in results.items()}
    summaries = {mode: one.summary() for mode, one in scores.items()}
    RESULTS.write_text(json.dumps(summaries))
    rows = []
    for mode, summary in summaries.items():
        intervals = scores[mode].intervals()
        rows.append([mode, *(f'{value:.4f}' if key == 'False found' else
                             f'{value:.3f} ({intervals[key][0]:.2f}-{intervals[key][1]:.2f})'
                             for key, value in summary.items())])
    print_table('Finding objects, with 95% intervals', ['', *summaries[PEER]], rows)
    ours, theirs = (scores[mode].by_category(np.ones(len(frames()), int)) for mode in ('balanced', PEER))
    print_table('AP50 by category', ['Category', 'Frames', 'balanced', PEER],
                [(name, count, ours[name][0], theirs[name][0])
                 for name, count in zip(scores[PEER].names, scores[PEER].present.sum(axis=0), strict=True)])


def _with_held_out_threshold(perception: Perception, hits: Hits) -> Hits:
    """The shipped threshold was chosen on all frames; here each fold gets the one that the other would choose."""
    chosen: dict[int, Hits] = {}
    for threshold in _THRESHOLDS:
        with mock.patch.object(detector, 'THRESHOLD', threshold):
            trial = our_hits(perception, 'balanced')
        scores = Scores(trial)
        for fold in {0, 1} - set(chosen):
            other_fold = np.array([frame.fold != fold for frame in frames()], int)
            if scores.summary(other_fold)['False found'] <= _FALSE_FOUND_AIM:
                chosen[fold] = trial
        if len(chosen) == 2:
            break
    known = {frame.id: {hit.name for hit in chosen.get(frame.fold, trial)[frame.id] if hit.known} for frame in frames()}
    return {id_: [replace(hit, known=hit.name in known[id_]) for hit in own] for id_, own in hits.items()}


def _peer_results() -> Hits:
    """Its threshold is the best case: the one that gives 0.005 false found on these very frames."""
    names = sorted(splits()['find']['categories'])
    hits = {frame.id: peer_hits(*remembered_peer(image(frame), names, 1), names, image(frame))
            for frame in tqdm(frames(), desc=PEER, mininterval=10, leave=False)}
    scores = Scores(hits)
    threshold = np.quantile(scores.best[scores.absent], 0.995)
    return {id_: [replace(hit, known=hit.score > threshold) for hit in own] for id_, own in hits.items()}


def sizes() -> None:
    """The share of true objects with a Known box at IoU 0.5, by the side of a square of their box's area."""
    edges, rows = (16, 24, 32, 48, 96, np.inf), []
    with taught(backend(), threads=1) as perception:
        results = {mode: our_hits(perception, mode) for mode in ('balanced', 'tiles', 'careful')}
    for mode, hits in (results | {PEER: _peer_results()}).items():
        sides, found = np.array([
            (np.sqrt(np.prod(box[2:] - box[:2])),
             any(hit.known and hit.name == name and iou(box[None], np.array([hit.box]))[0, 0] >= 0.5
                 for hit in hits[frame.id]))
            for frame in frames() for box, name, crowd in zip(frame.boxes, frame.names, frame.crowd, strict=True)
            if not crowd and name in splits()['find']['categories']]).T
        bins = [found[(low <= sides) & (sides < high)] for low, high in zip(edges, edges[1:], strict=False)]
        rows.append((mode, *(float(one.mean()) for one in bins)))
    print_table('Recall by size in pixels', ['', *(f'from {low}' for low in edges[:-1])],
                [('objects', *map(len, bins)), *rows])


def kinds() -> None:
    """The share of true objects in fold 0 that one of the head's 50 boxes meets at IoU 0.5."""
    rows = []
    for variant in ('without-fold-0', 'kinds-left-out'):
        backend().head, met, left_out = head_file(variant), [], []
        for frame in (frame for frame in frames() if frame.fold == 0):
            boxes, _ = backend().describe(image(frame), detector.PRESET_PATCHES['balanced'], 1).propose(50)
            counted = ~frame.crowd & (frame.areas >= SMALLEST_AREA)
            met += list(iou(frame.boxes[counted], boxes * pixel_scale(image(frame).shape)).max(axis=1) >= 0.5)
            left_out += list(np.isin(frame.names[counted], LEFT_OUT_KINDS))
        rows.append((variant, float(np.compress(left_out, met).mean()),
                     float(np.compress(np.logical_not(left_out), met).mean())))
    print_table('Class-agnostic recall', ['Head', f'The {len(LEFT_OUT_KINDS)} kinds', 'Other kinds'], rows)


if __name__ == '__main__':
    run_parts(accuracy, sizes, kinds)
