"""Searches all the sources for a name, and merges their hits into one ranked list."""

import math
import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from threading import Thread

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.progress import Progress
from novelty_perception.settings import WebSettings
from novelty_perception.web import sources
from novelty_perception.web.client import Client
from novelty_perception.web.failures import Cause, Failure
from novelty_perception.web.sources import Hit

MAX_QUERY = 200  # characters; Openverse reads no more
MAX_PAGES = 12

_OPERATORS = re.compile(r'["*?~!|+#:=^/\\(){}\[\]<>\x00-\x1f\x7f\ud800-\udfff]|&&')


def search_words(query: str) -> str:
    """`query` as plain words: both services would obey operators such as `-word`, `OR` and `insource:`."""
    if len(query) > MAX_QUERY:
        raise NoveltyError(ErrorCode.INVALID_NAME, f'A web search may have at most {MAX_QUERY} characters.')
    words = [word.lstrip('-') for word in _OPERATORS.sub(' ', query).replace('_', ' ').lower().split()]
    if not any(character.isalnum() for word in words for character in word):
        raise NoveltyError(ErrorCode.INVALID_NAME, f'There is no word to search the web for in {query!r}.')
    return ' '.join(filter(None, words))


def configured_urls(settings: WebSettings) -> list[str]:
    """The addresses of the sources in use that the operator can set."""
    urls = {'commons': settings.commons_url, 'openverse': settings.openverse_url}
    return [urls[name] for name in settings.sources if name in urls]


class Search:
    """Asks the sources side by side, and for no more pages than are needed, since pages are rationed."""

    def __init__(self, words: str, settings: WebSettings, client: Client) -> None:
        known = {
            'commons': (sources.COMMONS, sources.commons_pages(client, settings.commons_url, words)),
            'openverse': (sources.OPENVERSE, sources.openverse_pages(client, settings.openverse_url, words)),
            'bing': (sources.BING, sources.bing_pages(client, words)),
        }
        self._readers = [_Reader(*known[name]) for name in dict.fromkeys(settings.sources)]
        self._client = client
        self._seen: set[str] = set()

    @property
    def has_more(self) -> bool:
        return any(reader.has_more for reader in self._readers)

    @property
    def failures(self) -> dict[str, Failure]:
        return {reader.title: reader.failure for reader in self._readers if reader.failure}

    def more(self, count: int, progress: Progress) -> list[Hit]:
        """About `count` further hits, the sources taking turns, with no address repeated."""
        readers = [reader for reader in self._readers if reader.has_more]
        share = math.ceil(count / len(readers))
        found: list[list[Hit]] = [[] for _ in readers]
        threads = [Thread(target=reader.read, args=(share, hits), name='web-search', daemon=True)
                   for reader, hits in zip(readers, found, strict=True)]
        for thread in threads:
            thread.start()
        self._client.supervise(
            threads, lambda: progress.step('searching', sum(not thread.is_alive() for thread in threads), len(threads)))
        for reader, thread in zip(readers, threads, strict=True):
            if thread.is_alive():
                reader.failure = Failure(Cause.UNREACHABLE, 'no answer from DNS')
        return [hit for turn in zip_longest(*found) for hit in turn if hit and self._is_new(hit)]

    def _is_new(self, hit: Hit) -> bool:
        # Openverse lists Commons' files too, without the tracking query that Commons adds.
        address = hit.credit.image_url.partition('?utm_')[0]
        is_new = address not in self._seen
        self._seen.add(address)
        return is_new


class _Reader:
    """How far one source has been read."""

    def __init__(self, title: str, pages: Iterator[list[Hit]]) -> None:
        self.title = title
        self.has_more = True
        self.failure: Failure | None = None
        self._pages = islice(pages, MAX_PAGES)

    def read(self, count: int, hits: list[Hit]) -> None:
        try:
            for page in self._pages:
                hits += page
                if len(hits) >= count:
                    return
        except Failure as failure:
            self.failure = failure
        self.has_more = False
