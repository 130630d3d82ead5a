"""Wall time of one call."""

import time
from collections.abc import Callable


def seconds_of(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start
