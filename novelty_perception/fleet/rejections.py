"""A store's rejections in a fleet. Two robots' lists are united, so they need no order and no ledger."""

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.fleet.replica import Replica
from novelty_perception.fleet.versions import LARGEST_COUNT, Version
from novelty_perception.store.category_file import digest_of
from novelty_perception.store.rejections import MOST_REVERSALS, MOST_VIEWS, REVERSALS, RejectedViews, Rejections

_NAME = 'views'


class SharedRejections(Replica):
    noun = 'rejection'

    def __init__(self, perception: Perception) -> None:
        super().__init__(perception)
        backend = perception.backend()
        self._rejections = Rejections(perception.store.folder, backend.model_id)
        self._dims = backend.background.embeddings.shape[1]
        self._views: dict[str, RejectedViews] = {}

    @staticmethod
    def scope_of(perception: Perception) -> str:
        return f'rejection 2 {perception.backend().model_id}'

    def refresh(self) -> None:
        if (views := self._rejections.with_withdrawals()) is not self._views:
            self._views = views
            self.versions = {key: Version(digest_of(repr((sorted(one.rows), sorted(one.reversals.items()))).encode()))
                             for key, one in views.items()}
        if self._rejections.problem:
            raise NoveltyError(ErrorCode.STORE_FAILED, self._rejections.problem)

    def _needs(self, key: str, theirs: Version) -> bool:
        return theirs != self.versions.get(key) and not theirs.forgotten and self._has_room_for(key)

    def _read(self, key: str) -> tuple[Version, bytes]:
        return self.versions[key], safetensors.numpy.save(self._views[key].to_arrays(_NAME))

    def _take(self, key: str, theirs: Version, content: bytes) -> None:
        if self._needs(key, theirs):
            self._rejections.unite(key, self._checked(content))
            self.refresh()

    def _checked(self, content: bytes) -> RejectedViews:
        refusal = NoveltyError(ErrorCode.INVALID_ARGUMENT, 'It is no list of embeddings.')
        try:
            arrays = safetensors.numpy.load(content)
        except (SafetensorError, KeyError, ValueError) as error:
            raise refusal from error
        rows = arrays.get(_NAME, np.zeros((0, self._dims), np.float16))
        reversals = arrays.get(_NAME + REVERSALS, np.zeros((0, 2), np.int64))
        if not ((rows.dtype, rows.shape[1:], reversals.dtype, reversals.shape[1:])
                == (np.float16, (self._dims,), np.int64, (2,))
                and len(rows) + len(reversals) > 0 and len(rows) <= MOST_VIEWS and len(reversals) <= MOST_REVERSALS
                and (np.linalg.norm(rows.astype(np.float32), axis=1) < 1.01).all()
                and (reversals >= 0).all() and (reversals[:, 1] < LARGEST_COUNT).all()):
            raise refusal
        return RejectedViews.from_arrays(arrays, _NAME)
