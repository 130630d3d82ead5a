"""Training views for the box head: varied crops of frames and mosaics of photos, as frozen tokens."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from benchmarks.data import Frame, cached, frames
from novelty_perception.boxes import Boxes, areas, pixel_scale
from novelty_perception.models.backbone import Backbone
from novelty_perception.models.weights import load_weights, weights_file
from tools.box_head.teacher import teacher_boxes

Image = NDArray[np.uint8]
Names = NDArray[np.str_]
Scene = tuple[Image, Boxes, Names, Frame | None, int]  # with the number of patches to read it at

_CROPS_PER_FRAME = 8
_MOSAICS_PER_FRAME = 4
_PHOTO_MOSAICS = 900


@dataclass(frozen=True)
class View:
    tokens: NDArray[np.float16]  # (rows, cols, 1152): the last block's tokens, then the detail tokens
    boxes: Boxes  # fractions of the view
    names: Names  # empty text for a teacher's box
    frame: Frame | None  # a COCO frame of the fold that it shows, if any


def training_views() -> list[View]:
    return (cached('box-head-views', lambda: _views(_crops_and_photo_mosaics))
            + cached('box-head-distant-views', lambda: _views(_frame_mosaics)))


def _views(scenes: Callable[[np.random.Generator], Iterator[Scene]]) -> list[View]:
    backbone, random = Backbone(load_weights(weights_file())), np.random.default_rng(0)
    views = []
    for image, boxes, names, frame, patches in tqdm(scenes(random), desc='views', mininterval=10):
        if random.random() < 0.5:
            image, boxes = image[:, ::-1], np.abs([1, 0, 1, 0] - boxes[:, [2, 1, 0, 3]])
        tokens = backbone(_degraded(image, random), patches, threads=2)
        views.append(View(np.dstack([tokens.patches, tokens.detail]).astype(np.float16), boxes.astype(np.float32),
                          names, frame))
    return views


def _labelled(frame: Frame) -> tuple[Image, Boxes, Names]:
    image = cv2.imread(str(frame.path))
    return image, frame.boxes[~frame.crowd] / pixel_scale(image.shape), frame.names[~frame.crowd]


def _crops_and_photo_mosaics(random: np.random.Generator) -> Iterator[Scene]:
    for frame in frames():
        image, boxes, names = _labelled(frame)
        for number in range(_CROPS_PER_FRAME):
            share = 1.0 if number < 2 else random.uniform(0.45, 0.95)
            crop, moved, visible = _crop(image, boxes, share, random)
            yield crop, moved[visible], names[visible], frame, int(random.uniform(420, 800) * share**0.7)
    photos = list(teacher_boxes().items())

    def photo() -> tuple[Image, Boxes, Names]:
        path, boxes = photos[random.integers(len(photos))]
        return cv2.imread(str(path)), boxes, np.full(len(boxes), '')

    for _ in range(_PHOTO_MOSAICS):
        count = random.choice([1, 2, 3, 4], p=[0.35, 0.3, 0.25, 0.1])
        yield *_mosaic(count, photo, 0.85, random), None, 256 if count == 1 else int(random.uniform(400, 700))


def _frame_mosaics(random: np.random.Generator) -> Iterator[Scene]:
    """Four frames of one fold at a time. They show large, well-boxed things as if from afar."""
    for fold in (0, 1):
        own = [frame for frame in frames() if frame.fold == fold]

        def any_frame(own: list[Frame] = own) -> tuple[Image, Boxes, Names]:
            return _labelled(own[random.integers(len(own))])

        for frame in own * _MOSAICS_PER_FRAME:
            yield *_mosaic(2, any_frame, 0.45, random), frame, int(random.uniform(450, 650))


def _crop(image: Image, boxes: Boxes, share: float,
          random: np.random.Generator) -> tuple[Image, Boxes, NDArray[np.bool_]]:
    """A random window with sides of about `share`, the boxes within it, and which of them still show enough."""
    size = np.minimum(share * np.exp(random.uniform(-0.15, 0.15, 2) * (share < 1)), 1)
    start = random.uniform(0, 1 - size)
    x0, y0, x1, y1 = (np.r_[start, start + size] * pixel_scale(image.shape)).round().astype(int)
    moved = (boxes - np.tile(start, 2)) / np.tile(size, 2)
    return image[y0:y1, x0:x1], moved.clip(0, 1), areas(moved.clip(0, 1)) > 0.2 * areas(moved)


def _mosaic(count: int, draw: Callable[[], tuple[Image, Boxes, Names]], least_share: float,
            random: np.random.Generator) -> tuple[Image, Boxes, Names]:
    """`count` by `count` crops of the images that `draw` gives."""
    def cuts(length: int) -> Iterator[tuple[int, int]]:
        return pairwise((np.r_[0, np.cumsum(random.dirichlet(np.full(count, 8.0)))] * length).round().astype(int))

    canvas, all_boxes, all_names = np.zeros((480, 640, 3), np.uint8), [], []
    for y0, y1 in cuts(480):
        for x0, x1 in cuts(640):
            image, boxes, names = draw()
            tile, boxes, visible = _crop(image, boxes, random.uniform(least_share, 1), random)
            canvas[y0:y1, x0:x1] = cv2.resize(tile, (x1 - x0, y1 - y0), interpolation=cv2.INTER_AREA)
            all_boxes.append(boxes[visible] * np.tile([x1 - x0, y1 - y0], 2) + [x0, y0, x0, y0])
            all_names.append(names[visible])
    return canvas, np.vstack(all_boxes) / [640, 480, 640, 480], np.concatenate(all_names)


def _degraded(image: Image, random: np.random.Generator) -> Image:
    """As a robot's camera might see it: another exposure and tint, sometimes blurred."""
    levels = 255 * (image / np.float32(255)) ** np.float32(np.exp(random.normal(0, 0.2)))
    levels *= (random.uniform(0.7, 1.1) * random.uniform(0.92, 1.08, 3)).astype(np.float32)
    if random.random() < 0.2:
        levels = cv2.GaussianBlur(levels, (0, 0), random.uniform(0.5, 1.8))
    return levels.clip(0, 255).astype(np.uint8)
