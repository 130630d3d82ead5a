"""YOLO sets, as Ultralytics, Roboflow, CVAT, Label Studio and labelImg write them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from novelty_perception.datasets.files import files_in, label_file, label_lines, normalised
from novelty_perception.datasets.labelled import (
    Dataset,
    LabelledImage,
    boxed_images,
    invalid_dataset,
    skipping_bad_image,
)
from novelty_perception.datasets.layout import Layout
from novelty_perception.datasets.yolo_lines import Legend, check_polygons, looks_like_labels, read_lines
from novelty_perception.datasets.yolo_yaml import DataYaml, data_yamls
from novelty_perception.media.files import image_size
from novelty_perception.media.folders import image_paths

_NAME_LISTS = ('classes.txt', '*.names', '_darknet.labels')


def has_labels(image: Path) -> bool:
    return bool((file := _label_file(image)) and looks_like_labels(file))


def read_data_yaml(file: Path, found_in: Path | None = None) -> Dataset:
    """The set as this file describes it.

    If the user gave only the folder that it was `found_in`, no list of names there may contradict it.
    """
    described = DataYaml(file)
    listing = described.listing()
    layout = Layout.of([listing.root])
    if listing.has_splits and not listing.images:
        raise invalid_dataset(next(iter(listing.missing.values())))
    images = listing.images or [(image, layout.split(image)) for image in image_paths([listing.root])]
    legend_of = _Legends(Layout.of([found_in]), described).of if found_in else lambda *_: described.legend
    dataset = _read(list(dict.fromkeys(images)), legend_of, listing.unfound)
    return replace(dataset, notes=[*listing.notes, *listing.missing.values(), *dataset.notes], missing=listing.missing)


def read_yolo(images: Sequence[Path], layout: Layout) -> Dataset:
    """These images, by the names that lie with them."""
    legends = _Legends(layout)
    return _read([(image, legends.split(image)) for image in images], legends.of, [])


def _label_file(image: Path) -> Path | None:
    return label_file(image, '.txt', ('labels', 'Labels'))


def _read(images: Sequence[tuple[Path, str]], legend_of: Callable[[Path, Path], Legend],
          unfound: Sequence[str]) -> Dataset:
    """Images with their splits. One with no label file shows none of the classes."""
    files = {image: file for image, _ in images if (file := _label_file(image))}
    if not files:
        raise invalid_dataset(f'No image has a YOLO label file; that of {images[0][0]} would be its namesake with '
                              '.txt, beside it or under labels/ in place of images/.')
    lines = {image: read_lines(file, legend_of(image, file)) for image, file in files.items()}
    check_polygons([line for own in lines.values() for line in own])
    found, reasons = [], list(unfound)
    for image, split in images:
        own = lines.get(image, [])
        boxes = np.reshape([line.box() for line in own], (-1, 4))
        with skipping_bad_image(reasons):
            found.append(LabelledImage.of(image, boxes * np.tile(image_size(image), 2), [line.name for line in own],
                                          split))
    dataset = boxed_images(found, reasons)
    if bare := {image for image, _ in images} - files.keys():
        return replace(dataset, notes=[*dataset.notes, f'Images with no label file count as showing none of the '
                                       f'classes: {len(bare)}, such as {min(bare)}.'])
    return dataset


class _Legends:
    """Finds the names for a label file in the set's own folders. All files there that give names must agree."""

    def __init__(self, layout: Layout, described: DataYaml | None = None) -> None:
        self._layout, self._described = layout, described
        self._yamls_in, self._lists_in = cache(_yamls_in), cache(_lists_in)
        self._own_folders, self._splits = cache(layout.own_folders), cache(_splits)

    def of(self, image: Path, file: Path) -> Legend:
        folders = dict.fromkeys([*self._own_folders(file.parent), *self._own_folders(image.parent)])
        yamls = [self._described] if self._described else self._yamls(image)
        legends = [*(one.legend for one in yamls), *(one for folder in folders for one in self._lists_in(folder))]
        if not legends:
            raise invalid_dataset(f'{file} holds YOLO labels, but there is no data.yaml or classes.txt with the names '
                                  'of the classes; if a data.yaml lies elsewhere, give that as the data set.')
        for other in legends[1:]:
            if other.names != legends[0].names:
                raise invalid_dataset(f'{legends[0].file} and {other.file} name the classes differently; give the '
                                      'data.yaml as the data set, or remove the file that is wrong.')
        return legends[0]

    def split(self, image: Path) -> str:
        splits = (self._splits(one).get(normalised(image), '') for one in self._yamls(image))
        return next(filter(None, splits), '') or self._layout.split(image)

    def _yamls(self, image: Path) -> list[DataYaml]:
        return [one for folder in self._own_folders(image.parent) for one in self._yamls_in(folder)]


def _splits(described: DataYaml) -> dict[Path, str]:
    """An image that is listed for both is a training image."""
    listed = sorted(described.listing().images, key=lambda pair: pair[1] == 'train')
    return {normalised(image): split for image, split in listed}


def _yamls_in(folder: Path) -> list[DataYaml]:
    return [DataYaml(file) for file in data_yamls(files_in(folder, '*.yaml', '*.yml'))]


def _lists_in(folder: Path) -> list[Legend]:
    return [_name_list(file) for file in files_in(folder, *_NAME_LISTS)]


def _name_list(file: Path) -> Legend:
    names = label_lines(file)
    while names and not names[-1]:
        names.pop()
    if '' in names:
        raise invalid_dataset(f'Line {names.index("") + 1} of {file} is empty, so it is not known which numbers the '
                              'names after it have.')
    return Legend(file, dict(enumerate(names)))
