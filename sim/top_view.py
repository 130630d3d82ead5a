"""A map from above, of where things are and where the node said they are."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from novelty_perception.msg import ObjectInstance
from PIL import Image, ImageDraw

from novelty_perception.media.fonts import font_for
from sim.world import Placed, shipped

_SCALE, _ROOM, _BORDER, _LEGEND = 120, (7, 6), 20, 34  # pixels per metre, metres, pixels, pixels
_TRUE, _ANSWERED, _ROUTE, _GREY = (25, 130, 70), (205, 45, 45), (120, 160, 220), (125, 125, 125)


def save_top_view(path: Path, objects: Sequence[Placed], answers: Sequence[ObjectInstance],
                  route: Sequence[tuple[float, float]]) -> None:
    width, height = (side * _SCALE + 2 * _BORDER for side in _ROOM)
    picture = Image.new('RGB', (width, height + _LEGEND), 'white')
    draw = ImageDraw.Draw(picture)

    def at(x: float, y: float) -> tuple[float, float]:
        return width / 2 + x * _SCALE, height / 2 - y * _SCALE

    def write(place: tuple[float, float], text: str, colour: tuple[int, int, int], anchor: str) -> None:
        font, text = font_for(text, 14)
        draw.text(place, text, colour, font, anchor, stroke_width=2, stroke_fill='white')

    def corners(placed: Placed) -> list[float]:
        low, high = placed.bounds()
        return [*at(low[0], high[1]), *at(high[0], low[1])]

    draw.rectangle([_BORDER, _BORDER, width - _BORDER, height - _BORDER], outline=_GREY, width=4)
    for placed in shipped(objects=False):
        if placed.name not in ('room', 'robot'):
            draw.rectangle(corners(placed), (232, 228, 220))
    draw.line([at(*point) for point in route], _ROUTE, 2)
    for placed in objects:
        left, top, right, _ = box = corners(placed)
        draw.rectangle(box, outline=_TRUE, width=2)
        write(((left + right) / 2, top - 4), placed.name, _TRUE, 'mb')
    for answer in answers:
        x, y = at(answer.position.point.x, answer.position.point.y)
        if answer.has_approach:
            goal = np.array(at(answer.approach.pose.position.x, answer.approach.pose.position.y))
            draw.line([*goal, x, y], (235, 175, 175))
            draw.ellipse([*goal - 4, *goal + 4], outline=_ANSWERED)
        for side in (-6, 6):
            draw.line([x - 6, y - side, x + 6, y + side], _ANSWERED, 2)
        write((x, y + 12), f'{answer.category} {answer.score:.2f}', _ANSWERED, 'mt')
    for x, text, colour in ((_BORDER, 'box: true place', _TRUE),
                            (190, 'cross: answer    circle: its approach', _ANSWERED),
                            (470, 'route', _ROUTE), (560, f'room: {_ROOM[0]} x {_ROOM[1]} m', _GREY)):
        write((x, height), text, colour, 'lt')
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)
