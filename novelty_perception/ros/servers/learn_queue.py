"""All learning in the node: one lesson at a time, at low priority."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event, Lock

from rclpy.node import Node

from novelty_perception.api import Perception
from novelty_perception.names import name_key
from novelty_perception.progress import Progress
from novelty_perception.results import Lesson
from novelty_perception.ros.conversions import ros_text
from novelty_perception.ros.servers.work_queue import WorkQueue

MAX_LESSONS = 4
_NICENESS = 10


@dataclass
class SharedLearnJob:
    """A name being learned from the web, for everyone who waits for it."""

    outcome: 'Future[str]' = field(default_factory=Future)  # the report; empty if the name was known by its turn
    steps: list[tuple[str, int, int]] = field(default_factory=lambda: [('waiting', 0, 0)])  # each stage's latest
    cancel: Event = field(default_factory=Event)
    waiters: int = 0

    def note(self, stage: str, done: int, total: int) -> None:
        self.steps = [*(step for step in self.steps if step[0] != stage), (stage, done, total)]


class LearnQueue:
    def __init__(self, node: Node) -> None:
        self.queue = WorkQueue(node, 'learning', MAX_LESSONS, niceness=_NICENESS)
        self.status = ''  # what is being learned, and how far it has got
        self._node = node
        self._shared: dict[str, SharedLearnJob] = {}
        self._lock = Lock()

    def give(self, name: str, learn: Callable[[Progress], Lesson], progress: Progress) -> tuple[Lesson, str]:
        """Call `learn`, from a job of `queue`. Returns its lesson, and a report in words."""
        def note(stage: str, done: int, total: int) -> None:
            self.status = f'{name}: {stage} {done}/{total}'
            progress.step(stage, done, total)

        self.status = name
        try:
            lesson = learn(Progress(note, progress.cancel))
        finally:
            self.status = ''
        report = ' '.join([f'Learned {lesson.category.name} from {lesson.kept} of {lesson.kept + lesson.dropped} '
                           f'images in {lesson.seconds:.1f} s.', *lesson.notes])
        self._node.get_logger().info(ros_text(report))
        return lesson, report

    @contextmanager
    def from_the_web(self, name: str, perception: Perception) -> Iterator[SharedLearnJob]:
        """Start or join the lesson for `name`. It is cancelled when its last waiter leaves the block."""
        key = name_key(name)
        with self._lock:
            shared = self._shared.get(key) or self._start(name, perception)
            self._shared[key], shared.waiters = shared, shared.waiters + 1
        try:
            yield shared
        finally:
            with self._lock:
                shared.waiters -= 1
                if not shared.waiters:
                    shared.cancel.set()
                    shared.outcome.cancel()
                    del self._shared[key]

    def _start(self, name: str, perception: Perception) -> SharedLearnJob:
        shared = SharedLearnJob()

        def learn_if_new() -> str:
            if perception.knows(name):
                return ''
            return self.give(name, lambda progress: perception.learn(name, progress=progress, share_threads=True),
                             Progress(shared.note, shared.cancel))[1]

        shared.outcome = self.queue.submit(learn_if_new)
        return shared
