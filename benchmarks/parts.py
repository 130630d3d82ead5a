"""The command line of a benchmark that has several parts."""

import sys
from collections.abc import Callable


def run_parts(*parts: Callable[[], None]) -> None:
    """Run those that the arguments name, or else all."""
    by_name = {part.__name__: part for part in parts}
    if not set(sys.argv[1:]) <= by_name.keys():
        sys.exit(f'The parts are {", ".join(by_name)}; name none to run them all.')
    for name in sys.argv[1:] or by_name:
        by_name[name]()
