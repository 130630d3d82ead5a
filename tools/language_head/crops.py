"""The boxes that the teacher reads, kept on disk image by image. They outlast any change to our own models."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from benchmarks.data import DATA, cached, digest, photos
from novelty_perception.boxes import WHOLE_IMAGE, Boxes, areas, iou, pixel_scale
from novelty_perception.vectors import Vectors
from tools.box_head.sources import portraits, read, scenes
from tools.language_head import teacher
from tools.language_head.views import Readings, backend, plain_features, random_for, read_view

_PER_FOLDER = 12  # more photos of one kind teach little
_PROPOSALS = 30
_SMALLEST = 24  # pixels; the teacher cannot read less
_POOR_SHARE = 0.4  # of the scenes also give a box taken by chance, so that parts, walls and floors are learned
_WHOLE_SHARE = 0.05


@dataclass(frozen=True)
class Crops:
    """k boxes of one image."""

    key: str
    boxes: Boxes
    targets: NDArray[np.float16]  # (k, 768): the teacher's embeddings

    def view(self, number: int) -> Readings:
        name = f'language/{backend().model_id}/{digest(self.key.encode() + self.boxes.tobytes())}-{number}'
        return cached(name, partial(read_view, self.key, self.boxes, number))


def images() -> list[tuple[str, int]]:
    """Each image's key and how many good boxes it gives, shuffled so that any first part is a fair sample."""
    jobs = [(key, 4 if key.startswith('unlabelled') else 2) for key in scenes()]
    jobs += [(key, 0) for key in portraits() if DATA / key in photos(key.rpartition('/')[0])[:_PER_FOLDER]]
    jobs += [(str(path.relative_to(DATA)), int(path.parent.name != 'clutter')) for path in photos('background')]
    return sorted(jobs, key=lambda job: digest(job[0].encode()))


def labelled() -> Iterator[Crops]:
    taken: list[Vectors] = []
    for key, count in images():
        yield Crops(key, *cached(f'language/teacher/{digest(key.encode())}', partial(_label, key, count, taken)))


def _label(key: str, count: int, taken: list[Vectors]) -> tuple[Boxes, NDArray[np.float16]]:
    image = read(key)
    boxes = _choose(key, image.shape, count, taken) if count else WHOLE_IMAGE
    return boxes, teacher.embed_boxes(image, boxes).astype(np.float16)


def _choose(key: str, shape: tuple[int, ...], count: int, taken: list[Vectors]) -> Boxes:
    """Sure boxes that are unlike those `taken` so far, which it extends. By objectness alone most would be people."""
    features, random = plain_features(key), random_for(key)
    boxes, objectness = features.propose(_PROPOSALS)
    readable = areas(boxes * pixel_scale(shape)) >= _SMALLEST**2
    boxes, objectness = np.vstack([boxes[readable], WHOLE_IMAGE]), np.append(objectness[readable], 0)
    embeddings = features.regions(boxes).embeddings
    nearest = (embeddings @ np.array(taken).reshape(-1, embeddings.shape[1]).T).max(axis=1, initial=0)
    chosen = []
    for _ in range(count):
        best = int(np.argmax(objectness * (1 - nearest)))
        chosen.append(best)
        taken.append(embeddings[best])
        nearest = np.maximum(nearest, np.maximum(embeddings @ embeddings[best], iou(boxes, boxes[[best]])[:, 0]))
    if random.random() < _POOR_SHARE:
        chosen.append(int(random.integers(len(boxes))))
    if random.random() < _WHOLE_SHARE:
        chosen.append(len(boxes) - 1)
    return boxes[np.unique(chosen)].astype(np.float32)
