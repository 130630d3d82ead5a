"""Trained SVMs on disk, so that a new process need not fit them again."""

from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path

import numpy as np

from novelty_perception.models.contracts import model_family
from novelty_perception.recognition import calibration, schemes, svm
from novelty_perception.recognition.calibration import Scale
from novelty_perception.recognition.schemes import Trained
from novelty_perception.store.cache import CacheFile


class SvmCache:
    """SVMs by the digest of what each was trained on."""

    def __init__(self, store: Path, model_id: str) -> None:
        self._model_id = model_id
        self._file = CacheFile(store, f'svms-{model_family(model_id)}',
                               [module.__file__ for module in (calibration, schemes, svm)])

    def load(self) -> dict[bytes, Trained]:
        arrays = self._file.load()
        if self._model_id not in arrays:
            return {}
        return {key.tobytes(): Trained(direction, Scale(*scale)) for key, direction, scale in zip(
            arrays[self._model_id], arrays['directions'], arrays['scales'].tolist(), strict=True)}

    def save(self, trained: Mapping[bytes, Trained]) -> None:
        self._file.save({self._model_id: np.array([np.frombuffer(key, np.uint8) for key in trained]),
                         'directions': np.array([one.direction for one in trained.values()]),
                         'scales': np.array([astuple(one.scale) for one in trained.values()])})
