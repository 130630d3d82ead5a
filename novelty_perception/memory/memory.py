"""The memory of one camera, on one map."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from threading import Lock, RLock

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.detection.crops import box_in_picture
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import decode_image
from novelty_perception.memory import answers, listing
from novelty_perception.memory.answers import Answer, Thing, Unfamiliar
from novelty_perception.memory.corrections import Correction, corrected
from novelty_perception.memory.database import Database
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.labelling import Labeller, picture_digest
from novelty_perception.memory.mapping import FrameMapper
from novelty_perception.memory.migration import migrate
from novelty_perception.memory.pacing import MOST_CROPS, SECOND_LOOK_COST
from novelty_perception.memory.searching import Search
from novelty_perception.memory.sources import unfinished_warnings
from novelty_perception.memory.survey import Survey
from novelty_perception.names import name_key
from novelty_perception.progress import Progress
from novelty_perception.results import Detection, Lesson
from novelty_perception.settings import SPECS
from novelty_perception.space.observation import Observation
from novelty_perception.space.upright import Upright
from novelty_perception.store.rejections import Rejections
from novelty_perception.threads import serial_libraries
from novelty_perception.views import Similarity

FILE_NAME = 'memory/things.sqlite3'  # in a folder of its own, or each write would make the store rescan


@dataclass(frozen=True)
class MemoryConfig:
    second_looks_per_question: int = 3  # for its likeliest answers, if they have had none
    most_views_taught: int = 24
    upkeep: float = 30.0  # seconds


CONFIG = MemoryConfig()


def stored_maps(store: Path) -> list[tuple[str, str]]:
    """The `map_id` and `map_frame` of each."""
    if not (store / FILE_NAME).exists():
        return []
    with closing(Database(store / FILE_NAME, ())) as database:
        if database.problem:
            raise NoveltyError(ErrorCode.STORE_FAILED, database.problem)
        return sorted({(key[0], key[1]) for key in database.maps()})


class Memory:
    """Show it frames with `observe`, and ask from any thread. Close it, or use it in a `with` block.

    It is kept in the store under the setting `map_id`, and follows a change of that; with none it lasts until closed.
    """

    def __init__(self, perception: Perception) -> None:
        self._perception = perception
        self._similarity = Similarity(perception.backend().kinship)
        self._rejections = Rejections(perception.store.folder, perception.backend().model_id)
        self._lock, self._observing = RLock(), Lock()
        self._upright = Upright()
        self._numbers = count()
        self._next_upkeep = 0.0
        self._unfinished: list[str] = []  # a sentence for each recording that was not mapped to its end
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
            if layers := self.survey.take_changed():
                with self._map.database.transaction():
                    self._map.database.flush()
                    self._map.database.save_layers(layers)

    @serial_libraries()
    def observe(self, observation: Observation, detections: Sequence[Detection] | None = None, *,
                crops: int = MOST_CROPS, turns: int | None = None) -> int:
        """Take in a frame, with its `detections` if they are at hand. Returns the work that took, in closer looks.

        `turns` is as in `Perception.detect`; by default it follows from the camera's pose.
        """
        with self._observing:
            turns = self._upright.turns(observation.camera_pose) if turns is None else turns
            if detections is None:
                detections = self._perception.detect(observation.image, turns=turns, number=next(self._numbers),
                                                     hints=True)
            with self.held(writes=False):
                mapper = self._mapper
                plan = mapper.plan(observation, detections, crops)
            for target in plan.wanted:  # the slow part, during which questions are answered
                seen = target.detection.view if target.detection else None
                plan.crops[target] = self._perception.read_crop(observation.image, target.box, seen, turns,
                                                                target.sought)
            with self.held() as instance_map:
                if mapper is self._mapper:  # or else the map changed, or the memory was cleared
                    self.survey.add(observation, is_new_view=plan.moved or bool(plan.wanted))
                    mapper.apply(plan, observation)
                    instance_map.refresh()
                    instance_map.prune(self._perception.settings.memory.max_things)
            # A picture can wait for its second look, but a thing that the camera passes cannot wait for its crop.
            has_time = crops >= (MOST_CROPS if plan.wanted else 1)
            with self.held(writes=False) as instance_map:
                due = instance_map.due_for_a_second_look(self._mapper.in_view, bool(plan.wanted)) if has_time else []
            looks = len(plan.wanted) + SECOND_LOOK_COST * self._look_again(due)
        self.keep_up()
        return looks

    def keep_up(self) -> None:
        """Erase expired pictures, and save when things were last seen. Call it now and then if no frames come."""
        if time.monotonic() < self._next_upkeep:
            return
        with self.held() as instance_map:
            self._next_upkeep = time.monotonic() + CONFIG.upkeep
            # The pictures of what was Known stay for as long as a forget of its category can be undone.
            kept = instance_map.labeller.members.keys() | self._perception.store.restorable()
            for instance in instance_map.instances.values():
                if instance.keeps_pictures != (instance.known_as in kept):
                    instance.keeps_pictures = not instance.keeps_pictures
                    instance_map.database.touch(instance)
            instance_map.database.flush()
            instance_map.database.save_layers(self.survey.take_changed())
            self._unfinished = unfinished_warnings(instance_map.database.layers(), self._map_key[0])
            instance_map.database.expire_pictures(time.time() - 3600 * self._perception.settings.memory.picture_hours)

    def where(self, phrase: str, *, live: bool = False, max_age: float | None = None,
              distance: float | None = None) -> list[Answer]:
        """The confirmed objects that answer a phrase, as in `Perception.question`. Those seen now come first.

        `live` and `max_age`, in seconds, leave out what has not been seen lately. `distance` is in metres, for the
        approach poses; by default the setting `approach_distance`.
        """
        question = self._perception.answerable(phrase)
        if self._perception.second_look():
            with self._search() as search:
                asked = [question, *filter(None, [question.place.landmark if question.place else None])]
                likeliest = [one for each in asked for one in search.unread(each, CONFIG.second_looks_per_question)]
            self._look_again(likeliest)
        with self._search(live, max_age, distance) as search:
            return self._completed(search.answers(question), distance or self._perception.settings.approach_distance)

    def near_misses(self, phrase: str, *, live: bool = False, max_age: float | None = None,
                    distance: float | None = None) -> list[Answer]:
        """What came closest to answering `where`, each with its `shortfall` and an `approach` for a better look."""
        question = self._perception.answerable(phrase)
        with self._search(live, max_age, distance) as search:
            return self._completed(search.near_misses(question),
                                   distance or self._perception.settings.approach_distance)

    def instances(self, *, pictures: bool = True) -> list[Answer]:
        """All confirmed Known objects. The first 100 have their pictures."""
        with self._search() as search:
            found = search.ranked([one for own in self._map.answers.values() for one in own.values()])
            return self._completed(found, None) if pictures else found

    def inventory(self, near: Sequence[float] | None = None, radius: float = 1.5, *,
                  pictures: bool = True) -> list[Thing]:
        """All confirmed things, named or not: by name, or those within `radius` metres of x, y, the nearest first."""
        if near is not None and not (radius > 0 and np.isfinite(near).all()):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               f'{radius} m around {near} is no place; the radius must be over 0.')
        with self.held(writes=False) as instance_map:
            return listing.inventory(instance_map, near, radius, pictures=pictures)

    def unfamiliar(self) -> list[Unfamiliar]:
        """Recurring things that no category accepts, the most often seen first."""
        with self.held(writes=False) as instance_map:
            found = (answers.unfamiliar(group, instance_map.labels[group[0].id], instance_map.database.pictures)
                     for group in self._look_alikes())
            return list(islice(filter(None, found), answers.CONFIG.most_unfamiliar))

    def name_object(self, id: int, name: str, *, parent: str | None = None, instance: bool = False,
                    progress: Progress | None = None, share_threads: bool = False) -> Lesson:
        """Learn `name` from this object's views, or add them to the category if it exists.

        A new name for an object of a known kind makes an `instance` of that kind, unless it is a noun of its own.
        """
        old = self._perception.store.find(name)
        with self.held(writes=False) as instance_map:
            group = self._group_of(id)
            named = instance_map.find(id) or group[0]
            kind = None if old else instance_map.labeller.kind_for(name, instance_map.labels[named.id])
            instance = instance or bool(old.instance if old else kind and parent in (None, kind))
            group = [named] if instance else group
            views = sorted((view for one in group for view in one.views.each), key=lambda view: -view.quality)
            pictures = instance_map.database.pictures(views, CONFIG.most_views_taught)
        if not pictures:
            raise NoveltyError(ErrorCode.TOO_FEW_IMAGES, f'No picture of object {id} is kept, because they expired or '
                               'may have shown a person; let the camera see it again.')
        images = list(map(decode_image, pictures))
        lesson = self._perception.learn(
            name, images, parent=parent or (kind if instance else None), mode='add', one_thing=True, instance=instance,
            boxes=[tuple(box_in_picture(image)) for image in images if instance], progress=progress,
            share_threads=share_threads)
        category = lesson.category
        stored = zip(category.examples, self._perception.store.pictures(category.name), strict=False)
        from_camera = [picture_digest(jpeg) for example, jpeg in stored if example.origin == 'camera']
        with self.held() as instance_map:
            for key in instance_map.labeller.keys_of(category.name):
                self._rejections.withdraw(key, np.array([one.view.direction for one in views]), self._similarity.same)
            for own in filter(None, (instance_map.find(one.id) for one in group)):
                own.given_name, own.given_with = name_key(category.name), ''.join(from_camera[-1:])
                instance_map.database.save(own)
        return lesson

    def reject(self, id: int, name: str | None = None) -> str:
        """This object is not `name`, or not what it is called now. Returns that category's name."""
        question = self._perception.answerable(name) if name else None
        sought = question and (question.name.label if question.name else self._perception.store.get(
            question.categories[0] if len(question.categories) == 1 else question.subject).name)
        with self.held() as instance_map:
            group = self._group_of(id)
            category = sought or instance_map.labels[group[0].id].category
            if category is None:
                raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'Object {id} has no category; say what it is not.')
            self._rejections.add(name_key(category), np.vstack([instance.views.directions for instance in group]))
            for instance in group:
                if instance.given_name in instance_map.labeller.keys_of(category):
                    instance.given_name = instance.given_with = ''
                instance.denied_names = sorted({*instance.denied_names, name_key(category)})
                instance_map.database.save(instance)
        return category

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
            instance_map.evicted, self._mapper, self.survey = 0, FrameMapper(instance_map), Survey({})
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
        with self.held(writes=False) as instance_map:
            yield Search(instance_map, self.survey, self._mapper.in_view, live, max_age)

    def _completed(self, found: list[Answer], distance: float | None) -> list[Answer]:
        """With directions and pictures, and at a `distance` with approach poses."""
        in_view, radius = self._mapper.in_view, self._perception.settings.robot_radius
        for rank, one in enumerate(found[:answers.CONFIG.pictures]):
            approach = None
            if distance and rank < answers.CONFIG.approaches and one.extent and one.base_pose is not None:
                approach = self.survey.approach(one.extent, one.base_pose, distance, radius,
                                                to_look=bool(one.shortfall))
            picture = b''.join(self._map.database.pictures(self._map.instances[one.id].views.each, most=1))
            found[rank] = replace(one, picture=picture, approach=approach,
                                  direction=in_view[one.id].direction if one.id in in_view else None)
        return found

    def _look_again(self, instances: Sequence[Instance]) -> int:
        """Give each its next second look, and return how many that were. The lock is free meanwhile."""
        model = self._perception.second_look() if instances else None
        for instance in instances if model else ():
            with self.held(writes=False) as instance_map:
                stored = instance.unread
                pictures = instance_map.database.pictures([stored]) if stored else []
            if model and stored and pictures:
                look, = model.embed_pictures([decode_image(pictures[0])])
                with self.held() as instance_map:
                    if instance_map.find(instance.id) is instance and stored in instance.views.each:
                        instance.add_second_look(stored, look)
                        instance_map.database.save(instance)
        return len(instances) if model else 0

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
        labeller = Labeller(self._perception.recognizer(), {}, self._similarity, store)
        self._map = InstanceMap(database, labeller, self._similarity)
        self._mapper = FrameMapper(self._map)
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
                labeller = Labeller(recognizer, rejected, self._similarity, self._perception.store)
            with instance_map.database.transaction(writes=writes):
                instance_map.refresh(labeller)
                yield instance_map
                instance_map.refresh()
            self._corrections = {
                one.track_id: Correction(instance, label if label.category and instance.is_confirmed else None)
                for id, one in self._mapper.in_view.items()
                if one.track_id and (instance := instance_map.find(id)) and (label := instance_map.labels[instance.id])
            }, labeller

    def _look_alikes(self) -> list[list[Instance]]:
        return answers.look_alikes((instance for id, instance in self._map.instances.items()
                                    if instance.is_confirmed and not self._map.labels[id].category), self._similarity)

    def _group_of(self, id: int) -> list[Instance]:
        """The instances that an answer with this id stood for."""
        instance = self._map.find(id)
        if instance is None:
            raise NoveltyError(ErrorCode.UNKNOWN_OBJECT, f'No object {id} is in the memory; ask again for fresh ids.')
        groups = [] if self._map.labels[instance.id].category else self._look_alikes()
        return next((group for group in groups if instance in group), [instance])
