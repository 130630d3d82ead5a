"""A store's categories and rejections, as collections for a fleet."""

import hashlib
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.category import Category
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import MAX_NAME_LENGTH, name_key
from novelty_perception.store import category_file
from novelty_perception.store.category_file import SUFFIX, invalid_file
from novelty_perception.store.index import category_paths
from novelty_perception.store.rejections import MOST_VIEWS, Rejections


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class Categories:
    scope = 'category'  # one of another feature model is rebuilt from its pictures

    def __init__(self, perception: Perception) -> None:
        self._store, self._pictures = perception.store, perception.settings.fleet.pictures
        self._digests: WeakKeyDictionary[Category, str] = WeakKeyDictionary()

    def digests(self) -> dict[str, str | None]:
        # Listing fails if the folder is gone, as on a disk that is not mounted, which must not pass for a forget.
        on_disk = [path.name.removesuffix(SUFFIX) for path in category_paths(self._store.folder)]
        snapshot = self._store.snapshot()
        in_use = {path.stem for path in snapshot.paths.values()}
        return dict.fromkeys({*on_disk} - in_use) | {name_key(one.name): self._digest(one)
                                                     for one in snapshot.categories}

    def read(self, key: str) -> bytes:
        return self._store.shareable(self._held(key).name, camera_pictures=self._pictures)

    def write(self, key: str, content: bytes, *, keep_own: bool) -> None:
        category, pictures = self._store.checked(content, f'The category {key}')
        if name_key(category.name) != key:
            raise invalid_file(f'It holds {category.name!r}.')
        old = self._store.snapshot().by_key.get(key)
        old = old if old and name_key(old.name) == key else None
        if old:
            own = self._store.pictures(old.name)
            if keep_own:
                self._keep_beside(old, own)
            # Its camera pictures stayed here when it was shared, and a peer may since have added to it.
            if category.examples[:len(old.examples)] == old.examples and not keep_own:
                pictures = (*(theirs or ours for theirs, ours in zip(pictures, own, strict=False)),
                            *pictures[len(own):])
        self._store.write(category, pictures, replacing=old)

    def delete(self, key: str) -> None:
        self._store.forget(self._held(key).name)

    def _keep_beside(self, loser: Category, pictures: tuple[bytes, ...]) -> None:
        """As a kind of the winner, so that both answer to the name. Every robot that holds it makes the same copy."""
        suffix = f' (version {self._digest(loser)[:4]})'
        name = loser.name[:MAX_NAME_LENGTH - len(suffix)].rstrip() + suffix
        if not self._store.find(name):
            self._store.write(replace(loser, name=name, aliases=(),
                                      parent=loser.parent if loser.instance else loser.name),
                              pictures)

    def _held(self, key: str) -> Category:
        if (category := self._store.snapshot().by_key.get(key)) is None:
            raise NoveltyError(ErrorCode.BUSY, f'The category {key} was forgotten just now.')
        return category

    def _digest(self, category: Category) -> str:
        if category not in self._digests:
            self._digests[category] = digest_of(category_file.encode(category, [b''] * len(category.examples)))
        return self._digests[category]


class RejectedViews:
    def __init__(self, perception: Perception) -> None:
        backend = perception.backend()
        self.scope, self._dims = f'rejection {backend.model_id}', backend.background.embeddings.shape[1]
        self._rejections = Rejections(perception.store.folder, backend.model_id)

    def digests(self) -> dict[str, str | None]:
        keys = list(self._rejections.current())
        if self._rejections.problem:
            raise NoveltyError(ErrorCode.STORE_FAILED, self._rejections.problem)
        return {key: digest_of(self.read(key)) for key in keys}

    def read(self, key: str) -> bytes:
        return np.unique(self._rejections.current().get(key, np.zeros((0, self._dims))), axis=0).astype('<f2').tobytes()

    def write(self, key: str, content: bytes, *, keep_own: bool) -> None:
        count, rest = divmod(len(content), 2 * self._dims)
        rows = np.frombuffer(content[:len(content) - rest], '<f2').reshape(count, self._dims).astype(np.float32)
        if rest or not 0 < count <= MOST_VIEWS or not (np.linalg.norm(rows, axis=1) < 1.01).all() or '/' in key:
            raise invalid_file('It is no list of embeddings.')
        self._rejections.put(key, np.unique(np.vstack([rows, self._rejections.current().get(key, rows)]), axis=0)
                             if keep_own else rows)

    def delete(self, key: str) -> None:
        self._rejections.put(key, np.zeros((0, self._dims), np.float32))
