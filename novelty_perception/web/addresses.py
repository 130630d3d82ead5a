"""Which addresses a search result may send the robot to."""

import socket
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

_NAT64 = IPv6Network('64:ff9b::/96')
_LOCAL_SUFFIXES = ('.localhost', '.local', '.localdomain', '.internal', '.lan', '.home', '.corp', '.home.arpa')


def is_public(address: str) -> bool:
    """Whether a numeric address is on the public internet. An IPv4 address wrapped in IPv6 is judged as itself."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip.is_site_local:
            return False
        ip = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


def is_loopback(host: str) -> bool:
    """Whether `host` plainly means this computer, with no look-up."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == 'localhost'


def is_public_name(host: str) -> bool:
    """Whether a name is not of a form kept for local networks."""
    name = host.rstrip('.')
    return '.' in name and not name.endswith(_LOCAL_SUFFIXES)


def may_ask_proxy_for(host: str) -> bool:
    """Whether `host` seems public. A proxy resolves the name itself, so its address cannot be checked for certain."""
    try:
        return all(is_public(str(entry[4][0])) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    except socket.gaierror:  # on many such networks only the proxy can look up outside names
        return is_public_name(host)
