"""Results on standard output, as text or JSON; progress bars and warnings on standard error."""

import json
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from threading import RLock
from typing import Any, TextIO

from novelty_perception.progress import Progress


class Console:
    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._lock = RLock()  # steps are reported from any thread
        self._bar: Any = None
        self._stage = ''
        self.progress = Progress(self._step)

    def result(self, record: Mapping[str, object], *lines: str) -> None:
        """One line of JSON for programs, or `lines` for people."""
        self._print([json.dumps(record)] if self._as_json else lines, sys.stdout)

    def say(self, *lines: str) -> None:
        """Lines that only people need."""
        if not self._as_json:
            self._print(lines, sys.stdout)

    def warn(self, message: str) -> None:
        self._print([message], sys.stderr)

    def end_progress(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
                self._bar = None

    def _step(self, stage: str, done: int, total: int) -> None:
        from tqdm import tqdm

        with self._lock:
            if self._bar is None or stage != self._stage:
                self.end_progress()
                self._stage = stage
                # disable=None draws only on a terminal, which keeps logs clean.
                self._bar = tqdm(desc=stage, total=total, leave=False, disable=None, unit='', unit_scale=total > 10**5)
            self._bar.total = total
            self._bar.update(done - self._bar.n)
            if done >= total > 0:
                self.end_progress()

    def _print(self, lines: Sequence[str], stream: TextIO) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.clear()
            for line in lines:
                print(''.join(map(_inert, line)), file=stream, flush=True)
            if self._bar is not None:
                self._bar.refresh()


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows as lines with aligned columns."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return ['  '.join(cell + ' ' * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
            for row in rows]


def counted(number: int, singular: str, plural: str = '') -> str:
    return f'{number} {singular if number == 1 else plural or singular + "s"}'


def _width(text: str) -> int:
    """Terminal cells: two for CJK, none for a combining mark."""
    return sum(1 + (unicodedata.east_asian_width(char) in 'WF') for char in text if unicodedata.category(char) != 'Mn')


def _inert(char: str) -> str:
    """File names, web titles and imported files must not steer the terminal."""
    return ascii(char)[1:-1] if unicodedata.category(char) in ('Cc', 'Cs') else char
