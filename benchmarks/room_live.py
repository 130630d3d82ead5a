"""The walk through the real room, sent to a node over DDS. Run it with `scripts/run python -m benchmarks.room_live`.

The questions are put after the first lap. Further laps, back and forth, show whether memory and time stay flat.
"""

import argparse
import subprocess
import time
from importlib import import_module
from tempfile import TemporaryDirectory

import numpy as np
import rclpy
from rclpy.serialization import deserialize_message

from benchmarks.report import print_table
from benchmarks.room import COLUMNS, score, walk
from benchmarks.room_bag import serialized
from benchmarks.timing import seconds_of
from benchmarks.video import cpu_seconds, megabytes
from novelty_perception.api import Perception
from novelty_perception.ros.client import NoveltyClient
from novelty_perception.ros.memory_messages import xyz
from novelty_perception.settings import Settings
from novelty_perception.space.observation import Observation
from sim.simulation import start_private_ros

_RATE = 3  # frames a second


class Player:
    def __init__(self) -> None:
        self.node, self._publishers = rclpy.create_node('player'), {}

    def play(self, frames: list[Observation]) -> None:
        start = time.monotonic()
        for number, frame in enumerate(frames, 1):
            for topic, (kind, data) in serialized(frame, time.time_ns(), is_first=False).items():
                package, _, name = kind.split('/')
                message_type = getattr(import_module(f'{package}.msg'), name)
                if topic not in self._publishers:
                    self._publishers[topic] = self.node.create_publisher(message_type, topic, 5)
                self._publishers[topic].publish(deserialize_message(data, message_type))
            time.sleep(max(0, start + number / _RATE - time.monotonic()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--laps', type=int, default=1, help='of 33 s each')
    laps, frames, rows = parser.parse_args().laps, list(walk()), []
    start_private_ros()
    with TemporaryDirectory() as store:
        perception = Perception(Settings(store=store))
        perception.import_starter()
        perception.second_look()
        boxes = [perception.detect(frame.image)[0].box for frame in frames[:3]]
        del perception
        node = subprocess.Popen([
            'novelty_node', '--ros-args', '-p', f'store:={store}', '-p', 'map_id:=room', '-p', 'web.enabled:=false',
            '-r', 'image:=/camera/color/image_raw', '-r', 'depth:=/camera/aligned_depth/image_raw'])
        try:
            player = Player()
            novelty = NoveltyClient(player.node)
            novelty.categories()
            player.play(frames[:1] * 4 * _RATE)  # until it has found the topics
            for lap in range(laps):
                busy = cpu_seconds(node.pid)
                player.play(frames[::-1] if lap % 2 else frames)
                cores = (cpu_seconds(node.pid) - busy) * _RATE / len(frames)
                if lap in (0, laps - 1):
                    print_table(f'The room over DDS, after lap {lap + 1}', COLUMNS, [score(lambda name: [
                        np.array(xyz(one.position.point)) for one in novelty.where_is(name, 0, no_learn=True).instances
                        if one.has_position])])
                rows.append((lap + 1, len(novelty.inventory()[0]), round(megabytes(node.pid)), cores,
                             1000 * seconds_of(novelty.where_is, 'chair', 0)))
            print_table('Each lap', ['Lap', 'Things', 'Memory, MB', 'Cores', 'A question, ms'], rows)
            images = [frame.image for frame in frames[:3]]
            seconds = seconds_of(novelty.learn, 'mine', images, boxes=boxes, instance=True)
            print(f'Teaching from three boxes: {seconds:.1f} s')
        finally:
            node.terminate()
            node.wait()


if __name__ == '__main__':
    main()
