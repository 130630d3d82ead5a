"""Slow requests, kept off the executor's thread."""

import os
from collections.abc import Callable
from concurrent import futures
from threading import Lock
from typing import TypeVar

from rclpy.node import Node
from rclpy.task import Future

from novelty_perception.errors import ErrorCode, NoveltyError

Result = TypeVar('Result')


class WorkQueue:
    """Threads that take jobs in order. At most `limit` may be running or waiting."""

    def __init__(self, node: Node, name: str, limit: int, *, threads: int = 1, niceness: int = 0) -> None:
        self.unanswered = 0  # callers of `run`
        self._node, self._name, self._limit = node, name, limit
        # On Linux, niceness belongs to the calling thread and to those that it starts.
        self._threads = futures.ThreadPoolExecutor(threads, name, initializer=os.nice, initargs=(niceness,))
        self._jobs: list[futures.Future] = []
        self._lock = Lock()

    def submit(self, job: Callable[[], Result]) -> 'futures.Future[Result]':
        """Queue `job`, from any thread. Raises BUSY at the limit."""
        with self._lock:
            self._jobs = [each for each in self._jobs if not each.done()]
            if len(self._jobs) >= self._limit:
                raise NoveltyError(ErrorCode.BUSY, f'The limit of {self._limit} queued {self._name} requests is '
                                   'reached; try again later.')
            self._jobs.append(self._threads.submit(job))
            return self._jobs[-1]

    async def run(self, job: Callable[[], Result]) -> Result:
        """Queue `job` and await its result, in a callback of a reentrant group, without blocking the executor."""
        executor = self._node.executor
        finished = Future(executor=executor)

        def resume(_: object) -> None:
            finished.set_result(None)
            executor.wake()

        outcome = self.submit(job)
        outcome.add_done_callback(resume)
        self.unanswered += 1
        await finished
        self.unanswered -= 1
        return outcome.result()
