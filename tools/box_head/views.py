"""Training views for the box head: varied crops of frames and mosaics of photos, as frozen tokens."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from benchmarks.data import Frame, cached, frames
from novelty_perception.boxes import Boxes, areas
from novelty_perception.features.backbone import Backbone
from novelty_perception.features.weights import load_weights, weights_file
from tools.box_head.teacher import teacher_boxes

Image = NDArray[np.uint8]

VIEWS_PER_FRAME = 8
MOSAICS = 900


@dataclass(frozen=True)
class View:
    tokens: NDArray[np.float16]  # (rows, cols, 1152): the last block's tokens, then the detail tokens
    boxes: Boxes  # fractions of the view
    names: NDArray[np.str_]  # empty text for a teacher's box
    frame: Frame | None  # the COCO frame that it shows, if any


def training_views() -> list[View]:
    return cached('box-head-views', _make_views)


def _make_views() -> list[View]:
    backbone, random = Backbone(load_weights(weights_file())), np.random.default_rng(0)
    views = []
    total = VIEWS_PER_FRAME * len(frames()) + MOSAICS
    for image, boxes, names, frame, patches in tqdm(_scenes(random), total=total, desc='views'):
        if random.random() < 0.5:
            image, boxes = image[:, ::-1], np.abs([1, 0, 1, 0] - boxes[:, [2, 1, 0, 3]])
        tokens = backbone(_degraded(image, random), patches, threads=2)
        views.append(View(np.dstack([tokens.patches, tokens.detail]).astype(np.float16), boxes.astype(np.float32),
                          names, frame))
    return views


def _scenes(random: np.random.Generator) -> Iterator[tuple[Image, Boxes, NDArray[np.str_], Frame | None, int]]:
    for frame in frames():
        image = cv2.imread(str(frame.path))
        boxes, names = frame.boxes[~frame.crowd] / np.tile(image.shape[1::-1], 2), frame.names[~frame.crowd]
        for number in range(VIEWS_PER_FRAME):
            share = 1.0 if number < 2 else random.uniform(0.45, 0.95)
            crop, moved, visible = _crop(image, boxes, share, random)
            yield crop, moved[visible], names[visible], frame, int(random.uniform(420, 800) * share**0.7)
    labelled = list(teacher_boxes().items())
    for _ in range(MOSAICS):
        image, boxes, tiles = _mosaic(labelled, random)
        yield image, boxes, np.full(len(boxes), ''), None, 256 if tiles == 1 else int(random.uniform(400, 700))


def _crop(image: Image, boxes: Boxes, share: float,
          random: np.random.Generator) -> tuple[Image, Boxes, NDArray[np.bool_]]:
    """A random window with sides of about `share`, the boxes within it, and which of them still show enough."""
    size = np.minimum(share * np.exp(random.uniform(-0.15, 0.15, 2) * (share < 1)), 1)
    start = random.uniform(0, 1 - size)
    x0, y0, x1, y1 = (np.r_[start, start + size] * np.tile(image.shape[1::-1], 2)).round().astype(int)
    moved = (boxes - np.tile(start, 2)) / np.tile(size, 2)
    return image[y0:y1, x0:x1], moved.clip(0, 1), areas(moved.clip(0, 1)) > 0.2 * areas(moved)


def _mosaic(labelled: list[tuple[Path, Boxes]], random: np.random.Generator) -> tuple[Image, Boxes, int]:
    def cuts(count: int, length: int) -> NDArray[np.int_]:
        return (np.r_[0, np.cumsum(random.dirichlet(np.full(count, 8.0)))] * length).round().astype(int)

    count = random.choice([1, 2, 3, 4], p=[0.35, 0.3, 0.25, 0.1])
    canvas, all_boxes = np.zeros((480, 640, 3), np.uint8), []
    tops = cuts(count, 480)
    for y0, y1 in zip(tops, tops[1:], strict=False):
        lefts = cuts(count, 640)
        for x0, x1 in zip(lefts, lefts[1:], strict=False):
            path, boxes = labelled[random.integers(len(labelled))]
            tile, boxes, visible = _crop(cv2.imread(str(path)), boxes, random.uniform(0.85, 1), random)
            canvas[y0:y1, x0:x1] = cv2.resize(tile, (x1 - x0, y1 - y0), interpolation=cv2.INTER_AREA)
            all_boxes.append((boxes[visible] * np.tile([x1 - x0, y1 - y0], 2) + [x0, y0, x0, y0]) / [640, 480, 640, 480])
    return canvas, np.vstack(all_boxes), count**2


def _degraded(image: Image, random: np.random.Generator) -> Image:
    """As a robot's camera might see it: another exposure and tint, sometimes blurred."""
    levels = 255 * (image / np.float32(255)) ** np.float32(np.exp(random.normal(0, 0.2)))
    levels *= (random.uniform(0.7, 1.1) * random.uniform(0.92, 1.08, 3)).astype(np.float32)
    if random.random() < 0.2:
        levels = cv2.GaussianBlur(levels, (0, 0), random.uniform(0.5, 1.8))
    return levels.clip(0, 255).astype(np.uint8)
