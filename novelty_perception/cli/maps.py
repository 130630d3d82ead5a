"""`novelty map` and `novelty inventory`, and questions to a stored map."""

from __future__ import annotations

import time
from argparse import ArgumentParser, ArgumentTypeError
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING

from novelty_perception.cli import answers
from novelty_perception.cli.command import NOT_FOUND, SUCCESS, Command, Invocation
from novelty_perception.cli.connection import connect
from novelty_perception.cli.console import counted, table
from novelty_perception.errors import ErrorCode, NoveltyError

if TYPE_CHECKING:
    from novelty_perception.memory import Memory


def map_argument(parser: ArgumentParser) -> None:
    parser.add_argument('--map', metavar='ID', dest='map_id', help='the map_id of a map in the store')


def _map_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('bag', metavar='BAG', type=Path, help='with colour, depth, camera_info and TF')
    parser.add_argument('--map', metavar='ID', dest='map_id',
                        help="the map to make or to add to; by default a new one with the bag's name")
    parser.add_argument('--same-origin', action='store_true',
                        help='add to a map in odom, whose odometry has run on without a restart')
    parser.add_argument('--topic', help='the colour topic of a bag that has several')
    parser.add_argument('--depth-topic', help='the depth topic of a bag that has several')
    parser.add_argument('--tf-topic', metavar='TOPIC', dest='tf_topics', action='append', default=[],
                        help="the camera's TF topic, with its _static; may be repeated")


def _inventory_arguments(parser: ArgumentParser) -> None:
    map_argument(parser)
    parser.add_argument('--node', help='ask this running node, such as /novelty, and not a stored map')
    parser.add_argument('--near', metavar='X,Y', type=_point,
                        help='only what lies near this point; --near=-1,2 for a minus')
    parser.add_argument('--radius', metavar='METRES', type=float, default=1.5, help='how near; by default 1.5')
    parser.add_argument('--out', metavar='DIR', type=Path, help='write index.html and inventory.csv there')


def _point(text: str) -> tuple[float, float]:
    try:
        x, y, *_ = values = list(map(float, text.replace(',', ' ').split()))
    except ValueError:
        values = []
    if len(values) not in (2, 3) or not all(map(isfinite, values)):
        raise ArgumentTypeError(f'{text!r} is not X,Y in metres')
    return x, y


def _map(call: Invocation) -> int:
    from novelty_perception.memory.bag_mapping import map_bag

    arguments, started = call.arguments, time.monotonic()
    mapped = map_bag(call.perception, arguments.bag, topic=arguments.topic, depth_topic=arguments.depth_topic,
                     tf_topics=arguments.tf_topics, same_origin=arguments.same_origin, progress=call.console.progress)
    call.console.end_progress()
    for note in mapped.notes:
        call.console.warn(note)
    seconds = time.monotonic() - started
    call.console.result(
        vars(mapped) | {'seconds': round(seconds, 1)},
        f'The map {mapped.map_id} holds {counted(mapped.things, "thing")}. Mapping {mapped.recorded_seconds:.0f} s of '
        f'recording took {seconds:.0f} s.',
        f'Of {counted(mapped.recorded_frames, "frame")}: {mapped.frames} used, {mapped.redundant_frames} too close to '
        f'the one before, {sum(mapped.skipped_frames.values())} skipped.',
        'Try `novelty inventory --out DIR`, or `novelty where NAME`.')
    return SUCCESS


def has_maps(call: Invocation) -> bool:
    from novelty_perception.memory.memory import stored_maps

    return bool(stored_maps(call.perception.store.folder))


def stored_memory(call: Invocation) -> Memory:
    """The map that was named, or else the store's only one."""
    from novelty_perception.memory import Memory
    from novelty_perception.memory.memory import stored_maps

    perception, settings = call.perception, call.settings
    maps = stored_maps(perception.store.folder)
    choices = [one for one in maps if settings.map_id in ('', one[0])]
    if len({id for id, _ in choices}) < len(choices):
        choices = [one for one in choices if one[1] == settings.map_frame]
    if len(choices) != 1:
        listed = ', '.join(f'{id} (in {frame})' for id, frame in maps)
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'Give --map one of {listed}.' if maps else
                           f'The store {perception.store.folder} holds no map; make one with `novelty map BAG`, or run '
                           'the node with a map_id.')
    perception.configure(settings.updated(dict(zip(('map_id', 'map_frame'), choices[0], strict=True))))
    memory = Memory(perception)
    for problem in memory.problems():
        call.console.warn(problem)
    return memory


def ask_stored_map(call: Invocation, *, max_age: float | None = None, distance: float | None = None,
                   out: Path | None = None) -> int:
    from novelty_perception.memory.answers import describe

    phrase = call.arguments.name
    with stored_memory(call) as memory:
        question, frame = call.perception.question(phrase), call.perception.settings.map_frame
        found = memory.where(phrase, max_age=max_age, distance=distance)
        misses = [] if found else memory.near_misses(phrase, max_age=max_age, distance=distance)
    message = ' '.join(filter(None, (describe(found, frame) if found else f'Nothing in the memory answers {phrase!r}.',
                                     question.note, question.doubt(len(found)))))
    answers.report(call, {'name': phrase, 'error_code': ErrorCode.NONE if found else ErrorCode.NOT_FOUND,
                          'message': message, 'frames_examined': 0, 'learned_from_web': False},
                   found, misses, frame, out)
    return SUCCESS if found else NOT_FOUND


def _inventory(call: Invocation) -> int:
    from novelty_perception.inventory import page
    from novelty_perception.inventory.table import record, title, when, write_csv
    from novelty_perception.space.height_map import HeightMap
    from novelty_perception.store.disk import explained

    arguments, pictures = call.arguments, bool(call.arguments.out)
    if arguments.node:
        name, heights = arguments.node, HeightMap()
        things, route = connect(call).inventory(arguments.near, arguments.radius, pictures=pictures)
    else:
        with stored_memory(call) as memory:
            things = memory.inventory(arguments.near, arguments.radius, pictures=pictures)
            name, route, heights = call.perception.settings.map_id, memory.survey.route, memory.survey.heights
    records = list(map(record, things))
    heading, *lines = table([('ID', 'NAME', 'X Y Z', 'SIZE', 'LAST SEEN'), *(
        (str(one.id), title(one), answers.spaced(own['position']), answers.spaced(own['size']), when(one))
        for one, own in zip(things, records, strict=True))])
    call.console.say(heading if things else f'Nothing is remembered{" there" * bool(arguments.near)}.')
    for own, line in zip(records, lines, strict=True):
        call.console.result(own, line)
    if arguments.out:
        with explained(f'The folder {arguments.out}'):
            arguments.out.mkdir(parents=True, exist_ok=True)
            (arguments.out / 'index.html').write_text(page.page(name, things, route, heights), encoding='utf-8')
            write_csv(arguments.out / 'inventory.csv', things)
        call.console.say(f'Open {arguments.out / "index.html"}.')
    return SUCCESS


COMMANDS = (
    Command('map', 'Make a map of the things in a recording.', _map, _map_arguments),
    Command('inventory', 'List all that a map holds, or write it as a page.', _inventory, _inventory_arguments),
)
