"""What one frame does to the remembered things: new ones, better views, and misses."""

import time
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from novelty_perception.boxes import Boxes, areas, intersections
from novelty_perception.detection.close_up import CloseUp
from novelty_perception.memory import attention, matching
from novelty_perception.memory.plan import Look, Plan
from novelty_perception.memory.things import Likeness, Thing, View
from novelty_perception.results import Detection
from novelty_perception.space.observation import Extent, Observation, Vector
from novelty_perception.space.poses import Pose

_CHECK_LASTS = {True: 6, False: 24}  # frames, for a Known thing and for another
_DISMISSED = 8  # frames for which a track that showed a person, or nothing, comes last
_MOVED = 0.05  # metres, or radians
_STALE = 4.0  # seconds
_BLIND = 4.0  # the spread of grey levels below which the lights are off or the lens is covered


@dataclass(frozen=True, eq=False)
class InView:
    direction: Vector | None  # in the camera's optical frame
    track_id: int
    unchecked: int  # frames since its last closer look
    label: object  # the detector's, at that look


class Survey:
    """Carries from one frame to the next what is in view and what was looked at."""

    def __init__(self, likeness: Likeness) -> None:
        self.in_view: dict[int, InView] = {}  # by the thing's id
        self._likeness = likeness
        self._looks: list[Look] = []
        self._dismissed: dict[int, int] = {}  # frames left, by track id
        self._pose: Pose | None = None  # of the camera, when it last moved or placed a frame for the first time
        self._updated_at = 0.0

    def seen_now(self) -> Mapping[int, InView]:
        """Nothing, once the frames have stopped."""
        return self.in_view if time.monotonic() - self._updated_at < _STALE else {}

    def plan(self, observation: Observation, detections: Sequence[Detection], things: Mapping[int, Thing],
             named: Container[int], most: int) -> Plan:
        """Up to `most` new looks, whose `close_up` the caller fills in, and every look that need not be repeated."""
        if observation.image[::8, ::8].std(axis=(0, 1)).max() < _BLIND and observation.image[::8, ::8].mean() < 40:
            return Plan([])
        followed = {one.track_id: things[id] for id, one in self.in_view.items() if one.track_id and id in things}
        checked = {id: one.label for id, one in self.in_view.items() if one.unchecked < _CHECK_LASTS[id in named]}
        plan = Plan(attention.targets(observation, detections, list(things.values()), followed, checked, named))
        plan.targets.sort(key=lambda target: target.thing is None and target.track_id in self._dismissed)
        moved = self._has_moved(observation)
        plan.choose_looks(observation.image, [] if moved else self._looks, things, most,
                          still=observation.is_placed and not moved)
        return plan

    def apply(self, plan: Plan, observation: Observation, things: Mapping[int, Thing], save: Callable[[Thing], None],
              may_keep: Callable[[CloseUp, View], bool]) -> None:
        """`save` gives a new thing its id and adds it to `things`."""
        in_view: dict[int, InView] = {}
        taken = {target.thing.id: target.box for target in plan.targets if target.thing and target.detection}
        for look in plan.looks:
            thing = self._take_in(look, observation, things, taken, may_keep) if look.is_new else things.get(look.seen)
            box = look.close_up.box if look.close_up else look.target.box
            look.close_up = None  # it holds the whole frame
            if thing:
                is_news = look.is_new or not thing.counts
                if thing.id not in in_view:
                    thing.see(observation.stamp)
                    thing.sightings = max(thing.sightings, look.target.tracked_frames)
                if is_news:
                    save(thing)
                look.seen, taken[thing.id] = thing.id, box
                in_view[thing.id] = InView(observation.direction(box), look.target.track_id, 0, look.target.label)
        missed = {look.missed for look in plan.looks} & things.keys() - in_view.keys()
        for id in missed:
            things[id].misses += 1
        in_view |= self._still_followed(plan, observation, things, in_view.keys() | missed)
        for id in (missed | self.in_view.keys() - in_view.keys()) & things.keys():
            save(things[id])
        self._dismissed = {track: frames - 1 for track, frames in self._dismissed.items() if frames > 1} | {
            look.target.track_id: _DISMISSED for look in plan.looks if look.target.track_id and not look.seen}
        self.in_view, self._looks, self._updated_at = in_view, plan.looks, time.monotonic()
        if self._has_moved(observation):
            self._pose = observation.camera_pose

    def _still_followed(self, plan: Plan, observation: Observation, things: Mapping[int, Thing],
                        settled: Container[int]) -> dict[int, InView]:
        """A thing that there was no time to look at stays in view while the detector gives its box."""
        followed, looked_at = {}, [look.target for look in plan.looks]
        for target in plan.targets:
            thing = things.get(target.thing.id) if target.thing and target.detection else None
            before = self.in_view.get(thing.id) if thing and thing.id not in settled else None
            if thing and before and target not in looked_at and (
                    thing.counts or (target.track_id == before.track_id and target.tracked_frames > 1)):
                thing.see(observation.stamp)
                followed[thing.id] = InView(observation.direction(target.box), target.track_id, before.unchecked + 1,
                                            before.label)
        return followed

    def _has_moved(self, observation: Observation) -> bool:
        """Localisation may correct itself while the picture stays."""
        pose = observation.camera_pose if observation.is_placed else None
        return pose is not None and (self._pose is None or bool(np.abs(pose - self._pose).max() > _MOVED))

    def _take_in(self, look: Look, observation: Observation, things: Mapping[int, Thing], taken: Mapping[int, Boxes],
                 may_keep: Callable[[CloseUp, View], bool]) -> Thing | None:
        close_up, guess = look.close_up, things.get(look.target.thing.id) if look.target.thing else None
        if close_up is None:
            look.missed = guess.id if guess and look.target.can_be_missed else 0
            return None
        view, extent = View.of(close_up, observation), observation.locate(close_up.box)
        if not may_keep(close_up, view):
            return None
        # A thing that this frame shows elsewhere is a twin.
        free = [thing for thing in things.values() if thing.id not in taken or _overlap(taken[thing.id], close_up.box)]
        thing = matching.recognised(view, extent, free, guess, self._likeness)
        if guess and thing is not guess and look.target.can_be_missed and self._replaces(guess, view, extent):
            look.missed = guess.id
        left = look.target.followed
        if left and left is not thing and left.extent and extent and left.likeness_to(view) >= self._likeness.same:
            look.missed = left.id  # it was carried off before the camera's eyes, or localisation has jumped
        if thing is None and look.target.detection is None:
            return None
        thing = thing or Thing()
        thing.add_view(view)
        if extent:
            thing.measure(extent, view)
        return thing

    def _replaces(self, guess: Thing, view: View, extent: Extent | None) -> bool:
        """From a new side, something that fills its place may be the thing itself, though it looks quite different."""
        assert view.camera is not None
        likeness = guess.likeness_to(view)
        other_side = (likeness >= self._likeness.remote and matching.coincide(guess.extent, extent)
                      and not matching.seen_from_here(guess, view.camera))
        return likeness < self._likeness.same and not other_side


def _overlap(first: Boxes, second: Boxes) -> bool:
    return bool(intersections(first[None], second[None])[0, 0] > 0.3 * areas(np.array([first, second])).min())
