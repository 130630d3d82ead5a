"""The benchmark data beside the checkout, its splits, and a cache for slow intermediate results."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml
from numpy.typing import NDArray

from novelty_perception.datasets import LabelledImage
from novelty_perception.datasets.coco import read_coco
from novelty_perception.evaluation.metrics import Hits, Scores

T = TypeVar('T')
Frame = LabelledImage

SMALLEST_AREA = 32 * 32  # pixels, below which the benchmarks ignore an object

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


def scored(hits: Hits, images: Sequence[Frame], names: Iterable[str]) -> Scores:
    return Scores(hits, images, names, SMALLEST_AREA)


def fold_of(frame: Frame) -> int:
    """By COCO's image id, which ends the file's name."""
    return int(frame.path.stem[-1]) % 2


def frames() -> tuple[Frame, ...]:
    """Those of the `find` benchmark."""
    return labelled(splits()['find']['annotations'], splits()['find']['images'])


@cache
def labelled(annotations: str, images: str) -> tuple[Frame, ...]:
    """The frames of a COCO file of the data."""
    return tuple(read_coco([DATA / annotations], (DATA / images).parent).images)
