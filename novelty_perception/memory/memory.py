"""The memory of one camera, on one map."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count, islice
from threading import Lock, RLock

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.detection.crops import box_in_picture
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import decode_image
from novelty_perception.memory import answers, searching
from novelty_perception.memory.answers import Answer, Unfamiliar
from novelty_perception.memory.corrections import Correction, corrected
from novelty_perception.memory.database import Database
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.labelling import Labeller, picture_digest
from novelty_perception.memory.mapping import FrameMapper
from novelty_perception.memory.migration import migrate
from novelty_perception.names import name_key
from novelty_perception.progress import Progress
from novelty_perception.results import Detection, Lesson
from novelty_perception.space.observation import Observation
from novelty_perception.space.upright import Upright
from novelty_perception.store.rejections import Rejections
from novelty_perception.threads import serial_libraries
from novelty_perception.views import Similarity

FILE_NAME = 'memory/things.sqlite3'  # in a folder of its own, or each write would make the store rescan


@dataclass(frozen=True)
class MemoryConfig:
    crops_per_frame: int = 4
    second_looks_per_question: int = 3  # for its likeliest answers, if they have had none
    second_look_cost: int = 3  # in crops
    most_views_taught: int = 24
    upkeep: float = 30.0  # seconds


CONFIG = MemoryConfig()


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
        self._open()

    def __enter__(self) -> 'Memory':
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._map.database.close()

    @serial_libraries()
    def observe(self, observation: Observation, detections: Sequence[Detection] | None = None, *,
                crops: int = CONFIG.crops_per_frame, turns: int | None = None) -> int:
        """Take in a frame, with its `detections` if they are at hand. Returns the work that took, in closer looks.

        `turns` is as in `Perception.detect`; by default it follows from the camera's pose.
        """
        with self._observing:
            turns = self._upright.turns(observation.camera_pose) if turns is None else turns
            if detections is None:
                detections = self._perception.detect(observation.image, turns=turns, number=next(self._numbers))
            with self._state(writes=False):
                mapper = self._mapper
                plan = mapper.plan(observation, detections, crops)
            for target in plan.wanted:  # the slow part, during which questions are answered
                seen = target.detection.view if target.detection else None
                plan.crops[target] = self._perception.read_crop(observation.image, target.box, seen, turns)
            with self._state() as instance_map:
                if mapper is self._mapper:  # or else the map changed, or the memory was cleared
                    mapper.apply(plan, observation)
                    instance_map.refresh()
                    instance_map.prune(self._perception.settings.memory.max_things)
            # A picture can wait for its second look, but a thing that the camera passes cannot wait for its crop.
            has_time = crops >= (CONFIG.crops_per_frame if plan.wanted else 1)
            with self._state(writes=False) as instance_map:
                due = instance_map.due_for_a_second_look(self._mapper.in_view, bool(plan.wanted)) if has_time else []
            looks = len(plan.wanted) + CONFIG.second_look_cost * self._look_again(due)
        self.keep_up()
        return looks

    def keep_up(self) -> None:
        """Erase expired pictures, and save when things were last seen. Call it now and then if no frames come."""
        if time.monotonic() < self._next_upkeep:
            return
        with self._state() as instance_map:
            self._next_upkeep = time.monotonic() + CONFIG.upkeep
            # The pictures of what was Known stay for as long as a forget of its category can be undone.
            kept = instance_map.labeller.members.keys() | self._perception.store.restorable()
            for instance in instance_map.instances.values():
                if instance.keeps_pictures != (instance.known_as in kept):
                    instance.keeps_pictures = not instance.keeps_pictures
                    instance_map.database.touch(instance)
            instance_map.database.flush()
            instance_map.database.expire_pictures(time.time() - 3600 * self._perception.settings.memory.picture_hours)

    def where(self, phrase: str) -> list[Answer]:
        """The confirmed objects that answer a phrase, as in `Perception.question`. Those seen now come first."""
        question = self._perception.answerable(phrase)
        if self._perception.second_look():
            with self._state(writes=False) as instance_map:
                likeliest = searching.unread(instance_map, question, CONFIG.second_looks_per_question)
            self._look_again(likeliest)
        with self._state(writes=False) as instance_map:
            found = self._ranked(searching.answers_to(instance_map, question), pictures=True)
        return [answer for answer in found if answer.extent or answer.seen_now]

    def instances(self, *, pictures: bool = True) -> list[Answer]:
        """All confirmed Known objects. The first 100 have their pictures."""
        with self._state(writes=False) as instance_map:
            return self._ranked({id: one for own in instance_map.answers.values() for id, one in own.items()}, pictures)

    def unfamiliar(self) -> list[Unfamiliar]:
        """Recurring things that no category accepts, the most often seen first."""
        with self._state(writes=False) as instance_map:
            found = (answers.unfamiliar(group, instance_map.labels[group[0].id], instance_map.database.pictures)
                     for group in self._look_alikes())
            return list(islice(filter(None, found), answers.CONFIG.most_unfamiliar))

    def name_object(self, id: int, name: str, *, parent: str | None = None, instance: bool = False,
                    progress: Progress | None = None, share_threads: bool = False) -> Lesson:
        """Learn `name` from this object's views, or add them to the category if it exists.

        A new name for an object of a known kind makes an `instance` of that kind, unless it is a noun of its own.
        """
        old = self._perception.store.find(name)
        with self._state(writes=False) as instance_map:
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
        with self._state() as instance_map:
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
        with self._state() as instance_map:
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
        with self._state() as instance_map:
            if rejections:
                self._rejections.clear()
            ids = list(instance_map.instances)
            instance_map.database.delete(ids)
            instance_map.evicted, self._mapper = 0, FrameMapper(instance_map)
        return len(ids)

    def problems(self) -> tuple[str, ...]:
        """A sentence for each file that cannot be used, and one if the memory is full."""
        most, evicted = self._perception.settings.memory.max_things, self._map.evicted
        full = (f'The memory is full, at memory.max_things = {most}; {evicted} of the things longest unseen have made '
                'room for new ones.') * bool(evicted and len(self) >= 0.9 * most)
        return tuple(filter(None, (self._map.database.problem, self._rejections.problem, *self._left_behind, full)))

    def __len__(self) -> int:
        return len(self._map.instances)

    def _ranked(self, by_id: dict[int, Answer], pictures: bool) -> list[Answer]:
        for id, in_view in self._mapper.in_view.items():
            if id in by_id:
                by_id[id] = replace(by_id[id], seen_now=True, direction=in_view.direction)
        found = sorted(by_id.values(), key=lambda one: 4 * (one.extent is None) - 2 * one.seen_now - one.score)
        for rank, one in enumerate(found[:answers.CONFIG.pictures * pictures]):
            for picture in self._map.database.pictures(self._map.instances[one.id].views.each, most=1):
                found[rank] = replace(one, picture=picture)
        return found

    def _look_again(self, instances: Sequence[Instance]) -> int:
        """Give each its next second look, and return how many that were. The lock is free meanwhile."""
        model = self._perception.second_look() if instances else None
        for instance in instances if model else ():
            with self._state(writes=False) as instance_map:
                stored = instance.unread
                pictures = instance_map.database.pictures([stored]) if stored else []
            if model and stored and pictures:
                look, = model.embed_pictures([decode_image(pictures[0])])
                with self._state() as instance_map:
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
        self._corrections: tuple[dict[int, Correction], Labeller] = {}, self._map.labeller  # by track id

    @contextmanager
    def _state(self, *, writes: bool = True) -> Iterator[InstanceMap]:
        """Holds the instances still, labelled by the store and the rejections of this moment."""
        recognizer = self._perception.recognizer()
        with self._lock, serial_libraries():
            if self._map_key != self._wanted_map():
                self._map.database.close()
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
