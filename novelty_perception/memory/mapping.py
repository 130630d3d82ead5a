"""What one frame does to the instances: new ones, better views, hits and misses. Boxes are pixels."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from novelty_perception.boxes import Boxes, areas, intersections, iou, pixel_scale
from novelty_perception.detection.crops import Crop, Sought
from novelty_perception.media.pixels import small_jpeg
from novelty_perception.memory import association, instances, visibility
from novelty_perception.memory.association import Associator, Match, Sighting
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance, StoredView
from novelty_perception.memory.scheduling import CropRecord, Target, schedule
from novelty_perception.results import Detection, Verdict
from novelty_perception.space.observation import Observation, Vector
from novelty_perception.space.poses import Pose
from novelty_perception.views import View


@dataclass(frozen=True)
class MappingConfig:
    smallest: float = 10.0  # pixels of a detection's side
    an_object: float = 0.3  # objectness of a crop's view
    same_box: float = 0.5  # IoU from which two crops of one frame show one object
    beside: float = 0.3  # share of the smaller of two boxes that they may have in common, and still be two objects
    rough_weight: float = 0.3  # of a position from a box that no crop has refined
    cut_weight: float = 0.1  # of one from a box at the frame's edge
    steady_frames: tuple[int, int] = (2, 6)  # of one Known verdict: for an answer while in view, and for good
    dismissed_frames: int = 8  # for which a track that showed a person, or nothing new, comes last
    moved: float = 0.05  # metres, or radians
    stale: float = 4.0  # seconds without a frame, after which nothing is in view
    picture_side: int = 224  # pixels


CONFIG = MappingConfig()


@dataclass(frozen=True, eq=False)
class InView:
    box: Boxes  # (4,)
    direction: Vector | None  # in the camera's optical frame
    track_id: int
    unchecked: float  # frames since its last crop
    category: str | None  # the verdict on its detection alone,
    streak: int  # and for how many frames that has held


@dataclass(eq=False)
class Plan:
    """One frame's targets. The caller reads a crop for each of `wanted`, into `crops`."""

    moved: bool = False  # the camera, since the frame before
    targets: list[Target] = field(default_factory=list)
    categories: dict[Target, str | None] = field(default_factory=dict)  # of each detection alone
    records: dict[Target, CropRecord] = field(default_factory=dict)  # earlier crops that still hold
    wanted: list[Target] = field(default_factory=list)
    crops: dict[Target, Crop] = field(default_factory=dict)


class FrameMapper:
    """One camera's frames, in order. It reads the detections' views and never their verdicts."""

    def __init__(self, instance_map: InstanceMap) -> None:
        self._map, self._associator = instance_map, Associator(instance_map.similarity)
        self._in_view: dict[int, InView] = {}  # by the instance's id
        self._records: list[CropRecord] = []
        self._dismissed: dict[int, int] = {}  # frames left, by track id
        self._doubted: set[int] = set()  # ids of the instances that have had half a miss
        self._provisional: set[int] = set()  # ids of the instances whose steady view goes when its streak ends
        self._pose: Pose | None = None  # of the camera, when it last moved
        self._updated_at = 0.0

    @property
    def in_view(self) -> Mapping[int, InView]:
        """By the instance's id. Nothing, once the frames have stopped."""
        return self._in_view if time.monotonic() - self._updated_at < CONFIG.stale else {}

    def plan(self, observation: Observation, detections: Sequence[Detection], most_crops: int) -> Plan:
        pose = observation.camera_pose if observation.is_placed else None  # it may change while the picture stays
        plan = Plan(pose is not None and (self._pose is None or bool(np.abs(pose - self._pose).max() > CONFIG.moved)))
        if visibility.is_dark(observation):
            return plan
        self._add_targets(plan, observation, detections)
        records = [record for record in self._records if not record.showed or self._map.find(record.showed)]
        for target in () if plan.moved else plan.targets:
            if record := next((one for one in records if one.holds_for(target, observation.image)), None):
                plan.records[target] = record
        plan.wanted = schedule([target for target in plan.targets if target not in plan.records],
                               observation.camera_position, most_crops, still=observation.is_placed and not plan.moved)
        return plan

    def apply(self, plan: Plan, observation: Observation) -> None:
        database, before, self._in_view = self._map.database, self._in_view, {}
        fresh = {target: CropRecord.of(target, observation.image) for target in plan.crops}
        for target, instance in self._take_sightings(plan, observation, before):
            if target in fresh:
                fresh[target].showed = instance.id
        misses = {target.instance.id: target.instance.misses for target in plan.targets if target.instance}
        for target, record in plan.records.items():
            self._replay(target, record, plan, observation, before)
        for target, record in fresh.items():
            self._count_miss(target, plan, record, observation)
        for id in (before.keys() - self._in_view.keys()) & self._map.instances.keys():
            database.save(self._map.instances[id])  # with when it was last seen
        self._settle_steady_views()
        seen = {self._map.instances[id]: one.box for id, one in self._in_view.items()}
        for first, second in combinations(seen, 2):
            pair = np.array([seen[first], seen[second]])
            if (plan.moved or fresh) and intersections(pair[:1], pair[1:])[0, 0] < CONFIG.beside * areas(pair).min():
                self._map.keep_apart(first, second)
        self._map.refresh()
        self._map.merge_moved([instance for instance in seen if instance.id in self._map.instances],
                              {id
                               for id, count in misses.items() if (one := self._map.find(id)) and one.misses > count})
        self._carry_over(plan, fresh, observation)

    def _add_targets(self, plan: Plan, observation: Observation, detections: Sequence[Detection]) -> None:
        boxes = np.array([one.box for one in detections], np.float32).reshape(-1, 4)
        boxes = boxes.clip(0, pixel_scale(observation.image.shape)).astype(np.float32)
        found = [(Target(box, one, cut=observation.is_cut(observation.fractions(box))), one.view)
                 for one, box, area in zip(detections, boxes, areas(boxes), strict=True)
                 if one.view and area >= CONFIG.smallest**2]
        labels = self._map.labeller.recognizer.label_views([view for _, view in found])
        matches = self._match([self._sighting(target, target.box, view, observation, self._in_view)
                               for target, view in found], observation)
        for (target, _), label, match in zip(found, labels, matches, strict=True):
            plan.targets.append(target)
            plan.categories[target], target.is_named = label.category, label.verdict != Verdict.BACKGROUND
            target.instance = match.instance if match else None
            target.is_disputed = bool(match and not match.is_sure
                                      and label.category not in (None, self._map.labels[match.instance.id].category))
            target.is_dismissed = not match and _track_id(target) in self._dismissed
            if match and match.is_sure and match.instance.id in self._in_view:
                target.unchecked = self._in_view[match.instance.id].unchecked
        by_id = {target.instance.id: target for target in plan.targets if target.instance}
        for id, box in visibility.expected(observation, self._map.index).items():
            instance = self._map.instances[id]
            target = by_id.get(id) or Target(box, None, instance)
            target.is_expected = True
            if id not in by_id and (target.can_be_missed or target.pixels > instance.views.each[0].view.pixels):
                target.unchecked = self._in_view[id].unchecked if id in self._in_view else np.inf
                target.sought = Sought(instance.views.directions, visibility.drift_in_pixels(observation, instance))
                plan.targets.append(target)
        for target in plan.targets:
            if target.instance:
                target.is_named = self._map.labels[target.instance.id].category is not None

    def _sighting(self, target: Target, box: Boxes, view: View, observation: Observation,
                  before: Mapping[int, InView]) -> Sighting:
        track_id = _track_id(target)
        shown = next((id for id, one in before.items() if track_id and one.track_id == track_id), 0)
        fractions = observation.fractions(box)
        return Sighting(view, observation.locate(fractions), observation.is_cut(fractions), self._map.find(shown))

    def _match(self, sightings: Sequence[Sighting], observation: Observation) -> list[Match | None]:
        candidates = self._map.candidates([one.extent.centre for one in sightings if one.extent],
                                          (one.tracked for one in sightings))
        return self._associator.match(sightings, candidates, observation.camera_position)

    def _take_sightings(self, plan: Plan, observation: Observation,
                        before: Mapping[int, InView]) -> list[tuple[Target, Instance]]:
        """Match what the frame shows, crops where there are any, and return the instance that each target showed."""
        seen: list[tuple[Target, Crop | None, Sighting]] = []
        for target in plan.targets:
            crop = plan.crops.get(target)
            if crop and crop.is_person and not self._map.labeller.recognizer.label_views([crop.view])[0].category:
                continue  # a person is left out, unless somebody taught a category that this is: a doll, a firefighter
            if crop and (crop.view.objectness >= CONFIG.an_object or plan.categories.get(target)):
                seen.append((target, crop, self._sighting(target, crop.box, crop.view, observation, before)))
            elif target.detection and target.detection.view:
                seen.append((target, None,
                             self._sighting(target, target.box, target.detection.view, observation, before)))
        matches = self._match([sighting for _, _, sighting in seen], observation)
        shown = []
        for (target, crop, sighting), match in sorted(zip(seen, matches, strict=True),
                                                      key=lambda pair: not (pair[1] and pair[1].is_sure)):
            if match and match.is_sure:
                instance = match.instance
                if match.has_moved:
                    instance.relocate(observation.camera_position, observation.base_pose)
            elif crop and target.detection and not any(
                    iou(crop.box[None], one.box[None])[0, 0] > CONFIG.same_box for one in self._in_view.values()):
                instance = Instance()
            else:
                continue
            if crop:
                instance.add_view(_stored_view(crop, sighting, observation))
            if sighting.extent and not _is_a_part(sighting, instance):
                instance.measure(sighting.extent, _position_weight(sighting, observation, refined=crop is not None))
            self._hit(instance, target, crop, plan, observation, before)
            shown.append((target, instance))
        return shown

    def _hit(self, instance: Instance, target: Target, crop: Crop | None, plan: Plan, observation: Observation,
             before: Mapping[int, InView]) -> None:
        is_news = crop is not None or plan.moved or not instance.is_confirmed
        instance.hit(observation.stamp)
        self._doubted.discard(instance.id)
        if target.detection:  # a track that the detector has given twice is no single frame's mistake
            instance.hits = max(instance.hits, min(target.detection.hits, instances.CONFIG.confirmed_hits))
        last, category = before.get(instance.id), plan.categories.get(target)
        streak = (last.streak + 1 if last and last.category == category else 1) if category else 0
        if (target.detection and target.detection.view and streak >= CONFIG.steady_frames[0]
                and not self._map.labels[instance.id].category and not instance.steady_view):
            instance.steady_view, is_news = StoredView(target.detection.view), True
            self._provisional.add(instance.id)
        (self._map.database.save if is_news else self._map.database.touch)(instance)
        box = crop.box if crop else target.box
        self._in_view[instance.id] = InView(box, observation.direction(observation.fractions(box)), _track_id(target),
                                            0 if crop else last.unchecked + 1 if last else np.inf, category, streak)

    def _replay(self, target: Target, record: CropRecord, plan: Plan, observation: Observation,
                before: Mapping[int, InView]) -> None:
        """An earlier crop of the same pixels still shows what it showed, but is no further miss."""
        shown, asked_about = self._map.find(record.showed), self._map.find(record.asked_about)
        if shown and shown.id not in self._in_view:
            self._hit(shown, target, None, plan, observation, before)
        if record.contradicts and asked_about and asked_about.id not in self._in_view and not asked_about.is_faded:
            asked_about.misses = instances.CONFIG.faded_misses  # the camera stands still, so that was no blur
            self._map.database.save(asked_about)

    def _count_miss(self, target: Target, plan: Plan, record: CropRecord, observation: Observation) -> None:
        instance, crop = self._map.find(record.asked_about), plan.crops[target]
        if not instance or instance.id in self._in_view or not target.can_be_missed or crop.is_person:
            return
        cosine, similarity = instance.similarity_to(crop.view), self._map.similarity
        same_side = association.seen_from_here(instance, observation.camera_position)
        # From a new side, something that fills its place may be the object itself, though it looks quite different.
        other_side = (not same_side and cosine >= similarity.remote and crop.view.objectness >= CONFIG.an_object
                      and association.coincide(instance.extent, observation.locate(observation.fractions(crop.box))))
        if cosine >= similarity.same or other_side:
            return
        if plan.moved and cosine >= similarity.related and instance.id not in self._doubted:
            self._doubted.add(instance.id)  # motion blurs a thing until it only resembles itself
        else:
            self._doubted.discard(instance.id)
            instance.misses, record.contradicts = instance.misses + 1, same_side and cosine < similarity.related
            self._map.database.save(instance)

    def _settle_steady_views(self) -> None:
        for id in list(self._provisional):
            streak, instance = self._in_view[id].streak if id in self._in_view else 0, self._map.find(id)
            if not CONFIG.steady_frames[0] <= streak < CONFIG.steady_frames[1]:
                self._provisional.remove(id)
            if instance and streak < CONFIG.steady_frames[0]:
                instance.steady_view = None
                self._map.database.save(instance)

    def _carry_over(self, plan: Plan, fresh: Mapping[Target, CropRecord], observation: Observation) -> None:
        """Keep what the next frame needs, under the ids that merging has left."""
        self._records = list(dict.fromkeys([*plan.records.values(), *fresh.values()]))
        self._dismissed = {track: frames - 1 for track, frames in self._dismissed.items() if frames > 1} | {
            _track_id(target): CONFIG.dismissed_frames for target, record in fresh.items()
            if _track_id(target) and record.showed not in self._map.instances}
        for record in self._records:
            record.showed = shown.id if (shown := self._map.find(record.showed)) else record.showed
        self._in_view = {instance.id: one for id, one in reversed(self._in_view.items())
                         if (instance := self._map.find(id))}
        self._updated_at = time.monotonic()
        self._doubted &= self._map.instances.keys()
        if plan.moved:
            self._pose = observation.camera_pose


def _track_id(target: Target) -> int:
    return target.detection.track_id if target.detection else 0


def _stored_view(crop: Crop, sighting: Sighting, observation: Observation) -> StoredView:
    picture = b'' if crop.picture is None else small_jpeg(crop.picture, CONFIG.picture_side)
    return StoredView(crop.view, sighting.cut, observation.camera_position, observation.base_pose, bool(picture),
                      picture)


def _is_a_part(sighting: Sighting, instance: Instance) -> bool:
    """A table's corner at the frame's edge must not shrink the table."""
    return bool(sighting.cut and sighting.extent and instance.extent
                and association.CONFIG.same_size * sighting.extent.length < instance.extent.length)


def _position_weight(sighting: Sighting, observation: Observation, *, refined: bool) -> float:
    """A near, whole view has the most say."""
    assert sighting.extent and observation.camera_position is not None
    weight = (CONFIG.cut_weight if sighting.cut else 1) * (1 if refined else CONFIG.rough_weight)
    return weight / max(1, float(np.sum((sighting.extent.centre - observation.camera_position)**2)))
