"""The taxonomy file: default parents for new categories."""

from pathlib import Path

import yaml

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import clean_name, name_key

BUILT_IN = Path(__file__).parents[1] / 'assets' / 'taxonomy.yaml'
_MAX_BYTES = 2**20


def default_parents(setting: str) -> dict[str, str]:
    """The parent of each child, by the child's key, from the file that the setting `taxonomy` names."""
    path = Path(setting).expanduser() if setting else BUILT_IN
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise _invalid(path, 'is larger than the limit of 1 MB')
        # Nodes, not values: a child called `no` or `747` stays text, and a parent given twice keeps both lists.
        root = yaml.compose(path.read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise _invalid(path, f'cannot be read: {error.strerror}') from error
    except (yaml.YAMLError, RecursionError) as error:
        raise _invalid(path, f'is not valid YAML: {" ".join(str(error).split())}') from error
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise _invalid(path, 'must have lines such as `vehicle: [car, bus]`')
    parents: dict[str, str] = {}
    for parent_node, children in root.value if root else ():
        for parent in _names(path, parent_node):
            for child in _names(path, children):
                earlier = parents.setdefault(name_key(child), parent)
                if name_key(earlier) != name_key(parent):
                    raise _invalid(path, f'puts {child!r} under both {earlier!r} and {parent!r}')
    return parents


def _names(path: Path, node: yaml.Node) -> list[str]:
    """The names of a list, or of `car, bus` typed without brackets."""
    line = node.start_mark.line + 1
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    if not all(isinstance(item, yaml.ScalarNode) for item in items):
        raise _invalid(path, f'has more than two levels at line {line}; give each parent a plain list of children')
    try:
        return [clean_name(name) for item in items for name in item.value.split(',') if name.strip()]
    except NoveltyError as error:
        raise _invalid(path, f'has a bad name at line {line}: {str(error).rstrip(".")}') from error


def _invalid(path: Path, fault: str) -> NoveltyError:
    return NoveltyError(ErrorCode.INVALID_SETTING, f'The taxonomy {path} {fault}.')
