"""`novelty learn`."""

from argparse import ArgumentParser
from pathlib import Path

from novelty_perception.cli.command import SUCCESS, Command, Invocation
from novelty_perception.cli.console import counted
from novelty_perception.cli.reports import describe_lesson, lesson_record


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument('name', metavar='NAME')
    parser.add_argument('paths', metavar='PATH', nargs='*', type=Path, default=[],
                        help='images or folders; none means the web')
    parser.add_argument('--parent', metavar='P', help='the kind of thing it is; the default comes from the taxonomy')
    parser.add_argument('--alias', metavar='NAME', dest='aliases', action='append', default=[],
                        help='another name for it; may be repeated')
    parser.add_argument('--query', metavar='TEXT', help='what to search the web for, in place of NAME')
    parser.add_argument('--meaning', metavar='N', type=int,
                        help='which kind of thing to keep, from 1, where the images show several')
    parser.add_argument('--force', action='store_true',
                        help='learn from images that would be refused as blank or as unlike the category')
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument('--replace', dest='mode', action='store_const', const='replace', default='new',
                       help='start the category afresh')
    modes.add_argument('--add', dest='mode', action='store_const', const='add', default='new',
                       help='add these images to those that it has')


def _learn(call: Invocation) -> int:
    arguments = call.arguments
    lesson = call.perception.learn(arguments.name, arguments.paths, parent=arguments.parent, aliases=arguments.aliases,
                                   query=arguments.query, mode=arguments.mode, meaning=arguments.meaning,
                                   force=arguments.force, progress=call.console.progress)
    call.console.end_progress()
    for note in lesson.notes:
        call.console.warn(note)
    call.console.result(lesson_record(lesson), describe_lesson(lesson))
    if lesson.dropped:
        call.console.say(f'`novelty show` says why it dropped {counted(lesson.dropped, "image")}.')
    return SUCCESS


COMMANDS = (Command('learn', 'Learn a category from photos, or from the web.', _learn, _arguments),)
