"""Whether a box is a person, or a picture may show one, from the chance that each patch lies on a person."""

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes
from novelty_perception.vectors import Scores
from novelty_perception.views import View

PERSON_SHARE = 0.2  # of a box's mask, from which the box is a person


def within(centres: NDArray[np.float32], box: Boxes) -> NDArray[np.bool_]:
    """Which patches, by their centres (n, 2), touch a box (4,). Both are fractions of the window."""
    half_patch = 0.5 / np.sqrt(len(centres))
    return np.asarray(((centres >= box[:2] - half_patch) & (centres <= box[2:] + half_patch)).all(axis=1))


def person_chance(persons: Scores, centres: NDArray[np.float32], box: Boxes) -> float:
    """The highest of the chances `persons` (n,) within a box (4,); 1 if no patch tells of it."""
    chances = persons[within(centres, box)]
    return float(chances.max()) if len(chances) else 1.0


def is_a_person(view: View) -> bool:
    return view.person > PERSON_SHARE
