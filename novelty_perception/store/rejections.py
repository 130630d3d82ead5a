"""The embeddings of things that a user said are not of some category. They hold on every map, and across restarts."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.store import disk
from novelty_perception.vectors import Vectors

MOST_VIEWS = 1200  # for one category; the oldest go first


class Rejections:
    """One array of embeddings (n, D) for each model and category, named `MODEL_ID/KEY`."""

    def __init__(self, store: Path, model_id: str) -> None:
        self._path, self._prefix = store / 'rejections.safetensors', f'{model_id}/'
        self._version: object = None
        self._by_key: dict[str, Vectors] = {}
        self.problem = ''

    def current(self) -> dict[str, Vectors]:
        """By category key. It is the same object until the file changes."""
        status = self._path.stat() if self._path.exists() else None
        version = status and (status.st_ino, status.st_mtime_ns, status.st_size)
        if version != self._version:
            self._version, self._by_key, self.problem = version, {}, ''
            try:
                self._by_key = {name.removeprefix(self._prefix): rows.astype(np.float32)
                                for name, rows in self._read().items() if name.startswith(self._prefix)}
            except NoveltyError as error:
                self.problem = str(error)
        return self._by_key

    def add(self, key: str, embeddings: Vectors) -> None:
        with disk.locked(self._path.parent):
            arrays = self._read()
            earlier = arrays.get(self._prefix + key, embeddings[:0])
            self._write(arrays | {self._prefix + key: np.vstack([earlier, embeddings])[-MOST_VIEWS:]})

    def put(self, key: str, embeddings: Vectors) -> None:
        """In place of those that the category has."""
        with disk.locked(self._path.parent):
            self._write(self._read() | {self._prefix + key: embeddings[-MOST_VIEWS:]})

    def withdraw(self, key: str, embeddings: Vectors, likeness: float) -> None:
        """Drop those that resemble any of `embeddings` by this cosine."""
        if key in self.current():
            with disk.locked(self._path.parent):
                arrays = self._read()
                rows = arrays.get(self._prefix + key, embeddings[:0])
                self._write(arrays | {self._prefix + key: rows[(rows @ embeddings.T).max(axis=1) < likeness]})

    def models(self) -> set[str]:
        """The ids of the models that the file holds embeddings of."""
        with suppress(NoveltyError):  # `current` reports it
            return {name.partition('/')[0] for name in self._read()}
        return set()

    def adopt(self, model_id: str, convert: Callable[[Vectors], Vectors]) -> None:
        """Take over another model's rejections."""
        if model_id in self.models():
            with disk.locked(self._path.parent):
                arrays = self._read()
                for name in [name for name in arrays if name.startswith(f'{model_id}/')]:
                    rows, own = convert(arrays.pop(name).astype(np.float32)), self._prefix + name.partition('/')[2]
                    arrays[own] = np.vstack([rows, arrays.get(own, rows[:0])])
                self._write(arrays)

    def clear(self) -> None:
        with disk.locked(self._path.parent):
            self._path.unlink(missing_ok=True)

    def _read(self) -> dict[str, Vectors]:
        try:
            return dict(safetensors.numpy.load(self._path.read_bytes())) if self._path.exists() else {}
        except (OSError, SafetensorError) as error:
            raise NoveltyError(ErrorCode.STORE_FAILED, f'{self._path} cannot be read ({error}), so no rejection '
                               'holds; move it away.') from error

    def _write(self, arrays: dict[str, Vectors]) -> None:
        disk.write_atomically(self._path, safetensors.numpy.save(
            {name: rows.astype(np.float16) for name, rows in arrays.items() if len(rows)}))
