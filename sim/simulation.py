"""Gazebo, the node and a driver together, on a ROS domain that stays on this computer."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import rclpy
import yaml
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from novelty_perception.ros.client import NoveltyClient
from sim.driver import Driver
from sim.gazebo import ENDS_WITH_US, Gazebo
from sim.world import Placed


@dataclass(frozen=True)
class Simulation:
    node: Node
    gazebo: Gazebo
    robot: Driver
    novelty: NoveltyClient


def start_private_ros() -> None:
    """The tour publishes /cmd_vel, which must never reach a real robot."""
    for name in ('ROS_STATIC_PEERS', 'ROS_DISCOVERY_SERVER'):
        os.environ.pop(name, None)
    domain = next(domain for domain in (50 + os.getpid() % 50, 49) if str(domain) != os.environ.get('ROS_DOMAIN_ID'))
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE='LOCALHOST', ROS_DOMAIN_ID=str(domain))
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)


@contextmanager
def simulation(folder: Path, objects: Sequence[Placed], settings: Mapping[str, object],
               faults: int | None = None) -> Iterator[Simulation]:
    """Call `start_private_ros` first. The logs go into `folder`, and `faults` is as for Gazebo."""
    folder.mkdir(parents=True, exist_ok=True)
    parameters = folder / 'novelty.yaml'
    parameters.write_text(yaml.safe_dump({'/**': {'ros__parameters': {'use_sim_time': True, **settings}}}))
    with ExitStack() as stack:
        log = stack.enter_context((folder / 'node.log').open('w'))
        process = stack.enter_context(subprocess.Popen(
            [*ENDS_WITH_US, 'novelty_node', '--ros-args', '-r', 'image:=/camera/image',
             '-r', 'depth:=/camera/depth', '--params-file', str(parameters)], stdout=log, stderr=log))
        stack.callback(process.terminate)
        node = rclpy.create_node('tour')
        stack.callback(node.destroy_node)
        novelty = NoveltyClient(node, timeout=900)  # the first start downloads the model
        novelty.wait_for_node(120)
        novelty.categories()
        gazebo = stack.enter_context(Gazebo(folder, objects, faults))
        robot = Driver(node, gazebo.check)
        robot.wait(2)
        yield Simulation(node, gazebo, robot, novelty)
