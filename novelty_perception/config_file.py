"""Settings from the node's YAML file and from `KEY=VALUE` assignments.

YAML is read as text and converted by each setting's own type, so `store: 2024` is a folder and `threads: "2"` a number.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.settings import SPECS, Settings, Value, spec_for

NODE_NAME = 'novelty'
MAX_CONFIG_BYTES = 2**20

_PARAMETERS = 'ros__parameters'
_ROS_OWN = ('use_sim_time', 'start_type_description_service', 'qos_overrides')
_BOOLEANS = {'true': True, 'yes': True, 'on': True, '1': True, 'false': False, 'no': False, 'off': False, '0': False}
_GROUPS = {key.rpartition('.')[0] for key in SPECS}
_NULL = 'tag:yaml.org,2002:null'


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
    try:
        with path.open('rb') as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise _invalid(f'The file is larger than the limit of {MAX_CONFIG_BYTES // 2**20} MB.')
        values: dict[str, Value] = {}
        for document in yaml.compose_all(content, yaml.SafeLoader):
            if document.tag != _NULL:
                values |= _document_values(document)
        return values
    except OSError as error:
        raise _invalid(f'The settings file {path} cannot be read: {error.strerror}.') from error
    except yaml.MarkedYAMLError as error:
        line = f' at line {error.problem_mark.line + 1}' if error.problem_mark else ''
        cause = 'indent with spaces, not tabs' if "'\\t'" in str(error.problem) else error.problem
        if '\u00a0'.encode() in content:  # what a web page gives when it is copied
            cause = f'{cause}; the file holds non-breaking spaces'
        raise _invalid(f'{path} is not valid YAML{line}: {cause}.') from error
    except (yaml.YAMLError, RecursionError) as error:
        raise _invalid(f'{path} is not YAML in UTF-8.') from error
    except NoveltyError as error:
        raise _invalid(f'{path}: {error}') from error


def _document_values(document: yaml.Node) -> dict[str, Value]:
    sections = list(_node_sections(document, ''))
    if not sections:
        return _section_values(document)
    _refuse_stray_settings(document)
    ours = [(name, node) for name, node in sections if name.rpartition('/')[2] in (NODE_NAME, '*', '**')]
    if not ours and len(sections) > 1:
        raise _invalid(f'No section is for the node {NODE_NAME} or for /**.')

    general: dict[str, Value] = {}
    specific: dict[str, Value] = {}
    for name, node in ours or sections:  # a lone section is for this node under another name
        for key, value in _section_values(node).items():
            if '*' in name:
                general[key] = value
            elif specific.setdefault(key, value) != value:
                raise _at(node, f'Two nodes disagree on {key}; give a file for one of them.')
    return general | specific


def _refuse_stray_settings(node: yaml.Node) -> None:
    """In a ROS file every value belongs under `ros__parameters`; one that is indented too little would be lost."""
    for key, child in _entries(node):
        if key == _PARAMETERS or child.tag == _NULL:
            continue
        if not isinstance(child, yaml.MappingNode):
            raise _at(child, f'The key {key} must be indented under {_PARAMETERS}.')
        _refuse_stray_settings(child)


def _node_sections(node: yaml.Node, name: str) -> Iterator[tuple[str, yaml.Node]]:
    """Each `ros__parameters` block, with the full name of the node that it is for."""
    if isinstance(node, yaml.MappingNode):
        for key, child in _entries(node):
            if key == _PARAMETERS:
                yield name, child
            else:
                yield from _node_sections(child, f'{name}/{key.strip("/")}')


def _section_values(section: yaml.Node, prefix: str = '') -> dict[str, Value]:
    values: dict[str, Value] = {}
    for name, node in _entries(section):
        key = prefix + name
        if name.strip('_') in ('ros_parameters', 'ros__params', 'ros-parameters'):
            raise _at(node, f'The key {name} should be {_PARAMETERS}, with two underscores.')
        if _is_ros_own(key) or (node.tag == _NULL and (key in SPECS or key in _GROUPS)):
            continue  # a key with no value keeps its default
        if isinstance(node, yaml.MappingNode) and key not in SPECS:
            values |= _section_values(node, f'{key}.')
            continue
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if not all(isinstance(item, yaml.ScalarNode) for item in items):
            raise _at(node, f'The setting {key} takes a plain value.')
        try:
            values[key] = _value(key, node.value if isinstance(node.value, str) else [item.value for item in items])
        except NoveltyError as error:
            raise _at(node, str(error)) from error
    return values


def _entries(node: yaml.Node) -> list[tuple[str, yaml.Node]]:
    """A mapping's keys and values, with `<<` merged in. YAML parsers let a repeated key hide the first."""
    if node.tag == _NULL:
        return []
    if not isinstance(node, yaml.MappingNode):
        raise _at(node, 'Settings are written as `key: value`, with a space after the colon.')
    own: dict[str, yaml.Node] = {}
    merged: dict[str, yaml.Node] = {}
    for key, child in node.value:
        if key.value == '<<':
            for source in child.value if isinstance(child, yaml.SequenceNode) else [child]:
                merged = dict(_entries(source)) | merged
        elif str(key.value) in own:
            raise _at(key, f'The key {key.value} is given twice.')
        else:
            own[str(key.value)] = child
    return list((merged | own).items())


def _is_ros_own(key: str) -> bool:
    return key.partition('.')[0] in _ROS_OWN


def _at(node: yaml.Node, message: str) -> NoveltyError:
    return _invalid(f'line {node.start_mark.line + 1}: {message}')


def _invalid(message: str) -> NoveltyError:
    return NoveltyError(ErrorCode.INVALID_SETTING, message)
