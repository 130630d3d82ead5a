"""The HTTP client for one name. It keeps to rate limits, refuses private addresses and stops at the deadline."""

import math
import ssl
import string
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from threading import Event, Lock, Thread
from urllib.parse import quote, urljoin, urlsplit

import icrawler
from urllib3.util import Url, parse_url
from urllib3.util.ssl_ import create_urllib3_context

from novelty_perception.settings import WebSettings
from novelty_perception.version import VERSION
from novelty_perception.web import addresses, limits
from novelty_perception.web.failures import Cause, Failure
from novelty_perception.web.transport import Reply, Transfer, host_of, proxy_for

MAX_REDIRECTS = 5
MAX_REFUSALS = 3  # HTTP 429s in a row, after which a host is left alone for this name
POLL_SECONDS = 0.05
GRACE_SECONDS = 0.25  # for threads to end once their sockets are cut


class Client:
    """Worker threads call `get` while the thread that started them is in `supervise`."""

    def __init__(self, settings: WebSettings, trusted_urls: Iterable[str]) -> None:
        self._deadline = time.monotonic() + settings.timeout
        self._request_seconds = max(1.0, settings.timeout / 4)
        self._trusted_hosts = {urlsplit(url).hostname for url in trusted_urls}
        self._contact = quote(settings.contact.strip(), safe=string.punctuation + ' ', errors='replace')
        self._may_ask_proxy_for = cache(addresses.may_ask_proxy_for)  # a look-up that fails can take seconds
        self._refusals: Counter[limits.Gate] = Counter()
        self._transfers: set[Transfer] = set()
        self._lock = Lock()
        self.stopped = Event()

    def get(self, address: str, *, search: bool = False, headers: Mapping[str, str] | None = None) -> bytes:
        """The body at `address`, or Failure."""
        sent = {'User-Agent': self._user_agent(), 'Accept-Encoding': 'gzip' if search else 'identity',
                **(headers or {})}
        url = _parse(address)
        for _ in range(MAX_REDIRECTS + 1):
            reply = self._get_politely(url, search, sent)
            if reply.status == 200:
                return reply.body
            if reply.status not in (301, 302, 303, 307, 308) or 'Location' not in reply.headers:
                raise Failure(Cause.UNUSABLE if reply.status in (404, 410) else Cause.BROKEN, f'HTTP {reply.status}')
            url = _parse(reply.headers['Location'], base=url.url)
        raise Failure(Cause.UNUSABLE, 'too many redirects')

    def supervise(self, threads: Sequence[Thread], report: Callable[[], None]) -> None:
        """Wait for `threads`, cutting overdue transfers. The deadline, or an error from `report`, stops them all."""
        try:
            for thread in threads:
                while thread.is_alive() and time.monotonic() < self._deadline:
                    report()
                    self._cut(due_by=time.monotonic())
                    thread.join(POLL_SECONDS)
        finally:
            if any(thread.is_alive() for thread in threads):
                self.stopped.set()
                self._cut(due_by=math.inf)
                # Nothing can interrupt a DNS look-up. Its thread is a daemon, and ends when the look-up does.
                give_up = time.monotonic() + GRACE_SECONDS
                for thread in threads:
                    thread.join(max(0.0, give_up - time.monotonic()))
        report()

    def _user_agent(self) -> str:
        about = self._contact or 'robot object learning'
        return f'novelty_perception/{VERSION} ({about}) icrawler/{icrawler.__version__}'

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = create_urllib3_context()
        context.load_default_certs()  # once for all requests, since reading the certificates is slow
        return context

    def _get_politely(self, url: Url, search: bool, headers: Mapping[str, str]) -> Reply:
        gate = limits.gate_for(host_of(url), url.port, url.path or '/', search=search)
        rates = limits.published_rates(host_of(url), search, bool(self._contact))
        while self._refusals[gate] < MAX_REFUSALS:
            with self._turn(gate, rates):
                started = time.monotonic()
                reply = self._transfer(url, headers)
                if reply.status == 429 or (reply.status == 503 and 'Retry-After' in reply.headers):
                    gate.close_for(limits.retry_after(reply.headers.get('Retry-After', '')))
                    self._refusals[gate] += 1
                    continue
                self._refusals[gate] = 0
                # Keeping the slot for as long as the bytes should have taken caps the average bandwidth.
                fair_seconds = len(reply.body) * limits.REQUESTS_AT_ONCE / limits.BYTES_PER_SECOND
                self.stopped.wait(started + fair_seconds - time.monotonic())
                return reply
        raise Failure(Cause.THROTTLED, 'refused several times')

    @contextmanager
    def _turn(self, gate: limits.Gate, rates: Sequence[limits.Rate]) -> Iterator[None]:
        while not gate.slots.acquire(timeout=POLL_SECONDS):
            if self.stopped.is_set():
                raise Failure(Cause.SLOW)
        try:
            patience = min(self._deadline, time.monotonic() + self._request_seconds)
            while wait := gate.admit(rates):
                if time.monotonic() + wait > patience or self.stopped.wait(wait):
                    raise Failure(Cause.THROTTLED, f'for another {math.ceil(wait)} s')
            yield
        finally:
            gate.slots.release()

    def _transfer(self, url: Url, headers: Mapping[str, str]) -> Reply:
        guarded = host_of(url) not in self._trusted_hosts
        try:
            proxy = proxy_for(url)
            if guarded and proxy and not self._may_ask_proxy_for(host_of(url)):
                raise Failure(Cause.PRIVATE)
        except ValueError as error:
            raise Failure(Cause.UNUSABLE, 'not a web address') from error
        tls = self._tls if url.scheme == 'https' else None
        transfer = Transfer(url, proxy, self._request_seconds, public_only=guarded and not proxy)
        with self._lock:
            if self.stopped.is_set():
                raise Failure(Cause.SLOW)
            self._transfers.add(transfer)
        try:
            return transfer.run(headers, tls)
        finally:
            with self._lock:
                self._transfers.remove(transfer)

    def _cut(self, due_by: float) -> None:
        with self._lock:
            for transfer in self._transfers:
                if transfer.due <= due_by:
                    transfer.cut()


def _parse(address: str, base: str = '') -> Url:
    try:
        url = parse_url(urljoin(base, address))
    except ValueError as error:
        raise Failure(Cause.UNUSABLE, 'not a web address') from error
    if url.scheme not in ('http', 'https') or not url.host:
        raise Failure(Cause.UNUSABLE, 'not a web address')
    return url._replace(auth=None, fragment=None)
