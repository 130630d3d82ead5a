"""Sharing the computer: a fixed budget of inference threads, and no thread pools besides."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

import cv2
from threadpoolctl import ThreadpoolController


class ThreadBudget:
    """Learning in the background borrows one thread from the frames."""

    def __init__(self) -> None:
        self._borrowed = 0
        self._lock = Lock()

    @property
    def is_borrowed(self) -> bool:
        return self._borrowed > 0

    def left_of(self, threads: int) -> int:
        return max(1, threads - self._borrowed)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        with self._lock:
            self._borrowed += 1
        try:
            yield
        finally:
            with self._lock:
                self._borrowed -= 1


class _SerialLibraries:
    """BLAS and OpenCV start a spinning thread per core for our small arrays. Their settings are process-wide, so
    they are held at one thread only while some call of ours runs, and the host program gets its own back."""

    def __init__(self) -> None:
        self._calls = 0
        self._lock = Lock()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._calls:
                self._blas, self._opencv = _controller().limit(limits=1, user_api='blas'), cv2.getNumThreads()
                cv2.setNumThreads(1)
            self._calls += 1
        try:
            with _controller().select(user_api='openmp').limit(limits=1):  # OpenMP's setting is per thread
                yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._blas.restore_original_limits()
                    cv2.setNumThreads(self._opencv)


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


serial_libraries = _SerialLibraries()
