"""Recent depth images, and which of them belongs to a frame."""

import time
from collections import deque
from dataclasses import dataclass

from novelty_perception.media.ros_headers import stamp_nanoseconds
from novelty_perception.ros.inputs.topics import ImageMessage
from novelty_perception.space.rig import FURTHEST, SIMULTANEOUS

PATIENCE = 1.0  # seconds that a frame waits for its depth and its transform
_MOST_IMAGES, _MOST_BYTES = 60, 128 * 2**20


@dataclass(frozen=True)
class Arrival:
    message: ImageMessage
    time: float  # on the monotonic clock

    def after(self, other: 'Arrival') -> float:
        """Seconds, by the stamps; or by the arrivals if a driver leaves them at zero."""
        own, others = stamp_nanoseconds(self.message), stamp_nanoseconds(other.message)
        return (own - others) / 1e9 if own and others else self.time - other.time


class DepthHistory:
    """For the executor's thread."""

    def __init__(self) -> None:
        self._arrivals: deque[Arrival] = deque(maxlen=_MOST_IMAGES)

    def add(self, depth: ImageMessage) -> None:
        self._arrivals.append(Arrival(depth, time.monotonic()))
        while len(self._arrivals) > 1 and len(self._arrivals) * len(depth.data) > _MOST_BYTES:
            self._arrivals.popleft()

    def nearest_to(self, frame: Arrival, *, last_chance: bool) -> ImageMessage | None:
        """The nearest in time, unless a nearer one may still come."""
        # An older one may be from before a simulation was reset, whatever its stamp.
        depths = [depth for depth in reversed(self._arrivals) if depth.time > frame.time - 2 * PATIENCE]
        nearest = min(depths, key=lambda depth: abs(depth.after(frame)), default=None)
        if nearest is None or abs(gap := nearest.after(frame)) > FURTHEST:
            return None
        return nearest.message if last_chance or abs(gap) <= SIMULTANEOUS or depths[0].after(frame) > 0 else None
