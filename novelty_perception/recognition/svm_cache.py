"""Trained SVMs on disk, so that a new process need not fit them again. The file may be deleted at any time."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from novelty_perception.models.contracts import model_family
from novelty_perception.recognition import calibration, schemes, svm
from novelty_perception.recognition.calibration import Scale
from novelty_perception.recognition.schemes import Trained
from novelty_perception.store import disk


class SvmCache:
    """SVMs by the digest of what each was trained on. One that cannot be read or written only costs time."""

    def __init__(self, store: Path, model_id: str) -> None:
        code = b''.join(Path(module.__file__ or '').read_bytes() for module in (calibration, schemes, svm))
        self._version = np.frombuffer(hashlib.sha256(code + model_id.encode()).digest(), np.uint8)
        self._path = store / '.cache' / f'svms-{model_family(model_id)}.safetensors'

    def load(self) -> dict[bytes, Trained]:
        with suppress(OSError, SafetensorError, KeyError, ValueError):
            arrays = safetensors.numpy.load(self._path.read_bytes())
            if np.array_equal(arrays['checksum'], self._checksum(arrays)):
                return {key.tobytes(): Trained(direction, Scale(*scale)) for key, direction, scale in zip(
                    arrays['keys'], arrays['directions'], arrays['scales'].tolist(), strict=True)}
        return {}

    def save(self, trained: Mapping[bytes, Trained]) -> None:
        arrays = {'keys': np.array([np.frombuffer(key, np.uint8) for key in trained]),
                  'directions': np.array([one.direction for one in trained.values()]),
                  'scales': np.array([astuple(one.scale) for one in trained.values()])}
        with suppress(OSError):
            self._path.parent.mkdir(exist_ok=True)
            disk.write_atomically(self._path, safetensors.numpy.save(arrays | {'checksum': self._checksum(arrays)}))

    def _checksum(self, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        """It fails for a damaged file, and for one of another model or other training code."""
        parts = (self._version, arrays['keys'], arrays['directions'], arrays['scales'])
        return np.frombuffer(hashlib.sha256(b''.join(part.tobytes() for part in parts)).digest(), np.uint8)
