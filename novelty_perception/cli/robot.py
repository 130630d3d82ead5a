"""`novelty ask` and `novelty unfamiliar`: questions to a running node."""

from __future__ import annotations

import math
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from novelty_perception.cli.command import NOT_FOUND, SUCCESS, Command, Invocation
from novelty_perception.cli.console import table
from novelty_perception.cli.pictures import save_picture
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import clean_name

if TYPE_CHECKING:
    from novelty_perception.ros.client import NoveltyClient

_DISCOVERY_SECONDS = 10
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
    _node_arguments(parser)


def _unfamiliar_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--name', nargs=2, metavar=('ID', 'NAME'), help='say what one of them is')
    parser.add_argument('--instance', action='store_true', help='the name is for this very object')
    parser.add_argument('--parent', default='', help='the parent of the category that is named')
    _node_arguments(parser)


@contextmanager
def needing_ros() -> Iterator[None]:
    """Put imports of `novelty_perception.ros` in this block, so that a missing ROS is explained."""
    try:
        yield
    except ImportError as error:
        raise NoveltyError(ErrorCode.NOT_ACTIVE, 'This command talks to the node, so it needs ROS: source the '
                           'workspace in which the package was built, or use scripts/run.') from error


def _connect(call: Invocation) -> NoveltyClient:
    with needing_ros():
        from novelty_perception.ros.client import NoveltyClient
    client = NoveltyClient(server=call.arguments.node)
    client.wait_for_node(_DISCOVERY_SECONDS)
    return client


def _ask(call: Invocation) -> int:
    arguments, name = call.arguments, clean_name(call.arguments.name)
    result = _connect(call).where_is(name, arguments.timeout, no_learn=arguments.no_learn, careful=arguments.careful,
                                     on_stage=call.console.progress.step)
    call.console.end_progress()
    records = [{'id': one.id, 'category': one.category, 'score': round(one.score, 3), 'seen_now': one.seen_now,
                'matched_by': one.matched_by,
                'last_seen': _seconds(one.last_seen), 'frame': one.position.header.frame_id or None,
                'position': _position(one), 'goal': _goal(one.goal.pose) if one.has_goal else None,
                'bearing': round(one.bearing, 3) if one.has_bearing else None} for one in result.instances]
    rows = [(str(one['id']), one['category'] + ' (by name)' * (one['matched_by'] == 'name'), f'{one["score"]:.2f}',
             'now' if one['seen_now'] else 'earlier',
             _spaced(one['position']), _spaced(one['goal']), _spaced(one['bearing'] is not None and [one['bearing']]))
            for one in records]
    header = ('ID', 'CATEGORY', 'SCORE', 'SEEN', 'X Y Z', 'GOAL X Y YAW', 'BEARING')
    call.console.result({'name': name, 'error_code': result.error_code, 'message': result.message, 'instances': records,
                         'frames_examined': result.frames_examined, 'learned_from_web': result.learned_from_web},
                        *[result.message] * (result.error_code in _EXIT_CODES),
                        *(table([header, *rows]) if rows else ()))
    for one in result.instances:
        _save(call, one.id, [one.picture])
    if result.error_code not in _EXIT_CODES:  # seen, but TF is missing
        raise NoveltyError(ErrorCode(result.error_code), result.message)
    return _EXIT_CODES[result.error_code]


def _unfamiliar(call: Invocation) -> int:
    if call.arguments.name:
        return _name(call, *call.arguments.name)
    objects = _connect(call).unfamiliar()
    lines = table([('ID', 'LIKELY PARENT', 'GUESS', 'SIGHTINGS', 'X Y Z'),
                   *((str(one.id), one.parent or '-', one.guess or '-', str(one.sightings), _spaced(_position(one)))
                     for one in objects)])
    call.console.say(lines[0] if objects else 'The node has seen nothing unfamiliar.')
    for one, line in zip(objects, lines[1:], strict=True):
        call.console.result({'id': one.id, 'parent': one.parent or None, 'guess': one.guess or None,
                             'sightings': one.sightings, 'last_seen': _seconds(one.last_seen),
                             'position': _position(one)}, line)
        _save(call, one.id, one.pictures)
    return SUCCESS


def _name(call: Invocation, id: str, name: str) -> int:
    if not id.isdecimal() or int(id) >= 2**32:
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'{id!r} is not an id from `novelty unfamiliar`.')
    parent = call.arguments.parent and clean_name(call.arguments.parent)
    category = _connect(call).name_object(int(id), clean_name(name), parent=parent, instance=call.arguments.instance)
    call.console.result({'name': category.name, 'parent': category.parent or None, 'kept': category.kept},
                        f'Object {id} is now {category.name}.')
    return SUCCESS


def _save(call: Invocation, id: int, pictures: Sequence[Any]) -> None:
    from novelty_perception.media.contact_sheet import strip

    jpegs = [bytes(picture.data) for picture in pictures if picture.data]
    if call.arguments.out and jpegs:
        save_picture(call.arguments.out / f'{id}.jpg', strip(jpegs))


def _position(one: Any) -> list[float] | None:
    point = one.position.point
    return [round(value, 3) for value in (point.x, point.y, point.z)] if one.has_position else None


def _goal(pose: Any) -> list[float]:
    """x, y and yaw."""
    q = pose.orientation
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2))
    return [round(value, 3) for value in (pose.position.x, pose.position.y, yaw)]


def _seconds(stamp: Any) -> float:
    return round(float(stamp.sec + stamp.nanosec / 1e9), 3)


def _spaced(values: Any) -> str:
    return ' '.join(f'{value:.2f}' for value in values) if values else '-'


COMMANDS = (
    Command('ask', 'Ask a running node "where is NAME?"; exit 1 if it is not found.', _ask, _ask_arguments),
    Command('unfamiliar', 'List what a running node keeps seeing and cannot name, or name one.', _unfamiliar,
            _unfamiliar_arguments),
)
