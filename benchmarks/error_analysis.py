"""Why each true object was not reported, by its size."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.data import Frame
from benchmarks.report import print_table
from novelty_perception.boxes import Boxes, areas
from novelty_perception.evaluation.errors import OUTCOMES, outcome
from novelty_perception.evaluation.metrics import Hits

_SIDES = (16, 32, 48, 96)  # pixels


def print_errors(title: str, frames: Sequence[Frame], names: Collection[str], proposed: Mapping[Path, Boxes],
                 hits: Hits) -> None:
    counts: list[Counter[str]] = [Counter() for _ in _SIDES]
    for frame in frames:
        for box, name, side in zip(frame.boxes[~frame.crowd], frame.names[~frame.crowd],
                                   np.sqrt(areas(frame.boxes[~frame.crowd])), strict=True):
            if name in names and side >= _SIDES[0]:
                counts[np.searchsorted(_SIDES, side, 'right') - 1][
                    outcome(box, name, proposed[frame.path], hits[frame.path])] += 1
    print_table(f'What became of the true objects: {title}', ['Side in pixels', 'Objects', *OUTCOMES],
                [(f'from {side}', own.total(), *(own[key] / own.total() for key in OUTCOMES))
                 for side, own in zip(_SIDES, counts, strict=True) if own])
