"""What scripts/demo runs: the node as its own process, three photos as its camera, and one lesson."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rclpy
from numpy.typing import NDArray
from PIL import Image as Picture
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from novelty_perception.demo_photos import demo_photos, second_motorcycle_view
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.ros_images import decode_image_message
from novelty_perception.msg import ClassifiedObject, ClassifiedObjects
from novelty_perception.ros.client import NoveltyClient
from novelty_perception.ros.conversions import image_message

FRAME_TIMEOUT = 60.0  # seconds


def main() -> int:
    parser = argparse.ArgumentParser(prog='scripts/demo', description='Run the node on photos, and teach it one.')
    parser.add_argument('--out', type=Path, default=Path('novelty_demo'), help='folder for the overlays')
    out = parser.parse_args().out
    # The demo is no business of any robot on the network, or of a node that is already running here.
    os.environ['ROS_AUTOMATIC_DISCOVERY_RANGE'] = 'LOCALHOST'
    namespace = f'/novelty_demo_{os.getpid()}'
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        out.mkdir(parents=True, exist_ok=True)
        with _novelty_node(namespace) as process:
            _demonstrate(Node('camera', namespace=namespace), process, out)
    except (NoveltyError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        rclpy.shutdown()
    return 0


@contextmanager
def _novelty_node(namespace: str) -> Iterator[subprocess.Popen[bytes]]:
    command = ['novelty_node', '--ros-args', '-r', f'__ns:={namespace}', '-p', 'web.enabled:=false']
    # A default store of its own: it begins with the starter set, and the user's is left alone.
    with (TemporaryDirectory() as data_home,
          subprocess.Popen(command, env=os.environ | {'XDG_DATA_HOME': data_home}) as process):
        try:
            yield process
        finally:
            process.terminate()


def _demonstrate(node: Node, process: subprocess.Popen[bytes], out: Path) -> None:
    print('Starting the node. The first run fetches the model, about 90 MB.', flush=True)
    while not node.count_services(node.resolve_service_name('novelty/list')):
        if process.poll() is not None:
            raise NoveltyError(ErrorCode.NOT_ACTIVE, 'The node exited; its reason is above.')
        time.sleep(0.1)
    client, camera = NoveltyClient(node, timeout=3600), _PhotoCamera(node)
    print('It knows:', ', '.join(category.name for category in client.categories()) or 'nothing')

    def show_photos(moment: str) -> None:
        print(f'\n{moment.capitalize()} the lesson:')
        for name, photo in demo_photos().items():
            objects, overlay = camera.show(photo)
            print(f'  {name + " photo":<18}{_describe(objects)}', flush=True)
            Picture.fromarray(decode_image_message(overlay)[..., ::-1]).save(out / f'node_{name}_{moment}.jpg')

    show_photos('before')
    print('\nTeaching "motorcycle" through ~/learn, from one other view of it.', flush=True)
    client.learn('motorcycle', [second_motorcycle_view()])
    show_photos('after')
    print(f'\nThe overlays are in {out.resolve()}')


class _PhotoCamera:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(Image, 'image', 1)
        self._replies: dict[type, ClassifiedObjects | Image] = {}
        for message_type, topic in ((ClassifiedObjects, 'novelty/objects'), (Image, 'novelty/overlay')):
            node.create_subscription(message_type, topic, lambda reply: self._replies.update({type(reply): reply}), 1)

    def show(self, photo: NDArray[np.uint8]) -> tuple[ClassifiedObjects, Image]:
        """Publish a BGR photo until the node's objects and overlay for it come back."""
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id='camera')
        deadline = time.monotonic() + FRAME_TIMEOUT
        next_frame = 0.0
        while sum(reply.header == header for reply in self._replies.values()) < 2:
            if time.monotonic() > deadline:
                raise NoveltyError(ErrorCode.NO_FRAME, f'The node gave no result within {FRAME_TIMEOUT:g} s.')
            if time.monotonic() > next_frame:
                self._publisher.publish(image_message(photo, header))
                next_frame = time.monotonic() + 1
            rclpy.spin_once(self._node, timeout_sec=0.1)
        return self._replies[ClassifiedObjects], self._replies[Image]


def _describe(message: ClassifiedObjects) -> str:
    named = [f'Known: {each.category} ({each.score:.2f})' if each.verdict == ClassifiedObject.KNOWN
             else f'Unknown: a new kind of {each.parent} ({each.score:.2f})'
             for each in message.objects if each.verdict != ClassifiedObject.BACKGROUND]
    return ', '.join(named) or 'Background'


if __name__ == '__main__':
    sys.exit(main())
