"""What the memory answers. Several records may stand for one object, so they are grouped first."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from novelty_perception.memory.judging import Judgement
from novelty_perception.memory.matching import coincide, same_place
from novelty_perception.memory.survey import InView
from novelty_perception.memory.things import Likeness, Thing, View
from novelty_perception.space.observation import Extent, Vector
from novelty_perception.space.poses import Pose

ReadPictures = Callable[[Sequence[View]], list[bytes]]

RECURRING = 3  # sightings from which an unnamed thing is worth asking about
_MOST_COMPARED = 400  # grouping is quadratic


@dataclass(frozen=True, eq=False)
class Instance:
    """One object of the category that was asked for."""

    id: int
    category: str
    parent: str
    score: float
    extent: Extent | None  # None if it is seen now, and could not be placed
    last_stamp: int  # nanoseconds, on the camera's clock
    seen_now: bool
    direction: Vector | None  # while it is seen: a unit vector in the camera's optical frame
    base_pose: Pose | None  # the nearest place from which the robot saw it well
    picture: bytes  # a JPEG, or empty


@dataclass(frozen=True, eq=False)
class Unfamiliar:
    """A recurring object that no category accepts."""

    id: int
    parent: str | None
    sightings: int
    last_stamp: int
    extent: Extent | None
    pictures: tuple[bytes, ...]  # JPEGs, the clearest first


def objects(things: Iterable[Thing], judgements: Mapping[int, Judgement]) -> list[list[Thing]]:
    """Known things, grouped where one category lies at one place. Groups and their members come best first."""
    def one_object(first: Thing, second: Thing) -> bool:
        return (judgements[first.id].category == judgements[second.id].category and first.extent is not None
                and second.extent is not None and same_place(first.extent, second.extent))

    known = [thing for thing in things if thing.counts and judgements[thing.id].category]
    return _grouped(sorted(known, key=lambda thing: -judgements[thing.id].score * thing.views[0].quality), one_object)


def look_alikes(things: Iterable[Thing], judgements: Mapping[int, Judgement], likeness: Likeness) -> list[list[Thing]]:
    """Unnamed things, grouped by their looks, or as sides of one object. The most often seen come first."""
    unnamed = [thing for thing in things if thing.counts and not judgements[thing.id].category]
    looks = {thing.id: thing.appearance() for thing in unnamed}

    def alike(first: Thing, second: Thing) -> bool:
        cosine = float(looks[first.id] @ looks[second.id])
        return cosine >= likeness.same or (cosine >= likeness.remote and coincide(first.extent, second.extent))

    groups = _grouped(sorted(unnamed, key=lambda thing: -thing.sightings)[:_MOST_COMPARED], alike)
    return sorted((group for group in groups if _sightings(group) >= RECURRING), key=lambda group: -_sightings(group))


def instance(group: Sequence[Thing], judgements: Mapping[int, Judgement], seen_now: Mapping[int, InView],
             read_pictures: ReadPictures) -> Instance:
    """The answer for one group of `objects`."""
    best, judgement = group[0], judgements[group[0].id]
    assert judgement.category and judgement.parent
    in_view = next((seen_now[thing.id] for thing in group if thing.id in seen_now), None)
    return Instance(
        best.id, judgement.category, judgement.parent, judgement.score, best.extent,
        last_stamp=max(group, key=lambda thing: thing.last_time).last_stamp, seen_now=in_view is not None,
        direction=in_view.direction if in_view else None,
        base_pose=_nearest_stand(judgement.clear_views, best.extent),
        picture=next(iter(read_pictures([*judgement.clear_views, *best.views])), b''))


def unfamiliar(group: Sequence[Thing], judgements: Mapping[int, Judgement],
               read_pictures: ReadPictures) -> Unfamiliar | None:
    """The answer for one group of `look_alikes`, if it may be shown."""
    leader, pictures = group[0], read_pictures(group[0].views)
    if 2 * len(pictures) <= len(leader.views):  # the few that there are may be of a person who was overlooked
        return None
    return Unfamiliar(leader.id, judgements[leader.id].parent, _sightings(group),
                      max(thing.last_stamp for thing in group), leader.extent, tuple(pictures))


def _nearest_stand(views: Sequence[View], extent: Extent | None) -> Pose | None:
    """A chair is as clear from across the room as from beside it, but only the latter is worth driving to."""
    poses = [view.base_pose for view in views if view.base_pose is not None]
    return min(poses, key=lambda pose: math.dist(pose[:3, 3], extent.centre) if extent else 0, default=None)


def _sightings(group: Sequence[Thing]) -> int:
    return sum(thing.sightings for thing in group)


def _grouped(things: Sequence[Thing], belongs: Callable[[Thing, Thing], bool]) -> list[list[Thing]]:
    """Each joins the first group to whose leader it belongs, so that no chain links unlike things."""
    groups: list[list[Thing]] = []
    for thing in things:
        group = next((group for group in groups if belongs(group[0], thing)), None)
        if group:
            group.append(thing)
        else:
            groups.append([thing])
    return groups
