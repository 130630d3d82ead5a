"""What the memory answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from novelty_perception.memory.instances import Instance
from novelty_perception.recognition.recognizer import Label
from novelty_perception.results import MatchedBy
from novelty_perception.space.observation import Extent, Vector
from novelty_perception.space.poses import Pose


@dataclass(frozen=True, eq=False)
class Answer:
    """One object of the category that was asked for."""

    id: int
    category: str
    parent: str
    score: float  # the chance that it is right
    extent: Extent | None  # None if it is seen now, and could not be placed
    last_stamp: int  # nanoseconds, on the camera's clock
    base_pose: Pose | None  # the nearest place from which the robot saw it well
    seen_now: bool = False
    direction: Vector | None = None  # while it is seen: a unit vector in the camera's optical frame
    picture: bytes = b''  # a JPEG, or empty
    matched_by: MatchedBy = 'photos'
    approach: Pose | None = None  # on free floor near it, facing it; for a near miss, where a better look can be had
    shortfall: str = ''  # of a near miss: why it is no answer

    @property
    def bearing(self) -> float | None:
        """Radians to the left of the camera's axis."""
        return None if self.direction is None else math.atan2(-self.direction[0], self.direction[2])


@dataclass(frozen=True, eq=False)
class Thing:
    """One line of the inventory."""

    id: int
    category: str | None  # set when Known
    parent: str | None  # its own, or its likely one
    matched_by: MatchedBy | None
    guess: str | None
    score: float  # confidence in its category, or in having none
    extent: Extent | None
    sightings: int
    last_stamp: int
    picture: bytes = b''


@dataclass(frozen=True, eq=False)
class Unfamiliar:
    """A recurring object that no category accepts."""

    id: int
    parent: str | None
    sightings: int
    last_stamp: int
    extent: Extent | None
    pictures: tuple[bytes, ...]  # JPEGs, the clearest first
    guess: str | None = None  # the vocabulary's word for it, if one stands out


def answer_for(instance: Instance, label: Label) -> Answer:
    """For a Known instance that is out of view, without its picture."""
    assert label.category and label.parent and label.matched_by
    return Answer(instance.id, label.category, label.parent, label.score, instance.extent, instance.last_stamp,
                  instance.goal, matched_by=label.matched_by)


def describe(found: Sequence[Answer], map_frame: str) -> str:
    """A sentence on answers of which the first has a place."""
    assert found[0].extent
    x, y, z = found[0].extent.centre
    others = sum(one.extent is not None for one in found[1:])
    return (f'{found[0].category} {"is" if found[0].seen_now else "was last seen"} at ({x:.2f}, {y:.2f}, {z:.2f}) in '
            f'{map_frame}{f", and at {others} more" * bool(others)}.')
