"""tf2's buffer, which also notes where a link's messages had a gap, have stopped, or went back in time.

tf2 itself interpolates across any gap, and gives its newest transform however old that is.
"""

import time
from collections.abc import Set
from typing import NamedTuple

from geometry_msgs.msg import TransformStamped
from tf2_ros import Buffer

from novelty_perception.media.ros_headers import stamp_nanoseconds
from novelty_perception.space import links
from novelty_perception.space.timeline import HISTORY, JUMP_BACK


class _Link(NamedTuple):
    sample: links.Sample  # its newest
    stamp: int  # of that, in nanoseconds
    arrival: float  # of that, on the monotonic clock
    gaps: tuple[tuple[int, int], ...]  # the stamps before and after each


class WatchedBuffer(Buffer):
    """The executor's thread fills it, and any thread may ask. So a `_Link` is replaced, and never changed."""

    def __init__(self) -> None:
        super().__init__()
        self._watched_links: dict[str, _Link] = {}  # by child frame
        self._followed_clocks: set[str] = set()

    def clear(self) -> None:
        super().clear()
        self._watched_links = {}

    def set_transform(self, transform: TransformStamped, authority: str) -> None:
        child, sample = links.child_of(transform), links.sample_of(transform)
        if links.is_valid(child, sample):
            self._watch(child, sample, stamp_nanoseconds(transform))
        super().set_transform(transform, authority)

    def follow_clocks_of(self, children: Set[str]) -> None:
        """Start afresh whenever one of these links jumps back in time, since tf2 would refuse its messages.

        Other links have no say, so that an unrelated publisher with a bad clock cannot keep emptying the buffer.
        """
        self._followed_clocks.update(children)

    def check_gaps(self, children: Set[str], stamp: int) -> None:
        """Raises NO_TRANSFORM if one of these links has a gap at the stamp; for a stamp of zero, at this moment."""
        for child in sorted(children):
            if link := self._watched_links.get(child):
                has_stopped = time.monotonic() - link.arrival > links.LONGEST_GAP
                if any(start < stamp < end for start, end in link.gaps) if stamp else has_stopped:
                    raise links.gap_error(child)

    def _watch(self, child: str, sample: links.Sample, stamp: int) -> None:
        link = self._watched_links.get(child)
        if link and stamp < link.stamp:
            if stamp >= link.stamp - JUMP_BACK * 1e9 or child not in self._followed_clocks:
                return
            self.clear()
            link = None
        gaps = tuple(gap for gap in link.gaps if gap[1] > stamp - HISTORY * 1e9) if link else ()
        if link and not links.can_interpolate(link.sample, sample, (stamp - link.stamp) / 1e9):
            gaps += ((link.stamp, stamp),)
        self._watched_links[child] = _Link(sample, stamp, time.monotonic(), gaps)
