"""Pascal VOC: an XML file for each image, as the challenge, labelImg, Roboflow, CVAT and Label Studio write it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from lxml import etree

from novelty_perception.datasets.files import label_bytes, label_file, label_lines, mentions
from novelty_perception.datasets.labelled import (
    Dataset,
    LabelledImage,
    boxed_images,
    invalid_dataset,
    skipping_bad_image,
)
from novelty_perception.datasets.layout import Layout
from novelty_perception.datasets.sizes import box_scale

# The lists in ImageSets/Main. `trainval` holds the next two, which therefore override it.
_IMAGE_SETS = {'trainval': 'train', 'val': 'test', 'test': 'test', 'train': 'train'}


def has_labels(image: Path) -> bool:
    return bool((file := _annotation_file(image)) and mentions(file, b'<annotation'))


def read_voc(images: Sequence[Path], layout: Layout) -> Dataset:
    """An image with no file of its own is no part of the set; the challenge's masks are such images."""
    found, reasons, image_sets = [], [], cache(_image_sets)
    for image in images:
        if (file := _annotation_file(image)) is None:
            reasons.append(f'{image} has no VOC file, and is left out.')
            continue
        annotations = next((folder for folder in file.parents if folder.name.lower() == 'annotations'), None)
        split = image_sets(annotations).get(file.with_suffix(''), '') if annotations else ''
        with skipping_bad_image(reasons):
            found.append(_labelled(file, image, split or layout.split(image)))
    return boxed_images(found, reasons)


def _annotation_file(image: Path) -> Path | None:
    return label_file(image, '.xml', ('Annotations', 'annotations', 'labels'))


def _image_sets(annotations: Path) -> dict[Path, str]:
    """The split of each listed file, by its path without `.xml`."""
    lists = {annotations.parent / 'ImageSets' / 'Main' / f'{name}.txt': split for name, split in _IMAGE_SETS.items()}
    return {annotations / name: split for file, split in lists.items() if file.is_file() for name in label_lines(file)}


def _labelled(file: Path, image: Path, split: str) -> LabelledImage:
    try:
        root = etree.fromstring(label_bytes(file), etree.XMLParser(resolve_entities=False, remove_comments=True))
    except etree.XMLSyntaxError as error:
        raise invalid_dataset(f'{file} is not valid XML at line {error.lineno}: {error.msg}.') from error
    objects = root.findall('{*}object')  # without an object's own <part>s, such as a person's head
    if etree.QName(root).localname != 'annotation' or len(objects) < len(root.findall('.//{*}object')):
        raise invalid_dataset(f'{file} is not Pascal VOC, which has each <object> directly in one <annotation>.')
    boxes = np.array([_box(file, one) for one in objects], np.float32).reshape(-1, 4)
    width, height = (_number(file, root, f'size/{side}', default=0) for side in ('width', 'height'))
    scale = box_scale(file, image, (width, height), boxes)
    labelled = LabelledImage.of(image, boxes * np.tile(scale, 2), [_name(file, one) for one in objects], split)
    difficult = [_text(one, 'difficult').lower() in ('1', 'true') for one in objects]
    return replace(labelled, crowd=np.array(difficult, bool))


def _box(file: Path, element: etree._Element) -> tuple[float, float, float, float]:
    """VOC counts pixels from 1, and includes the last."""
    x0, y0, x1, y1 = (_number(file, element, f'bndbox/{edge}') for edge in ('xmin', 'ymin', 'xmax', 'ymax'))
    if x1 < x0 or y1 < y0 or len(element.findall('{*}bndbox')) > 1:
        raise invalid_dataset(f'Line {element.sourceline} of {file} begins an object that needs one <bndbox>, with '
                              'xmin and ymin no larger than xmax and ymax.')
    return max(x0 - 1, 0), max(y0 - 1, 0), x1, y1


def _name(file: Path, element: etree._Element) -> str:
    if not (name := _text(element, 'name')):
        raise invalid_dataset(f'Line {element.sourceline} of {file} begins an object with no <name>.')
    return name


def _number(file: Path, element: etree._Element, path: str, default: float | None = None) -> float:
    text = _text(element, path)
    if not text and default is not None:
        return default
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise invalid_dataset(f'Line {element.sourceline} of {file} begins an <{etree.QName(element).localname}> that '
                          f'needs a number for {path}, and has {text!r}.')


def _text(element: etree._Element, path: str) -> str:
    """At a path such as `size/width`, in any namespace."""
    return str(element.findtext('/'.join(f'{{*}}{tag}' for tag in path.split('/')), '')).strip()
