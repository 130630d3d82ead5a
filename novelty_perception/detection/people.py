"""Whether a box is a person, or a picture may show one, from the chance that each patch lies on a person."""

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes
from novelty_perception.vectors import Scores
from novelty_perception.views import View

PERSON_SHARE = 0.2  # of a box's mask, from which the box is a person
_SURE = 0.75  # chance; a plain wall gives a stray patch or two below it


def within(centres: NDArray[np.float32], box: Boxes) -> NDArray[np.bool_]:
    """Which patches, by their centres (n, 2), touch a box (4,). Both are fractions of the window."""
    half_patch = 0.5 / np.sqrt(len(centres))
    return np.asarray(((centres >= box[:2] - half_patch) & (centres <= box[2:] + half_patch)).all(axis=1))


def has_a_bystander(persons: Scores, centres: NDArray[np.float32], picture: Boxes) -> bool:
    """Whether one of the patches, with their chances `persons` (n,), surely shows a person within a box (4,)."""
    return bool((persons[within(centres, picture)] > _SURE).any())


def is_a_person(view: View) -> bool:
    return view.person > PERSON_SHARE
