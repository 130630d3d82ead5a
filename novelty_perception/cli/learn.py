"""`novelty learn`."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import TYPE_CHECKING

from novelty_perception.cli.command import FAILURE, SUCCESS, Command, Invocation
from novelty_perception.cli.console import counted
from novelty_perception.cli.reports import describe_lesson, lesson_record
from novelty_perception.errors import ErrorCode, NoveltyError

if TYPE_CHECKING:
    from novelty_perception.results import Lesson


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument('name', metavar='NAME', nargs='?', help='with --dataset: only these classes, if any are named')
    parser.add_argument('paths', metavar='PATH', nargs='*', default=[],
                        help='images, folders or a short video; none means the web')
    parser.add_argument('--instance', action='store_true', help='this very object, and not its kind')
    parser.add_argument('--box', metavar='X0,Y0,X1,Y1', dest='boxes', type=_box, action='append', default=[],
                        help='its pixels in the first image; repeat it for the next ones')
    parser.add_argument('--not', metavar='PATH', dest='counter_examples', type=Path, nargs='+', action='extend',
                        default=[], help='images that do not show it, such as a look-alike or the empty scene')
    parser.add_argument('--dataset', metavar='PATH', type=Path,
                        help='learn each class of COCO JSON, YOLO, Pascal VOC, or a folder for each class')
    parser.add_argument('--parent', metavar='P', help='the kind of thing it is; the default comes from the taxonomy')
    parser.add_argument('--alias', metavar='NAME', dest='aliases', action='append', default=[],
                        help='another name for it; may be repeated')
    parser.add_argument('--query', metavar='TEXT', help='what to search the web for, in place of NAME')
    parser.add_argument('--meaning', metavar='N', type=int,
                        help='which kind of thing to keep, from 1, where the images show several')
    parser.add_argument('--force', action='store_true',
                        help='learn from the whole images, even if they would be refused')
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument('--replace', dest='mode', action='store_const', const='replace', default='new',
                       help='start the category afresh')
    modes.add_argument('--add', dest='mode', action='store_const', const='add', default='new',
                       help='add these images to those that it has')


def _box(text: str) -> tuple[float, ...]:
    try:
        x0, y0, x1, y1 = map(float, text.strip('[]() ').replace(',', ' ').split())
    except ValueError:
        raise ArgumentTypeError(f'{text!r} is not four numbers X0,Y0,X1,Y1') from None
    return x0, y0, x1, y1


def _learn(call: Invocation) -> int:
    arguments = call.arguments
    if arguments.dataset:
        return _learn_dataset(call)
    if arguments.name is None:
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'Give a NAME or --dataset; see `novelty learn --help`.')
    _report(call, call.perception.learn(
        arguments.name, list(map(Path, arguments.paths)), parent=arguments.parent, aliases=arguments.aliases,
        query=arguments.query, mode=arguments.mode, meaning=arguments.meaning, force=arguments.force,
        instance=arguments.instance, boxes=arguments.boxes, counter_examples=arguments.counter_examples,
        progress=call.console.progress))
    return SUCCESS


def _learn_dataset(call: Invocation) -> int:
    """A class that cannot be learned is reported and fails the command, after the others have been learned."""
    from novelty_perception.datasets import read_dataset
    from novelty_perception.learning.labelled_input import class_named, examples_of

    arguments, exit_code = call.arguments, SUCCESS
    if arguments.boxes or arguments.aliases or arguments.query or arguments.meaning:
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                           '--box, --alias, --query and --meaning do not go with --dataset.')
    dataset = read_dataset(arguments.dataset).part('train')
    asked = {name: class_named(dataset, [name]) for name in filter(None, (arguments.name, *arguments.paths))}
    if not dataset.names or None in asked.values():
        missing = ''.join(f' {name!r}' for name, label in asked.items() if label is None)
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'{arguments.dataset} has no class{missing}; it has '
                           f'{", ".join(dataset.names) or "no labelled object"}.')
    for note in dataset.notes:
        call.console.warn(note)
    for label in filter(None, asked.values() or dataset.names):
        images, boxes = examples_of(dataset, label)
        try:
            if not images:
                raise NoveltyError(ErrorCode.TOO_FEW_IMAGES, 'Its boxes are all too small, or crowds.')
            _report(call, call.perception.learn(
                label, images, boxes=boxes, parent=arguments.parent, mode=arguments.mode, force=arguments.force,
                instance=arguments.instance, counter_examples=arguments.counter_examples,
                progress=call.console.progress))
        except NoveltyError as error:
            if error.code in (ErrorCode.MODEL_UNAVAILABLE, ErrorCode.STORE_FAILED):
                raise
            call.console.warn(f'{label}: {error}')
            exit_code = FAILURE
    return exit_code


def _report(call: Invocation, lesson: Lesson) -> None:
    call.console.end_progress()
    for note in lesson.notes:
        call.console.warn(note)
    call.console.result(lesson_record(lesson), describe_lesson(lesson))
    if lesson.dropped:
        call.console.say(f'`novelty show` says why it dropped {counted(lesson.dropped, "image")}.')


COMMANDS = (Command('learn', 'Learn a category or one object from photos, a data set or the web.', _learn, _arguments),)
