"""Tells which format a path holds."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from novelty_perception.datasets import voc, yolo, yolo_yaml
from novelty_perception.datasets.class_folders import read_class_folders
from novelty_perception.datasets.coco import coco_files, lists_any, read_coco
from novelty_perception.datasets.files import files_in, files_under, label_file, mentions, normalised
from novelty_perception.datasets.labelled import Dataset, invalid_dataset, left_out
from novelty_perception.datasets.layout import Layout
from novelty_perception.media.folders import image_paths

_LABEL_FOLDERS = ('annotations', 'Annotations', 'labels')


def read_dataset(path: Path | str) -> Dataset:
    """`path` is a COCO file, a YOLO `data.yaml`, or the folder of any data set. Raises INVALID_ARGUMENT."""
    path = Path(path)
    if path.is_file():
        return _read_file(path)
    images, files = image_paths([path]), list(files_under(path))
    listings = coco_files(files)
    if dataset := _by_file_for_each_image(images, Layout.of([path]), path):
        unused = [f'{file} was not read; to use it, give it as the data set.' for file in listings[:1]]
        return replace(dataset, notes=[*dataset.notes, *unused])
    if listings:
        return read_coco(listings, path)
    return boxed_dataset([path]) or read_class_folders(path, images)


def boxed_dataset(paths: Sequence[Path]) -> Dataset | None:
    """These files and folders with their boxes, if labels lie with them."""
    images, layout = image_paths(paths), Layout.of(paths)
    dataset = _by_file_for_each_image(images, layout) or _by_coco_files(images, layout)
    for image in () if dataset else images:
        if (file := label_file(image, '.json', _LABEL_FOLDERS)) and mentions(file, b'"shapes"'):
            raise invalid_dataset(f"{file} holds LabelMe's labels, which cannot be read; convert them to COCO, YOLO or "
                                  'Pascal VOC.')
    return dataset


def _read_file(file: Path) -> Dataset:
    suffix = file.suffix.lower()
    if suffix == '.json':
        file = normalised(file)
        return read_coco([file], file.parent.parent if file.parent.name in _LABEL_FOLDERS else file.parent)
    if suffix in yolo_yaml.SUFFIXES:
        return yolo.read_data_yaml(file)
    cure = 'unpack it first' if suffix == '.zip' else 'give a COCO file, a data.yaml or a folder'
    raise invalid_dataset(f'{file} is no data set; {cure}.')


def _by_file_for_each_image(images: Sequence[Path], layout: Layout, whole_set: Path | None = None) -> Dataset | None:
    """YOLO or VOC. In the folder of a `whole_set`, a data.yaml chooses the images."""
    in_yolo, in_voc = set(filter(yolo.has_labels, images)), set(filter(voc.has_labels, images))
    if in_yolo and whole_set and (described := yolo_yaml.data_yamls(files_under(whole_set))):
        if len(described) > 1:
            raise invalid_dataset(f'Both {described[0]} and {described[1]} describe a data set; give one of them.')
        return _noting_unlisted(yolo.read_data_yaml(described[0], whole_set), in_yolo, described[0])
    if in_voc and in_yolo <= in_voc:  # VOC has the names within it, so it is the safer of two copies
        return voc.read_voc(images, layout)
    if only_voc := in_voc - in_yolo:
        raise invalid_dataset(f'{min(in_yolo - in_voc)} has only YOLO labels, and {min(only_voc)} only Pascal VOC '
                              'labels; save them all in one format.')
    return yolo.read_yolo(images, layout) if in_yolo else None


def _by_coco_files(images: Sequence[Path], layout: Layout) -> Dataset | None:
    """A COCO file that lists none of the images belongs to another set."""
    roots: dict[Path, Path] = {}  # for each file, the folder in which its images lie
    for folder in dict.fromkeys(image.parent for image in images):
        own = layout.own_folders(folder)
        for place in own:
            near = files_in(place, '*.json', *(f'{name}/*.json' for name in _LABEL_FOLDERS))
            roots |= dict.fromkeys(near, own[-1])
    files = [file for file in coco_files(roots) if lists_any(file, roots[file], images)]
    if not files:
        return None
    dataset = read_coco(files, Path(os.path.commonpath([roots[file] for file in files])))
    given = set(map(normalised, images))
    return _noting_unlisted(replace(dataset, images=[image for image in dataset.images if image.path in given]),
                            given, files[0])


def _noting_unlisted(dataset: Dataset, images: Iterable[Path], file: Path) -> Dataset:
    unlisted = set(map(normalised, images)) - {normalised(image.path) for image in dataset.images}
    reasons = [f'{image} is left out, since {file} gives no usable labels for it.' for image in sorted(unlisted)]
    return replace(dataset, notes=[*dataset.notes, *left_out(reasons)])
