"""Chooses the Fast DDS transport on which large messages arrive whole."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

_WANTED_BYTES = 16 * 2**20  # the kernel grants as much of it as net.core.rmem_max allows
LEAST_BYTES = 4 * 2**20  # about one 720p frame with its depth
_ONE_PACKET = 1400  # bytes
_TRANSPORTS, _LARGE_SOCKETS = 'FASTDDS_BUILTIN_TRANSPORTS', f'UDPv4?sockets_size={_WANTED_BYTES}'
_PROFILE_VARIABLES = ('FASTRTPS_DEFAULT_PROFILES_FILE', 'FASTDDS_DEFAULT_PROFILES_FILE')
_PROFILE_FILES = ('DEFAULT_FASTRTPS_PROFILES.xml', 'DEFAULT_FASTDDS_PROFILES.xml')  # read from the working directory


def prefer_large_sockets() -> None:
    """Call it before the first node is made. A user's own transports or profile stay as they are.

    Shared memory belongs to the publisher, and by default holds less than one frame. A socket's buffer is the
    subscriber's own. But a small one loses more frames than shared memory does (see benchmarks/transports.py).
    """
    if not _has_profile() and receive_buffer_limit() >= LEAST_BYTES:
        os.environ.setdefault(_TRANSPORTS, _LARGE_SOCKETS)


@contextmanager
def small_datagrams() -> Iterator[None]:
    """For a participant on Wi-Fi, made in this block. A datagram of many packets is lost with any one of them."""
    before = os.environ.get(_TRANSPORTS)
    if not _has_profile() and before in (None, _LARGE_SOCKETS):
        os.environ[_TRANSPORTS] = f'UDPv4?max_msg_size={_ONE_PACKET}&sockets_size={receive_buffer_limit()}'
    try:
        yield
    finally:
        os.environ.update({_TRANSPORTS: before}) if before else os.environ.pop(_TRANSPORTS, None)


def _has_profile() -> bool:
    return any(map(os.environ.get, _PROFILE_VARIABLES)) or any(map(os.path.exists, _PROFILE_FILES))


def receive_buffer_limit() -> int:
    """Bytes. A container may not show net.core.rmem_max, so this asks a socket."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _WANTED_BYTES)
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2  # Linux reports twice what it granted
