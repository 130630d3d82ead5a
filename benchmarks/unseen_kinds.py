"""Things that no model or threshold was fitted on: look-alike `tools`, a `pantry` of products, and `masks`."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import cv2
import numpy as np
from tqdm import tqdm

from benchmarks.data import Frame, labelled, photos, scored, splits
from benchmarks.error_analysis import print_errors
from benchmarks.frame_memo import FrameMemo, TowersMemo
from benchmarks.memo import empty_store
from benchmarks.parts import run_parts
from benchmarks.peer import PEER, peer_results
from benchmarks.report import print_table
from benchmarks.teaching import image, taught
from novelty_perception.api import Perception
from novelty_perception.detection.detector import Effort
from novelty_perception.detection.suppression import select
from novelty_perception.evaluation.metrics import Hits, hits_of
from novelty_perception.media.files import read_image
from novelty_perception.progress import Progress

_FALSE_FOUND = 0.02
_COLUMNS = ('AP50', 'Pointing', 'Presence AP', 'Found', 'False found', 'Precision', f'Found at {_FALSE_FOUND}')


def _hits(perception: Perception, frames: Sequence[Frame], effort: Effort) -> Hits:
    return {frame.path: hits_of(perception.detect(image(frame), candidates=True, effort=effort))
            for frame in tqdm(frames, effort, mininterval=10, leave=False)}


def _row(hits: Hits, frames: Sequence[Frame], names: Sequence[str]) -> list[float]:
    scores = scored(hits, frames, names)
    return [*map(float, scores.summary().values()), scores.found_at(_FALSE_FOUND)]


def _print_errors(title: str, perception: Perception, frames: Sequence[Frame], names: Sequence[str],
                  hits: Hits) -> None:
    boxes = {one.path: perception.detector().candidates(image(one), 'glance', Progress()).boxes for one in frames}
    print_errors(title, frames, names, boxes, hits)


def tools() -> None:
    split = splits()['tools']
    frames, names = labelled(split['annotations'], split['images']), list(split['categories'])
    with taught('tools', FrameMemo(), 'tool', TowersMemo(), threads=1) as perception:
        results = {title: _hits(perception, frames, effort)
                   for title, effort in (('balanced', 'glance'), ('careful', 'careful'))}
        results[PEER] = peer_results(frames, names, _FALSE_FOUND)
        print_table('Tools', ['', *_COLUMNS], [(title, *_row(hits, frames, names)) for title, hits in results.items()])
        _print_errors('tools', perception, frames, names, results['balanced'])


def pantry() -> None:
    """Each product is taught as an instance, from a few random true boxes of other frames."""
    split, backend, towers, rows = splits()['pantry'], FrameMemo(), TowersMemo(), defaultdict(list)
    teach, test = (labelled(f'{split[part]}/annotations.json', f'{split[part]}/images') for part in ('teach', 'test'))
    names = sorted({str(name) for frame in teach for name in frame.names})
    for count, repeat in product((split['boxes'], 1), range(split['repeats'])):
        random = np.random.default_rng(repeat)
        with empty_store(backend, towers, threads=1) as perception:
            for name in names:
                boxes = [(frame.path, box) for frame in teach for box in frame.boxes[frame.names == name]]
                paths, boxes = zip(*(boxes[index] for index in random.permutation(len(boxes))[:count]), strict=True)
                perception.learn(name, paths, boxes=boxes, instance=True)
            results = {'together': _hits(perception, test, 'glance'), 'each alone': _alone(perception, test)}
            results |= {'together, careful': _hits(perception, test, 'careful')} if count > 1 else {}
            for title, hits in results.items():
                rows[count, title].append([*_row(hits, test, names), scored(hits, test, names).found_at(0.01)])
            if count > 1 and not repeat:
                _print_errors('pantry', perception, test, names, results['together'])
    print_table(f'Pantry, over {split["repeats"]} choices of boxes',
                ['Boxes', 'In the store', *_COLUMNS, 'Found at 0.01'],
                [(*key, *np.mean(own, axis=0).tolist()) for key, own in rows.items()])


def _alone(perception: Perception, frames: Sequence[Frame]) -> Hits:
    """The hits of each instance in a store that holds no other."""
    detector = perception.detector()
    alone = [replace(detector.recognizer, instances=(one,)) for one in detector.recognizer.instances]
    return {frame.path: [hit for recognizer in alone for hit in hits_of(select(found, recognizer, candidates=True))]
            for frame in frames for found in [detector.candidates(image(frame), 'glance', Progress())]}


def masks() -> None:
    """Every object that `detect` reports with masks, against those that people outlined. The time is on two threads."""
    overlaps, counts, seconds = [], [], []
    with empty_store() as perception:
        perception.import_starter()
        for colour, labels in zip(*(photos(f'{splits()["masks"]}/{part}') for part in ('color', 'label')), strict=True):
            frame, truth, start = read_image(colour), cv2.imread(str(labels), cv2.IMREAD_UNCHANGED), time.perf_counter()
            found = perception.detect(frame, masks=True)
            seconds, counts = [*seconds, time.perf_counter() - start], [*counts, len(found)]
            ours = [one.mask.in_frame(frame.shape) for one in found]
            overlaps += [max((((truth == label) & mask).sum() / ((truth == label) | mask).sum() for mask in ours),
                             default=0)
                         for label in np.unique(truth[truth > 1])]
    met = np.array(overlaps) >= 0.5
    print_table('Masks', ['Objects', 'Met at IoU 0.5', 'Their mean IoU', 'Reported in a frame', 'Seconds a frame'], [
        (len(met), met.mean(), np.mean(overlaps, where=met), np.mean(counts), np.median(seconds))])


if __name__ == '__main__':
    run_parts(tools, pantry, masks)
