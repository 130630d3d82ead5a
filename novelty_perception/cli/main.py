"""Parses the command line, runs one command, and turns failures into a sentence and an exit code."""

import io
import os
import signal
import sys
import warnings
from argparse import REMAINDER, ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NoReturn

from novelty_perception.cli import demo, doctor, evaluate, learn, look, manage, maps, robot, taxonomy, transfer
from novelty_perception.cli.command import FAILURE, SUCCESS, Command, Invocation
from novelty_perception.cli.console import Console, table
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.version import VERSION

COMMANDS = {command.name: command
            for group in (learn, look, evaluate, maps, robot, manage, taxonomy, transfer, demo, doctor)
            for command in group.COMMANDS}


def main(argv: Sequence[str] | None = None) -> int:
    """Run `novelty` and return its exit code."""
    _quieten_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # a name in any script, on any terminal
    try:
        command, arguments = _parse(argv)
        call = Invocation(arguments, Console(as_json=arguments.json))
        try:
            return command.run(call)
        except NoveltyError as error:
            call.reported.add(str(error))  # it may be one of the store's problems, and is printed below
            raise
        finally:
            call.console.end_progress()
            call.warn_of_store_problems()
    except NoveltyError as error:
        return _fail(str(error))
    except ImportError as error:
        return _fail(f'The package {error.name or error} cannot be imported; run `novelty doctor` for the cure.')
    except BrokenPipeError:  # `novelty detect ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        return _fail(f'{error.filename}: {error.strerror}.' if error.filename else f'{error.strerror or error}.')
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'{message[0].upper()}{message[1:]}; see `{self.prog} --help`.')


def _parse(argv: Sequence[str] | None) -> tuple[Command, Namespace]:
    """In two stages, because argparse's subparsers cannot take an option between two paths."""
    summaries = table([(f'  {command.name}', command.summary) for command in COMMANDS.values()])
    outer = _Parser(
        prog='novelty', usage='novelty COMMAND [ARGUMENTS]', formatter_class=RawDescriptionHelpFormatter,
        description='\n'.join(['Known, Unknown or Background: find objects and learn new ones.\n', *summaries]))
    outer.add_argument('--version', action='version', version=f'novelty {VERSION}')
    _add_common_options(outer)
    outer.add_argument('words', nargs=REMAINDER, metavar='COMMAND', help='`novelty COMMAND --help` tells more')
    arguments = outer.parse_args(argv)
    if not arguments.words:
        outer.print_help()
        outer.exit(SUCCESS)
    name, *rest = arguments.words
    if name not in COMMANDS:
        outer.error(f'there is no command {name!r} (the nearest is {get_close_matches(name, COMMANDS, 1, 0)[0]})')

    command = COMMANDS[name]
    inner = _Parser(prog=f'novelty {name}', description=command.summary)
    if command.add_arguments:
        command.add_arguments(inner)
    _add_common_options(inner)
    parse = inner.parse_args if '--' in rest else inner.parse_intermixed_args  # the latter mishandles `--`
    return command, parse(rest, arguments)


def _add_common_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group('options of every command')
    group.add_argument('--store', metavar='DIR', type=_folder, help='folder of categories; a new one begins empty')
    group.add_argument('--config', metavar='FILE', type=Path, help="the node's YAML file")
    group.add_argument('--set', metavar='KEY=VALUE', dest='assignments', action='append', default=[],
                       help='change one setting; may be repeated')
    group.add_argument('--json', action='store_true', help='print one line of JSON for each result')


def _folder(text: str) -> str:
    if not text:  # an unset shell variable must not select the default store
        raise ArgumentTypeError('the folder name is empty')
    return text


def _quieten_libraries() -> None:
    """They would print their own account of a bad file beside ours."""
    os.environ.setdefault('OPENCV_FFMPEG_LOGLEVEL', '-8')
    os.environ.setdefault('OPENCV_LOG_LEVEL', 'SILENT')
    warnings.filterwarnings('ignore', module='PIL')


def _fail(message: str) -> int:
    Console(as_json=False).warn(message)
    return FAILURE
