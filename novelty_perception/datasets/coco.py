"""COCO JSON, as COCO itself, Roboflow, CVAT, Label Studio and FiftyOne write it."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from novelty_perception.datasets.labelled import Dataset, LabelledImage, invalid_dataset, label_bytes, split_of
from novelty_perception.errors import NoveltyError
from novelty_perception.media.files import image_size
from novelty_perception.media.folders import holds_images, image_paths


def coco_files(folder: Path) -> list[Path]:
    """Those in the folder, or in one of its subfolders."""
    return [path for path in sorted([*folder.glob('*.json'), *folder.glob('*/*.json')])
            if path.is_file() and not path.name.startswith(('.', 'captions_', 'person_keypoints_'))
            and all(key in label_bytes(path).replace(b'\0', b'') for key in (b'"annotations"', b'"categories"'))]


def read_coco(files: Sequence[Path], root: Path) -> Dataset:
    """The images are sought anywhere under `root`, since tools write paths of the computer that labelled them."""
    by_name = defaultdict(list)
    for path in image_paths([root]) if holds_images(root) else ():
        by_name[path.name].append(path)
    images, missing = [], []
    for file in files:
        try:
            for name, image in _images(file, root, by_name):
                (images.append(image) if image else missing.append(name))
        except json.JSONDecodeError as error:
            raise invalid_dataset(f'{file} is not valid JSON at line {error.lineno}: {error.msg}.') from error
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise invalid_dataset(f'{file} is not a COCO file with images, categories and annotations that have a bbox '
                                  f'({error!r}).') from error
    if not images:
        raise invalid_dataset(f'None of the images that {files[0]} lists is under {root}.')
    return Dataset(images, True,
                   [f'{len(missing)} listed images cannot be read, such as {missing[0]}.'] if missing else [])


def _images(file: Path, root: Path, by_name: dict[str, list[Path]]) -> list[tuple[str, LabelledImage | None]]:
    coco, objects = json.loads(label_bytes(file)), defaultdict(list)
    names = {str(category['id']): str(category['name']) for category in coco['categories']}
    for entry in coco['annotations']:
        objects[str(entry['image_id'])].append(entry)
    found: list[tuple[str, LabelledImage | None]] = []
    for image in coco['images']:
        path, labelled = _path(image['file_name'], file, by_name), None
        with suppress(NoveltyError):
            if path:
                labelled = _labelled(path, image, objects[str(image['id'])], names, split_of(file.relative_to(root)))
        found.append((image['file_name'], labelled))
    return found


def _path(listed: str, file: Path, by_name: dict[str, list[Path]]) -> Path | None:
    """Of the images with that name, the one whose folders best match the listed ones, and then those of the file."""
    parts = PureWindowsPath(listed).parts
    choices = by_name.get(parts[-1]) or by_name.get(unquote(parts[-1])) or []
    hints = {*file.parent.parts, *file.stem.split('_')}
    return max(choices, default=None, key=lambda path: (
        sum(own == other for own, other in zip(path.parts[::-1], parts[::-1], strict=False)),
        len(hints & {*path.parts})))


def _labelled(path: Path, image: dict[str, Any], objects: list[Any], names: dict[str, str],
              split: str) -> LabelledImage:
    boxes = np.array([entry['bbox'] for entry in objects], np.float32).reshape(len(objects), 4)
    boxes[:, 2:] += boxes[:, :2]
    scale = np.ones(2)
    if image.get('width') and image.get('height'):  # the images may have been shrunk since
        size, listed = np.array(image_size(path)), np.array([image['width'], image['height']], float)
        scale = size / listed
        if abs(np.log(scale[0] / scale[1])) > 0.05:
            raise ValueError(f'it gives {path.name} as {listed[0]:g} x {listed[1]:g}, but upright that is '
                             f'{size[0]} x {size[1]}')
    labelled = LabelledImage.of(path, boxes * np.tile(scale, 2), [names[str(one['category_id'])] for one in objects],
                                split)
    given = np.array([entry.get('area') or 0 for entry in objects], np.float32) * np.float32(scale.prod())
    return replace(labelled, areas=np.where(given > 0, given, labelled.areas),
                   crowd=np.array([int(entry.get('iscrowd') or 0) for entry in objects], bool))
