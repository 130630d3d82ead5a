"""`novelty taxonomy`: show the tree, move a category, or propose a tree that follows appearance."""

from argparse import ArgumentParser
from collections.abc import Mapping

from novelty_perception.cli.command import SUCCESS, Command, Invocation
from novelty_perception.cli.console import counted, table
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import name_key


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument('action', nargs='?', default='show', choices=('show', 'move', 'propose'))
    parser.add_argument('name', metavar='NAME', nargs='?', help='with move: the category')
    parser.add_argument('parent', metavar='PARENT', nargs='?', help='with move: its new parent; leave out for none')
    parser.add_argument('--groups', metavar='N', type=int, help='with propose: how many parents to form')
    parser.add_argument('--apply', action='store_true', help='with propose: move the categories as proposed')


def _taxonomy(call: Invocation) -> int:
    arguments, perception = call.arguments, call.perception
    if (arguments.action == 'move') != (arguments.name is not None):
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'The form is `novelty taxonomy move NAME [PARENT]`.')
    if arguments.action != 'propose' and (arguments.apply or arguments.groups is not None):
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, '--groups and --apply go with `novelty taxonomy propose`.')
    if arguments.action == 'move':
        perception.move(arguments.name, arguments.parent)
    parents = {category.name: category.parent for category in perception.categories()}
    if arguments.action != 'propose':
        _print_tree(call, parents)
        return SUCCESS
    proposal = perception.propose_taxonomy(arguments.groups)
    _print_tree(call, proposal)
    moves = {name: parent for name, parent in proposal.items() if parent != parents.get(name)}
    if arguments.apply:
        for name, parent in moves.items():
            perception.move(name, parent)
    changed = counted(len(moves), 'category', 'categories')
    call.console.say(f'Moved {changed}; each `novelty undo` takes back one.' if arguments.apply
                     else f'With --apply, this would move {changed}.')
    return SUCCESS


def _print_tree(call: Invocation, parents: Mapping[str, str | None]) -> None:
    families: dict[str, tuple[str | None, list[str]]] = {}
    for name, parent in parents.items():
        families.setdefault(name_key(parent) if parent else '', (parent, []))[1].append(name)
    rows = [families[key] for key in sorted(families, key=lambda key: (not key, key))]
    if not rows:
        call.console.say('The store is empty.')
        return
    lines = table([(parent or '(no parent)', ', '.join(children)) for parent, children in rows])
    for (parent, children), line in zip(rows, lines, strict=True):
        call.console.result({'parent': parent, 'children': children}, line)


COMMANDS = (Command('taxonomy', 'Show the tree of parents, move a category, or propose one.', _taxonomy, _arguments),)
