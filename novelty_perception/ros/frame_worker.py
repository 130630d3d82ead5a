"""A thread that always works on the newest thing offered, so that no lag builds up."""

import time
from collections.abc import Callable
from threading import Condition, Thread
from typing import Generic, TypeVar

Item = TypeVar('Item')


class FrameWorker(Generic[Item]):
    """Calls `work`, which must not raise, at most `max_rate` times a second; a rate of 0 means no limit."""

    def __init__(self, work: Callable[[Item], None], max_rate: float) -> None:
        self._work = work
        self._max_rate = max_rate
        self._changed = Condition()
        self._waiting: Item | None = None
        self._stopped = False
        self._last_start = -float('inf')
        self._thread = Thread(target=self._run, name='frames', daemon=True)
        self._thread.start()

    def offer(self, item: Item) -> None:
        with self._changed:
            self._waiting = item
            self._changed.notify()

    def set_max_rate(self, max_rate: float) -> None:
        with self._changed:
            self._max_rate = max_rate
            self._changed.notify()

    def stop(self) -> None:
        """Take nothing more. `join` waits for the item in hand."""
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        while (item := self._next()) is not None:
            self._work(item)

    def _next(self) -> Item | None:
        with self._changed:
            while not self._stopped:
                early = self._last_start + 1 / self._max_rate - time.monotonic() if self._max_rate else 0
                if self._waiting is not None and early <= 0:
                    item, self._waiting = self._waiting, None
                    self._last_start = time.monotonic()
                    return item
                self._changed.wait(None if self._waiting is None else min(early, 60))  # a tiny rate would overflow
            return None
