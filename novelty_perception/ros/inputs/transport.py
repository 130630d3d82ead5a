"""Chooses the Fast DDS transport on which large messages arrive whole."""

import ctypes
import os
import socket
from contextlib import suppress
from functools import cache
from xml.sax.saxutils import quoteattr

_WANTED_BYTES = 16 * 2**20  # the kernel grants as much of it as net.core.rmem_max allows
LEAST_BYTES = 4 * 2**20  # about one 720p frame with its depth
_ONE_PACKET = 1400  # bytes
_TRANSPORTS, _LARGE_SOCKETS = 'FASTDDS_BUILTIN_TRANSPORTS', f'UDPv4?sockets_size={_WANTED_BYTES}'
_PROFILE_VARIABLES = ('FASTRTPS_DEFAULT_PROFILES_FILE', 'FASTDDS_DEFAULT_PROFILES_FILE')
_PROFILE_FILES = ('DEFAULT_FASTRTPS_PROFILES.xml', 'DEFAULT_FASTDDS_PROFILES.xml')  # read from the working directory
_FAST_DDS = 'libfastrtps.so.2.14'  # of ROS 2 Jazzy
_LOAD_PROFILES = '_ZN8eprosima8fastrtps9xmlparser17XMLProfileManager13loadXMLStringEPKcm'  # a static method
_SMALL_DATAGRAMS = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <data_writer profile_name={name}><propertiesPolicy><properties>
    <property><name>fastdds.max_message_size</name><value>{size}</value></property>
  </properties></propertiesPolicy></data_writer>
</profiles>"""


def prefer_large_sockets() -> None:
    """Call it before the first node is made. A user's own transports or profile stay as they are.

    Shared memory belongs to the publisher, and by default holds less than one frame. A socket's buffer is the
    subscriber's own. But a small one loses more frames than shared memory does (see benchmarks/transports.py).
    """
    if not _has_profile() and receive_buffer_limit() >= LEAST_BYTES:
        os.environ.setdefault(_TRANSPORTS, _LARGE_SOCKETS)


@cache
def send_small_datagrams(topic: str) -> None:
    """For a writer on Wi-Fi, before it is made. A datagram of many packets is lost with any one of them.

    `topic` is the full name of a topic, or the DDS name of a service's requests or replies. A transport's own limit
    would also cap what is received. A writer's limit can only be set by a profile, and Fast DDS reads profile files
    once, before the node knows its parameters. So this one is handed to the library itself.
    """
    profile = _SMALL_DATAGRAMS.format(name=quoteattr(topic), size=_ONE_PACKET).encode()
    with suppress(OSError, AttributeError):  # another middleware is in use
        ctypes.PyDLL(_FAST_DDS, os.RTLD_NOLOAD)[_LOAD_PROFILES](profile, ctypes.c_size_t(len(profile)))


def discovery_limit() -> str:
    """A sentence if the environment keeps this process from finding others on the network."""
    if os.environ.get('ROS_DISCOVERY_SERVER'):
        return ('ROS_DISCOVERY_SERVER is set, so this robot meets only those that use the same Discovery Server; list '
                'one that all of them can reach.')
    if os.environ.get('ROS_LOCALHOST_ONLY') == '1':
        return 'ROS_LOCALHOST_ONLY is 1, so this robot meets none on another computer.'
    reach = os.environ.get('ROS_AUTOMATIC_DISCOVERY_RANGE')
    if reach == 'OFF' or (reach == 'LOCALHOST' and not os.environ.get('ROS_STATIC_PEERS')):
        return f'ROS_AUTOMATIC_DISCOVERY_RANGE is {reach}, so this robot meets none on another computer.'
    return 'A Fast DDS profile is in use; if it names a Discovery Server, all robots need the same.' * _has_profile()


def _has_profile() -> bool:
    return any(map(os.environ.get, _PROFILE_VARIABLES)) or any(map(os.path.exists, _PROFILE_FILES))


def receive_buffer_limit() -> int:
    """Bytes. A container may not show net.core.rmem_max, so this asks a socket."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _WANTED_BYTES)
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2  # Linux reports twice what it granted
