"""The commands that move categories between stores: `export` and `import`."""

from argparse import ArgumentParser
from pathlib import Path

from novelty_perception.cli.command import SUCCESS, Command, Invocation
from novelty_perception.cli.console import counted
from novelty_perception.errors import ErrorCode, NoveltyError


def _export_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('file', metavar='FILE', type=Path, help='the file to write, such as kitchen.zip')
    parser.add_argument('names', metavar='NAME', nargs='*', default=[], help='the categories; none means all')
    parser.add_argument('--camera-pictures', action='store_true',
                        help="include pictures from the robot's camera, which may show people")
    parser.add_argument('--replace', action='store_true', help='overwrite FILE')


def _import_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('source', metavar='FILE',
                        help='an export, a category file, a folder of them, or the word "starter"')
    parser.add_argument('--replace', action='store_true', help='replace categories of the same name')


def _export(call: Invocation) -> int:
    arguments, store = call.arguments, call.perception.store
    categories = [store.get(name) for name in arguments.names] or store.snapshot().categories
    names = sorted({category.name for category in categories})
    store.export(names, arguments.file, camera_pictures=arguments.camera_pictures, overwrite=arguments.replace)
    call.console.result({'exported': names, 'file': str(arguments.file)},
                        f'Exported {counted(len(names), "category", "categories")} to {arguments.file}.')
    if not arguments.camera_pictures and any(
            example.origin == 'camera' for category in categories for example in category.examples):
        call.console.warn("Pictures from the robot's camera were left out; --camera-pictures includes them.")
    return SUCCESS


def _import(call: Invocation) -> int:
    arguments = call.arguments
    if arguments.source != 'starter':
        names = call.perception.store.import_file(Path(arguments.source), replace=arguments.replace)
    elif arguments.replace:
        raise NoveltyError(
            ErrorCode.INVALID_ARGUMENT, 'The starter set replaces nothing; forget a category to get its starter back.')
    else:
        names = call.perception.import_starter()
    call.console.result({'imported': names}, f'Imported {", ".join(names)}.' if names else 'Nothing was new.')
    return SUCCESS


COMMANDS = (
    Command('export', 'Write categories to one file, for another robot.', _export, _export_arguments),
    Command('import', 'Add the categories of an export, or the starter set.', _import, _import_arguments),
)
