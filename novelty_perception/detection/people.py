"""Whether a crop shows a person, from the chance (n,) that each of its patches lies on one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes
from novelty_perception.vectors import Scores


@dataclass(frozen=True)
class PeopleConfig:
    sure: float = 0.75  # chance. With a sure patch in the crop, a picture is withheld
    doubtful: float = 0.3  # for one patch of this chance
    likely_patches: int = 3  # or else for this many likely ones, since a plain wall gives a stray one or two
    share: float = 0.2  # of a box's mask, from which the box is a person


CONFIG = PeopleConfig()


def within(centres: NDArray[np.float32], box: Boxes) -> NDArray[np.bool_]:
    """Which patches, by their centres (n, 2), touch a box (4,). Both are fractions of the crop."""
    half_patch = 0.5 / np.sqrt(len(centres))
    return np.asarray(((centres >= box[:2] - half_patch) & (centres <= box[2:] + half_patch)).all(axis=1))


def shows_a_person(persons: Scores, centres: NDArray[np.float32], box: Boxes) -> bool:
    chances = persons[within(centres, box)]
    beside_a_person = persons.max() > CONFIG.sure and (chances > CONFIG.doubtful).any()
    return bool(beside_a_person or (chances > 0.5).sum() >= CONFIG.likely_patches)


def is_a_person(persons: Scores, mask: Scores) -> bool:
    return bool(mask @ persons > CONFIG.share)
