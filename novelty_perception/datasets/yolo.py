"""YOLO labels, as Ultralytics, Roboflow, CVAT, Label Studio and labelImg write them: boxes or polygons."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from novelty_perception.datasets.labelled import Dataset, LabelledImage, invalid_dataset, label_bytes, split_of
from novelty_perception.errors import NoveltyError
from novelty_perception.media.files import image_size
from novelty_perception.yaml_file import read_documents

_NAME_LISTS = ('classes.txt', '*.names', '_darknet.labels', 'labels/classes.txt')
_LEVELS = 4  # of folders above an image, in which the class names are sought


def label_file(image: Path) -> Path | None:
    """Beside the image, or at its place under `labels` and not `images`."""
    parts, places = image.absolute().parts, [image.with_suffix('.txt')]
    if 'images' in (lowered := [part.lower() for part in parts[:-1]]):
        last = len(lowered) - 1 - lowered[::-1].index('images')
        places += [Path(*parts[:last], name, *parts[last + 1:]).with_suffix('.txt') for name in ('labels', 'Labels')]
    return next((place for place in places if place.is_file()), None)


def has_labels(image: Path) -> bool:
    """A text file beside a photo may also be a caption."""
    words = label_bytes(file).split()[:5] if (file := label_file(image)) else []
    return len(words) == 5 and all(word.strip(b'\xef\xbb\xbf').replace(b'.', b'').isdigit() for word in words[:3])


def read_yolo(images: Sequence[Path], root: Path) -> Dataset:
    """An image with no label file shows none of the classes."""
    names, found, unread = _class_names(next(filter(has_labels, images))), [], []
    for image in images:
        file = label_file(image)
        classes, boxes = _objects(file, names) if file else ([], np.zeros((0, 4)))
        try:
            found.append(LabelledImage.of(image, boxes * np.tile(image_size(image), 2), classes, split_of(
                image.parent.relative_to(root) if image.is_relative_to(root) else Path())))
        except NoveltyError as error:
            unread.append(str(error))
    return Dataset(found, True, unread)


def _objects(file: Path, names: Mapping[int, str]) -> tuple[list[str], np.ndarray]:
    classes, boxes = [], []
    for number, line in enumerate(_lines(file), 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
            # Past a box's four numbers, one more is a confidence; an even count makes a polygon, and others key points.
            points = np.reshape(values, (-1, 2)) if len(values) >= 6 and not len(values) % 2 else (
                np.array(values[:2]) + np.array([[-0.5], [0.5]]) * np.reshape(values[2:4], 2))
        except ValueError:
            raise invalid_dataset(f'Line {number} of {file} is not `CLASS X Y WIDTH HEIGHT`, nor a polygon.') from None
        if kind not in names or not np.abs(points - 0.5).max() < 1:
            fault = f'has the class {kind:g}, and there are {len(names)} names' if kind not in names else (
                'must give fractions of the image, from 0 to 1')
            raise invalid_dataset(f'Line {number} of {file} {fault}.')
        classes.append(names[int(kind)])
        boxes.append([*points.min(axis=0), *points.max(axis=0)])
    return classes, np.reshape(boxes, (-1, 4))


def _class_names(image: Path) -> dict[int, str]:
    for folder in image.absolute().parents[:_LEVELS]:
        for file in sorted([*folder.glob('*.yaml'), *folder.glob('*.yml')]):
            for names in (one.get('names') for one in read_documents(file) if isinstance(one, dict)):
                if isinstance(names, list) or (isinstance(names, dict) and all(map(str.isdecimal, map(str, names)))):
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    return {int(number): str(name) for number, name in pairs}
        for file in (file for pattern in _NAME_LISTS for file in sorted(folder.glob(pattern))):
            return dict(enumerate(line.strip() for line in _lines(file) if line.strip()))
    raise invalid_dataset(f'{label_file(image)} holds YOLO labels, but there is no data.yaml or classes.txt with the '
                          'names of the classes.')


def _lines(file: Path) -> list[str]:
    try:
        return label_bytes(file).decode('utf-8-sig').splitlines()
    except UnicodeDecodeError:
        raise invalid_dataset(f'{file} is not text in UTF-8.') from None
