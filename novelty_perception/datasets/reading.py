"""Tells which format a path holds."""

from collections.abc import Sequence
from pathlib import Path

from novelty_perception.datasets import yolo
from novelty_perception.datasets.coco import coco_files, read_coco
from novelty_perception.datasets.labelled import Dataset, LabelledImage, invalid_dataset, split_of
from novelty_perception.media.folders import holds_images, image_paths


def read_dataset(path: Path | str) -> Dataset:
    """`path` is a COCO file, a YOLO `data.yaml`, or the folder of any data set. Raises INVALID_ARGUMENT."""
    path = Path(path)
    if path.is_file() and path.suffix.lower() == '.json':
        file = path.absolute()
        return read_coco([file], file.parent if holds_images(file.parent) else file.parent.parent)
    if path.is_file() and path.suffix.lower() not in ('.yaml', '.yml'):
        cure = 'unpack it first' if path.suffix.lower() == '.zip' else 'give a COCO file, a data.yaml or a folder'
        raise invalid_dataset(f'{path} is no data set; {cure}.')
    root = path.parent if path.is_file() else path
    return boxed_dataset([root]) or _class_folders(root)


def boxed_dataset(paths: Sequence[Path]) -> Dataset | None:
    """These files and folders with their boxes, if labels lie with them."""
    images = image_paths(paths)
    root = paths[0] if paths[0].is_dir() else paths[0].parent
    if any(map(yolo.has_labels, images)):
        return yolo.read_yolo(images, root)
    for folder in (root, *[root.absolute().parent] * (root.name.lower() in ('images', 'data'))):
        if files := coco_files(folder):
            dataset, given = read_coco(files, folder), {image.resolve() for image in images}
            if listed := [image for image in dataset.images if image.path.resolve() in given]:
                return Dataset(listed, True, dataset.notes)
    return None


def _class_folders(root: Path) -> Dataset:
    images, loose = [], 0
    for path in image_paths([root]):
        parts = path.relative_to(root).parts[:-1]
        split = split_of(Path(parts[0])) if len(parts) > 1 and '_' not in parts[0] and ' ' not in parts[0] else ''
        if parts:
            images.append(LabelledImage.of(path, [], [parts[bool(split)]], split))
        loose += not parts
    if any(root.rglob('*.xml')) and len({str(image.names[0]) for image in images}) <= 1:
        raise invalid_dataset(f'{root} seems to hold Pascal VOC labels; export it as COCO or YOLO.')
    if not images:
        raise invalid_dataset(f'{root} holds no COCO file, no YOLO labels and no folder for each class.')
    return Dataset(images, False, [f"{loose} images lie in no class's folder, and are left out."] * bool(loose))
