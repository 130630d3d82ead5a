"""Second looks at a few examples of each category. They follow from its pictures, so they are only cached."""

import hashlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import safetensors.numpy

from novelty_perception.category import Category
from novelty_perception.errors import NoveltyError
from novelty_perception.learning.examples import Picture
from novelty_perception.models.contracts import ASSETS, ImageTextModel
from novelty_perception.store import CategoryStore
from novelty_perception.store.cache import CacheFile
from novelty_perception.vectors import Vectors, spread_evenly

SHIPPED = ASSETS / 'starter_looks.safetensors'  # since the starter set has no pictures
_EXAMPLES = 12

Looks = dict[str, np.ndarray]  # (768,) float16, by the digest of the example's embedding


class ExampleLooks:
    def __init__(self, store: CategoryStore) -> None:
        self._store, self._file = store, CacheFile(store.folder, 'second_looks')

    def of(self, embeddings: Vectors) -> Vectors | None:
        """(examples, 768), for those of a category's embeddings that have had one."""
        looks = [self._looks[key] for key in map(_key, embeddings) if key in self._looks]
        return np.array(looks, np.float32) if looks else None

    def read(self, category: Category, embeddings: Vectors, model: ImageTextModel) -> bool:
        """Give it those that it lacks, and return whether there were any."""
        rows = [row for row in spread_evenly(len(embeddings), _EXAMPLES) if _key(embeddings[row]) not in self._looks]
        try:
            stored = zip(category.examples, self._store.pictures(category.name), strict=False) if rows else ()
        except NoveltyError:  # it was forgotten just now
            return False
        pictures = [Picture(example, jpeg) for example, jpeg in stored if not example.dropped]
        rows = [row for row in rows if len(pictures) == len(embeddings) and pictures[row].jpeg]
        for row in rows:
            look, = model.embed_pictures([pictures[row].subject])
            self._looks[_key(embeddings[row])] = look.astype(np.float16)
        return bool(rows)

    def among(self, categories: Iterable[Vectors]) -> Looks:
        return {key: self._looks[key] for own in categories for key in map(_key, own) if key in self._looks}

    def save(self, categories: Iterable[Vectors]) -> None:
        """Keep the looks of these embeddings alone."""
        self._file.save(self.among(categories))

    @cached_property
    def _looks(self) -> Looks:
        return safetensors.numpy.load_file(SHIPPED) | self._file.load()


def _key(embedding: Vectors) -> str:
    return hashlib.sha256(embedding.astype(np.float16).tobytes()).hexdigest()[:16]
