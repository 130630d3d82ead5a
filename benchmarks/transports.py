"""The share of raw frames that reach a subscriber on the same computer, for each Fast DDS transport it can choose.

    python -m benchmarks.transports [--rounds N]

The camera sends colour and depth at 30 Hz. Run it while the computer is as busy as the robot's.
"""

import argparse
import array
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

LARGE_SEGMENT = {'FASTRTPS_DEFAULT_PROFILES_FILE': str(Path(__file__).parents[1] / 'config/large_frames.xml')}
# Ubuntu 24.04 limits a socket's buffer to 208 KB.
UDP_SMALL, UDP_LARGE = ({'FASTDDS_BUILTIN_TRANSPORTS': f'UDPv4?sockets_size={size}'} for size in (212992, 2**22))
SETUPS: dict[str, tuple[dict[str, str], dict[str, str]]] = {  # the camera's environment, and the subscriber's
    'default, shared memory': ({}, {}), 'default, large segment': ({}, LARGE_SEGMENT),
    'default, UDP 208 KB': ({}, UDP_SMALL), 'default, UDP 4 MB': ({}, UDP_LARGE),
    'large segment, shared memory': (LARGE_SEGMENT, {}), 'large segment, UDP 208 KB': (LARGE_SEGMENT, UDP_SMALL),
    'large segment, UDP 4 MB': (LARGE_SEGMENT, UDP_LARGE)}
CASES = {f'{reliability.name.lower()}_{height}p': (width * height, QoSProfile(depth=5, reliability=reliability))
         for reliability in (ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT)
         for width, height in ((640, 480), (1280, 720))}
BYTES_PER_PIXEL = {'colour': 3, 'depth': 2}
FRAMES, RATE = 45, 30


def start(environment: dict[str, str]) -> Node:
    os.environ.update(environment)
    rclpy.init(args=[])
    return rclpy.create_node(f'transports_{os.getpid()}')


def publish(environment: dict[str, str]) -> None:
    node = start(environment)
    streams = [[(node.create_publisher(Image, f'{case}/{kind}', qos),
                 Image(data=array.array('B', bytes(pixels * size))))
                for kind, size in BYTES_PER_PIXEL.items()] for case, (pixels, qos) in CASES.items()]
    while not all(publisher.get_subscription_count() for pair in streams for publisher, _ in pair):
        time.sleep(0.1)
    for pair in streams:
        time.sleep(0.4)
        began = time.monotonic()
        for number in range(1, FRAMES + 1):
            for publisher, frame in pair:
                frame.height = number
                publisher.publish(frame)
            time.sleep(max(0, began + number / RATE - time.monotonic()))
    time.sleep(0.4)
    node.destroy_node()
    rclpy.shutdown()


def subscribe(environment: dict[str, str]) -> list[float]:
    """For each case, the share of frames whose colour and depth both came."""
    node, executor = start(environment), SingleThreadedExecutor()
    heard: dict[tuple[str, str], set[int]] = {(case, kind): set() for case in CASES for kind in BYTES_PER_PIXEL}

    def noting(numbers: set[int]) -> Callable[[Any], None]:
        return lambda frame: numbers.add(frame.height)

    topics = [node.create_subscription(Image, f'{case}/{kind}', noting(numbers), CASES[case][1]).topic_name
              for (case, kind), numbers in heard.items()]
    executor.add_node(node)
    while not any(heard.values()) or node.count_publishers(topics[0]):
        executor.spin_once(0.1)
    return [len(heard[case, 'colour'] & heard[case, 'depth']) / FRAMES for case in CASES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('--rounds', type=int, default=3)
    rounds = parser.parse_args().rounds
    shares: dict[str, list[list[float]]] = {name: [] for name in SETUPS}
    for _ in range(rounds):
        for name, (camera, subscriber) in SETUPS.items():
            with ProcessPoolExecutor(2, get_context('spawn'), max_tasks_per_child=1) as pool:
                pool.submit(publish, camera)
                shares[name].append(pool.submit(subscribe, subscriber).result())
    print('Camera, subscriber', *CASES, sep=' | ')
    for name, rows in shares.items():
        print(name, *(f'{sum(column) / rounds:.0%}' for column in zip(*rows, strict=True)), sep=' | ')


if __name__ == '__main__':
    main()
