"""The node as its own process, with photos as its camera: the back end of `novelty demo --ros`."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rclpy
import yaml
from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.msg import ClassifiedObjects, ObjectInstance
from novelty_perception.results import Detection, Verdict
from novelty_perception.ros.client import NoveltyClient
from novelty_perception.ros.conversions import box_corners, image_message
from novelty_perception.settings import SPECS, Settings

_TIMEOUT_SECONDS = 120.0


class DemoNode:
    """`Perception`'s `detect`, `learn` and `where`, done by a node through its topics and its actions."""

    def __init__(self, camera: Node, process: subprocess.Popen[bytes]) -> None:
        self._camera, self._process = camera, process
        self._client = NoveltyClient(camera, timeout=_TIMEOUT_SECONDS)
        self._publisher = camera.create_publisher(Image, 'image', 1)
        self._replies: list[ClassifiedObjects] = []
        camera.create_subscription(ClassifiedObjects, 'novelty/objects', self._replies.append, 1)

    def detect(self, photo: NDArray[np.uint8]) -> list[Detection]:
        """Publish a BGR (H, W, 3) photo once a second until its objects come back."""
        header = self._header()
        deadline, next_frame = time.monotonic() + _TIMEOUT_SECONDS, 0.0
        while not self._replies or self._replies[-1].header != header:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise NoveltyError(ErrorCode.NO_FRAME, 'The node gave no result; its log is above.')
            if time.monotonic() > next_frame:
                self._publisher.publish(image_message(photo, header))
                next_frame = time.monotonic() + 1
            rclpy.spin_once(self._camera, timeout_sec=0.1)
        return [Detection(Verdict(one.verdict), one.category or None, one.parent or None, one.score, one.objectness,
                          box_corners(one.box), matched_by=one.matched_by or None, guess=one.guess or None)
                for one in self._replies[-1].objects]

    def learn(self, name: str, images: Sequence[NDArray[np.uint8]]) -> None:
        self._client.learn(name, images)

    def where(self, phrase: str, photo: NDArray[np.uint8]) -> list[ObjectInstance]:
        camera = self._camera.create_timer(0.2, lambda: self._publisher.publish(image_message(photo, self._header())))
        try:
            return list(self._client.where_is(phrase, no_learn=True).instances)
        finally:
            self._camera.destroy_timer(camera)

    def _header(self) -> Header:
        return Header(stamp=self._camera.get_clock().now().to_msg(), frame_id='camera')


@contextmanager
def running_node(settings: Settings) -> Iterator[DemoNode]:
    # Keep apart from any robot on the network, and from a node that is already running here.
    os.environ['ROS_AUTOMATIC_DISCOVERY_RANGE'] = 'LOCALHOST'
    namespace = f'/novelty_demo_{os.getpid()}'
    changed = {key: settings.get(key) for key, spec in SPECS.items() if settings.get(key) != spec.default}
    with ExitStack() as stack:
        parameters = Path(stack.enter_context(TemporaryDirectory())) / 'parameters.yaml'
        parameters.write_text(yaml.safe_dump({'/**': {'ros__parameters': changed | {'autostart': True}}}))
        process = stack.enter_context(subprocess.Popen(
            ['novelty_node', '--ros-args', '-r', f'__ns:={namespace}', '--params-file', str(parameters)]))
        stack.callback(process.terminate)
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        yield DemoNode(Node('camera', namespace=namespace), process)
