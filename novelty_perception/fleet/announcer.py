"""Which versions a robot announces next. A large map goes out in pages, its changes first."""

from collections.abc import Mapping
from itertools import islice

from novelty_perception.fleet.versions import Version

PAGE = 1000  # versions in one message
REPEAT = 10.0  # seconds after which a page is sent although nothing has changed


class Announcer:
    """For one replica. Unchanged versions take turns to fill the pages, so a lost page is made up for."""

    def __init__(self) -> None:
        self._sent: dict[str, Version] = {}  # the longest unsent first
        self._sent_at = -float('inf')

    def start_again(self) -> None:
        """For a robot that has heard nothing yet."""
        self._sent, self._sent_at = {}, -float('inf')

    def next_page(self, versions: Mapping[str, Version], now: float) -> dict[str, Version] | None:
        """None if nothing is due. `now` is in seconds."""
        page = dict(islice(((key, one) for key, one in versions.items() if self._sent.get(key) is not one), PAGE))
        if not page and now - self._sent_at < REPEAT:
            return None
        unchanged = [key for key in self._sent if key in versions and key not in page]
        page |= {key: versions[key] for key in unchanged[:PAGE - len(page)]}
        self._sent, self._sent_at = {key: self._sent[key] for key in unchanged if key not in page} | page, now
        return page
