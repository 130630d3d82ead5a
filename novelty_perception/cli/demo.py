"""`novelty demo`: the whole idea on photos that come with the installation."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from novelty_perception.cli import reports
from novelty_perception.cli.command import SUCCESS, Command, Invocation
from novelty_perception.cli.console import counted
from novelty_perception.cli.pictures import save_picture

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from novelty_perception.api import Perception


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--out', metavar='DIR', type=Path, default=Path('novelty_demo'),
                        help='where to save the pictures; by default ./novelty_demo')


def _demo(call: Invocation) -> int:
    from novelty_perception.api import Perception
    from novelty_perception.demo_photos import demo_photos, second_motorcycle_view

    console, photos, other_view = call.console, demo_photos(), second_motorcycle_view()
    with TemporaryDirectory(prefix='novelty-demo-') as store:
        perception = Perception(call.settings.updated({'store': store}), progress=console.progress)
        perception.load()
        known = counted(len(perception.import_starter()), 'category', 'categories')

        console.say(f'1. A temporary store holds the starter set: {known}, and no motorcycle.', '')
        _look(call, perception, 'cat', photos['cat'])
        _look(call, perception, 'coffee', photos['coffee'])
        _look(call, perception, 'motorcycle-before', other_view)

        console.say('', '2. Teach it "motorcycle" from one photo, taken from a little further left.', '')
        lesson = perception.learn('motorcycle', [photos['motorcycle']], progress=console.progress)
        console.say(reports.describe_lesson(lesson))

        console.say('', '3. Look again.', '')
        _look(call, perception, 'motorcycle-after', other_view)
    console.say('', f'The pictures are in {call.arguments.out}. To teach your own: novelty learn NAME [PHOTO...]')
    return SUCCESS


def _look(call: Invocation, perception: Perception, title: str, photo: NDArray[np.uint8]) -> None:
    from novelty_perception.media.drawing import draw_detections

    detections = perception.detect(photo)
    path = call.arguments.out / f'{title}.jpg'
    save_picture(path, draw_detections(photo, detections))
    call.console.result({'image': str(path), 'objects': reports.detection_records(detections)},
                        *reports.describe_detections(str(path), detections))


COMMANDS = (Command('demo', 'Try it with no data of your own; your store is not touched.', _demo, _arguments),)
