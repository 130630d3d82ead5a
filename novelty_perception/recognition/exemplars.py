"""Single views that a category keeps: those of a particular object, and those of things that it is not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from novelty_perception.vectors import Vectors
from novelty_perception.views import COLOUR_BINS, View


@dataclass(frozen=True, eq=False)
class Exemplars:
    embeddings: Vectors  # (n, D)
    colours: Vectors  # (n, COLOUR_BINS); zeros for a view that has none

    @classmethod
    def of(cls, views: Sequence[View]) -> 'Exemplars':
        """Of one view or more."""
        none = np.zeros(COLOUR_BINS, np.float32)
        return cls(np.array([view.embedding for view in views]),
                   np.array([none if view.colours is None else view.colours for view in views], np.float32))

    def __getitem__(self, rows: Any) -> 'Exemplars':
        return Exemplars(self.embeddings[rows], self.colours[rows])

    def as_views(self, descriptors: NDArray[np.int8] | None = None) -> list[View]:
        """Each as a well-boxed view. Only a codebook needs `descriptors`."""
        descriptors = np.zeros((0, 1), np.int8) if descriptors is None else descriptors
        return [View(embedding, descriptors, 1.0, 0.0, 1.0, colours=colours)
                for embedding, colours in zip(self.embeddings, self.colours, strict=True)]


def joined(*parts: Exemplars | None) -> Exemplars | None:
    given = [part for part in parts if part and len(part.embeddings)]
    return Exemplars(np.vstack([one.embeddings for one in given]),
                     np.vstack([one.colours for one in given])) if given else None
