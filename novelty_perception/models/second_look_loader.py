"""SigLIP 2 is large, and all else works without it. So it is loaded when first needed, or in the background."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Event, Lock, Thread

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.contracts import ImageTextModel, Towers
from novelty_perception.models.siglip2 import Siglip2
from novelty_perception.models.weights import SIGLIP2, SIGLIP2_TOKENIZER
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings
from novelty_perception.vectors import Vectors

# After a failed download, in seconds. The pause doubles each time.
FIRST_PAUSE_S, LONGEST_PAUSE_S = 15.0, 600.0
_NOT_YET = 'SigLIP 2 is still being fetched or prepared, so there are no second looks yet.'


class SecondLookLoader:
    """`problem` says why the model is wanted and not in use. Unless it `waits`, only `start` loads."""

    def __init__(self, settings: Settings, progress: Progress, given: Towers | None = None) -> None:
        self.problem = ''
        self._settings, self._progress, self._towers = settings, progress, given
        self._is_wanted = settings.language == 'full' and settings.features == 'dinov2'
        self._tried, self.waits, self._lock = given is not None, True, Lock()
        self._stopped = Event()

    @property
    def is_loaded(self) -> bool:
        return self._is_wanted and self._towers is not None

    def start(self, then: Callable[[], object]) -> None:
        """Load it on a thread of its own, and `then` go on there. A download that fails is tried again until `stop`."""
        if self._is_wanted and not self._tried:
            self.problem = _NOT_YET
            Thread(target=self._load_in_background, args=(then,), name='second looks', daemon=True).start()

    def stop(self) -> None:
        """Start no further download, and do not go on after one that is running."""
        self._stopped.set()

    def get(self, threads: int, turns: AbstractContextManager) -> ImageTextModel | None:
        """The model, running on `threads` while it holds `turns`."""
        if self._is_wanted and self.waits:
            self._load()
        return _Running(self._towers, threads, turns) if self._is_wanted and self._towers else None

    def _load_in_background(self, then: Callable[[], object]) -> None:
        pause = FIRST_PAUSE_S
        while not self._fetched_in_background() and not self._stopped.wait(pause):
            pause = min(2 * pause, LONGEST_PAUSE_S)
        if not self._stopped.is_set():
            self._load()
            with suppress(NoveltyError):  # the next caller will meet it too
                then()

    def _fetched_in_background(self) -> bool:
        try:
            self._files()
        except NoveltyError as error:
            self.problem = f'{_NOT_YET} The last try failed, and another follows by itself. {error}'
            return False
        self.problem = _NOT_YET
        return True

    def _files(self) -> list[Path]:
        """The tokenizer and the weights."""
        return [file.fetched(self._settings.model_dir, self._progress) for file in (SIGLIP2_TOKENIZER, SIGLIP2)]

    def _load(self) -> None:
        with self._lock:
            if self._tried:
                return
            try:
                tokenizer, weights = self._files()
                self._towers, self.problem = _siglip2(weights, tokenizer, self._settings.provider), ''
            except NoveltyError as error:
                if error.code == ErrorCode.CANCELLED and self.waits:
                    raise
                self.problem = (f'Working without SigLIP 2, so without second looks, descriptions or words outside the '
                                f'vocabulary. {error} Set language to light if that is meant.')
            self._tried = True


@lru_cache(maxsize=1)
def _siglip2(weights: Path, tokenizer: Path, provider: str) -> Siglip2:
    return Siglip2(weights, tokenizer, provider)


@dataclass(frozen=True)
class _Running:
    towers: Towers
    threads: int
    turns: AbstractContextManager

    def embed_pictures(self, pictures: Sequence[NDArray[np.uint8]]) -> Vectors:
        with self.turns:
            return self.towers.embed_pictures(pictures, self.threads)

    def embed_regions(self, picture: NDArray[np.uint8], boxes: Boxes) -> Vectors:
        with self.turns:
            return self.towers.embed_regions(picture, boxes, self.threads)

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        with self.turns:
            return self.towers.embed_texts(texts, self.threads)

    def knows_word(self, word: str) -> bool:
        return self.towers.knows_word(word)
