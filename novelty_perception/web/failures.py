"""Why a search or a download failed, and which error that makes when too few images arrive."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum

from novelty_perception.errors import ErrorCode, NoveltyError


class Cause(Enum):
    """Each value completes 'Wikimedia Commons ...' and '3 images ...'."""

    UNREACHABLE = 'could not be reached'
    THROTTLED = 'hit a rate limit'
    SLOW = 'took longer than web.timeout allows'
    BROKEN = 'failed'
    PRIVATE = 'pointed at a private or local address'
    UNUSABLE = 'could not be used'


# A later try may cure these; the others belong to the result itself.
_PASSING = (Cause.UNREACHABLE, Cause.THROTTLED, Cause.SLOW, Cause.BROKEN)


class Failure(Exception):
    """One request that gave nothing. It reads as the end of a sentence about a source or an image."""

    def __init__(self, cause: Cause, detail: str = '') -> None:
        super().__init__(cause, detail)
        self.cause, self.detail = cause, detail

    def __str__(self) -> str:
        return f'{self.cause.value} ({self.detail})' if self.detail else self.cause.value


def describe(sources: Mapping[str, Failure], downloads: Sequence[Failure]) -> list[str]:
    """One clause for each failed source, and one for each cause of lost images with its first case as the example."""
    clauses = [f'{title} {failure}' for title, failure in sources.items()]
    for cause, count in Counter(failure.cause for failure in downloads).most_common():
        example = next(failure for failure in downloads if failure.cause is cause)
        clauses.append(f'{count} {"image" if count == 1 else "images"} {example}')
    return clauses


def shortage(query: str, arrived: int, needed: int, source_count: int, sources: Mapping[str, Failure],
             downloads: Sequence[Failure]) -> NoveltyError:
    """The error for `arrived` images where `needed` are needed, given the failed sources and downloads."""
    causes = {failure.cause for failure in sources.values()}
    offline = len(sources) == source_count and causes == {Cause.UNREACHABLE}
    lost = Counter(failure.cause for failure in downloads if failure.cause in _PASSING)
    if arrived + lost.total() >= needed:  # lost downloads are to blame only if they would have been enough
        chief = lost.most_common(1)[0][0]
        causes.add(chief)
        offline = offline or (chief is Cause.UNREACHABLE and not arrived)

    if offline:
        code, cure = ErrorCode.NO_NETWORK, 'check the network and proxy, or learn from your own photos'
    elif Cause.THROTTLED in causes:
        code, cure = ErrorCode.THROTTLED, 'try again later'
    elif causes:
        code, cure = ErrorCode.SOURCE_FAILED, 'try again, or learn from your own photos'
    else:
        code, cure = ErrorCode.TOO_FEW_IMAGES, 'try other words, or learn from your own photos'
    reasons = ', and '.join(describe(sources, downloads)) or 'the search found no more'
    return NoveltyError(code, f'The web gave {arrived} of the {needed} images needed for {query!r}: {reasons}; {cure}.')
