"""The benchmark data beside the checkout, its splits, and a cache for slow intermediate results."""

import hashlib
import json
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml
from numpy.typing import NDArray

T = TypeVar('T')

DATA = Path(os.environ.get('NOVELTY_DATA', Path(__file__).resolve().parents[2] / 'shared' / 'data'))
CACHE = Path(os.environ.get('XDG_CACHE_HOME', Path.home() / '.cache')) / 'novelty_perception' / 'benchmarks'


@cache
def splits() -> dict[str, Any]:
    return dict(yaml.safe_load((DATA / 'benchmarks.yaml').read_text()))


@cache
def photos(folder: str) -> list[Path]:
    """Every image under a folder of the data, sorted by name."""
    return sorted(path for path in (DATA / folder).rglob('*') if path.is_file())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def image_digest(image: NDArray[np.uint8], patches: int) -> str:
    return digest(image.tobytes() + repr((image.shape, patches)).encode())


def cached(name: str, compute: Callable[[], T]) -> T:
    """`compute()`, kept on disk under `name`, which must name everything that the result depends on."""
    path = CACHE / f'{name}.pickle'
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f'.{os.getpid()}')
        with unfinished.open('wb') as file:
            pickle.dump(compute(), file, protocol=5)
        unfinished.replace(path)
    with path.open('rb') as file:
        return pickle.load(file)  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Frame:
    """One image with its true boxes."""

    id: int
    path: Path
    boxes: NDArray[np.float32]  # (n, 4) pixels x0, y0, x1, y1
    names: NDArray[np.str_]  # (n,)
    areas: NDArray[np.float32]  # (n,) of the object's mask, in pixels
    crowd: NDArray[np.bool_]  # (n,)

    @property
    def fold(self) -> int:
        return self.id % 2


def frames() -> tuple[Frame, ...]:
    """Those of the `find` benchmark."""
    return labelled(splits()['find']['annotations'], splits()['find']['images'])


@cache
def labelled(annotations: str, images: str) -> tuple[Frame, ...]:
    """The frames of a COCO file of the data."""
    coco = json.loads((DATA / annotations).read_text())
    names = {category['id']: category['name'] for category in coco['categories']}
    result = []
    for image in coco['images']:
        objects = [entry for entry in coco['annotations'] if entry['image_id'] == image['id']]
        boxes = np.array([entry['bbox'] for entry in objects], np.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        result.append(Frame(
            image['id'], DATA / images / image['file_name'], boxes,
            np.array([names[entry['category_id']] for entry in objects], str),
            np.array([entry['area'] for entry in objects], np.float32),
            np.array([entry['iscrowd'] for entry in objects], bool)))
    return tuple(result)
