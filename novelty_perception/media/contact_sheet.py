"""Many small pictures with captions in one: all that a category was learned from, or an evaluation's mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

from novelty_perception.boxes import pixel_scale
from novelty_perception.category import Category, DropReason, Example
from novelty_perception.errors import NoveltyError
from novelty_perception.media.drawing import COLOURS, INK
from novelty_perception.media.files import decode_image
from novelty_perception.media.fonts import font_for
from novelty_perception.results import Verdict

MAX_TILES = 300  # in each section

# Pixels
_TILE = (208, 156)
_CAPTION = 56
_GAP = 14
_TITLE = 48
_HEADING = 36

_WELL, _BRIGHT, _DIM = (32, 38, 47), (236, 240, 245), (150, 160, 174)


@dataclass(frozen=True)
class Tile:
    image: NDArray[np.uint8] | None  # BGR
    title: str
    detail: str = ''
    remark: str = ''
    box: Sequence[float] | None = None  # fractions of the image

    @classmethod
    def around(cls, image: NDArray[np.uint8], box: Sequence[float], title: str, detail: str, remark: str) -> 'Tile':
        """Of a box of pixels, with some of its setting."""
        corners, scale = np.array(box), pixel_scale(image.shape)
        half, middle = max((corners[2:] - corners[:2]).max(), _TILE[1] / 2), (corners[:2] + corners[2:]) / 2
        x0, y0, x1, y1 = np.r_[middle.clip(0, scale[:2]) - half,
                               middle.clip(0, scale[:2]) + half].clip(0, scale).astype(int)
        return cls(image[y0:y1, x0:x1].copy(), title, detail, remark,
                   ((corners - [x0, y0, x0, y0]) / np.tile([x1 - x0, y1 - y0], 2)).clip(0, 1).tolist())


@dataclass(frozen=True)
class Section:
    heading: str
    verdict: Verdict  # which gives its colour
    tiles: Sequence[Tile]


def contact_sheet(category: Category, pictures: Sequence[bytes]) -> NDArray[np.uint8]:
    """BGR (H, W, 3). Tiles are numbered from 1 in the order of `category.examples`."""
    examples = [(number, *pair) for number, pair in enumerate(zip(category.examples, pictures, strict=True), 1)]
    sections = []
    for heading, verdict in (('Kept', Verdict.KNOWN), ('Dropped', Verdict.UNKNOWN), ('Not it', Verdict.BACKGROUND)):
        group = [one for one in examples if heading == (
            'Not it' if one[1].dropped == DropReason.COUNTER else 'Dropped' if one[1].dropped else 'Kept')]
        count = f'{len(group)}, of which the first {MAX_TILES}' if len(group) > MAX_TILES else len(group)
        sections += [Section(f'{heading}: {count}', verdict, [_tile(*one) for one in group[:MAX_TILES]])] * bool(group)
    return sheet(category.name + (f'  ({category.parent})' if category.parent else ''), sections)


def sheet(title: str, sections: Sequence[Section]) -> NDArray[np.uint8]:
    """BGR (H, W, 3)."""
    columns = min(12, max(3, ceil(sum(len(section.tiles) for section in sections)**0.5)))
    step_x, step_y = _TILE[0] + _GAP, _TILE[1] + _CAPTION + _GAP
    heights = [_HEADING + ceil(len(section.tiles) / columns) * step_y for section in sections]
    canvas = Image.new('RGB', (_GAP + columns * step_x, _GAP + _TITLE + sum(heights)), INK)
    _write(canvas, (_GAP, _GAP), title, 28, _BRIGHT, canvas.width - 2 * _GAP, bold=True)
    top = _GAP + _TITLE
    for section, height in zip(sections, heights, strict=True):
        _write(canvas, (_GAP, top), section.heading, 18, COLOURS[section.verdict], canvas.width, bold=True)
        for index, tile in enumerate(section.tiles):
            row, column = divmod(index, columns)
            _draw_tile(canvas, _GAP + column * step_x, top + _HEADING + row * step_y, tile, COLOURS[section.verdict])
        top += height
    return np.asarray(canvas)[:, :, ::-1].copy()


def strip(pictures: Sequence[bytes]) -> NDArray[np.uint8]:
    """JPEGs side by side, as BGR (H, W, 3)."""
    photos = (Image.fromarray(decode_image(picture)) for picture in pictures)
    return np.hstack([np.asarray(ImageOps.pad(photo, _TILE, color=_WELL[::-1])) for photo in photos])


def _tile(number: int, example: Example, picture: bytes) -> Tile:
    try:
        image = decode_image(picture, long_side=_TILE[0])
    except NoveltyError:
        image = None
    credit = ' · '.join(filter(None, (example.credit.license, example.credit.author))) if example.credit else ''
    return Tile(image, f'{number}  {example.label}', credit, example.explanation, example.box)


def _draw_tile(canvas: Image.Image, left: int, top: int, tile: Tile, colour: tuple[int, int, int]) -> None:
    canvas.paste(_WELL, (left, top, left + _TILE[0], top + _TILE[1]))
    if tile.image is None:
        _write(canvas, (left + _GAP, top + _TILE[1] // 2 - 8), 'no picture', 13, _DIM, _TILE[0])
    else:
        photo = ImageOps.contain(Image.fromarray(tile.image[:, :, ::-1].copy()), _TILE)
        if tile.box:
            ImageDraw.Draw(photo).rectangle((np.array(tile.box) * np.tile(np.subtract(photo.size, 1), 2)).tolist(),
                                            outline=colour, width=2)
        canvas.paste(photo, (left + (_TILE[0] - photo.width) // 2, top + (_TILE[1] - photo.height) // 2))
    lines = [line for line in ((tile.title, _BRIGHT), (tile.detail, _DIM), (tile.remark, colour)) if line[0]]
    for row, (text, ink) in enumerate(lines):
        _write(canvas, (left, top + _TILE[1] + 5 + 17 * row), text, 12, ink, _TILE[0])


def _write(canvas: Image.Image, corner: tuple[int, int], text: str, size: int, colour: tuple[int, int, int],
           max_width: int, *, bold: bool = False) -> None:
    font, text = font_for(text[:100], size, bold=bold)
    if font.getlength(text) > max_width:
        while text and font.getlength(text + '...') > max_width:
            text = text[:-1]
        text += '...'
    ImageDraw.Draw(canvas).text(corner, text, fill=colour, font=font)
