"""The embeddings of things that a user said are not of some category. They hold on every map, and across restarts."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.store import disk
from novelty_perception.vectors import Vectors

MOST_VIEWS = 1200  # for one category; the oldest go first
MOST_REVERSALS = 4 * MOST_VIEWS
REVERSALS = '/.reversals'  # no key has a dot

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class RejectedViews:
    """Those of one category. A withdrawal is recorded too, so that two robots' lists can be united in any order."""

    # By the id of each embedding: it is (D,) and float16. The oldest is first.
    rows: Mapping[int, NDArray[np.float16]] = field(default_factory=dict)
    # By id too: how often a user has changed their mind about it. An odd count means that it is withdrawn.
    reversals: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def from_arrays(cls, arrays: Arrays, name: str) -> 'RejectedViews':
        reversals = arrays.get(name + REVERSALS, np.zeros((0, 2)))
        return cls(_by_id(arrays.get(name, np.zeros(0))), dict(reversals.tolist()))

    def to_arrays(self, name: str) -> Arrays:
        """The embeddings (n, D), and the reversals (m, 2) as id and count. An empty array is left out."""
        arrays: Arrays = {name: np.array(list(self.rows.values()), np.float16),
                          name + REVERSALS: np.array(sorted(self.reversals.items()), np.int64)}
        return {own: array for own, array in arrays.items() if len(array)}

    def added(self, embeddings: Vectors) -> 'RejectedViews':
        new = _by_id(embeddings)
        rows = [*((id, row) for id, row in self.rows.items() if id not in new), *new.items()]
        again = {id: self.reversals[id] + 1 for id in new if self.reversals.get(id, 0) % 2}
        return RejectedViews(dict(rows[-MOST_VIEWS:]), {**self.reversals, **again})

    def without(self, embeddings: Vectors, likeness: float) -> 'RejectedViews':
        """With those withdrawn that resemble any of `embeddings` (k, D) by this cosine."""
        return self.united(RejectedViews(reversals={id: self.reversals.get(id, 0) + 1 for id, row in self.rows.items()
                                                    if (embeddings @ row).max() >= likeness}))

    def united(self, other: 'RejectedViews') -> 'RejectedViews':
        """Only a withdrawal removes one of its own, so at the limit it takes in no more."""
        reversals = {id: max(self.reversals.get(id, 0), other.reversals.get(id, 0))
                     for id in {*self.reversals, *other.reversals}}
        rows = [(id, row) for id, row in {**self.rows, **other.rows}.items() if reversals.get(id, 0) % 2 == 0]
        return RejectedViews(dict(rows[:MOST_VIEWS]), dict(sorted(reversals.items())[:MOST_REVERSALS]))


class Rejections:
    """One array of embeddings (n, D) for each model and category, named `MODEL_ID/KEY`, and its reversals."""

    def __init__(self, store: Path, model_id: str) -> None:
        self._path, self._model_id = store / 'rejections.safetensors', model_id
        self._version: object = None
        self._views: dict[str, RejectedViews] = {}
        self._embeddings: dict[str, Vectors] = {}
        self.problem = ''

    def current(self) -> dict[str, Vectors]:
        """By category key. It is the same object until the file changes."""
        self._catch_up()
        return self._embeddings

    def with_withdrawals(self) -> dict[str, RejectedViews]:
        """The same, with the record of what was withdrawn."""
        self._catch_up()
        return self._views

    def add(self, key: str, embeddings: Vectors) -> None:
        self._change(key, lambda views: views.added(embeddings))

    def unite(self, key: str, others: RejectedViews) -> None:
        self._change(key, lambda views: views.united(others))

    def withdraw(self, key: str, embeddings: Vectors, likeness: float) -> None:
        """Drop those that resemble any of `embeddings` by this cosine."""
        if key in self.current():
            self._change(key, lambda views: views.without(embeddings, likeness))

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
                for key in _keys(arrays, model_id):
                    arrays.pop(f'{model_id}/{key}{REVERSALS}', None)  # they name that model's embeddings
                    if (rows := arrays.pop(f'{model_id}/{key}', None)) is not None:
                        rows, own = convert(rows.astype(np.float32)), f'{self._model_id}/{key}'
                        arrays[own] = np.vstack([rows, arrays.get(own, rows[:0])]).astype(np.float16)
                self._write(arrays)

    def clear(self) -> None:
        """It records no withdrawal, so a fleet's other robots keep theirs."""
        with disk.locked(self._path.parent):
            self._path.unlink(missing_ok=True)

    def _catch_up(self) -> None:
        status = self._path.stat() if self._path.exists() else None
        version = status and (status.st_ino, status.st_mtime_ns, status.st_size)
        if version != self._version:
            try:
                arrays, self.problem = self._read(), ''
            except NoveltyError as error:
                arrays, self.problem = {}, str(error)
            self._version = version
            self._views = {key: RejectedViews.from_arrays(arrays, f'{self._model_id}/{key}')
                           for key in _keys(arrays, self._model_id)}
            self._embeddings = {key: np.array(list(views.rows.values()), np.float32)
                                for key, views in self._views.items() if views.rows}

    def _change(self, key: str, change: Callable[[RejectedViews], RejectedViews]) -> None:
        name = f'{self._model_id}/{key}'
        with disk.locked(self._path.parent):
            arrays = self._read()
            others = {own: array for own, array in arrays.items() if own.removesuffix(REVERSALS) != name}
            self._write(others | change(RejectedViews.from_arrays(arrays, name)).to_arrays(name))

    def _read(self) -> Arrays:
        try:
            return dict(safetensors.numpy.load(self._path.read_bytes())) if self._path.exists() else {}
        except (OSError, SafetensorError) as error:
            raise NoveltyError(ErrorCode.STORE_FAILED, f'{self._path} cannot be read ({error}), so no rejection '
                               'holds; move it away.') from error

    def _write(self, arrays: Arrays) -> None:
        disk.write_atomically(self._path, safetensors.numpy.save(arrays))


def _keys(arrays: Arrays, model_id: str) -> set[str]:
    return {name.split('/')[1] for name in arrays if name.startswith(f'{model_id}/')}


def _by_id(embeddings: NDArray[np.floating]) -> dict[int, NDArray[np.float16]]:
    return {int.from_bytes(hashlib.sha256(row.tobytes()).digest()[:7]): row for row in embeddings.astype('<f2')}
