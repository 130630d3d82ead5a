"""What language makes of each category, on disk, so that a large store opens at once."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from novelty_perception.models import language_head
from novelty_perception.recognition import language, vocabulary
from novelty_perception.recognition.language import Impression, Language, Meaning
from novelty_perception.store.cache import CacheFile
from novelty_perception.vectors import Vectors

_WORTH_SAVING = 8  # new meanings; fewer take less time than the file does


class MeaningCache:
    def __init__(self, store: Path, reader: Language) -> None:
        self._language = reader
        self._file = CacheFile(store, 'meanings', (language_head.SHIPPED, vocabulary.WORDS_FILE, language.__file__))
        self._saved = self._file.load()
        self._rows: WeakKeyDictionary[Meaning, tuple[str, Vectors]] = WeakKeyDictionary()

    def meaning(self, names: Sequence[str], embeddings: Vectors, looks: Vectors | None) -> Meaning:
        """As `Language.meaning`."""
        parts = repr(names).encode(), embeddings.tobytes(), b'' if looks is None else looks.tobytes()
        key = hashlib.sha256(b''.join(parts)).hexdigest()
        if (row := self._saved.get(key)) is None:
            new = self._language.meaning(names, embeddings, looks)
            row = np.hstack([*(np.r_[one.trust, one.typical, one.weak, one.profile] for one in (new.head, new.second)),
                             new.looks]).astype(np.float32)
        size = 3 + len(self._language.vocabulary.words)
        head, second = (Impression(float(own[0]), float(own[1]), own[3:], float(own[2]))
                        for own in row[:2 * size].reshape(2, size))
        meaning = Meaning(self._language.words_of(names), head, second, row[2 * size:])
        self._rows[meaning] = key, row
        return meaning

    def save(self) -> None:
        """Keep those that are still in use."""
        used = dict(self._rows.values())
        if len(used.keys() - self._saved.keys()) >= _WORTH_SAVING:
            self._saved = used
            self._file.save(used)
