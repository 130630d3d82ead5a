"""What one camera's keyframes do to the instances: associate, update, count the misses, and merge."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, intersections, iou
from novelty_perception.memory import existence
from novelty_perception.memory.association import MOST_SLIP, Pairs, assign, find_slip
from novelty_perception.memory.existence import Expectation
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.keyframes import is_repeat
from novelty_perception.memory.measurements import Measurement
from novelty_perception.space.observation import Observation, Vector
from novelty_perception.space.poses import from_parent
from novelty_perception.space.relations import gap
from novelty_perception.vectors import Scores

_CARRIED = 1.0  # metres from the camera, within which a thing may ride on the robot
_STALE = 4.0  # seconds without a frame, after which nothing is in view


@dataclass(frozen=True, eq=False)
class InView:
    box: Boxes  # (4,), pixels of the last keyframe
    direction: Vector | None  # in the camera's optical frame
    track_id: int


class Mapper:
    """Use it while the map holds still."""

    def __init__(self, instance_map: InstanceMap) -> None:
        self._map, self._weights = instance_map, instance_map.weights
        self._in_view: dict[int, InView] = {}  # by the instance's id
        self._shown: dict[int, InView] = {}  # the same, as the last keyframe left it
        self._updated_at = 0.0
        self._slip, self._slip_time = np.zeros(3), 0.0  # the last one, which holds for what was not seen since

    @property
    def in_view(self) -> Mapping[int, InView]:
        """By the instance's id. Nothing, once the frames have stopped."""
        return self._in_view if time.monotonic() - self._updated_at < _STALE else {}

    def add_keyframe(self, observation: Observation, viewpoint: int,
                     measurements: Sequence[Measurement]) -> list[tuple[Measurement, Instance]]:
        """Returns each measurement that showed an instance, with that instance."""
        nearby = self._map.near(observation, MOST_SLIP, also=self._shown)
        expected = self._expect(observation, nearby)
        seen = (self._associate(observation, measurements, nearby, expected) if measurements and nearby
                else [(one, Instance.of(one)) for one in measurements])
        evidence = existence.detection_evidence([one.view for one, _ in seen],
                                                [one.existence for _, one in seen], viewpoint, self._weights)
        for (measurement, instance), own in zip(seen, evidence.tolist(), strict=True):
            instance.existence = instance.existence.after(viewpoint, own)
            instance.offer_goal(measurement, observation)
            instance.seen(observation.stamp)
            self._map.database.save(instance)
        shown = [instance for _, instance in seen]
        missed = self._count_misses(viewpoint, nearby, expected, set(shown)) if expected else []
        for instance in nearby if observation.is_placed else ():
            # Glass gives no depth. Once it is out of view, nothing can tell where it is or whether it is still there.
            if instance.is_there and not instance.voxels and instance not in shown:
                instance.existence = instance.existence.after(viewpoint, -existence.CONFIG.surest)
                self._map.database.save(instance)
        self._map.merge_duplicates(shown, [*nearby, *shown])
        self._map.merge_moved(shown, missed)

        seen = [(one, merged) for one, old in seen if (merged := self._map.find(old.id))]
        self._updated_at = time.monotonic()
        self._in_view = self._shown = {
            instance.id: InView(one.box, observation.direction(observation.fractions(one.box)), one.track_id)
            for one, instance in reversed(seen)}
        return seen

    def follow(self, observation: Observation) -> None:
        """For a frame between keyframes: what the last one showed is still seen, unless it has left the picture."""
        before, self._in_view, self._updated_at = self._in_view, {}, time.monotonic()
        for id, one in before.items():
            if (instance := self._map.find(id)) is None:
                continue
            if instance.extent and observation.optics and observation.camera_pose is not None:
                ray = from_parent(observation.camera_pose, instance.extent.centre[None])
                if not (np.abs(observation.optics.project(ray) - 0.5) <= 0.5).all():
                    continue
                one = replace(one, direction=ray[0] / np.linalg.norm(ray))
            instance.seen(observation.stamp)
            self._map.database.touch(instance)
            self._in_view[instance.id] = one

    def misses_something(self, observation: Observation) -> bool:
        """Whether depth passes right through a thing that the last keyframe showed. It takes no model to tell."""
        shown = [one for one in map(self._map.find, self._in_view) if one and one.is_confirmed]
        expected = self._expect(observation, shown)
        return expected is not None and bool((expected.seen_through == 1).any())

    def lose_sight(self) -> None:
        self._in_view = {}

    def _expect(self, observation: Observation, nearby: Sequence[Instance]) -> Expectation | None:
        """Of the instances that have a place. They come first in `nearby`."""
        shapes = [one.voxels for one in nearby if one.voxels]
        has_pose = observation.optics and observation.camera_pose is not None
        return existence.expect(observation, shapes) if shapes and has_pose else None

    def _associate(self, observation: Observation, measurements: Sequence[Measurement], nearby: Sequence[Instance],
                   expected: Expectation | None) -> list[tuple[Measurement, Instance]]:
        """Add each measurement to the instance that it shows, or make a new one of it."""
        pairs, boxes = Pairs.of(measurements, nearby, self._map.kinship), np.array([one.box for one in measurements])
        unshifted = pairs.by_place(self._weights)
        shifted = self._after_a_slip(pairs, unshifted, nearby)
        looks, last = pairs.by_looks(self._weights), self._last_boxes(nearby, measurements)
        continued = np.where(areas(last) > 0, pairs.by_image(self._weights, boxes, last), -np.inf)
        logits = np.where(pairs.are_placed, np.maximum(unshifted, shifted), np.maximum(looks, continued))
        if expected:  # a box with no depth is compared with where each instance should be in the image
            rows, count = [one.extent is None for one in measurements], len(expected.boxes)
            projected = replace(pairs, cosines=pairs.cosines[:, :count]).by_image(self._weights, boxes, expected.boxes)
            logits[rows, :count] = projected[rows]
        matches = assign(logits)
        moved = np.where(self._went_along(observation, measurements, nearby), looks + continued, -np.inf)
        moved[list(matches)] = moved[:, list(matches.values())] = -np.inf
        moves, seen = assign(moved), []
        detected = {*matches.values(), *moves.values()}
        undetected = [one for column, one in enumerate(nearby) if column not in detected]
        for moved_column in moves.values():
            self._take_along(nearby[moved_column], undetected)
        for row, measurement in enumerate(measurements):
            if (column := matches.get(row, moves.get(row))) is not None:
                if row in moves:
                    nearby[column].forget_place()
                elif shifted[row, column] > unshifted[row, column]:
                    nearby[column].shift(self._slip)
                nearby[column].add(measurement)
                seen.append((measurement, nearby[column]))
            elif not any(logits[row, taken] > 0 and _overlap(boxes[row], boxes[other])
                         for other, taken in matches.items()):
                seen.append((measurement, Instance.of(measurement)))
        return seen

    def _after_a_slip(self, pairs: Pairs, unshifted: Scores, nearby: Sequence[Instance]) -> Scores:
        """The logits with the instances shifted that have not been seen since the map last slipped."""
        if (slip := find_slip(pairs, unshifted, self._weights)) is not None:
            self._slip, self._slip_time = slip, time.time()
        is_stale = np.array([one.last_time < self._slip_time for one in nearby])
        if not is_stale.any():
            return np.full_like(unshifted, -np.inf)
        # Twins may have traded places, so where a new slip explains a pair, nothing else does.
        shifted = np.where(is_stale, pairs.by_place(self._weights, self._slip), -np.inf)
        if slip is not None:
            unshifted[(shifted > 0).any(axis=1)] = -np.inf
        return shifted

    def _went_along(self, observation: Observation, measurements: Sequence[Measurement],
                    instances: Sequence[Instance]) -> NDArray[np.bool_]:
        """(k, n): whether a box may show an instance that has kept its place in the image, and not on the map.

        A mug on the robot's tray does that, and so does all that is tracked when the localisation jumps.
        """
        tracks = [self._shown[one.id].track_id if one.id in self._shown else 0 for one in instances]
        is_tracked = np.array([[one.track_id or -1] for one in measurements]) == tracks
        is_near = [[observation.distance_to(one.extent) < _CARRIED] for one in measurements]
        overlap = iou(np.array([one.box for one in measurements]), self._last_boxes(instances))
        return np.asarray((overlap > 0.5) & (is_tracked | is_near))

    def _take_along(self, moved: Instance, undetected: Sequence[Instance]) -> None:
        """A handle has a box of its own in a frame or two, and must not stay behind where its mug was."""
        for part in undetected:
            if (part.id in self._shown and not part.is_confirmed and part.extent and moved.extent
                    and gap(part.extent, moved.extent) < existence.CONFIG.drift):
                part.forget_place()
                self._map.database.save(part)

    def _last_boxes(self, instances: Sequence[Instance], tracked: Sequence[Measurement] = ()) -> Boxes:
        """(n, 4): where the last keyframe showed each, or where its track now is; empty if it was not in view."""
        boxes, by_track = np.zeros((len(instances), 4), np.float32), {one.track_id: one.box for one in tracked}
        for row, instance in enumerate(instances):
            if before := self._shown.get(instance.id):
                boxes[row] = by_track.get(before.track_id, before.box) if before.track_id else before.box
        return boxes

    def _count_misses(self, viewpoint: int, nearby: Sequence[Instance], expected: Expectation,
                      shown: set[Instance]) -> list[Instance]:
        """Lower the odds of what is in plain view and was not detected. Returns those that are no longer there."""
        placed = nearby[:len(expected.boxes)]
        gone: list[Instance] = []
        evidence = existence.miss_evidence(expected, [one.view for one in placed],
                                           [one.existence for one in placed], self._weights,
                                           is_repeat=is_repeat(viewpoint))
        for instance, own, is_visible in zip(placed, evidence.tolist(), expected.is_in_plain_view, strict=True):
            if is_visible and instance.is_there and instance not in shown:
                instance.existence = instance.existence.after(viewpoint, own)
                if instance.is_there:
                    self._map.database.touch(instance)
                else:
                    self._map.database.save(instance)
                    gone.append(instance)
        return gone


def _overlap(first: Boxes, second: Boxes) -> bool:
    """Whether most of the smaller of two boxes (4,) lies in the other."""
    return bool(2 * intersections(first[None], second[None])[0, 0] > areas(np.array([first, second])).min())
