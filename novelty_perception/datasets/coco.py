"""COCO JSON, as COCO itself, Roboflow, CVAT, Label Studio and FiftyOne write it."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from novelty_perception.datasets.coco_images import find_images, image_root
from novelty_perception.datasets.files import label_bytes, mentions, normalised
from novelty_perception.datasets.labelled import (
    Dataset,
    LabelledImage,
    boxed_images,
    invalid_dataset,
    skipping_bad_image,
)
from novelty_perception.datasets.layout import split_of
from novelty_perception.datasets.sizes import box_scale
from novelty_perception.media.files import image_size


@dataclass(frozen=True)
class _Object:
    name: str
    box: tuple[float, float, float, float]  # x0, y0, x1, y1 in pixels
    area: float  # of its mask; 0 if it is not given
    is_crowd: bool
    has_outline: bool


@dataclass(frozen=True)
class _Image:
    file_name: str
    size: tuple[float, float]  # width and height; zeros if they are not given
    by_label_studio: bool
    objects: list[_Object] = field(default_factory=list)


def coco_files(files: Iterable[Path]) -> list[Path]:
    """Those of these files that hold COCO's boxes."""
    return [file for file in files
            if file.suffix.lower() == '.json' and not file.name.startswith(('captions_', 'person_keypoints_'))
            and mentions(file, b'"annotations"', b'"categories"')]


def lists_any(file: Path, root: Path, images: Iterable[Path]) -> bool:
    found = find_images([image.file_name for image in _parsed(file)], file, image_root(file, root))
    return not set(map(normalised, found.values())).isdisjoint(map(normalised, images))


def read_coco(files: Sequence[Path], root: Path) -> Dataset:
    """The files and their images lie under `root`."""
    images, reasons, sources = [], [], dict[tuple[Path, str], Path]()
    for file in files:
        listed, folder, split = _parsed(file), image_root(file, root), split_of(file.relative_to(root))
        paths = find_images([image.file_name for image in listed], file, folder)
        for image in listed:
            if (path := paths.get(image.file_name)) is None:
                reasons.append(f'{file} lists {image.file_name}, which was not found under {folder}.')
            elif (other := sources.setdefault((path, split), file)) != file:
                raise invalid_dataset(f'Both {other} and {file} label {path}; give one of them as the data set.')
            else:
                with skipping_bad_image(reasons):
                    images.append(_labelled(file, path, image, split))
    return boxed_images(images, reasons)


def _parsed(file: Path) -> list[_Image]:
    with _entry(file, 'it needs the lists images, categories and annotations'):
        coco = json.loads(label_bytes(file))
        listed = {key: list(coco[key]) for key in ('images', 'categories', 'annotations')}
    by_label_studio = isinstance(coco.get('info'), dict) and coco['info'].get('contributor') == 'Label Studio'
    names, images = dict[str, str](), dict[str, _Image]()
    for number, entry in enumerate(listed['categories'], 1):
        with _entry(file, f'category {number} needs a name, and an id of its own'):
            name = '' if entry['name'] is None else str(entry['name']).strip()
            if not name or names.setdefault(str(entry['id']), name) != name:
                raise ValueError
    for number, entry in enumerate(listed['images'], 1):
        with _entry(file, f'image {number} needs a file_name and an id of its own, and numbers for its size'):
            size = float(entry.get('width') or 0), float(entry.get('height') or 0)
            image = _Image(entry['file_name'].strip(), size, by_label_studio)
            if images.setdefault(str(entry['id']), image) != image:
                raise ValueError
    for name, count in Counter(image.file_name for image in images.values()).items():
        if count > 1:
            raise invalid_dataset(f'{file} lists {name} under {count} ids, so it is not known which boxes are its own.')
    for number, entry in enumerate(listed['annotations'], 1):
        with _entry(file, f'annotation {number} needs the image_id and the category_id of a listed image and category'):
            image, name = images[str(entry['image_id'])], names[str(entry['category_id'])]
        with _entry(file, f'annotation {number} needs numbers for its bbox [x, y, width, height], area and iscrowd'):
            image.objects.append(_object(entry, name))
    return list(images.values())


def _object(entry: dict[str, Any], name: str) -> _Object:
    x, y, width, height = np.array(entry['bbox'], np.float32)
    if not (np.isfinite([x, y, width, height]).all() and min(width, height) >= 0):
        raise ValueError
    return _Object(name, (x, y, x + width, y + height), float(entry.get('area') or 0),
                   bool(int(entry.get('iscrowd') or 0)), bool(entry.get('segmentation')))


@contextmanager
def _entry(file: Path, rule: str) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise invalid_dataset(f'{file} is not valid JSON at line {error.lineno}: {error.msg}.') from error
    except UnicodeDecodeError as error:
        raise invalid_dataset(f'{file} is not text in UTF-8; save it as that.') from error
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise invalid_dataset(f'{file} is not a COCO file: {rule}.') from error


def _labelled(file: Path, path: Path, image: _Image, split: str) -> LabelledImage:
    boxes = np.array([one.box for one in image.objects], np.float32).reshape(-1, 4)
    scales = np.tile(box_scale(file, path, image.size, boxes, known_upright=image.by_label_studio), (len(boxes), 1))
    if image.by_label_studio and all(image.size):
        # It gives a rectangle in the upright image's pixels, but stretches a polygon to the size that it lists.
        scales[[one.has_outline for one in image.objects]] = np.divide(image_size(path), image.size)
    labelled = LabelledImage.of(path, boxes * np.tile(scales, 2), [one.name for one in image.objects], split)
    given = np.array([one.area for one in image.objects], np.float32) * scales.prod(axis=1).astype(np.float32)
    return replace(labelled, areas=np.where(given > 0, given, labelled.areas),
                   crowd=np.array([one.is_crowd for one in image.objects], bool))
