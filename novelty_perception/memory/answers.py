"""What the memory answers."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from novelty_perception.memory.association import coincide
from novelty_perception.memory.instances import Instance, StoredView
from novelty_perception.recognition.recognizer import Label
from novelty_perception.results import MatchedBy
from novelty_perception.space.observation import Extent, Vector
from novelty_perception.space.poses import Pose
from novelty_perception.views import Similarity

ReadPictures = Callable[[Sequence[StoredView]], list[bytes]]


@dataclass(frozen=True)
class AnswerConfig:
    pictures: int = 100  # how many of the best answers to one question get theirs
    approaches: int = 5  # and how many get an approach pose
    clear: float = 0.8  # of its best view's quality, from which a whole view may be the goal
    recurring: int = 3  # hits from which an unnamed object is worth asking about
    legible: float = 30.0  # pixels of its best view, from which a person could say what it is
    most_unfamiliar: int = 50
    most_compared: int = 400  # unnamed instances, since grouping them is quadratic


CONFIG = AnswerConfig()


@dataclass(frozen=True, eq=False)
class Answer:
    """One object of the category that was asked for."""

    id: int
    category: str
    parent: str
    score: float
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
    best, extent = instance.views.each[0], instance.extent
    stands = [one.base_pose for one in instance.views.each if one.base_pose is not None
              and (one is best or (not one.cut and one.quality >= CONFIG.clear * best.quality))]
    # A chair is as clear from across the room as from beside it, but only the latter is worth driving to.
    goal = min(stands, key=lambda pose: math.dist(pose[:3, 3], extent.centre) if extent else 0, default=None)
    return Answer(instance.id, label.category, label.parent, label.score, extent, instance.last_stamp, goal,
                  matched_by=label.matched_by)


def describe(found: Sequence[Answer], map_frame: str) -> str:
    """A sentence on answers of which the first has a place."""
    assert found[0].extent
    x, y, z = found[0].extent.centre
    others = sum(one.extent is not None for one in found[1:])
    return (f'{found[0].category} {"is" if found[0].seen_now else "was last seen"} at ({x:.2f}, {y:.2f}, {z:.2f}) in '
            f'{map_frame}{f", and at {others} more" * bool(others)}.')


def look_alikes(unnamed: Iterable[Instance], similarity: Similarity) -> list[list[Instance]]:
    """Instances grouped by their looks, or as sides of one object, to be listed and named as one kind.

    Each joins the first group whose leader it is like, so that no chain links unlike things. The most seen come first.
    """
    instances = sorted(unnamed, key=lambda instance: -instance.hits)[:CONFIG.most_compared]
    directions = np.array([instance.views.fused.direction for instance in instances])
    groups: dict[int, list[Instance]] = {}  # by the leader's row
    for row, instance in enumerate(instances):
        cosines = (directions @ directions[row]).tolist()
        leader = next((other for other in groups if cosines[other] >= similarity.same or (
            cosines[other] >= similarity.remote and coincide(instances[other].extent, instance.extent))), row)
        groups.setdefault(leader, []).append(instance)
    return sorted((group for group in groups.values() if _hits(group) >= CONFIG.recurring), key=_hits, reverse=True)


def unfamiliar(group: Sequence[Instance], label: Label, read_pictures: ReadPictures) -> Unfamiliar | None:
    """The answer for one group of `look_alikes`, with its leader's `label`, if it may be shown."""
    leader, pictures = group[0], read_pictures(group[0].views.each)
    if leader.views.each[0].view.pixels < CONFIG.legible:
        return None
    if 2 * len(pictures) <= len(leader.views.each):  # the few that there are may be of a person who was overlooked
        return None
    return Unfamiliar(leader.id, label.likely_parent, _hits(group), max(one.last_stamp for one in group), leader.extent,
                      tuple(pictures), label.guess)


def _hits(group: Sequence[Instance]) -> int:
    return sum(instance.hits for instance in group)
