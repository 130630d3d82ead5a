"""Slow requests, kept off the executor's thread."""

import os
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

from rclpy.node import Node
from rclpy.task import Future

from novelty_perception.errors import ErrorCode, NoveltyError

Result = TypeVar('Result')


class WorkQueue:
    """One thread that runs jobs in order. At most `limit` may be running or waiting."""

    def __init__(self, node: Node, name: str, limit: int, niceness: int = 0) -> None:
        self._node = node
        self._name = name
        self._limit = limit
        # On Linux, niceness belongs to the calling thread and to those that it starts.
        self._thread = futures.ThreadPoolExecutor(1, name, initializer=os.nice, initargs=(niceness,))
        self._unanswered = 0

    def __len__(self) -> int:
        return self._unanswered

    async def run(self, job: Callable[[], Result]) -> Result:
        """Await this in a callback of a reentrant group; the executor goes on meanwhile."""
        if self._unanswered >= self._limit:
            raise NoveltyError(
                ErrorCode.BUSY, f'The limit of {self._limit} queued {self._name} requests is reached; try again later.')
        executor = self._node.executor
        finished = Future(executor=executor)

        def resume(_: object) -> None:
            finished.set_result(None)
            executor.wake()

        outcome = self._thread.submit(job)
        outcome.add_done_callback(resume)
        self._unanswered += 1
        await finished
        self._unanswered -= 1
        return outcome.result()
