"""Why each true object was not reported, by its size."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from benchmarks.data import Frame
from benchmarks.find_metrics import Hit, Hits
from benchmarks.report import print_table
from novelty_perception.boxes import Boxes, areas, iou

OUTCOMES = ('Known', 'Too weak', 'Wrongly ranked', 'Wrongly named', 'Badly boxed', 'Missed')
_SIDES = (16, 32, 48, 96)  # pixels


def outcome(box: Boxes, name: str, proposed: Boxes, hits: Sequence[Hit]) -> str:
    """The first stage that lost a true object. `proposed` are all the boxes that were examined."""
    best = iou(box[None], proposed).max(initial=0)
    if best < 0.5:
        return 'Badly boxed' if best >= 0.25 else 'Missed'
    overlaps = iou(box[None], np.array([hit.box for hit in hits], np.float32).reshape(-1, 4))[0]
    near = sorted(((hit, overlap) for hit, overlap in zip(hits, overlaps, strict=True) if overlap >= 0.1),
                  key=lambda pair: -pair[0].score)
    right = [hit for hit, overlap in near if overlap >= 0.5]
    if any(hit.known and hit.name == name for hit in right):
        return 'Known'
    if next((overlap for hit, overlap in near if hit.name == name), 1) < 0.5:
        return 'Wrongly ranked'  # a part or a group has the better score
    return 'Wrongly named' if right and right[0].name != name else 'Too weak'


def print_errors(title: str, frames: Sequence[Frame], names: Collection[str], proposed: Mapping[int, Boxes],
                 hits: Hits) -> None:
    counts: list[Counter[str]] = [Counter() for _ in _SIDES]
    for frame in frames:
        for box, name, side in zip(frame.boxes[~frame.crowd], frame.names[~frame.crowd],
                                   np.sqrt(areas(frame.boxes[~frame.crowd])), strict=True):
            if name in names and side >= _SIDES[0]:
                counts[np.searchsorted(_SIDES, side, 'right') - 1][
                    outcome(box, name, proposed[frame.id], hits[frame.id])] += 1
    print_table(f'What became of the true objects: {title}', ['Side in pixels', 'Objects', *OUTCOMES],
                [(f'from {side}', own.total(), *(own[key] / own.total() for key in OUTCOMES))
                 for side, own in zip(_SIDES, counts, strict=True) if own])
