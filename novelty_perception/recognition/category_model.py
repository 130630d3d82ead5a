"""What is learned about one category, and how it lies in the category file's arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.contracts import Background
from novelty_perception.recognition.codebook import Codebook
from novelty_perception.vectors import Vectors, unit

_MOST_WORDS = 10_000


@dataclass(frozen=True, eq=False)
class CategoryModel:
    codebook: Codebook
    embeddings: Vectors  # (kept examples, D), unit length

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        codebook = self.codebook
        return {'words': codebook.words.astype(np.float16), 'radii': codebook.radii.astype(np.float32),
                'shares': np.array([codebook.chance, codebook.threshold, codebook.typical], np.float32),
                'embeddings': self.embeddings.astype(np.float16)}

    def extended(self, more: 'CategoryModel') -> 'CategoryModel':
        """Both in one, for a category whose pictures are not at hand to be fitted again."""
        own, new = self.codebook, more.codebook
        if len(own.words) + len(new.words) > _MOST_WORDS:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               f'The codebook would pass the limit of {_MOST_WORDS} words; replace the category.')
        return CategoryModel(replace(own, words=np.vstack([own.words, new.words]), radii=np.r_[own.radii, new.radii]),
                             np.vstack([self.embeddings, more.embeddings]))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], background: Background) -> 'CategoryModel':
        """The arrays may come from another robot, so they are checked against this back end's shapes."""
        words, radii, shares, embeddings = (np.asarray(arrays.get(name, ()), np.float32)
                                            for name in ('words', 'radii', 'shares', 'embeddings'))
        if not (words.shape[1:] == background.descriptors.shape[2:] and 0 < len(words) <= _MOST_WORDS
                and embeddings.shape[1:] == background.embeddings.shape[1:] and len(embeddings)
                and radii.shape == words.shape[:1] and shares.shape == (3,)
                and all((np.abs(array) < 1e4).all() for array in (words, radii, shares, embeddings))
                and radii.min() > 0 and 0 < shares[1] < 1 and shares[2] > shares[0]):
            raise NoveltyError(ErrorCode.INVALID_CATEGORY_FILE, 'Its codebook or embeddings are malformed.')
        return cls(Codebook(words, radii, *shares.tolist()), unit(embeddings))
