"""The walks through real rooms, sent to a node over DDS. Run it with `scripts/run python -m benchmarks.room_live`.

The node has the shipped weights, so compare it with `benchmarks.rooms bags`. With `--minutes`, one walk goes back and
forth for that long instead, to show whether memory, time and instances stay flat.
"""

import argparse
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import numpy as np
import rclpy
from rclpy.serialization import deserialize_message

from benchmarks.report import print_table
from benchmarks.room_bag import serialized
from benchmarks.timing import seconds_of
from benchmarks.video import cpu_seconds, megabytes
from benchmarks.walks import COLUMNS, WALKS, cells, frames, starter, tally
from novelty_perception.api import Perception
from novelty_perception.ros.client import NoveltyClient
from novelty_perception.ros.memory_messages import xyz
from novelty_perception.space.observation import Observation
from sim.simulation import start_private_ros

_RATE = 3  # frames a second


class Player:
    def __init__(self) -> None:
        self.node, self._publishers = rclpy.create_node('player'), {}

    def play(self, walk: list[Observation]) -> None:
        start = time.monotonic()
        for number, frame in enumerate(walk, 1):
            for topic, (kind, data) in serialized(frame, time.time_ns(), is_first=False).items():
                package, _, name = kind.split('/')
                message_type = getattr(import_module(f'{package}.msg'), name)
                if topic not in self._publishers:
                    self._publishers[topic] = self.node.create_publisher(message_type, topic, 5)
                self._publishers[topic].publish(deserialize_message(data, message_type))
            time.sleep(max(0, start + number / _RATE - time.monotonic()))


@contextmanager
def _node(walk: str) -> Iterator[tuple[int, Player, NoveltyClient]]:
    """A new node with the starter set, which has found the walk's topics. The first is its process id."""
    with starter(Perception) as perception:
        perception.second_look()
        process = subprocess.Popen([
            'novelty_node', '--ros-args', '-p', f'store:={perception.settings.store}', '-p', 'map_id:=room',
            '-p', 'web.enabled:=false', '-r', f'__ns:=/{walk}', '-r', 'image:=/camera/color/image_raw',
            '-r', 'depth:=/camera/aligned_depth/image_raw'])
        try:
            player = Player()
            novelty = NoveltyClient(player.node, server=f'/{walk}/novelty')
            novelty.categories()
            player.play(frames(walk)[:1] * 4 * _RATE)
            yield process.pid, player, novelty
            player.node.destroy_node()
        finally:
            process.terminate()
            process.wait()


def _tally(walk: str, novelty: NoveltyClient) -> Counter:
    return tally(walk, lambda phrase: [np.array(xyz(one.position.point)) for one in
                                       novelty.where_is(phrase, 0, no_learn=True).instances if one.has_position])


def _each_walk_once() -> None:
    counts: Counter = Counter()
    for walk in WALKS:
        with _node(walk) as (_, player, novelty):
            player.play(frames(walk))
            counts += _tally(walk, novelty)
    print_table('The walks over DDS', COLUMNS, [cells(counts)])


def _back_and_forth(walk: str, minutes: float) -> None:
    laps, rows = round(60 * minutes * _RATE / len(frames(walk))), []
    with _node(walk) as (pid, player, novelty):
        for lap in range(1, laps + 1):
            busy = cpu_seconds(pid)
            player.play(frames(walk)[::1 if lap % 2 else -1])
            cores = (cpu_seconds(pid) - busy) * _RATE / len(frames(walk))
            if lap.bit_count() == 1 or lap == laps:
                rows.append((lap, len(novelty.inventory()[0]), *cells(_tally(walk, novelty))[:2], round(megabytes(pid)),
                             cores, 1000 * seconds_of(novelty.where_is, 'chair', 0)))
    print_table(f'{walk} for {minutes:.0f} minutes',
                ['Lap', 'Things', *COLUMNS[:2], 'Memory, MB', 'Cores', 'A question, ms'], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--minutes', type=float)
    minutes = parser.parse_args().minutes
    start_private_ros()
    if minutes:
        _back_and_forth(WALKS[0], minutes)
    else:
        _each_walk_once()


if __name__ == '__main__':
    main()
