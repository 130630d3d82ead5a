"""Feeds the memory from its own thread, so that closer looks never hold a result back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock

from rclpy.node import Node
from rclpy.publisher import Publisher

from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.memory import Memory
from novelty_perception.progress import Progress
from novelty_perception.ros.diagnostics import ERROR, OK, WARN, Failures, Health
from novelty_perception.ros.frame_worker import FrameWorker
from novelty_perception.ros.inputs.topics import steady_timer
from novelty_perception.ros.memory_messages import markers_message
from novelty_perception.stream import Measured

_SEARCH_RATE = 4.0  # frames a second that a search examines at least
_MOST_MARKED = 500  # of the latest instances; sending more each second would hold up the frames


class Mapper:
    def __init__(self, node: Node, perception: Perception, memory: Memory, markers: Publisher) -> None:
        self.frames = self.careful_frames = 0  # how many it has examined
        self.failures = Failures(node)
        self._node, self._perception, self._memory, self._markers = node, perception, memory, markers
        self._searches: list[bool] = []  # whether each running one is careful
        self._searches_lock, self._stopped = Lock(), Event()
        self._offered: Measured | None = None
        self._looks = 0
        self._frames: FrameWorker[Callable[[], None]] = FrameWorker(self._run, _SEARCH_RATE)
        self._chores: FrameWorker[Callable[[], None]] = FrameWorker(self._run, 0)
        self._timer = steady_timer(node, 1.0, lambda: self._chores.offer(self._do_chores))

    def offer(self, measured: Measured | None, turns: int) -> None:
        """A Stream's newest, whose `frame` is an Observation. `turns` makes that upright."""
        rate = max(self._perception.settings.memory.look_rate, _SEARCH_RATE * bool(self._searches))
        if rate and measured and measured is not self._offered:
            self._offered = measured
            self._frames.set_max_rate(rate)
            self._frames.offer(lambda: self._examine(measured, turns))

    @contextmanager
    def searching(self, *, careful: bool) -> Iterator[None]:
        """Inside the block, `memory.look_rate` neither turns the memory off nor slows it."""
        with self._searches_lock:
            self._searches.append(careful)
        try:
            yield
        finally:
            with self._searches_lock:
                self._searches.remove(careful)

    def stop(self) -> None:
        self._stopped.set()
        self._frames.stop()
        self._chores.stop()

    def close(self) -> None:
        self.stop()
        self._node.destroy_timer(self._timer)
        self._frames.join()
        self._chores.join()

    def health(self) -> Health:
        map_id = self._perception.settings.map_id
        values = {'things': str(len(self._memory)), 'frames examined': str(self.frames),
                  'closer looks': str(self._looks)}
        if failure := self.failures.recent():
            return Health(ERROR, str(failure), values)
        if problems := self._memory.problems():
            return Health(WARN, ' '.join(problems), values)
        return Health(OK, f'Kept under the map_id {map_id!r}.' if map_id else
                      'It lasts for this run only, since map_id is not set.', values)

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # no frame may stop the node
            if not (isinstance(error, NoveltyError) and error.code == ErrorCode.CANCELLED):
                self.failures.report('The memory skipped a frame', error)

    def _examine(self, measured: Measured, turns: int) -> None:
        is_careful, boxes = any(list(self._searches)), measured.boxes
        if is_careful:
            boxes = self._perception.examine(measured.frame.image, effort='careful', turns=turns, objects=False,
                                             progress=Progress(cancel=self._stopped)).boxes
        self._looks += self._memory.observe(measured.frame, boxes, turns=turns)
        self.frames, self.careful_frames = self.frames + 1, self.careful_frames + is_careful

    def _do_chores(self) -> None:
        self._memory.keep_up()
        if self._markers.get_subscription_count():
            latest = self._memory.instances(pictures=False, among_latest=_MOST_MARKED)
            self._markers.publish(markers_message(latest, self._perception.settings.map_frame))
