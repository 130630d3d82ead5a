"""Chooses the Fast DDS transport on which raw frames arrive whole."""

import os
import socket

_WANTED_BYTES = 16 * 2**20  # the kernel grants as much of it as net.core.rmem_max allows
LEAST_BYTES = 4 * 2**20  # about one 720p frame with its depth
_PROFILE_VARIABLES = ('FASTRTPS_DEFAULT_PROFILES_FILE', 'FASTDDS_DEFAULT_PROFILES_FILE')
_PROFILE_FILES = ('DEFAULT_FASTRTPS_PROFILES.xml', 'DEFAULT_FASTDDS_PROFILES.xml')  # read from the working directory


def prefer_large_sockets() -> None:
    """Call it before the first node is made. A user's own transports or profile stay as they are.

    Shared memory belongs to the publisher, and by default holds less than one frame. A socket's buffer is the
    subscriber's own. But a small one loses more frames than shared memory does (see benchmarks/transports.py).
    """
    has_profile = any(map(os.environ.get, _PROFILE_VARIABLES)) or any(map(os.path.exists, _PROFILE_FILES))
    if not has_profile and receive_buffer_limit() >= LEAST_BYTES:
        os.environ.setdefault('FASTDDS_BUILTIN_TRANSPORTS', f'UDPv4?sockets_size={_WANTED_BYTES}')


def receive_buffer_limit() -> int:
    """Bytes. A container may not show net.core.rmem_max, so this asks a socket."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _WANTED_BYTES)
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2  # Linux reports twice what it granted
