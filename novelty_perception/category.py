"""What is known about one category: the record that learning makes and the store keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from numpy.typing import NDArray

Origin = Literal['file', 'web', 'camera']


class DropReason(StrEnum):
    """Why an example was not learned from. The values are part of the store's format and never change."""

    REPEAT = 'a repeat'
    BLANK = 'blank'
    OUTLIER = 'unlike the others'
    OTHER_MEANING = 'meaning'  # stored with a space and the meaning's number after it
    COUNTER = 'a counter-example'
    NOT_SHOWN = 'not found in it'


_EXPLANATIONS: dict[str, str] = {
    DropReason.REPEAT: 'a repeat',
    DropReason.BLANK: 'shows no object',
    DropReason.OUTLIER: 'unlike the others',
    DropReason.NOT_SHOWN: 'the object was not found in it',
}


@dataclass(frozen=True)
class Credit:
    """Whom to thank for a web image, in plain text. A field that the source did not give is empty."""

    source: str
    title: str = ''
    author: str = ''
    license: str = ''
    license_url: str = ''
    page_url: str = ''
    image_url: str = ''


@dataclass(frozen=True)
class Example:
    """One image that was offered for a category."""

    label: str  # a file's name or a web image's title
    origin: Origin
    credit: Credit | None = None
    dropped: str | None = None  # a DropReason as it is stored; None if it was learned from
    box: tuple[float, ...] | None = None  # x0, y0, x1, y1 of the object, as fractions of the picture; None for all
    digest: str = field(default='', compare=False)  # of its picture, once that was left out of an export or a fleet

    @property
    def explanation(self) -> str:
        """Why it was dropped, in words for people; empty if it was kept."""
        return _EXPLANATIONS.get(self.dropped, self.dropped) if self.dropped else ''


@dataclass(frozen=True, eq=False)
class Category:
    """One learned category. Its pictures, one JPEG per example, are read from the store only on request."""

    name: str
    parent: str | None
    aliases: tuple[str, ...]
    examples: tuple[Example, ...]  # empty in the starter set
    model_id: str  # the feature and background models that `arrays` belong to
    arrays: Mapping[str, NDArray[Any]]  # codebook, radii and embeddings, as numeric arrays
    instance: bool = False  # one particular object, and not a kind of thing
    threshold: float = 0.5  # the score, on the shipped scale, from which it is Known

    @property
    def kept(self) -> int:
        """How many of its examples it was learned from."""
        return sum(example.dropped is None for example in self.examples)

    @property
    def dropped(self) -> int:
        return sum(example.dropped not in (None, DropReason.COUNTER) for example in self.examples)
