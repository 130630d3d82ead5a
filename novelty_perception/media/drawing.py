"""The overlay: a frame with its objects boxed, named and coloured by verdict."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from novelty_perception.media.fonts import font_for
from novelty_perception.results import Box, Classification, Detection, Verdict

# RGB. Green and amber also differ in lightness and in their words, for colour-blind eyes.
COLOURS = {Verdict.KNOWN: (32, 201, 151), Verdict.UNKNOWN: (255, 193, 47), Verdict.BACKGROUND: (190, 197, 208)}
INK = (16, 20, 26)


def verdict_label(result: Detection | Classification) -> str:
    """A verdict in a few words: `mug`, `unknown vehicle: tram?`, `mug?` for a candidate, or `background`."""
    if result.category:
        return result.category if result.verdict == Verdict.KNOWN else f'{result.category}?'
    words = f'unknown {result.parent or ""}'.strip() if result.verdict == Verdict.UNKNOWN else 'background'
    return f'{words}: {result.guess}?' if result.guess and result.verdict == Verdict.UNKNOWN else words


def draw_detections(image: NDArray[np.uint8], detections: Iterable[Detection]) -> NDArray[np.uint8]:
    """A copy of `image`, BGR (H, W, 3), with boxes and labels sized to it."""
    canvas = Image.fromarray(np.ascontiguousarray(image[:, :, ::-1]))
    pen = ImageDraw.Draw(canvas, 'RGBA')
    text_size = max(10, round(max(canvas.size) / 44))
    line = max(2, round(text_size / 6))
    ranked = sorted(detections, key=lambda detection: (detection.verdict, detection.score), reverse=True)
    boxed = [(detection, _inside(detection.box, canvas.size)) for detection in ranked]

    for detection, box in reversed(boxed):  # the best ends up on top
        width = line // 2 if detection.verdict == Verdict.BACKGROUND else line
        if detection.mask and detection.mask.pixels.size:
            pen.bitmap((detection.mask.x, detection.mask.y), Image.fromarray(detection.mask.pixels * np.uint8(70)),
                       fill=COLOURS[detection.verdict])
            for outline in detection.mask.polygons():
                pen.line([*outline, *outline[:2]], fill=COLOURS[detection.verdict], width=line)
            continue
        pen.rectangle((box[0] - 1, box[1] - 1, box[2] + 1, box[3] + 1), outline=(*INK, 110), width=width + 2)
        pen.rectangle(box, outline=COLOURS[detection.verdict], width=width)

    labels: list[Box] = []
    for detection, box in boxed:
        if detection.verdict != Verdict.BACKGROUND or detection.category:  # plain background needs no words
            _draw_label(pen, detection, box, text_size, canvas.size, labels)
    return np.asarray(canvas)[:, :, ::-1].copy()


def _draw_label(pen: ImageDraw.ImageDraw, detection: Detection, box: Box, text_size: int, frame: tuple[int, int],
                labels: list[Box]) -> None:
    track = f' #{detection.track_id}' if detection.track_id else ''
    font, text = font_for(f'{verdict_label(detection)}{track}  {detection.score:.0%}', text_size, bold=True)
    margin = round(text_size * 0.4)
    width, height = round(pen.textlength(text, font)) + 2 * margin, round(text_size * 1.5)
    place = _free_place(box, width, height, frame, labels)
    if place is not None:
        labels.append(place)
        pen.rectangle(place, fill=COLOURS[detection.verdict])
        _, top, _, bottom = font.getbbox('Hg')
        pen.text((place[0] + margin, place[1] + (height - top - bottom) // 2 + 1), text, fill=INK, font=font)


def _free_place(box: Box, width: int, height: int, frame: tuple[int, int], labels: Sequence[Box]) -> Box | None:
    """Above the box if there is room, else further down its left edge; None if better labels take every place."""
    left = max(0, min(box[0], frame[0] - width - 1))
    for top in range(int(box[1]) - height, int(box[3]) + 1, height + 1):
        place = (left, top, left + width, top + height)
        in_frame = top >= 0 and place[3] < frame[1]
        if in_frame and not any(_overlap(place, label) for label in labels):
            return place
    return None


def _overlap(first: Box, second: Box) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]


def _inside(box: Box, frame: tuple[int, int]) -> Box:
    corners = np.nan_to_num(np.reshape(box, (2, 2))).clip(0, np.subtract(frame, 1)).round()
    x0, y0, x1, y1 = map(int, np.sort(corners, axis=0).flat)
    return x0, y0, x1, y1
