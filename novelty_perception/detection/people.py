"""Whether a box is a person, or a picture may show one, from the chance that each patch lies on a person."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from novelty_perception.boxes import Boxes
from novelty_perception.vectors import Scores
from novelty_perception.views import View

PERSON_SHARE = 0.2  # of a box's mask, from which the box is a person
_SPREAD = 0.7  # patches over which chances are averaged, since a lone patch is often false
_BYSTANDER = 0.4  # that average, from which somebody is in the picture


def within(centres: NDArray[np.float32], box: Boxes) -> NDArray[np.bool_]:
    """Which patches, by their centres (n, 2), touch a box (4,). Both are fractions of the window."""
    half_patch = 0.5 / np.sqrt(len(centres))
    return np.asarray(((centres >= box[:2] - half_patch) & (centres <= box[2:] + half_patch)).all(axis=1))


def has_a_bystander(persons: Scores, centres: NDArray[np.float32], picture: Boxes) -> bool:
    """Whether the patches within a box (4,), with their chances `persons` (n,), show somebody."""
    distances = cdist(centres[within(centres, picture)], centres) * np.sqrt(len(centres))
    nearness = np.exp(-(distances / _SPREAD)**2 / 2)
    return bool((nearness @ persons > _BYSTANDER * nearness.sum(axis=1)).any())


def is_a_person(view: View) -> bool:
    return view.person > PERSON_SHARE
