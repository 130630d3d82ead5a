"""The memory of one camera, on one map."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import Lock, RLock

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.detection.people import is_a_person
from novelty_perception.detection.suppression import is_whole
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.pixels import checked_image
from novelty_perception.memory import listing, teaching
from novelty_perception.memory.answers import Answer, Thing, Unfamiliar, answer_for
from novelty_perception.memory.closer_looks import add_closer_looks, choose_windows
from novelty_perception.memory.corrections import Correction, corrected
from novelty_perception.memory.database import Database
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.keyframes import KeyframeSelector, is_lit
from novelty_perception.memory.labelling import Labeller
from novelty_perception.memory.mapping import Mapper
from novelty_perception.memory.measurements import measure
from novelty_perception.memory.migration import migrate
from novelty_perception.memory.searching import Search
from novelty_perception.memory.sources import unfinished_warnings
from novelty_perception.memory.survey import Survey
from novelty_perception.memory.weights import MapWeights
from novelty_perception.progress import Progress
from novelty_perception.results import Detection, Lesson
from novelty_perception.settings import SPECS
from novelty_perception.space.observation import Observation
from novelty_perception.space.upright import Upright
from novelty_perception.store.rejections import Rejections
from novelty_perception.threads import serial_libraries
from novelty_perception.tracking.motion import Thumbnail
from novelty_perception.views import Similarity, View

FILE_NAME = 'memory/things.sqlite3'  # in a folder of its own, or each write would make the store rescan
_UPKEEP = 30.0  # seconds
_WITH_PICTURES, _WITH_APPROACHES = 100, 5  # of the best answers to one question


def stored_maps(store: Path) -> list[tuple[str, str]]:
    """The `map_id` and `map_frame` of each."""
    if not (store / FILE_NAME).exists():
        return []
    with closing(Database(store / FILE_NAME, ())) as database:
        maps = sorted({(key[0], key[1]) for key in database.maps()})
        if database.problem and not maps:  # an old file that is read-only can still be read
            raise NoveltyError(ErrorCode.STORE_FAILED, database.problem)
        return maps


class Memory:
    """Show it frames with `observe`, and ask from any thread. Close it, or use it in a `with` block.

    It is kept in the store under the setting `map_id`, and follows a change of that; with none it lasts until closed.
    """

    def __init__(self, perception: Perception, weights: MapWeights | None = None) -> None:
        """`weights` replace the shipped ones."""
        self._perception, self._weights = perception, weights or MapWeights.shipped()
        self._similarity = Similarity(perception.backend().kinship)
        self._rejections = Rejections(perception.store.folder, perception.backend().model_id)
        self._lock, self._observing = RLock(), Lock()
        self._upright, self._has_second_look, self._next_upkeep = Upright(), False, 0.0
        self._unread: set[int] = set()  # the ids of those whose first closer look is being taken
        self._open()

    def __enter__(self) -> 'Memory':
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self.save()
            self._map.database.close()

    def save(self) -> None:
        """Write what otherwise waits for the next upkeep: the route, the floor, and when things were last seen."""
        with self._lock, suppress(NoveltyError):  # `problems` tells of a file that fails
            self._settle(self._map)

    @serial_libraries()
    def observe(self, observation: Observation, detections: Sequence[Detection] | None = None, *,
                turns: int | None = None) -> int:
        """Take in a frame, and return how many closer looks that took. Only a keyframe is examined.

        `detections` are its boxes, if they are at hand: best the `boxes` of `Perception.examine`. `turns` is as in
        `Perception.detect`; by default it follows from the camera's pose.
        """
        with self._observing:
            turns = self._upright.turns(observation.camera_pose) if turns is None else turns
            viewpoint, looks = self._select(observation, detections), 0
            if viewpoint is not None:
                if detections is None:
                    detections = self._perception.examine(observation.image, turns=turns, objects=False).boxes
                try:
                    looks = self._add_keyframe(observation, viewpoint, detections, turns)
                finally:
                    self._unread = set()
        self.keep_up()
        return looks

    def keep_up(self) -> None:
        """Erase expired pictures, and save when things were last seen. Call it now and then if no frames come."""
        if time.monotonic() >= self._next_upkeep:
            with self.held(writes=False) as instance_map:
                self._next_upkeep = time.monotonic() + _UPKEEP
                self._unfinished = unfinished_warnings(instance_map.database.layers(), self._map_key[0])
            with self._lock, suppress(NoveltyError):
                self._settle(self._map)

    def where(self, phrase: str, *, live: bool = False, max_age: float | None = None,
              distance: float | None = None) -> list[Answer]:
        """The objects that answer a phrase, as in `Perception.question`, the surest first.

        `live` and `max_age`, in seconds, leave out what has not been seen lately. `distance` is in metres, for the
        approach poses; by default the setting `approach_distance`.
        """
        question = self._perception.answerable(phrase)
        with self._search(live, max_age, distance) as search:
            return self._completed(search.answers(question), distance or self._perception.settings.approach_distance)

    def near_misses(self, phrase: str, *, live: bool = False, max_age: float | None = None,
                    distance: float | None = None) -> list[Answer]:
        """What came closest to answering `where`, each with its `shortfall` and an `approach` for a better look."""
        question = self._perception.answerable(phrase)
        with self._search(live, max_age, distance) as search:
            return self._completed(search.near_misses(question),
                                   distance or self._perception.settings.approach_distance)

    def instances(self, *, pictures: bool = True, among_latest: int | None = None) -> list[Answer]:
        """All Known objects, or those among so many of the latest things. The first 100 have their pictures."""
        with self._search() as search:
            ids = self._map.index.latest(self._map.index.rows['is_there'])[:among_latest]
            there = [self._map.instances[id] for id in ids]
            found = search.ranked([answer_for(one, label) for one, label in zip(
                there, self._map.labels(there), strict=True) if label.category])
            return self._completed(found, None) if pictures else found

    def inventory(self, near: Sequence[float] | None = None, radius: float = 1.5, *,
                  pictures: bool = True) -> list[Thing]:
        """All things, named or not: by name, or those within `radius` metres of x, y, the nearest first."""
        if near is not None and not (radius > 0 and np.isfinite(near).all()):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               f'{radius} m around {near} is no place; the radius must be over 0.')
        with self._search() as search:
            return listing.inventory(search.instance_map, near, radius, pictures=pictures)

    def unfamiliar(self) -> list[Unfamiliar]:
        """Recurring things that no category accepts, the most often seen first."""
        with self._search() as search:
            return listing.unfamiliar(search.instance_map)

    def name_object(self, id: int, name: str, *, parent: str | None = None, instance: bool = False,
                    progress: Progress | None = None, share_threads: bool = False) -> Lesson:
        """Learn `name` from this object's views, or add them to the category if it exists.

        A new name for an object of a known kind makes an `instance` of that kind, unless it is a noun of its own.
        """
        return teaching.name_object(self.held, self._perception, self._rejections, id, name, parent=parent,
                                    instance=instance, progress=progress, share_threads=share_threads)

    def reject(self, id: int, name: str | None = None) -> str:
        """This object is not `name`, or not what it is called now. Returns that category's name."""
        return teaching.reject(self.held, self._perception, self._rejections, id, name)

    def corrected(self, detections: Sequence[Detection], *, keep_order: bool = False) -> list[Detection]:
        """A Stream's `detections`, with rejections and the instances' verdicts applied. It never waits."""
        corrections, labeller = self._corrections
        current = labeller.recognizer is self._perception.recognizer(wait=False) and bool(self._mapper.in_view)
        return corrected(detections, corrections, labeller, current=current, keep_order=keep_order)

    def clear(self, *, rejections: bool = False) -> int:
        """Forget all that was seen on this map, and return how many things that was."""
        with self.held() as instance_map:
            if rejections:
                self._rejections.clear()
            ids = list(instance_map.instances)
            instance_map.database.delete(ids)
            instance_map.database.save_layers({}, alone=True)
            self._unfinished = []
            instance_map.evicted, self.survey = 0, Survey({})
            self._mapper, self._keyframes = Mapper(instance_map), KeyframeSelector()
        return len(ids)

    def problems(self) -> tuple[str, ...]:
        """A sentence for each file that cannot be used, and one if the memory is full."""
        most, evicted = self._perception.settings.memory.max_things, self._map.evicted
        full = (f'The memory is full, at memory.max_things = {most}; {evicted} of the things longest unseen have made '
                'room for new ones.') * bool(evicted and len(self) >= 0.9 * most)
        return tuple(filter(None, (self._map.database.problem, self._rejections.problem, *self._left_behind, full,
                                   *self._unfinished)))

    def __len__(self) -> int:
        return len(self._map.instances)

    @contextmanager
    def _search(self, live: bool = False, max_age: float | None = None,
                distance: float | None = None) -> Iterator[Search]:
        if not (max_age or 0) >= 0:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The greatest age must be 0 or more, not {max_age}.')
        if distance:
            SPECS['approach_distance'].check(distance)
        self.keep_up()
        with self.held(writes=False) as instance_map:
            yield Search(instance_map, self.survey, self._mapper.in_view, self._unread, live, max_age)

    def _completed(self, found: list[Answer], distance: float | None) -> list[Answer]:
        """With directions and pictures, and at a `distance` with approach poses."""
        in_view, radius = self._mapper.in_view, self._perception.settings.robot_radius
        for rank, one in enumerate(found[:_WITH_PICTURES]):
            approach = None
            if distance and rank < _WITH_APPROACHES and one.extent and one.base_pose is not None:
                approach = self.survey.approach(one.extent, one.base_pose, distance, radius,
                                                to_look=bool(one.shortfall))
            picture = b''.join(self._map.database.pictures(one.id, most=1))
            found[rank] = replace(one, picture=picture, approach=approach,
                                  direction=in_view[one.id].direction if one.id in in_view else None)
        return found

    def _select(self, observation: Observation, boxes: Sequence[Detection] | None) -> int | None:
        """The frame's viewpoint, if it is a keyframe."""
        thumbnail = Thumbnail(checked_image(observation.image))
        has_second_look = self._perception.second_look() is not None
        with self.held(writes=False):
            self.survey.add(observation, is_keyframe=False)
            if not is_lit(observation.image, thumbnail):
                self._mapper.lose_sight()
                return None
            # Once SigLIP 2 has been fetched, even a parked robot has things to read.
            self._keyframes.has_work |= has_second_look and not self._has_second_look
            self._has_second_look = has_second_look
            viewpoint = self._keyframes.select(observation, thumbnail, boxes, self.survey.camera_poses,
                                               lambda: self._mapper.misses_something(observation))
            if viewpoint is None:
                self._mapper.follow(observation)
            return viewpoint

    def _add_keyframe(self, observation: Observation, viewpoint: int, boxes: Sequence[Detection], turns: int) -> int:
        """The lock is free while the models run, so questions are answered meanwhile."""
        measurements = [one for one in measure(observation, boxes) if not self._is_left_out(one.view)]
        with self.held() as instance_map:
            self.survey.add(observation, is_keyframe=True)
            seen = self._mapper.add_keyframe(observation, viewpoint, measurements)
            windows = choose_windows(observation.image.shape, seen, with_second_look=self._has_second_look)
            instance_map.prune(self._perception.settings.memory.max_things)
            self._unread = {seen[row][1].id for window in windows for row in window.rows
                            if not seen[row][1].look_quality}
            self._keyframes.has_work = bool(windows)
            self._keyframes.had_news = any(one.sightings == 1 and is_whole(one.view) for _, one in seen)
        for window in windows:
            held = [seen[row] for row in window.rows]
            crops = self._perception.read_window(observation.image, window.box, np.array([one.box for one, _ in held]),
                                                 turns)
            are_people = [self._is_left_out(crop.view) for crop in crops]
            with self.held() as current:
                if current is instance_map:  # or else `map_id` has changed meanwhile
                    add_closer_looks(instance_map, viewpoint, window, held, crops, are_people)
        return len(windows)

    def _is_left_out(self, view: View) -> bool:
        """A person is, unless somebody taught a category that this is: a doll, a firefighter."""
        return is_a_person(view) and not self._perception.recognizer(wait=False).label_views([view])[0].category

    def _settle(self, instance_map: InstanceMap) -> None:
        """Decide whose pictures stay, erase the others' that have expired, and write all that waits."""
        database, expiry = instance_map.database, time.time() - 3600 * self._perception.settings.memory.picture_hours
        with database.transaction(writes=False):
            instance_map.refresh()
            # The pictures of what was Known stay for as long as a forget of its category can be undone.
            instance_map.settle_pictures(database.with_expired_pictures(expiry), self._perception.store.restorable())
            layers = self.survey.take_changed()
            has_work = layers or database.has_unsaved or database.with_expired_pictures(expiry)
        if has_work:
            with database.transaction():
                database.flush()
                database.save_layers(layers)
                database.expire_pictures(expiry)

    def _wanted_map(self) -> tuple[str, ...]:
        settings = self._perception.settings
        return settings.map_id, settings.map_frame, self._perception.backend().model_id

    def _open(self) -> None:
        self._map_key, store = self._wanted_map(), self._perception.store
        database = Database(store.folder / FILE_NAME if self._map_key[0] else None, self._map_key)
        try:
            self._left_behind = migrate(database, self._rejections, self._perception)
        except NoveltyError as error:
            if error.code == ErrorCode.CANCELLED:
                raise
            self._left_behind = [f'What an earlier model saw is kept, but was not brought over. {error}']
        labeller = Labeller(self._perception.recognizer(), {}, self._similarity, store, self._weights)
        self._map = InstanceMap(database, labeller)
        self._mapper, self._keyframes, self._next_upkeep = Mapper(self._map), KeyframeSelector(), 0.0
        with database.transaction(writes=False):
            self.survey = Survey(database.layers())
            self._unfinished = unfinished_warnings(database.layers(), self._map_key[0])
        self._corrections: tuple[dict[int, Correction], Labeller] = {}, self._map.labeller  # by track id

    @contextmanager
    def held(self, *, writes: bool = True) -> Iterator[InstanceMap]:
        """Holds the instances still, labelled by the store and the rejections of this moment."""
        recognizer = self._perception.recognizer()
        with self._lock, serial_libraries():
            if self._map_key != self._wanted_map():
                self.close()
                self._open()
            instance_map, labeller, rejected = self._map, self._map.labeller, self._rejections.current()
            if recognizer is not labeller.recognizer or rejected is not labeller.rejected:
                labeller = Labeller(recognizer, rejected, self._similarity, self._perception.store, self._weights)
            with instance_map.database.transaction(writes=writes):
                instance_map.refresh(labeller)
                yield instance_map
                instance_map.refresh()
            tracked = {one.track_id: instance for id, one in self._mapper.in_view.items()
                       if one.track_id and (instance := instance_map.find(id))}
            labels = instance_map.labels(list(tracked.values())) if tracked else []
            self._corrections = {track_id: Correction(instance, label if label.category else None)
                                 for (track_id, instance), label in zip(tracked.items(), labels, strict=True)}, labeller
