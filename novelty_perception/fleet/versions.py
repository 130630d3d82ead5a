"""Version vectors: they tell a newer version from an older one, and both from a clash, with no clock."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

MOST_WRITERS = 2000  # of one version; each run of a node that changes it is one
LARGEST_COUNT = 2**32 - 1
_TOKEN = re.compile(r'\w{1,32}', re.ASCII)


@dataclass(frozen=True)
class Version:
    digest: str  # of the content; of the last content, once it is forgotten
    forgotten: bool = False
    changes: Mapping[str, int] = field(default_factory=dict)  # by writer

    @property
    def is_within_limits(self) -> bool:
        return len(self.changes) <= MOST_WRITERS and all(map(_TOKEN.fullmatch, (self.digest, *self.changes)))

    def includes(self, other: 'Version') -> bool:
        """Whether it was made in knowledge of the other."""
        return all(self.changes.get(writer, 0) >= count for writer, count in other.changes.items())

    def changed_by(self, writer: str, digest: str | None) -> 'Version':
        """The next version; with no digest, a forgotten one."""
        count = min(self.changes.get(writer, 0) + 1, LARGEST_COUNT)
        return Version(digest or self.digest, digest is None, {**self.changes, writer: count})

    def knowing(self, other: 'Version') -> 'Version':
        """This content, as the outcome of both."""
        return replace(self, changes={writer: max(self.changes.get(writer, 0), other.changes.get(writer, 0))
                                      for writer in {*self.changes, *other.changes}})

    def beats(self, other: 'Version') -> bool:
        """In a clash, on every robot alike. A forget beats only the content that it forgot."""
        if self.forgotten != other.forgotten:
            return self.forgotten == (self.digest == other.digest)
        return self.digest > other.digest
