"""`novelty demo`: detects, learns, detects again and asks, on photos that come with the installation."""

from __future__ import annotations

import time
from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from novelty_perception.cli import reports
from novelty_perception.cli.command import SUCCESS, Command, Invocation
from novelty_perception.cli.connection import needing_ros
from novelty_perception.cli.console import counted
from novelty_perception.cli.pictures import save_picture

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from novelty_perception.api import Perception
    from novelty_perception.ros.demo import DemoNode


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--out', metavar='DIR', type=Path, default=Path('novelty_demo'),
                        help='where to save the pictures; by default ./novelty_demo')
    parser.add_argument('--ros', action='store_true', help='start the node, and show it the photos as a camera would')


def _demo(call: Invocation) -> int:
    from novelty_perception.api import Perception
    from novelty_perception.demo_photos import demo_photos, second_motorcycle_view

    console, photos, other_view = call.console, demo_photos(), second_motorcycle_view()
    with TemporaryDirectory(prefix='novelty-demo-') as store, ExitStack() as stack:
        # A first try should not wait for SigLIP 2's download.
        perception = Perception(call.settings.updated({'store': store, 'language': 'light', 'web.enabled': False}),
                                progress=console.progress)
        perception.load()
        known = counted(len(perception.import_starter()), 'category', 'categories')
        detector: Perception | DemoNode = perception
        if call.arguments.ros:
            with needing_ros():
                from novelty_perception.ros.demo import running_node
            detector = stack.enter_context(running_node(perception.settings))

        console.say(f'1. A temporary store holds the starter set: {known}, and no motorcycle.', '')
        _detect(call, detector, 'cat', photos['cat'])
        _detect(call, detector, 'coffee', photos['coffee'])
        _detect(call, detector, 'motorcycle-before', other_view)

        console.say('', '2. Teach it "motorcycle" from one photo, taken from a little further left.', '')
        started = time.monotonic()
        detector.learn('motorcycle', [photos['motorcycle']])
        console.say(f'Learned motorcycle in {time.monotonic() - started:.1f} s.')

        console.say('', '3. Look again.', '')
        _detect(call, detector, 'motorcycle-after', other_view)

        console.say('', '4. Ask "where is the spoon?", which it was never taught.', '')
        answers = detector.where('the spoon', photos['coffee'])
        console.say(*[f'Found {one.category} by its {one.matched_by}, with a score of {one.score:.2f}.'
                      for one in answers] or ['It found none.'])
    console.say('', f'The pictures are in {call.arguments.out}. To teach your own: novelty learn NAME [PHOTO...]')
    return SUCCESS


def _detect(call: Invocation, detector: Perception | DemoNode, title: str, photo: NDArray[np.uint8]) -> None:
    from novelty_perception.media.drawing import draw_detections

    detections = detector.detect(photo)
    path = call.arguments.out / f'{title}.jpg'
    save_picture(path, draw_detections(photo, detections))
    call.console.result({'image': str(path), 'objects': reports.detection_records(detections)},
                        *reports.describe_detections(str(path), detections))


COMMANDS = (Command('demo', 'Try it with no data of your own; your store is not touched.', _demo, _arguments),)
