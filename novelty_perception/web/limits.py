"""The services' rate limits, remembered for the life of the process."""

import math
import time
from collections import deque
from collections.abc import Sequence
from email.utils import mktime_tz, parsedate_tz
from threading import Lock, Semaphore

Rate = tuple[int, float]  # at most this many requests in this many seconds

MINUTE, DAY = 60.0, 86400.0
REQUESTS_AT_ONCE = 2
BYTES_PER_SECOND = 25e6 / 8
DEFAULT_PAUSE = 5.0  # seconds, when a server says to slow down but not for how long


class Gate:
    """Paces one kind of request to one host."""

    def __init__(self, slots: Semaphore) -> None:
        self.slots = slots  # for requests that are under way
        self._lock = Lock()
        self._sent: deque[float] = deque(maxlen=1000)  # as long as the largest allowance
        self._closed_until = 0.0

    def admit(self, rates: Sequence[Rate]) -> float:
        """Count one request and return 0, or return the seconds to wait before asking again."""
        with self._lock:
            now = time.monotonic()
            opens = [self._sent[-count] + seconds for count, seconds in rates if len(self._sent) >= count]
            wait = max([now, self._closed_until, *opens]) - now
            if not wait:
                self._sent.append(now)
            return wait

    def close_for(self, seconds: float) -> None:
        with self._lock:
            self._closed_until = max(self._closed_until, time.monotonic() + seconds)


_gates: dict[tuple[str, int | None, str], Gate] = {}
_slots: dict[tuple[str, int | None, str], Semaphore] = {}


def gate_for(host: str, port: int | None, path: str, *, search: bool) -> Gate:
    """A host has one gate for each search API, one for thumbnails and one for other images.

    Wikimedia throttles originals apart from thumbnails, but limits the downloads at once from all its hosts together.
    """
    site = 'wikimedia.org' if host.endswith('.wikimedia.org') else host
    slots = _slots.setdefault((site, port, path if search else ''), Semaphore(REQUESTS_AT_ONCE))
    kind = path if search else 'thumbnail' if host.startswith('thumb.') or '/thumb/' in path else 'original'
    return _gates.setdefault((host, port, kind), Gate(slots))


def published_rates(host: str, search: bool, has_contact: bool) -> tuple[Rate, ...]:
    """What a public service allows an anonymous client. A mirror states its own limits through HTTP 429."""
    if host == 'commons.wikimedia.org' and search:
        return ((200 if has_contact else 10, MINUTE),)
    if host == 'api.openverse.org':
        return ((20, MINUTE), (200, DAY)) if search else ((1000, DAY),)
    return ()


def retry_after(header: str) -> float:
    """The pause in seconds that a Retry-After header asks for, as a number or a date: from a second to a day."""
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    except (ValueError, OverflowError):
        return DEFAULT_PAUSE
    return DEFAULT_PAUSE if math.isnan(seconds) else min(max(seconds, 1.0), DAY)
