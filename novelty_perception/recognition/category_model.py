"""A category's codebook and embeddings, and their conversion to and from the arrays of its file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.contracts import Background
from novelty_perception.recognition.codebook import Codebook
from novelty_perception.recognition.exemplars import Exemplars, joined
from novelty_perception.vectors import Vectors, unit
from novelty_perception.views import COLOUR_BINS

_MOST_WORDS = 10_000
_LARGEST_VALUE = 1e4  # far beyond any real one, and its square cannot overflow
_ARRAYS = {'words': 2, 'radii': 1, 'shares': 1, 'embeddings': 2}  # and how many dimensions each has
_EXEMPLARS = ('views', 'counters')  # optional; each comes with an array NAME_colours


@dataclass(frozen=True, eq=False)
class CategoryModel:
    codebook: Codebook
    embeddings: Vectors  # (kept examples, D), unit length
    views: Exemplars | None = None  # of an instance: several of each example
    counters: Exemplars | None = None  # things that it is not

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        codebook = self.codebook
        arrays: dict[str, NDArray[Any]] = {
            'words': codebook.words.astype(np.float16), 'radii': codebook.radii.astype(np.float32),
            'shares': np.array([codebook.chance, codebook.threshold, codebook.typical], np.float32),
            'embeddings': self.embeddings.astype(np.float16)}
        for name in _EXEMPLARS:
            if own := getattr(self, name):
                arrays |= {name: own.embeddings.astype(np.float16), f'{name}_colours': own.colours.astype(np.float16)}
        return arrays

    def extended(self, more: 'CategoryModel') -> 'CategoryModel':
        """This model with the words and embeddings of `more` appended, for a category with no pictures to refit."""
        own, new = self.codebook, more.codebook
        if len(own.words) + len(new.words) > _MOST_WORDS:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               f'The codebook would pass the limit of {_MOST_WORDS} words; replace the category.')
        return CategoryModel(replace(own, words=np.vstack([own.words, new.words]), radii=np.r_[own.radii, new.radii]),
                             np.vstack([self.embeddings, more.embeddings]), joined(self.views, more.views),
                             joined(self.counters, more.counters))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], background: Background | None) -> 'CategoryModel':
        """Raises INVALID_CATEGORY_FILE unless the arrays are sound and fit this back end."""
        check_arrays(arrays, background)
        words, radii, shares, embeddings = (np.asarray(arrays[name], np.float32) for name in _ARRAYS)
        exemplars = (Exemplars(*(unit(arrays[key].astype(np.float32)) for key in (name, f'{name}_colours')))
                     if name in arrays else None for name in _EXEMPLARS)
        return cls(Codebook(words, radii, *shares.tolist()), unit(embeddings), *exemplars)


def check_arrays(arrays: Mapping[str, NDArray[Any]], background: Background | None) -> None:
    """Raise INVALID_CATEGORY_FILE for arrays that cannot be used. `background` gives the widths that they must have."""
    optional = [name for name in _EXEMPLARS if name in arrays]
    for name, dimensions in (_ARRAYS | {name + end: 2 for name in optional for end in ('', '_colours')}).items():
        if name not in arrays:
            raise _malformed(name, 'is missing')
        array = np.asarray(arrays[name], np.float32)
        if array.ndim != dimensions or not array.size:
            raise _malformed(name, f'has the wrong shape, {array.shape}')
        if not (np.abs(array) < _LARGEST_VALUE).all():
            raise _malformed(name, 'holds NaN or huge values')
        if not array.any() and not name.endswith('_colours'):
            raise _malformed(name, 'holds only zeros')
    words, radii, shares, embeddings = (arrays[name] for name in _ARRAYS)
    shapes = {'radii': words.shape[:1], 'shares': (3,)}
    for name in optional:
        rows = min(len(arrays[name]), _MOST_WORDS)
        shapes |= {name: (rows, embeddings.shape[1]), f'{name}_colours': (rows, COLOUR_BINS)}
    if background:
        shapes |= {'words': (min(len(words), _MOST_WORDS), background.descriptors.shape[2]),
                   'embeddings': (len(embeddings), background.embeddings.shape[1])}
    for name, shape in shapes.items():
        if arrays[name].shape != shape:
            raise _malformed(name, f'has the shape {arrays[name].shape}, not {shape}')
    if radii.min() <= 0:
        raise _malformed('radii', 'holds a radius that is not positive')
    chance, threshold, typical = shares
    if not (0 < threshold < 1 and typical > chance):
        raise _malformed('shares', 'holds values that are out of range')


def _malformed(name: str, fault: str) -> NoveltyError:
    return NoveltyError(ErrorCode.INVALID_CATEGORY_FILE, f'Its array {name!r} {fault}.')
