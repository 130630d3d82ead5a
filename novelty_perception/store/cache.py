"""What follows from the categories but takes time to work out, kept in the store's `.cache/`."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from novelty_perception.store import disk

_CHECKSUM = 'checksum'


class CacheFile:
    """Arrays by key. The file may be deleted at any time: one that cannot be read or written only costs time."""

    def __init__(self, store: Path, name: str, made_by: Iterable[Path | str | None] = ()) -> None:
        """`made_by` are the files whose content the arrays depend on."""
        self._path = store / '.cache' / f'{name}.safetensors'
        self._version = hashlib.sha256(b''.join(Path(path or '').read_bytes() for path in made_by))

    def load(self) -> dict[str, np.ndarray]:
        with suppress(OSError, SafetensorError, KeyError):
            arrays = safetensors.numpy.load(self._path.read_bytes())
            if np.array_equal(arrays.pop(_CHECKSUM), self._checksum(arrays)):
                return arrays
        return {}

    def save(self, arrays: Mapping[str, np.ndarray]) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(exist_ok=True)
            disk.write_atomically(self._path, safetensors.numpy.save({**arrays, _CHECKSUM: self._checksum(arrays)}))

    def _checksum(self, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        digest = self._version.copy()
        for key in sorted(arrays):
            digest.update(key.encode() + arrays[key].tobytes())
        return np.frombuffer(digest.digest(), np.uint8)
