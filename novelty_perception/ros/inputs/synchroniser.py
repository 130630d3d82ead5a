"""Holds each frame back until its depth and its transform have come, for as long as waiting pays."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from rclpy.node import Node
from vision_msgs.msg import Detection2DArray

from novelty_perception.ros.inputs.depth_history import PATIENCE, Arrival
from novelty_perception.ros.inputs.projector import Projector
from novelty_perception.ros.inputs.topics import ImageMessage, steady_timer

_MOST_WAITING_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Job:
    frame: ImageMessage
    proposals: Detection2DArray | None
    depth: ImageMessage | None


@dataclass
class _Waiting:
    arrival: Arrival
    proposals: Detection2DArray | None
    released: bool = False


class Synchroniser:
    """Once a frame has waited in vain, frames pass at once, until one turns out to have been worth the wait."""

    def __init__(self, node: Node, projector: Projector, release: Callable[[Job], None]) -> None:
        self._node, self._projector, self._release = node, projector, release
        self._waiting: deque[_Waiting] = deque()
        self._patient = True
        self._timer = steady_timer(node, 0.02, self.poll)  # tf2 does not say when a transform comes
        self._timer.cancel()

    def close(self) -> None:
        self._node.destroy_timer(self._timer)

    def add(self, frame: ImageMessage, proposals: Detection2DArray | None) -> None:
        self._projector.transforms.note_frame(frame)
        if not self._projector.depth.is_published:
            self._waiting.clear()
            self._patient = True
            self._release(Job(frame, proposals, None))
            return
        self._waiting.append(_Waiting(Arrival(frame, time.monotonic()), proposals))
        self.poll()

    def poll(self) -> None:
        waiting = self._waiting
        if waiting and not self._patient and not waiting[-1].released:
            self._patient = self._is_complete(waiting[-1], last_chance=False)
            self._let_through(waiting[-1])
        if self._patient:
            ready = next((index for index in reversed(range(len(waiting)))
                          if self._is_complete(waiting[index], last_chance=False)), -1)
            if ready >= 0:
                self._let_through(waiting[ready])
            for _ in range(ready + 1):
                waiting.popleft()
        while waiting and (time.monotonic() - waiting[0].arrival.time > PATIENCE
                           or len(waiting) * len(waiting[0].arrival.message.data) > _MOST_WAITING_BYTES):
            expired = waiting.popleft()
            self._patient = self._is_complete(expired, last_chance=True)
            self._let_through(expired if self._patient or not waiting else waiting[-1])
        if not waiting:
            self._timer.cancel()
        elif self._timer.is_canceled():
            self._timer.reset()

    def _is_complete(self, one: _Waiting, *, last_chance: bool) -> bool:
        depth = self._projector.depths.nearest_to(one.arrival, last_chance=last_chance)
        return depth is not None and self._projector.has_transforms(one.arrival.message, depth)

    def _let_through(self, one: _Waiting) -> None:
        if one.released:
            return
        one.released = True
        for other in self._waiting:  # results never go back to an older frame
            other.released |= other.arrival.time <= one.arrival.time
        depth = self._projector.depths.nearest_to(one.arrival, last_chance=True)
        self._release(Job(one.arrival.message, one.proposals, depth))
