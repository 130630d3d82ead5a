"""Reading the YAML files that users write, with errors that name the line and the cause."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from novelty_perception.errors import ErrorCode, NoveltyError

MAX_BYTES = 2**20


class Repeated(tuple[Any, ...]):
    """The values of a key that a mapping gives more than once. YAML parsers would keep only one of them."""


class _TextConstructor(RoundTripConstructor):
    def check_mapping_key(self, node: Any, key_node: Any, mapping: Any, key: Any, value: Any) -> bool:
        if key not in mapping:
            return True
        mapping[key] = Repeated((mapping[key], value))
        mapping.lc.add_kv_line_col(key, [key_node.start_mark.line])
        return False


for _kind in ('bool', 'int', 'float', 'timestamp', 'value', 'str'):
    _TextConstructor.add_constructor(f'tag:yaml.org,2002:{_kind}', lambda _, node: node.value)


def read_documents(path: Path) -> list[Any]:
    """The documents that are not empty. Scalars stay text, so `010` and `no` mean what was typed; an empty one is None.

    Raises INVALID_SETTING.
    """
    parser = YAML()
    parser.Constructor = _TextConstructor
    try:
        with path.open('rb') as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) <= MAX_BYTES:
            return [document for document in parser.load_all(content) if document is not None]
        fault = f'is larger than the limit of {MAX_BYTES // 2**20} MB'
    except OSError as error:
        fault = f'cannot be read: {error.strerror}'
    except MarkedYAMLError as error:
        line = f' at line {error.problem_mark.line + 1}' if error.problem_mark else ''
        cause = 'indent with spaces, not tabs' if "'\\t'" in str(error.problem) else error.problem
        if '\u00a0'.encode() in content:  # what a web page gives when it is copied
            cause = f'{cause}; the file holds non-breaking spaces'
        fault = f'is not valid YAML{line}: {cause}'
    except (YAMLError, RecursionError, TypeError):  # the last is for a key such as {{template}}
        fault = 'is not YAML in UTF-8'
    raise NoveltyError(ErrorCode.INVALID_SETTING, f'The file {path} {fault}.')


def line_of(mapping: Any, key: Any) -> int:
    """Where a key stands, from 1. One that was merged in with `<<` has its mapping's line."""
    return int((mapping.lc.data or {}).get(key, [mapping.lc.line])[0]) + 1
