"""Settings from the node's YAML file and from `KEY=VALUE` assignments.

YAML is read as text and converted by each setting's own type, so `store: 2024` is a folder and `threads: "2"` a number.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.settings import SPECS, Settings, Value, spec_for
from novelty_perception.yaml_file import Repeated, line_of, read_documents

NODE_NAME = 'novelty'

_PARAMETERS = 'ros__parameters'
_ROS_OWN = ('use_sim_time', 'start_type_description_service', 'qos_overrides')
_BOOLEANS = {'true': True, 'yes': True, 'on': True, '1': True, 'false': False, 'no': False, 'off': False, '0': False}
_GROUPS = {key.rpartition('.')[0] for key in SPECS}


class _Leaf(NamedTuple):
    keys: tuple[str, ...]  # from the outermost mapping inwards
    value: Any
    line: int


def load_settings(config: Path | None, assignments: Sequence[str] = ()) -> Settings:
    """The defaults, changed by the file and then by the assignments. Raises INVALID_SETTING."""
    values = {} if config is None else _read_file(config)
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition('='))
        if not equals:
            raise _invalid(f'A setting is given as KEY=VALUE, not as {assignment!r}.')
        key = key.removesuffix(':')  # ROS users type KEY:=VALUE
        if not _is_ros_own(key):
            values[key] = _value(key, text)
    return Settings().updated(values)


def _value(key: str, text: str | list[str]) -> Value:
    spec = spec_for(key)
    value: object = text
    try:
        if isinstance(text, str) and isinstance(spec.default, tuple):
            value = [word.strip(' \'"') for word in text.strip('[]').split(',') if word.strip()]
        elif isinstance(text, str) and isinstance(spec.default, bool):
            value = _BOOLEANS[text.lower()]
        elif isinstance(text, str) and isinstance(spec.default, int | float):
            number = float(text)
            value = int(number) if number.is_integer() and isinstance(spec.default, int) else number
    except (KeyError, ValueError):
        pass  # the setting's own check says what it expects
    return spec.check(value)


def _read_file(path: Path) -> dict[str, Value]:
    documents = read_documents(path)
    try:
        return {key: value for document in documents for key, value in _document_values(document).items()}
    except NoveltyError as error:
        raise _invalid(f'{path}: {error}') from error
    except RecursionError as error:
        raise _invalid(f'{path}: An alias refers to itself.') from error


def _leaves(value: Any, keys: tuple[str, ...] = (), line: int = 1) -> Iterator[_Leaf]:
    if isinstance(value, dict) and value:
        for key, child in value.items():
            yield from _leaves(child, (*keys, str(key)), line_of(value, key))
    else:
        yield _Leaf(keys, None if value == {} else value, line)


def _document_values(document: Any) -> dict[str, Value]:
    sections: dict[tuple[str, ...], list[_Leaf]] = {}  # by the parts of the node's name
    outside = []
    for leaf in _leaves(document):
        if _PARAMETERS in leaf.keys:
            depth = leaf.keys.index(_PARAMETERS)
            sections.setdefault(leaf.keys[:depth], []).append(leaf._replace(keys=leaf.keys[depth + 1:]))
        else:
            outside.append(leaf)
    if not sections:
        return _section_values(outside)
    for leaf in outside:
        if leaf.value is not None:  # it is indented too little, and would be lost
            raise _at(leaf, f'The key {leaf.keys[-1]} must be indented under {_PARAMETERS}.')
    ours = [name for name in sections if '/'.join(name).rstrip('/').rpartition('/')[2] in (NODE_NAME, '*', '**')]
    if not ours and len(sections) > 1:
        raise _invalid(f'No section is for the node {NODE_NAME} or for /**.')

    general: dict[str, Value] = {}
    specific: dict[str, Value] = {}
    for name in ours or sections:  # a lone section is for this node under another name
        for key, value in _section_values(sections[name]).items():
            if '*' in ''.join(name):
                general[key] = value
            elif specific.setdefault(key, value) != value:
                raise _invalid(f'Two nodes disagree on {key}; give a file for one of them.')
    return general | specific


def _section_values(leaves: Sequence[_Leaf]) -> dict[str, Value]:
    values = {}
    for leaf in leaves:
        key = '.'.join(leaf.keys)
        if _is_ros_own(key) or (leaf.value is None and (key in SPECS or key in _GROUPS)):
            continue  # a key with no value keeps its default
        if not key:
            raise _at(leaf, 'Settings are written as `key: value`, with a space after the colon.')
        if any(name.strip('_') in ('ros_parameters', 'ros__params', 'ros-parameters') for name in leaf.keys):
            raise _at(leaf, f'The key above {leaf.keys[-1]} should be {_PARAMETERS}, with two underscores.')
        items = leaf.value if isinstance(leaf.value, list) else [leaf.value or '']
        if key.rpartition('.')[0] in SPECS or not all(isinstance(item, str) for item in items):
            raise _at(leaf, f'The setting {key} takes a plain value.')
        try:
            values[key] = _value(key, list(items) if isinstance(leaf.value, list) else items[0])
        except NoveltyError as error:
            raise _at(leaf, str(error)) from error
    return values


def _is_ros_own(key: str) -> bool:
    return key.partition('.')[0] in _ROS_OWN


def _at(leaf: _Leaf, message: str) -> NoveltyError:
    """The error at a leaf's line. A repeated key fails other checks first, so it is recognised here."""
    if isinstance(leaf.value, Repeated):
        message = f'The key {leaf.keys[-1] if leaf.keys else _PARAMETERS} is given twice.'
    return _invalid(f'line {leaf.line}: {message}')


def _invalid(message: str) -> NoveltyError:
    return NoveltyError(ErrorCode.INVALID_SETTING, message)
