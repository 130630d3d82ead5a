"""The commands that look at and tidy the store: `list`, `show`, `forget` and `undo`."""

from __future__ import annotations

from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from novelty_perception.cli.command import SUCCESS, Command, Invocation
from novelty_perception.cli.console import table
from novelty_perception.cli.pictures import save_picture
from novelty_perception.cli.reports import Record
from novelty_perception.names import name_key

if TYPE_CHECKING:
    from novelty_perception.category import Category, Example


def _name_argument(parser: ArgumentParser) -> None:
    parser.add_argument('name', metavar='NAME')


def _show_arguments(parser: ArgumentParser) -> None:
    _name_argument(parser)
    parser.add_argument('--out', metavar='FILE', type=Path, help='the contact sheet; by default ./NAME.sheet.jpg')


def _list(call: Invocation) -> int:
    categories = call.perception.categories()
    if not categories:
        call.console.say(f'The store {call.perception.store.folder} is empty; try `novelty learn NAME PHOTO...` or '
                         '`novelty import starter`.')
        return SUCCESS
    heading, *lines = table([('CATEGORY', 'PARENT', 'IMAGES', 'ALIASES'), *(
        (category.name + ' (instance)' * category.instance, category.parent or '-', str(category.kept or '-'),
         ', '.join(category.aliases))
        for category in categories)])
    call.console.say(heading)
    for category, line in zip(categories, lines, strict=True):
        call.console.result(_summary(category), line)
    return SUCCESS


def _show(call: Invocation) -> int:
    from novelty_perception.media.contact_sheet import contact_sheet

    category = call.perception.store.get(call.arguments.name)
    lines = [category.name + (f' ({category.parent})' if category.parent else '')]
    if category.aliases:
        lines.append('Also called ' + ', '.join(category.aliases))
    sheet = None
    if category.examples:
        sheet = call.arguments.out or Path(f'{name_key(category.name)}.sheet.jpg')
        save_picture(sheet, contact_sheet(category, call.perception.store.pictures(category.name)))
        for number, example in enumerate(category.examples, 1):
            lines += _describe_example(number, example)
        lines.append(f'Saved the contact sheet as {sheet}.')
    else:
        lines.append('It came without its images, so there is no contact sheet.')
    details = {'examples': [asdict(example) for example in category.examples], 'sheet': sheet and str(sheet)}
    call.console.result(_summary(category) | details, *lines)
    return SUCCESS


def _forget(call: Invocation) -> int:
    category = call.perception.store.find(call.arguments.name)
    name = category.name if category else call.arguments.name
    call.perception.forget(name)
    call.console.result({'forgotten': name}, f'Forgot {name}; `novelty undo` brings it back.')
    return SUCCESS


def _undo_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('name', metavar='NAME', nargs='?', help='take back the last change of this category only')


def _undo(call: Invocation) -> int:
    name = call.perception.store.undo(call.arguments.name)
    call.console.result({'restored': name}, f'Restored {name}.')
    return SUCCESS


def _summary(category: Category) -> Record:
    return {'category': category.name, 'parent': category.parent, 'aliases': category.aliases,
            'kept': category.kept, 'dropped': category.dropped, 'instance': category.instance,
            'threshold': category.threshold}


def _describe_example(number: int, example: Example) -> list[str]:
    fate = f'dropped  {example.label}: {example.explanation}' if example.dropped else f'kept     {example.label}'
    lines = [f'{number:4}  {fate}']
    if credit := example.credit:
        parts = (credit.author, credit.license, credit.page_url or credit.image_url or credit.source)
        lines.append(' ' * 15 + ', '.join(filter(None, parts)))
    return lines


COMMANDS = (
    Command('list', 'List the categories in the store.', _list),
    Command('show', "List a category's kept and dropped images, and save a contact sheet.", _show, _show_arguments),
    Command('forget', 'Remove a category.', _forget, _name_argument),
    Command('undo', 'Take back the last replace, move or forget.', _undo, _undo_arguments),
)
