"""The examples that a data set has for one name."""

from collections.abc import Sequence
from pathlib import Path

from novelty_perception.datasets import Dataset, boxed_dataset
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.learning.examples import ImageSource, is_video
from novelty_perception.names import is_name, name_key
from novelty_perception.results import Box
from novelty_perception.vectors import spread_evenly

MOST_EXAMPLES = 60  # of a class; a codebook is fitted to no more
_SMALLEST_SIDE, _CLEAR_SIDE = 10, 48  # pixels


def class_named(dataset: Dataset, names: Sequence[str]) -> str | None:
    return next((label for label in dataset.names if is_name(label) and name_key(label) in map(name_key, names)), None)


def examples_of(dataset: Dataset, label: str) -> tuple[list[Path], list[Box | None]]:
    """Images, and the box in each. Where there are plenty, small ones are left out."""
    if not dataset.has_boxes:
        paths = [image.path for image in dataset.images if label in image.names]
        return [paths[index] for index in spread_evenly(len(paths), MOST_EXAMPLES)], []
    found = [(image.path, box) for image in dataset.images for box in image.boxes[(image.names == label) & ~image.crowd]
             if min(box[2:] - box[:2].clip(0)) >= _SMALLEST_SIDE]
    clear = [(path, box) for path, box in found if max(box[2:] - box[:2]) >= _CLEAR_SIDE]
    found = clear if 2 * len(clear) >= min(len(found), MOST_EXAMPLES) else found
    chosen = [found[index] for index in spread_evenly(len(found), MOST_EXAMPLES)]
    return [path for path, _ in chosen], [tuple(box.tolist()) for _, box in chosen]


def with_their_labels(names: Sequence[str], images: Sequence[ImageSource], boxes: Sequence[Box | None], *,
                      insists: bool) -> tuple[Sequence[ImageSource], Sequence[Box | None], list[str]]:
    """A lesson's images and boxes, and notes. Files that come with labels are learned by those, never whole."""
    paths = [Path(image) for image in images if isinstance(image, Path | str) and not is_video(image)]
    dataset = boxed_dataset(paths) if len(paths) == len(images) and not len(boxes) and not insists else None
    if dataset is None:
        return images, boxes, []
    dataset = dataset.part('train')
    label = dataset.names[0] if len(dataset.names) == 1 else class_named(dataset, names)
    images, boxes = examples_of(dataset, label) if label else ([], [])
    if not images:
        raise NoveltyError(
            ErrorCode.INVALID_ARGUMENT,
            f'The images come with boxes of {", ".join(dataset.names[:8]) or "nothing"}, and '
            f'none that {names[0]!r} can be learned from; use --dataset for them all, or --force for the whole images.')
    return images, boxes, [*dataset.notes, f'The images come with labels, so their boxes of {label!r} were used.']
