"""Prints the answers to "where is A?", from a node or from a stored map."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from novelty_perception.cli.command import Invocation
from novelty_perception.cli.console import table
from novelty_perception.cli.pictures import save_picture
from novelty_perception.errors import ErrorCode

if TYPE_CHECKING:
    from novelty_perception.memory import Answer
    from novelty_perception.space.poses import Pose

_HEADING = ('ID', 'CATEGORY', 'SCORE', 'SEEN', 'X Y Z', 'GOAL X Y YAW', 'APPROACH X Y YAW', 'BEARING')


def report(call: Invocation, outcome: Mapping[str, Any], found: Sequence[Answer], near_misses: Sequence[Answer],
           frame: str, out: Path | None) -> None:
    """`outcome` has the `error_code`, the `message` and whatever else goes into the JSON."""
    records = {'instances': [_record(one, frame) for one in found],
               'near_misses': [_record(one, frame) for one in near_misses]}
    lines = [outcome['message']] * (outcome['error_code'] in (ErrorCode.NONE, ErrorCode.NOT_FOUND))
    lines += table([_HEADING, *map(_row, records['instances'])]) if found else []
    lines += table([('NEAR MISS', 'SCORE', 'X Y Z', 'LOOK FROM X Y YAW', 'WHY NOT'), *(
        (str(one['id']), f'{one["score"]:.2f}', spaced(one['position']), spaced(one['approach']), one['shortfall'])
        for one in records['near_misses'])]) if near_misses else []
    call.console.result({**outcome, **records}, *lines)
    for one in (*found, *near_misses):
        save_pictures(out, one.id, [one.picture])


def save_pictures(folder: Path | None, id: int, jpegs: Sequence[bytes]) -> None:
    from novelty_perception.media.contact_sheet import strip

    if folder and any(jpegs):
        save_picture(folder / f'{id}.jpg', strip(list(filter(None, jpegs))))


def spaced(values: Sequence[float] | None) -> str:
    return ' '.join(f'{value:.2f}' for value in values) if values else '-'


def _record(one: Answer, frame: str) -> dict[str, Any]:
    return {'id': one.id, 'category': one.category, 'score': round(one.score, 3), 'seen_now': one.seen_now,
            'matched_by': one.matched_by, 'last_seen': round(one.last_stamp / 1e9, 3),
            'frame': frame if one.extent else None, 'position': one.extent and one.extent.centre.round(3).tolist(),
            'goal': _flat(one.base_pose), 'approach': _flat(one.approach),
            'bearing': None if one.bearing is None else round(one.bearing, 3), 'shortfall': one.shortfall or None}


def _row(one: Mapping[str, Any]) -> tuple[str, ...]:
    return (str(one['id']), one['category'] + ' (by name)' * (one['matched_by'] == 'name'), f'{one["score"]:.2f}',
            'now' if one['seen_now'] else 'earlier', *(spaced(one[key]) for key in ('position', 'goal', 'approach')),
            spaced(None if one['bearing'] is None else [one['bearing']]))


def _flat(pose: Pose | None) -> list[float] | None:
    """x, y and yaw."""
    return None if pose is None else [round(float(value), 3) for value in (*pose[:2, 3], math.atan2(*pose[1::-1, 0]))]
