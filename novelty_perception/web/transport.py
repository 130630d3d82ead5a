"""One HTTP request on its own socket, which is checked before it connects and can be cut from another thread.

This is urllib3 and not a requests session, which would add .netrc passwords and cookies, and would read the body of a
redirect with no cap.
"""

import socket
import ssl
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any

import urllib3
from requests.utils import get_auth_from_url, get_environ_proxies, select_proxy
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError, ProxyError, SSLError
from urllib3.util import Url

from novelty_perception.web import addresses
from novelty_perception.web.failures import Cause, Failure

MAX_BYTES = 10_000_000
CONNECT_SECONDS = 4.0  # for each of a host's addresses, so that a dead IPv6 route leaves time for IPv4


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # keys in any case
    body: bytes  # empty unless the status is 200


def proxy_for(url: Url) -> str | None:
    """The proxy that http_proxy, https_proxy and no_proxy choose. No proxy could reach this computer's loopback."""
    if addresses.is_loopback(host_of(url)):
        return None
    proxy = select_proxy(url.url, get_environ_proxies(url.url))
    return f'http://{proxy}' if proxy and '://' not in proxy else proxy


def host_of(url: Url) -> str:
    return (url.host or '').strip('[]')


class Transfer:
    """A GET that follows no redirect. Its owner calls `cut` at `due`: socket timeouts alone never end a trickle."""

    def __init__(self, url: Url, proxy: str | None, seconds: float, *, public_only: bool) -> None:
        self.due = time.monotonic() + seconds
        self._url, self._proxy, self._seconds, self._public_only = url, proxy, seconds, public_only
        self._lock = Lock()
        self._handle: socket.socket | None = None  # a duplicate, because TLS takes the original over
        self._is_cut = False

    def run(self, headers: Mapping[str, str], tls: ssl.SSLContext | None) -> Reply:
        try:
            manager = self._manager(tls)
            with manager.connection_from_url(self._url.url):  # the manager leaves its pool to the garbage collector
                response = manager.request(
                    'GET', self._url.url, headers=dict(headers), timeout=self._seconds, retries=False, redirect=False,
                    preload_content=False, decode_content=False, enforce_content_length=True)
                with response:
                    reply = Reply(response.status, response.headers, _body(response) if response.status == 200 else b'')
        except (HTTPError, OSError, ValueError, zlib.error) as error:
            raise self._failure(error) from error
        finally:
            self._hold(None)
        if self._is_cut:  # a body of unstated length looks complete when it is cut
            raise Failure(Cause.SLOW)
        return reply

    def cut(self) -> None:
        """Wake `run` at once, whether it is connecting, shaking hands or reading."""
        with self._lock, suppress(OSError):
            self._is_cut = True
            if self._handle:
                self._handle.shutdown(socket.SHUT_RDWR)

    def _failure(self, error: Exception) -> Failure:
        if self._is_cut or time.monotonic() >= self.due:
            return Failure(Cause.SLOW)
        if isinstance(error, SSLError):
            return Failure(Cause.BROKEN, "no secure connection; check the robot's clock and certificates")
        if isinstance(error, ProxyError):
            return Failure(Cause.UNREACHABLE, 'the proxy did not pass the request on')
        return Failure(Cause.BROKEN, 'a cut-off or garbled reply')

    def _manager(self, tls: ssl.SSLContext | None) -> urllib3.PoolManager:
        manager: Any
        if not self._proxy:
            manager = urllib3.PoolManager(ssl_context=tls)
        elif self._proxy.lower().startswith(('http://', 'https://')):
            user, password = get_auth_from_url(self._proxy)
            login = urllib3.make_headers(proxy_basic_auth=f'{user}:{password}') if user else None
            manager = urllib3.ProxyManager(self._proxy, proxy_headers=login, ssl_context=tls)
        else:
            raise Failure(Cause.UNREACHABLE, 'only http and https proxies are supported')
        manager.pool_classes_by_scheme = {'http': partial(_PlainPool, open_socket=self._connect),
                                          'https': partial(_SecurePool, open_socket=self._connect)}
        return manager

    def _connect(self, host: str, port: int) -> socket.socket:
        """Look the name up once and connect to the very addresses checked, so DNS cannot change its answer."""
        peer = 'the proxy' if self._proxy else host
        try:
            found = socket.getaddrinfo(host.strip('[]'), port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise Failure(Cause.UNREACHABLE, f'no address for {peer}') from error
        if self._public_only and not all(addresses.is_public(str(entry[4][0])) for entry in found):
            raise Failure(Cause.PRIVATE)
        for family, kind, protocol, _, address in found:
            with suppress(OSError), socket.socket(family, kind, protocol) as attempt:
                self._hold(attempt.dup())
                if self._is_cut:
                    break
                attempt.settimeout(CONNECT_SECONDS)
                attempt.connect(address)
                attempt.settimeout(self._seconds)
                return attempt.dup()
        raise Failure(Cause.UNREACHABLE, f'no connection to {peer}')

    def _hold(self, handle: socket.socket | None) -> None:
        with self._lock:
            if self._handle:
                self._handle.close()
            self._handle = handle


def _body(response: Any) -> bytes:
    _check_size(response.length_remaining or 0)
    body = bytearray()
    for chunk in response.stream(65536, decode_content=False):
        body += chunk
        _check_size(len(body))
    if response.headers.get('Content-Encoding', '').lower() != 'gzip':
        return bytes(body)
    # Older urllib3 would inflate with no cap.
    inflated = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS).decompress(body, MAX_BYTES + 1)
    _check_size(len(inflated))
    return inflated


def _check_size(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise Failure(Cause.UNUSABLE, f'over {MAX_BYTES // 1_000_000} MB')


class _PlainConnection(HTTPConnection):
    def __init__(self, *args: Any, open_socket: Callable[[str, int], socket.socket], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._open_socket = open_socket

    def _new_conn(self) -> socket.socket:  # the hook that urllib3's own SOCKS support uses
        return self._open_socket(self.host, self.port)


class _SecureConnection(_PlainConnection, HTTPSConnection):
    pass


class _PlainPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _PlainConnection


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _SecureConnection
