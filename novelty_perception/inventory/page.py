"""One self-contained HTML page: the room from above, and a searchable picture of each thing."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.inventory.table import record, title, when
from novelty_perception.memory import Thing
from novelty_perception.space.height_map import CELL, TILE, HeightMap

_TEMPLATE = Path(__file__).with_name('page.html')
_FLOOR, _TALL = np.array([232, 238, 240]), np.array([110, 92, 80])  # BGR


def page(name: str, things: Sequence[Thing], route: NDArray[np.float64], heights: HeightMap) -> str:
    """`route` is (n, 3), in metres."""
    data = {'name': name, 'route': route[:, :2].round(2).tolist(), 'tiles': _tiles(heights), 'things': [
        record(one) | {'title': title(one), 'when': when(one), 'picture': _uri('jpeg', one.picture)} for one in things]}
    # With no "<" left in it, no name can end the script element.
    return _TEMPLATE.read_text(encoding='utf-8').replace('{{data}}', json.dumps(data).replace('<', r'\u003c'))


def _tiles(heights: HeightMap) -> list[dict[str, Any]]:
    """Each as a picture, darker for what is higher."""
    if not heights.tiles:
        return []
    floor, top = np.nanquantile(list(heights.tiles.values()), [0.05, 0.99])
    tiles = []
    for (x, y), cells in heights.tiles.items():
        shade = np.sqrt((np.nan_to_num(cells - floor - CELL) / max(top - floor, CELL)).clip(0, 1))[..., None]
        pixels = np.dstack([_FLOOR + shade * (_TALL - _FLOOR), 255 * np.isfinite(cells)]).astype(np.uint8)
        tiles.append({'x': x * TILE * CELL, 'y': y * TILE * CELL, 'side': TILE * CELL,
                      'picture': _uri('png', cv2.imencode('.png', np.rot90(pixels).copy())[1].tobytes())})
    return tiles


def _uri(kind: str, data: bytes) -> str:
    return f'data:image/{kind};base64,{base64.b64encode(data).decode()}' if data else ''
