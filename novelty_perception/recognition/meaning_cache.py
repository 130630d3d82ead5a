"""What language makes of each category, on disk, so that a large store opens at once. The file may be deleted."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from novelty_perception.models import language_head
from novelty_perception.recognition import language, vocabulary
from novelty_perception.recognition.language import Impression, Language, Meaning
from novelty_perception.store import disk
from novelty_perception.vectors import Vectors

_WORTH_SAVING = 8  # new meanings; fewer take less time than the file does


class MeaningCache:
    def __init__(self, store: Path, reader: Language) -> None:
        sources = language_head.SHIPPED, vocabulary.WORDS_FILE, Path(language.__file__)
        self._version = hashlib.sha256(b''.join(map(Path.read_bytes, sources))).digest()
        self._language, self._path = reader, store / '.cache' / 'meanings.safetensors'
        self._saved: dict[str, Vectors] = {}
        self._used: dict[str, Vectors] = {}
        with suppress(OSError, SafetensorError):
            self._saved = safetensors.numpy.load(self._path.read_bytes())

    def meaning(self, names: Sequence[str], embeddings: Vectors, looks: Vectors | None) -> Meaning:
        """As `Language.meaning`."""
        parts = self._version, repr(names).encode(), embeddings.tobytes(), b'' if looks is None else looks.tobytes()
        key = hashlib.sha256(b''.join(parts)).hexdigest()
        if (row := self._saved.get(key)) is None:
            new = self._language.meaning(names, embeddings, looks)
            row = np.hstack([*(np.r_[one.trust, one.typical, one.weak, one.profile] for one in (new.head, new.second)),
                             new.looks]).astype(np.float32)
        self._used[key] = row
        size = 3 + len(self._language.vocabulary.words)
        head, second = (Impression(float(own[0]), float(own[1]), own[3:], float(own[2]))
                        for own in row[:2 * size].reshape(2, size))
        return Meaning(self._language.words_of(names), head, second, row[2 * size:])

    def save(self) -> None:
        """Keep those that this process has used."""
        if len(self._used.keys() - self._saved.keys()) >= _WORTH_SAVING:
            self._saved = dict(self._used)
            with suppress(OSError):
                self._path.parent.mkdir(exist_ok=True)
                disk.write_atomically(self._path, safetensors.numpy.save(self._saved))
