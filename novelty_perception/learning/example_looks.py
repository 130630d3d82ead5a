"""Second looks at a few examples of each category. They follow from its pictures, so they are only cached."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from novelty_perception.category import Category
from novelty_perception.errors import NoveltyError
from novelty_perception.media.files import decode_image
from novelty_perception.models.contracts import ASSETS, ImageTextModel
from novelty_perception.store import CategoryStore, disk
from novelty_perception.vectors import Vectors, spread_evenly

SHIPPED = ASSETS / 'starter_looks.safetensors'  # since the starter set has no pictures
_EXAMPLES = 12

Looks = dict[str, np.ndarray]  # (768,) float16, by the digest of the example's embedding


class ExampleLooks:
    def __init__(self, store: CategoryStore) -> None:
        self._store, self._path = store, store.folder / '.cache' / 'second_looks.safetensors'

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
        pictures = [jpeg for example, jpeg in stored if not example.dropped]
        rows = [row for row in rows if len(pictures) == len(embeddings) and pictures[row]]
        for row in rows:
            look, = model.embed_pictures([decode_image(pictures[row])])
            self._looks[_key(embeddings[row])] = look.astype(np.float16)
        return bool(rows)

    def among(self, categories: Iterable[Vectors]) -> Looks:
        return {key: self._looks[key] for own in categories for key in map(_key, own) if key in self._looks}

    def save(self, categories: Iterable[Vectors]) -> None:
        """Keep the looks of these embeddings alone. A cache that cannot be written only costs time."""
        with suppress(OSError):
            self._path.parent.mkdir(exist_ok=True)
            disk.write_atomically(self._path, safetensors.numpy.save(self.among(categories)))

    @cached_property
    def _looks(self) -> Looks:
        looks: Looks = {}
        for path in (SHIPPED, self._path):
            with suppress(OSError, SafetensorError):
                looks |= safetensors.numpy.load(path.read_bytes())
        return looks


def _key(embedding: Vectors) -> str:
    return hashlib.sha256(embedding.astype(np.float16).tobytes()).hexdigest()[:16]
