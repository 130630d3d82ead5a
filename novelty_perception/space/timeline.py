"""Which recorded messages belong to a moment, also where a clock jumps back or stamps are zero.

Times are in nanoseconds, and the constants in seconds.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

JUMP_BACK = 1.0  # a smaller step back is a message out of order, and a larger one is a clock that was reset
HISTORY = 10.0  # for which tf2 keeps a transform


class Neighbour(NamedTuple):
    row: int  # counted from 0, in the order of recording
    offset: int  # after the moment, or before it if negative


class RecorderClock:
    """The recorder's own times, made to run on where its clock was set back."""

    def __init__(self) -> None:
        self._shift = self._newest = 0
        # Kept by source, since a converter may write one topic after another, each from the start.
        self._last: dict[Hashable, int] = {}

    def arrival(self, source: Hashable, recorded: int) -> int:
        """Call it for each message, in the order of the file."""
        if recorded + self._shift < self._last.get(source, 0) - JUMP_BACK * 1e9:
            self._shift = self._newest - recorded
        arrival = self._last[source] = max(recorded + self._shift, self._last.get(source, 0))
        self._newest = max(self._newest, arrival)
        return arrival


class Timeline:
    """The stamp and the arrival of each message of one source.

    A stamp alone does not identify a moment, because it occurs twice if the clock jumps back. So only messages that
    arrived around the same time are considered, as in a running node.
    """

    def __init__(self) -> None:
        self._stamps, self._arrivals = array('q'), array('q')

    def add(self, stamp: int, arrival: int) -> None:
        """Arrivals must not decrease."""
        self._stamps.append(stamp)
        self._arrivals.append(arrival)

    def newest(self, now: int) -> int:
        """The row of the last message that has arrived by `now`, or else of the first."""
        return max(0, bisect_right(self._arrivals, now) - 1)

    def around(self, stamp: int, now: int) -> tuple[Neighbour | None, Neighbour | None]:
        """The nearest message at or before the moment, and the nearest at or after it.

        The moment is that of a message which has this `stamp` and arrived `now`. If it or this source has stamps of
        zero, arrivals are compared instead.
        """
        start = bisect_left(self._arrivals, now - round(HISTORY * 1e9))
        end = bisect_right(self._arrivals, now + round(HISTORY * 1e9))
        if start == end:
            return None, None
        stamps, delays = np.array(self._stamps[start:end]), np.array(self._arrivals[start:end]) - now
        distances = np.abs(delays)
        if stamp and stamps[distances.argmin()]:
            offsets, stamped = stamps - stamp, np.flatnonzero(stamps)
            runs = np.split(stamped, np.flatnonzero(np.diff(stamps[stamped]) < -JUMP_BACK * 1e9) + 1)
            rows = min(runs, key=lambda run: distances[run[np.abs(offsets[run]).argmin()]])
        else:
            offsets, rows = delays, np.arange(end - start)

        def nearest(candidates: np.ndarray) -> Neighbour | None:
            if not len(candidates):
                return None
            row = candidates[np.lexsort((distances[candidates], np.abs(offsets[candidates])))[0]]
            return Neighbour(start + int(row), int(offsets[row]))

        return nearest(rows[offsets[rows] <= 0]), nearest(rows[offsets[rows] >= 0])

    def pause_at(self, now: int) -> int | None:
        """The time between the arrivals before and after `now`; None before the first and after the last."""
        row = bisect_right(self._arrivals, now)
        return self._arrivals[row] - self._arrivals[row - 1] if 0 < row < len(self._arrivals) else None

    def is_on_another_clock(self, stamp: int, now: int) -> bool:
        """Whether the next message's stamp differs from the moment's by more than a delay would explain."""
        row = bisect_right(self._arrivals, now)
        if row == len(self._arrivals) or not (stamp and self._stamps[row]):
            return False
        return abs((self._stamps[row] - stamp) - (self._arrivals[row] - now)) > HISTORY * 1e9
