"""A folder for each class, perhaps within a folder for each split."""

from collections.abc import Sequence
from pathlib import Path

from novelty_perception.datasets.files import files_under
from novelty_perception.datasets.labelled import Dataset, LabelledImage, invalid_dataset
from novelty_perception.datasets.layout import is_image_folder, split_named
from novelty_perception.errors import NoveltyError
from novelty_perception.media.folders import IMAGE_SUFFIXES


def read_class_folders(root: Path, paths: Sequence[Path]) -> Dataset:
    """`paths` are the images under `root`. A folder that only orders a data set's files is no class."""
    for file in files_under(root):
        if 'annotation' in str(file.relative_to(root)).lower() and file.suffix.lower() not in IMAGE_SUFFIXES:
            raise _unreadable(root, f'{file} is in another format or matches no image')
    folders = {path: path.relative_to(root).parts[:-1] for path in paths}
    inside = [parts for parts in folders.values() if parts]
    if len({parts[0] for parts in inside}) == 1 and min(map(len, inside)) > 1 and not split_named(inside[0][0]):
        only = root / inside[0][0]
        if all(split_named(parts[1]) for parts in inside):
            return read_class_folders(only, [path for path in paths if folders[path]])
        raise _unreadable(root, f'{only} could be one class or hold several; give it as the data set, or give '
                          'it to `novelty learn NAME`')
    images = []
    for path, parts in folders.items():
        split = split_named(parts[0]) if len(parts) > 1 else ''
        if parts:
            images.append(LabelledImage.of(path, [], [parts[bool(split)]], split))
    loose = len(paths) - len(images)
    dataset = Dataset(images, False, [f"{loose} images lie in no class's folder, and are left out."] * bool(loose))
    if not images:
        raise _unreadable(root, 'no folder for each class')
    for name in dataset.names:
        # Among other classes, `train` is the vehicle.
        is_split = split_named(name) == 'test' or (split_named(name) and dataset.names == [name])
        if is_split or is_image_folder(Path(name)):
            raise _unreadable(root, f'no folder for each class, since {name!r} is no class')
    return dataset


def _unreadable(root: Path, fault: str) -> NoveltyError:
    return invalid_dataset(f'{root} holds no COCO, YOLO or Pascal VOC labels, and {fault}.')
