"""All learning in the node: one job at a time, at low priority."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

from rclpy.node import Node

from novelty_perception.api import Perception
from novelty_perception.names import name_key
from novelty_perception.progress import Progress
from novelty_perception.results import Lesson
from novelty_perception.ros.conversions import ros_text
from novelty_perception.ros.servers.work_queue import WorkQueue

MAX_LEARN_JOBS = 4
_NICENESS = 10


class QueuedJob:
    """Submits `work`, and lets other threads watch its progress and cancel it."""

    def __init__(self, queue: WorkQueue, work: Callable[[Progress], Any]) -> None:
        self.steps = [('waiting', 0, 0)]  # the latest (stage, done, total) of each stage
        self.waiters = 0
        self.outlasts_waiters = False
        self._progress = Progress(self._note)
        self.outcome = queue.submit(lambda: work(self._progress))

    def cancel(self) -> bool:
        """True if the job had not started. A running job raises CANCELLED at its next step."""
        self._progress.cancel.set()
        return self.outcome.cancel()

    def _note(self, stage: str, done: int, total: int) -> None:
        self.steps = [*(step for step in self.steps if step[0] != stage), (stage, done, total)]


class LearnQueue:
    def __init__(self, node: Node) -> None:
        self.queue = WorkQueue(node, 'learning', MAX_LEARN_JOBS, niceness=_NICENESS)
        self.status = ''  # what is being learned, and how far it has got
        self._node = node
        self._web_jobs: dict[str, QueuedJob] = {}
        self._lock = Lock()

    def submit(self, work: Callable[[Progress], Any]) -> QueuedJob:
        """Raises BUSY if the queue is full."""
        return QueuedJob(self.queue, work)

    def run(self, name: str, learn: Callable[[Progress], Lesson], progress: Progress) -> tuple[Lesson, str]:
        """On the learning thread: call `learn`, keep `status` current, and return the result with a report in words."""
        def note(stage: str, done: int, total: int) -> None:
            self.status = f'{name}: {stage} {done}/{total}'
            progress.step(stage, done, total)

        self.status = name
        try:
            learned = learn(Progress(note, progress.cancel))
        finally:
            self.status = ''
        report = ' '.join([f'Learned {learned.category.name} from {learned.kept} of {learned.kept + learned.dropped} '
                           f'images in {learned.seconds:.1f} s.', *learned.notes])
        self._node.get_logger().info(ros_text(report))
        return learned, report

    def cancel_web_jobs(self) -> None:
        """Also those that nobody waits for any longer."""
        with self._lock:
            for job in self._web_jobs.values():
                job.cancel()

    @contextmanager
    def from_the_web(self, name: str, perception: Perception) -> Iterator[QueuedJob]:
        """Start or join the job that learns `name`. Unless told to outlast them, it ends with its last waiter.

        Its outcome is the report, which is empty if the name was already known when the job started.
        """
        def learn_if_new(progress: Progress) -> str:
            if perception.knows(name):
                return ''
            return self.run(name, lambda steps: perception.learn(name, progress=steps, share_threads=True), progress)[1]

        key = name_key(name)
        with self._lock:
            self._web_jobs = {name: job for name, job in self._web_jobs.items()
                              if job.waiters or not job.outcome.done()}
            job = self._web_jobs[key] = self._web_jobs.get(key) or self.submit(learn_if_new)
            job.waiters += 1
        try:
            yield job
        finally:
            with self._lock:
                job.waiters -= 1
                if not job.waiters and not job.outlasts_waiters:
                    job.cancel()
                    del self._web_jobs[key]
