"""The views that an instance keeps of each example, and of what else its photos show."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, intersections, iou, pixel_scale
from novelty_perception.detection import crops
from novelty_perception.detection.reader import Reader, Reading, whole_frame
from novelty_perception.learning.codebook_fitting import Sample
from novelty_perception.recognition.exemplars import Exemplars
from novelty_perception.space.upright import turned_boxes
from novelty_perception.views import View


@dataclass(frozen=True)
class InstanceViewConfig:
    close_patches: int = 196
    turned_patches: int = 144
    scene_patches: int = 256
    boxes: int = 16  # proposed in each pass
    same_box: float = 0.5  # IoU from which the head's box replaces a user's, which is mostly looser
    a_thing: float = 0.25  # objectness
    apart: float = 0.2  # share of the smaller box that another thing may have in common with the object
    twin: tuple[float, float] = (0.7, 0.94)  # cosines of embeddings and of colours, from which it may be the object


CONFIG = InstanceViewConfig()


@dataclass(frozen=True)
class Seen:
    views: list[View]  # of the object, the closest first
    samples: list[Sample]  # of the same
    others: list[View]


def read_example(reader: Reader, picture: NDArray[np.uint8], fractions: tuple[float, ...]) -> Seen:
    """The object from close by, lying on its side, and in its scene as a frame would show it."""
    box, seen = (np.array(fractions) * pixel_scale(picture.shape)).astype(np.float32), Seen([], [], [])
    with reader.read(picture, CONFIG.close_patches,
                     crops.picture_around(box, whole_frame(picture)[0])[None]) as reading:
        _add(seen, reading, box)
    turned = turned_boxes(box[None], picture.shape, 1)[0]
    with reader.read(np.ascontiguousarray(np.rot90(picture)), CONFIG.turned_patches,
                     crops.window_around(turned)) as reading:
        _add(seen, reading, turned)
    with reader.read(picture, CONFIG.scene_patches) as reading:
        boxes, views = _add(seen, reading, box)
    apart = intersections(boxes, box[None])[:, 0] < CONFIG.apart * np.minimum(areas(boxes), areas(box[None]))
    seen.others.extend(view for view, is_apart in zip(views, apart, strict=True)
                       if is_apart and view.objectness >= CONFIG.a_thing)
    return seen


def read_counter_example(reader: Reader, picture: NDArray[np.uint8]) -> list[View]:
    """The whole picture, and each thing in it."""
    with reader.read(picture, CONFIG.scene_patches) as reading:
        views = reading.examine(*reading.propose(CONFIG.boxes))[0].views
        return [reading.as_photo(), *(view for view in views if view.objectness >= CONFIG.a_thing)]


def are_twins(others: Exemplars, own: Exemplars) -> NDArray[np.bool_]:
    """Which other things look just like the object. As its negatives they would refute the object itself."""
    alike = others.embeddings @ own.embeddings.T >= CONFIG.twin[0]
    if own.colours.any():
        alike &= others.colours @ own.colours.T >= CONFIG.twin[1]
    return np.asarray(alike.any(axis=1))


def _add(seen: Seen, reading: Reading, box: Boxes) -> tuple[Boxes, list[View]]:
    """Add the view of `box` (4,), and return the pass's own boxes with their views."""
    boxes, objectness = reading.propose(CONFIG.boxes)
    found, _, masks = reading.examine(np.vstack([boxes, box]), np.r_[objectness, 0])
    overlap = iou(box[None], boxes)[0]
    row = int(np.argmax(np.r_[overlap * np.sqrt(objectness) * (overlap >= CONFIG.same_box), 1e-9]))
    seen.views.append(found.views[row])
    seen.samples.append(Sample(reading.features.descriptors, masks[row]))
    return boxes, list(found.views[:-1])
