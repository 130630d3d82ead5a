"""One picture of all that a category was learned from: kept and dropped images, with their credits."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

from novelty_perception.category import Category, Example
from novelty_perception.errors import NoveltyError
from novelty_perception.media.drawing import COLOURS, INK
from novelty_perception.media.files import decode_image
from novelty_perception.media.fonts import font_for
from novelty_perception.results import Verdict

MAX_TILES = 300  # in each of the two sections

# Pixels
_TILE = (208, 156)
_CAPTION = 56
_GAP = 14
_TITLE = 48
_HEADING = 36

_WELL, _BRIGHT, _DIM = (32, 38, 47), (236, 240, 245), (150, 160, 174)
_Tile = tuple[int, Example, bytes]


def contact_sheet(category: Category, pictures: Sequence[bytes]) -> NDArray[np.uint8]:
    """BGR (H, W, 3). Tiles are numbered from 1 in the order of `category.examples`."""
    tiles = [(number, *pair) for number, pair in enumerate(zip(category.examples, pictures, strict=True), 1)]
    sections = [(heading, COLOURS[verdict], group) for heading, verdict, group in (
        ('Kept', Verdict.KNOWN, [tile for tile in tiles if tile[1].dropped is None]),
        ('Dropped', Verdict.UNKNOWN, [tile for tile in tiles if tile[1].dropped is not None])) if group]
    columns = min(12, max(3, ceil(len(tiles) ** 0.5)))
    step_x, step_y = _TILE[0] + _GAP, _TILE[1] + _CAPTION + _GAP
    heights = [_HEADING + ceil(len(group[:MAX_TILES]) / columns) * step_y for _, _, group in sections]
    sheet = Image.new('RGB', (_GAP + columns * step_x, _GAP + _TITLE + sum(heights)), INK)

    title = category.name + (f'  ({category.parent})' if category.parent else '')
    _write(sheet, (_GAP, _GAP), title, 28, _BRIGHT, sheet.width - 2 * _GAP, bold=True)
    top = _GAP + _TITLE
    for (heading, colour, group), height in zip(sections, heights, strict=True):
        count = f'{len(group)}, of which the first {MAX_TILES}' if len(group) > MAX_TILES else len(group)
        _write(sheet, (_GAP, top), f'{heading}: {count}', 18, colour, sheet.width, bold=True)
        for index, tile in enumerate(group[:MAX_TILES]):
            row, column = divmod(index, columns)
            _draw_tile(sheet, _GAP + column * step_x, top + _HEADING + row * step_y, tile)
        top += height
    return np.asarray(sheet)[:, :, ::-1].copy()


def strip(pictures: Sequence[bytes]) -> NDArray[np.uint8]:
    """JPEGs side by side, as BGR (H, W, 3)."""
    photos = (Image.fromarray(decode_image(picture)) for picture in pictures)
    return np.hstack([np.asarray(ImageOps.pad(photo, _TILE, color=_WELL[::-1])) for photo in photos])


def _draw_tile(sheet: Image.Image, left: int, top: int, tile: _Tile) -> None:
    number, example, picture = tile
    sheet.paste(_WELL, (left, top, left + _TILE[0], top + _TILE[1]))
    try:
        photo = Image.fromarray(decode_image(picture, long_side=_TILE[0])[:, :, ::-1].copy())
    except NoveltyError:
        _write(sheet, (left + _GAP, top + _TILE[1] // 2 - 8), 'no picture', 13, _DIM, _TILE[0])
    else:
        sheet.paste(ImageOps.pad(photo, _TILE, color=_WELL), (left, top))

    lines = [(f'{number}  {example.label}', _BRIGHT)]
    if example.credit:
        lines.append((' · '.join(filter(None, (example.credit.license, example.credit.author))), _DIM))
    if example.dropped is not None:
        lines.append((example.explanation, COLOURS[Verdict.UNKNOWN]))
    for row, (text, colour) in enumerate(lines):
        _write(sheet, (left, top + _TILE[1] + 5 + 17 * row), text, 12, colour, _TILE[0])


def _write(sheet: Image.Image, corner: tuple[int, int], text: str, size: int, colour: tuple[int, int, int],
           max_width: int, *, bold: bool = False) -> None:
    font, text = font_for(text[:100], size, bold=bold)
    if font.getlength(text) > max_width:
        while text and font.getlength(text + '...') > max_width:
            text = text[:-1]
        text += '...'
    ImageDraw.Draw(sheet).text(corner, text, fill=colour, font=font)
