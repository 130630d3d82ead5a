"""The taxonomy file: default parents for new categories."""

from itertools import product
from pathlib import Path
from typing import Any

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import clean_name, name_key
from novelty_perception.yaml_file import Repeated, line_of, read_documents

BUILT_IN = Path(__file__).parents[1] / 'assets' / 'taxonomy.yaml'


def default_parents(setting: str) -> dict[str, str]:
    """The parent of each child, by the child's key, from the file that the setting `taxonomy` names."""
    path = Path(setting).expanduser() if setting else BUILT_IN
    parents: dict[str, str] = {}
    for tree in read_documents(path):
        if not isinstance(tree, dict):
            raise _invalid(path, 'must have lines such as `vehicle: [car, bus]`')
        for key, children in tree.items():
            line = line_of(tree, key)
            for parent, child in product(_names(path, key, line), _names(path, children, line)):
                earlier = parents.setdefault(name_key(child), parent)
                if name_key(earlier) != name_key(parent):
                    raise _invalid(path, f'puts {child!r} under both {earlier!r} and {parent!r}')
    return parents


def _names(path: Path, value: object, line: int) -> list[str]:
    """The names of a list, of `car, bus` typed without brackets, or of each list of a parent that is given twice."""
    if isinstance(value, Repeated):
        return [name for each in value for name in _names(path, each, line)]
    items: list[Any] = [item for item in (value if isinstance(value, list) else [value]) if item is not None]
    if not all(isinstance(item, str) for item in items):
        raise _invalid(path, f'has more than two levels at line {line}; give each parent a plain list of children')
    try:
        return [clean_name(name) for item in items for name in item.split(',') if name.strip()]
    except NoveltyError as error:
        raise _invalid(path, f'has a bad name at line {line}: {str(error).rstrip(".")}') from error


def _invalid(path: Path, fault: str) -> NoveltyError:
    return NoveltyError(ErrorCode.INVALID_SETTING, f'The taxonomy {path} {fault}.')
