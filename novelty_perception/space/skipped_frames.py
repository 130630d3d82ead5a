"""The frames of a recording that could not be used, by the reason."""

import re
from dataclasses import dataclass, field


@dataclass
class _Group:
    reason: str
    count: int = 0
    times: list[float] = field(default_factory=list)  # of the first and the last, in seconds into the recording


class SkippedFrames:
    def __init__(self) -> None:
        self._groups: dict[str, _Group] = {}

    def add(self, reason: str, seconds: float | None, count: int = 1) -> None:
        """`reason` is a sentence. `seconds` into the recording is None if that is not known."""
        # Reasons that differ only in a figure, such as the number of bytes that an image lacks, are one.
        group = self._groups.setdefault(re.sub(r'\b\d+\b', '', reason), _Group(reason))
        group.count += count
        if seconds is not None:
            group.times = [min([*group.times, seconds]), max([*group.times, seconds])]

    def counts(self) -> dict[str, int]:
        """By reason, the commonest first."""
        return {group.reason: group.count for group in self._commonest_first()}

    def notes(self, total: int) -> list[str]:
        notes = []
        for group in self._commonest_first():
            times = ' to '.join(dict.fromkeys(f'{seconds:.0f}' for seconds in group.times))
            when = f', {times} s into the bag' if times else ''
            verb = 'was' if group.count == 1 else 'were'
            notes.append(f'{group.count} of {total} frames {verb} skipped{when}. {group.reason}')
        return notes

    def _commonest_first(self) -> list[_Group]:
        return sorted(self._groups.values(), key=lambda group: -group.count)
