"""The product, taught the categories of a benchmark."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.data import Frame, photos, splits
from benchmarks.memo import empty_store, memo_backend
from novelty_perception.api import Perception
from novelty_perception.media.files import read_image


@contextmanager
def taught(benchmark: str = 'find', backend: Any = None, parent: str | None = None, towers: Any = None,
           **settings: Any) -> Iterator[Perception]:
    split, features = splits()[benchmark], settings.get('features', 'dinov2')
    with empty_store(memo_backend(features), threads=1) as teacher, empty_store(backend, towers, **settings) as own:
        for name, folder in split['categories'].items():
            teacher.learn(name, photos(folder)[:split['train']], parent=parent)
        own.store.import_file(teacher.store.folder)
        yield own


@cache
def image(frame: Frame) -> NDArray[np.uint8]:
    return read_image(frame.path)
