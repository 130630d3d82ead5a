"""Pairs each message of proposals with the frame that it was made from."""

from collections import deque

from vision_msgs.msg import Detection2DArray

from novelty_perception.media.ros_headers import stamp_nanoseconds
from novelty_perception.ros.inputs.topics import ImageMessage

MAX_WAITING = 60  # two seconds of a 30 Hz camera
MAX_WAITING_BYTES = 128 * 2**20

Pair = tuple[ImageMessage, Detection2DArray]


class StampMatcher:
    """Either half may come first. Stamps are compared only for equality, so time may jump back."""

    def __init__(self) -> None:
        self._frames: deque[ImageMessage] = deque(maxlen=MAX_WAITING)
        self._proposals: deque[Detection2DArray] = deque(maxlen=MAX_WAITING)

    def add_frame(self, frame: ImageMessage) -> Pair | None:
        self._frames.append(frame)
        while len(self._frames) > 1 and sum(len(each.data) for each in self._frames) > MAX_WAITING_BYTES:
            self._frames.popleft()
        return self._take(stamp_nanoseconds(frame))

    def add_proposals(self, proposals: Detection2DArray) -> Pair | None:
        self._proposals.append(proposals)
        return self._take(stamp_nanoseconds(proposals))

    def clear(self) -> None:
        self._frames.clear()
        self._proposals.clear()

    def _take(self, stamp: int) -> Pair | None:
        frame_count, proposals_count = _count_through(self._frames, stamp), _count_through(self._proposals, stamp)
        if not frame_count or not proposals_count:
            return None
        # Whatever came before the pair has missed its turn.
        frames = [self._frames.popleft() for _ in range(frame_count)]
        proposals = [self._proposals.popleft() for _ in range(proposals_count)]
        return frames[-1], proposals[-1]


def _count_through(messages: deque, stamp: int) -> int:
    """How many messages lead up to and include the newest one with this stamp; 0 if there is none."""
    return max((count for count, each in enumerate(messages, 1) if stamp_nanoseconds(each) == stamp), default=0)
