"""Things that no model or threshold was fitted on: look-alike `tools`, and the particular products of a `pantry`."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from benchmarks.data import Frame, labelled, splits
from benchmarks.error_analysis import print_errors
from benchmarks.find_metrics import Hits, Scores, hits_of
from benchmarks.frame_memo import FrameMemo, TowersMemo
from benchmarks.memo import empty_store
from benchmarks.parts import run_parts
from benchmarks.peer import PEER, peer_results
from benchmarks.report import print_table
from benchmarks.teaching import image, taught
from novelty_perception.api import Perception
from novelty_perception.detection.detector import Effort
from novelty_perception.detection.reader import cut
from novelty_perception.progress import Progress

_FALSE_FOUND = 0.02
_COLUMNS = ('AP50', 'Pointing', 'Presence AP', 'Found', 'False found', 'Precision', f'Found at {_FALSE_FOUND}')


def _hits(perception: Perception, frames: Sequence[Frame], effort: Effort) -> Hits:
    return {frame.id: hits_of(perception.detect(image(frame), candidates=True, effort=effort))
            for frame in tqdm(frames, effort, mininterval=10, leave=False)}


def _row(hits: Hits, frames: Sequence[Frame], names: Sequence[str]) -> list[float]:
    scores = Scores(hits, frames, names)
    return [*map(float, scores.summary().values()), scores.found_at(_FALSE_FOUND)]


def _print_errors(title: str, perception: Perception, frames: Sequence[Frame], names: Sequence[str],
                  hits: Hits) -> None:
    boxes = {one.id: perception.detector().candidates(image(one), 'glance', Progress()).boxes for one in frames}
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
    """Each product is taught from a few random true boxes of other frames."""
    split, backend, rows = splits()['pantry'], FrameMemo(), []
    teach, test = (labelled(f'{split[part]}/annotations.json', f'{split[part]}/images') for part in ('teach', 'test'))
    names = sorted({str(name) for frame in teach for name in frame.names})
    for repeat in range(split['repeats']):
        random = np.random.default_rng(repeat)
        with empty_store(backend, threads=1) as perception:
            for name in names:
                crops = [cut(image(frame), box.clip(0)) for frame in teach for box in frame.boxes[frame.names == name]]
                perception.learn(name, [crops[index] for index in random.permutation(len(crops))[:split['boxes']]])
            hits = _hits(perception, test, 'glance')
            rows.append(_row(hits, test, names))
            if not repeat:
                _print_errors('pantry', perception, test, names, hits)
    print_table(f'Pantry, over {len(rows)} choices of boxes', ['', *_COLUMNS],
                [('Mean', *np.mean(rows, axis=0).tolist()), ('Spread', *np.std(rows, axis=0).tolist())])


if __name__ == '__main__':
    run_parts(tools, pantry)
