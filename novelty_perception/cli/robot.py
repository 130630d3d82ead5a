"""`novelty ask` and `novelty unfamiliar`: questions to a running node."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from novelty_perception.cli import answers, maps
from novelty_perception.cli.command import NOT_FOUND, SUCCESS, Command, Invocation
from novelty_perception.cli.connection import connect
from novelty_perception.cli.console import table
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import clean_name

_EXIT_CODES = {ErrorCode.NONE: SUCCESS, ErrorCode.NOT_FOUND: NOT_FOUND}


def _node_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--node', default='/novelty', help="the node's full name; by default /novelty")
    parser.add_argument('--out', metavar='DIR', type=Path, help="save each object's pictures there, as ID.jpg")


def _ask_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('name', metavar='NAME')
    parser.add_argument('--timeout', metavar='SECONDS', type=float, default=10.0,
                        help='how long to search live frames; 0 asks the memory only')
    parser.add_argument('--no-learn', action='store_true', help='never learn a new name from the web')
    parser.add_argument('--careful', action='store_true', help='spend a second or more on each frame')
    parser.add_argument('--live', action='store_true', help='only what the camera shows now is an answer')
    parser.add_argument('--max-age', metavar='SECONDS', type=float, default=0.0, help='only what was seen this lately')
    parser.add_argument('--all', action='store_true', help='search for the whole timeout, and list all that were found')
    parser.add_argument('--distance', metavar='METRES', type=float, default=0.0,
                        help='of the approach pose from the object')
    maps.map_argument(parser)
    _node_arguments(parser)


def _unfamiliar_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--name', nargs=2, metavar=('ID', 'NAME'), help='say what one of them is')
    parser.add_argument('--instance', action='store_true', help='the name is for this very object')
    parser.add_argument('--parent', default='', help='the parent of the category that is named')
    _node_arguments(parser)


def _ask(call: Invocation) -> int:
    arguments, name = call.arguments, clean_name(call.arguments.name)
    try:
        client = None if arguments.map_id else connect(call)
    except NoveltyError as error:
        if error.code != ErrorCode.NOT_ACTIVE or arguments.live or not maps.has_maps(call):
            raise
        call.console.warn('No node answers, so this is from the stored map.')
        client = None
    if client is None:
        if arguments.live:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               'A stored map has no camera, so --live does not go with --map.')
        return maps.ask_stored_map(call, max_age=arguments.max_age, distance=arguments.distance, out=arguments.out)
    from novelty_perception.ros.memory_messages import answer_of

    result = client.where_is(name, arguments.timeout, no_learn=arguments.no_learn, careful=arguments.careful,
                             live=arguments.live, max_age=arguments.max_age, all_instances=arguments.all,
                             distance=arguments.distance, on_stage=call.console.progress.step)
    call.console.end_progress()
    outcome = {key: getattr(result, key) for key in ('error_code', 'message', 'frames_examined', 'learned_from_web')}
    frame = next((one.position.header.frame_id for one in (*result.instances, *result.near_misses)), '')
    answers.report(call, {'name': name, **outcome}, list(map(answer_of, result.instances)),
                   list(map(answer_of, result.near_misses)), frame, arguments.out)
    if result.error_code not in _EXIT_CODES:  # seen, but TF is missing
        raise NoveltyError(ErrorCode(result.error_code), result.message)
    return _EXIT_CODES[result.error_code]


def _unfamiliar(call: Invocation) -> int:
    if call.arguments.name:
        return _name(call, *call.arguments.name)
    objects = connect(call).unfamiliar()
    lines = table([('ID', 'LIKELY PARENT', 'GUESS', 'SIGHTINGS', 'X Y Z'),
                   *((str(one.id), one.parent or '-', one.guess or '-', str(one.sightings),
                      answers.spaced(_position(one)))
                     for one in objects)])
    call.console.say(lines[0] if objects else 'The node has seen nothing unfamiliar.')
    for one, line in zip(objects, lines[1:], strict=True):
        call.console.result({'id': one.id, 'parent': one.parent or None, 'guess': one.guess or None,
                             'sightings': one.sightings, 'last_seen': _seconds(one.last_seen),
                             'position': _position(one)}, line)
        answers.save_pictures(call.arguments.out, one.id, [bytes(picture.data) for picture in one.pictures])
    return SUCCESS


def _name(call: Invocation, id: str, name: str) -> int:
    if not id.isdecimal() or int(id) >= 2**32:
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'{id!r} is not an id from `novelty unfamiliar`.')
    parent = call.arguments.parent and clean_name(call.arguments.parent)
    category = connect(call).name_object(int(id), clean_name(name), parent=parent, instance=call.arguments.instance)
    call.console.result({'name': category.name, 'parent': category.parent or None, 'kept': category.kept},
                        f'Object {id} is now {category.name}.')
    return SUCCESS


def _position(one: Any) -> list[float] | None:
    point = one.position.point
    return [round(value, 3) for value in (point.x, point.y, point.z)] if one.has_position else None


def _seconds(stamp: Any) -> float:
    return round(float(stamp.sec + stamp.nanosec / 1e9), 3)


COMMANDS = (
    Command('ask', 'Ask a running node or a stored map "where is NAME?"; exit 1 if it is not found.', _ask,
            _ask_arguments),
    Command('unfamiliar', 'List what a running node keeps seeing and cannot name, or name one.', _unfamiliar,
            _unfamiliar_arguments),
)
