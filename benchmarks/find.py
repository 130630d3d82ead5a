"""Finding 24 categories in real frames, beside OWL-ViT: `accuracy`, `sizes`, `errors` and `kinds`, or all of them.

No shipped head has seen these frames, and each frame is decided with weights that were fitted on the other fold.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
from tqdm import tqdm

from benchmarks.data import SMALLEST_AREA, fold_of, frames, scored, splits
from benchmarks.error_analysis import print_errors
from benchmarks.frame_memo import FrameMemo, TowersMemo
from benchmarks.held_out import LEFT_OUT_KINDS, head_file
from benchmarks.memo import empty_store
from benchmarks.parts import run_parts
from benchmarks.peer import PEER, peer_results
from benchmarks.report import print_table
from benchmarks.teaching import image, taught
from novelty_perception.api import Perception
from novelty_perception.boxes import iou, pixel_scale
from novelty_perception.detection.detector import PRESET_PATCHES
from novelty_perception.evaluation.metrics import Hits, hits_of
from novelty_perception.models.box_head import SHIPPED
from novelty_perception.progress import Progress
from tools import fit_decision

MODES = {  # effort and settings
    'fast': ('glance', {'preset': 'fast'}),
    'balanced': ('glance', {}),
    'accurate': ('glance', {'preset': 'accurate'}),
    'tiles': ('tiles', {}),
    'careful': ('careful', {}),
    'balanced, language off': ('glance', {'language': 'off'}),
}
BY_NAME, NAMELESS = 'balanced, by name alone', 'balanced, with nonsense names'

backend = cache(FrameMemo)


def names() -> list[str]:
    return list(splits()['find']['categories'])


@cache
def results() -> dict[str, Hits]:
    """By mode."""
    found: dict[str, dict] = defaultdict(dict)
    with taught(backend=backend(), threads=1) as teacher, empty_store() as empty, empty_store() as renamed:
        true_names = {f'xq{number}': name for number, name in enumerate(names())}
        for nonsense, name in true_names.items():
            renamed.store.write(replace(teacher.store.get(name), name=nonsense), teacher.store.pictures(name))
        modes = MODES | {BY_NAME: ('glance', {'store': empty.settings.store, 'names': names()}),
                         NAMELESS: ('glance', {'store': renamed.settings.store})}
        samples = fit_decision.in_frames(teacher)
        for fold in (0, 1):
            decision = fit_decision.fit(teacher.recognizer(),
                                        *([one for one in each if fold_of(one.frame) != fold] for each in samples))
            for mode, (effort, settings) in modes.items():
                perception = Perception(teacher.settings.updated(settings), backend=backend(), decision=decision,
                                        towers=TowersMemo())
                for frame in tqdm([one for one in frames() if fold_of(one) == fold], mode, mininterval=10, leave=False):
                    hits = hits_of(perception.detect(image(frame), candidates=True, effort=effort))
                    found[mode][frame.path] = [replace(hit, name=true_names.get(hit.name, hit.name)) for hit in hits]
    return found | {PEER: peer_results(frames(), names(), false_found=0.005)}


def accuracy() -> None:
    scores = {mode: scored(hits, frames(), names()) for mode, hits in results().items()}
    summaries = {mode: one.summary() for mode, one in scores.items()}
    rows = []
    for mode, summary in summaries.items():
        intervals = scores[mode].intervals()
        rows.append([mode, *(f'{value:.4f}' if key == 'False found' else
                             f'{value:.3f} ({intervals[key][0]:.2f}-{intervals[key][1]:.2f})'
                             for key, value in summary.items()), scores[mode].found_at(0.005)])
    print_table('Finding objects, with 95% intervals', ['', *summaries[PEER], 'Found at 0.005'], rows)
    ours, theirs = (scores[mode].by_category(np.ones(len(frames()), int)) for mode in ('balanced', PEER))
    print_table('AP50 by category', ['Category', 'Frames', 'balanced', PEER],
                [(name, count, ours[name][0], theirs[name][0])
                 for name, count in zip(names(), scores[PEER].present.sum(axis=0), strict=True)])


def sizes() -> None:
    """The share of true objects with a Known box at IoU 0.5, by the side of a square of their box's area."""
    edges, rows = (16, 32, 48, 96, np.inf), []
    for mode, hits in results().items():
        sides, found = np.array([
            (np.sqrt(np.prod(box[2:] - box[:2])),
             any(hit.known and hit.name == name and iou(box[None], np.array([hit.box]))[0, 0] >= 0.5
                 for hit in hits[frame.path]))
            for frame in frames() for box, name, crowd in zip(frame.boxes, frame.names, frame.crowd, strict=True)
            if not crowd and name in names()]).T
        bins = [found[(low <= sides) & (sides < high)] for low, high in zip(edges, edges[1:], strict=False)]
        rows.append((mode, *(float(one.mean()) for one in bins)))
    print_table('Recall by size in pixels', ['', *(f'from {low}' for low in edges[:-1])],
                [('objects', *map(len, bins)), *rows])


def errors() -> None:
    with taught(backend=backend(), threads=1) as perception:
        for mode in ('balanced', 'tiles'):
            effort = MODES[mode][0]
            boxes = {frame.path: perception.detector(effort).candidates(image(frame), effort, Progress()).boxes
                     for frame in frames()}
            print_errors(f'find, {mode}', frames(), names(), boxes, results()[mode])


def kinds() -> None:
    """The share of true objects that one of the head's 50 boxes meets at IoU 0.5."""
    rows = []
    for title, head in (('Trained on all kinds', SHIPPED), ('Trained without them', head_file('kinds-left-out'))):
        met, left_out = [], []
        for frame in frames():
            boxes, _ = backend(head).describe(image(frame), PRESET_PATCHES['balanced'], 1).propose(50)
            counted = ~frame.crowd & (frame.areas >= SMALLEST_AREA)
            met += list(iou(frame.boxes[counted], boxes * pixel_scale(image(frame).shape)).max(axis=1) >= 0.5)
            left_out += list(np.isin(frame.names[counted], LEFT_OUT_KINDS))
        rows.append((title, float(np.compress(left_out, met).mean()),
                     float(np.compress(np.logical_not(left_out), met).mean())))
    print_table('Class-agnostic recall', ['Head', f'The {len(LEFT_OUT_KINDS)} kinds', 'Other kinds'], rows)


if __name__ == '__main__':
    run_parts(accuracy, sizes, errors, kinds)
