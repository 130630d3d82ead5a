"""Computers on a network of their own: a namespace and a TAP device for each, and a switch that can lose packets."""

import fcntl
import os
import random
import select
import signal
import socket
import struct
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread

_TUNSETIFF, _TAP_WITHOUT_PREFIX = 0x400454CA, 0x1002
_UDP_PACKET = struct.Struct('!12xH6xHxB12xHH')  # Ethernet, IP and UDP headers


class Network:
    """Make it inside a network namespace of its own. Change `loss` and `cut_off` at any time."""

    def __init__(self):
        self.loss, self.cut_off, self.carried = 0.0, set(), bytearray()
        self.largest = {}  # bytes of a UDP datagram, by the port that it went to
        self._ports, self._processes, self._random = {}, [], random.Random(0)
        Thread(target=self._switch, daemon=True).start()

    def start(self, number, command, log):
        """Run a command on a new computer, 10.77.0.NUMBER."""
        device, port = f'tap{number}', os.open('/dev/net/tun', os.O_RDWR)
        fcntl.ioctl(port, _TUNSETIFF, struct.pack('16sH', device.encode(), _TAP_WITHOUT_PREFIX))
        script = (f'read -r _; ip link set lo up; ip address add 10.77.0.{number}/24 dev {device}; '
                  f'ip link set {device} up; ip route add default dev {device}; exec "$@"')
        process = subprocess.Popen(['unshare', '--net', 'setpriv', '--pdeathsig', 'KILL', 'sh', '-ec', script, '-',
                                    *command],
                                   stdin=subprocess.PIPE, stdout=log, stderr=log)
        while Path(f'/proc/{process.pid}/ns/net').readlink() == Path('/proc/self/ns/net').readlink():
            time.sleep(0.01)
        subprocess.run(['ip', 'link', 'set', device, 'netns', str(process.pid)], check=True)
        process.stdin.write(b'\n')
        process.stdin.close()
        self._processes.append(process)
        self._ports = self._ports | {port: number}

    def close(self):
        for process in self._processes:
            process.send_signal(signal.SIGTERM)
            process.wait(20)

    def _measure(self, packet):
        if len(packet) >= _UDP_PACKET.size:
            kind, fragment, protocol, port, size = _UDP_PACKET.unpack_from(packet)
            if (kind, fragment & 0x1FFF, protocol) == (0x0800, 0, socket.IPPROTO_UDP):  # IPv4, and the first fragment
                self.largest[port] = max(size, self.largest.get(port, 0))

    def _switch(self):
        while True:
            ports = self._ports
            for source in select.select(list(ports), [], [], 0.05)[0]:
                packet = os.read(source, 2048)
                self.carried += packet
                self._measure(packet)
                for port, number in ports.items():
                    if port != source and not self.cut_off & {number,
                                                              ports[source]} and self._random.random() >= self.loss:
                        with suppress(OSError):  # the device is not up yet
                            os.write(port, packet)
