"""Remembered things as plain records, and as CSV."""

import csv
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from novelty_perception.memory import Thing
from novelty_perception.space.observation import FIRST_DATE

_FORMULA_STARTS = ('=', '+', '-', '@', '\t', '\r')


def record(thing: Thing) -> dict[str, Any]:
    centre, size = (None, None) if thing.extent is None else (thing.extent.centre.round(3).tolist(),
                                                              thing.extent.size.round(3).tolist())
    return {'id': thing.id, 'category': thing.category, 'parent': thing.parent, 'matched_by': thing.matched_by,
            'guess': thing.guess, 'score': round(thing.score, 3), 'position': centre, 'size': size,
            'sightings': thing.sightings, 'last_seen': round(thing.last_stamp / 1e9, 3)}


def title(thing: Thing) -> str:
    return thing.category or (f'{thing.guess}?' if thing.guess else f'unknown {thing.parent or "thing"}')


def when(thing: Thing) -> str:
    """Its last sighting, in local time."""
    seconds = thing.last_stamp / 1e9
    if seconds < FIRST_DATE:
        return f'at {seconds:.0f} s'
    return datetime.fromtimestamp(seconds, UTC).astimezone().isoformat(' ', 'seconds')


def write_csv(path: Path, things: Sequence[Thing]) -> None:
    """With the byte order mark by which spreadsheets know UTF-8."""
    with path.open('w', newline='', encoding='utf-8-sig') as file:
        writer = csv.writer(file)
        writer.writerow(['id', 'category', 'guess', 'parent', 'score', *'xyz', 'size_x', 'size_y', 'size_z',
                         'sightings', 'last_seen'])
        for own in map(record, things):
            writer.writerow([own['id'], *(_as_text(own[key] or '') for key in ('category', 'guess', 'parent')),
                             own['score'], *(own['position'] or [''] * 3), *(own['size'] or [''] * 3),
                             own['sightings'], own['last_seen']])


def _as_text(name: str) -> str:
    """A spreadsheet would run a name such as =A1 as a formula."""
    return f"'{name}" if name.startswith(_FORMULA_STARTS) else name
