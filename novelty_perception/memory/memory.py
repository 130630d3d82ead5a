"""The memory of one camera, on one map."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from threading import Lock, RLock

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.detection.close_up import CloseUp
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import decode_image
from novelty_perception.memory import answers
from novelty_perception.memory.answers import Instance, Unfamiliar
from novelty_perception.memory.corrections import Followed, corrected, followed_tracks
from novelty_perception.memory.database import Database
from novelty_perception.memory.judging import Judge, Judgement
from novelty_perception.memory.retention import dispensable
from novelty_perception.memory.survey import Survey
from novelty_perception.memory.things import Likeness, Thing, View
from novelty_perception.names import name_key
from novelty_perception.progress import Progress
from novelty_perception.results import Detection, Lesson
from novelty_perception.space.observation import Observation
from novelty_perception.store.rejections import Rejections
from novelty_perception.threads import serial_libraries

FILE_NAME = 'memory/things.sqlite3'  # in a folder of its own, or each write would make the store rescan
LOOKS_PER_FRAME = 4
MOST_UNFAMILIAR = 50
_MOST_VIEWS_TAUGHT = 24
_UPKEEP_SECONDS = 30


class Memory:
    """Show it frames with `observe`, and ask from any thread. Close it, or use it in a `with` block.

    It is kept in the store under the setting `map_id`, and follows a change of that; with none it lasts until closed.
    """

    def __init__(self, perception: Perception) -> None:
        self._perception = perception
        self._likeness = Likeness(perception.kinship())
        self._rejections = Rejections(perception.store.folder, perception.model_id())
        self._judge = Judge(None, {}, self._likeness)
        self._lock, self._observing = RLock(), Lock()
        self._next_upkeep = 0.0
        self._open()

    def __enter__(self) -> 'Memory':
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @serial_libraries()
    def observe(self, observation: Observation, detections: Sequence[Detection] | None = None, *,
                looks: int = LOOKS_PER_FRAME) -> int:
        """Take in a frame, with its `detections` if they are at hand. Returns how many closer looks that took."""
        if detections is None:
            detections = self._perception.detect(observation.image)
        with self._observing:
            with self._state(writes=False) as judgements:
                survey, named = self._survey, {id for id, judgement in judgements.items() if judgement.category}
                plan = survey.plan(observation, detections, self._database.things, named, looks)
            new = [look for look in plan.looks if look.is_new]
            for look in new:  # the slow part, during which questions are answered
                look.close_up = self._perception.look_closer(observation.image, look.target.box)
            with self._state() as judgements:
                if survey is self._survey:  # or else the map changed, or the memory was cleared
                    things, most = self._database.things, self._perception.settings.memory.max_things
                    survey.apply(plan, observation, things, self._database.save, self._may_keep)
                    self._database.delete(dispensable(things, judgements, most))
        self.keep_up()
        return len(new)

    def keep_up(self) -> None:
        """Erase expired pictures, and save when things were last seen. Call it now and then if no frames come."""
        if time.monotonic() >= self._next_upkeep:
            with self._state() as judgements:
                self._next_upkeep = time.monotonic() + _UPKEEP_SECONDS
                for id in self._survey.seen_now().keys() & self._database.things.keys():
                    self._database.save(self._database.things[id])
                self._database.expire_pictures([id for id, judgement in judgements.items() if judgement.category],
                                               time.time() - 3600 * self._perception.settings.memory.picture_hours)

    def where(self, name: str) -> list[Instance]:
        """The confirmed objects of this category, or of this parent's children. Those seen now come first."""
        wanted = self._perception.meant_by(name)
        return [instance for instance in self.instances(wanted) if instance.extent or instance.seen_now]

    def instances(self, categories: Sequence[str] | None = None, *, pictures: bool = True) -> list[Instance]:
        """Those of these exact category names, or of all."""
        with self._state(writes=False) as judgements:
            things = [thing for id, thing in self._database.things.items()
                      if categories is None or judgements[id].category in categories]
            read_pictures = self._database.pictures if pictures else lambda _: []
            found = [answers.instance(group, judgements, self._survey.seen_now(), read_pictures)
                     for group in answers.objects(things, judgements)]
        return sorted(found, key=lambda one: (one.extent is None, not one.seen_now, -one.score))

    def unfamiliar(self) -> list[Unfamiliar]:
        """Recurring things that no category accepts, the most often seen first."""
        with self._state(writes=False) as judgements:
            groups = answers.look_alikes(self._database.things.values(), judgements, self._likeness)
            found = (answers.unfamiliar(group, judgements, self._database.pictures) for group in groups)
            return list(islice(filter(None, found), MOST_UNFAMILIAR))

    def name_object(self, id: int, name: str, *, parent: str | None = None, progress: Progress | None = None,
                    share_threads: bool = False) -> Lesson:
        """Learn `name` from this object's views, or add them to the category if it exists."""
        with self._state(writes=False) as judgements:
            group = self._group_of(id, judgements)
            views = sorted((view for thing in group for view in thing.views), key=lambda view: -view.quality)
            pictures = self._database.pictures(views)[:_MOST_VIEWS_TAUGHT]
        if not pictures:
            raise NoveltyError(ErrorCode.TOO_FEW_IMAGES, f'No picture of object {id} is kept, because they expired or '
                               'may have shown a person; let the camera see it again.')
        lesson = self._perception.learn(name, list(map(decode_image, pictures)), parent=parent, mode='add',
                                        one_thing=True, progress=progress, share_threads=share_threads)
        key = name_key(lesson.category.name)
        self._rejections.withdraw(key, np.array([view.embedding for view in views]), self._likeness.same)
        with self._state():
            for thing in self._still_there(group):
                thing.given_name, thing.denied_names = key, [each for each in thing.denied_names if each != key]
                self._database.save(thing)
        return lesson

    def reject(self, id: int, name: str | None = None) -> str:
        """This object is not `name`, or not what it is called now. Returns that category's name."""
        with self._state() as judgements:
            group = self._group_of(id, judgements)
            category = self._perception.store.get(name).name if name else judgements[id].category
            if category is None:
                raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'Object {id} has no category; say what it is not.')
            key = name_key(category)
            self._rejections.add(key, np.vstack([thing.embeddings() for thing in group]))
            for thing in group:
                thing.given_name = '' if thing.given_name == key else thing.given_name
                thing.denied_names = sorted({*thing.denied_names, key})
                self._database.save(thing)
        return category

    def corrected(self, detections: Sequence[Detection]) -> list[Detection]:
        """A Stream's `detections`, with rejections and the verdicts of closer looks applied. It never waits."""
        followed, judge = self._followed
        current = judge.recognizer is self._perception.recognizer(wait=False) and bool(self._survey.seen_now())
        return corrected(detections, followed, judge, confirming=current)

    def clear(self, *, rejections: bool = False) -> int:
        """Forget all that was seen on this map, and return how many things that was."""
        with self._state():
            if rejections:
                self._rejections.clear()
            ids = list(self._database.things)
            self._database.delete(ids)
            self._survey = Survey(self._likeness)
        return len(ids)

    def problems(self) -> tuple[str, ...]:
        """A sentence for each file that cannot be used."""
        return tuple(filter(None, (self._database.problem, self._rejections.problem)))

    def __len__(self) -> int:
        return len(self._database.things)

    def _map_key(self) -> tuple[str, ...]:
        settings = self._perception.settings
        return settings.map_id, settings.map_frame, self._perception.model_id()

    def _open(self) -> None:
        self._map = self._map_key()
        self._database = Database(self._perception.store.folder / FILE_NAME if self._map[0] else None, self._map)
        self._survey = Survey(self._likeness)
        self._followed: tuple[dict[int, Followed], Judge] = {}, self._judge  # by track id

    @contextmanager
    def _state(self, *, writes: bool = True) -> Iterator[dict[int, Judgement]]:
        """Holds the things still, and gives the present judgement of each."""
        recognizer = self._perception.recognizer()
        with self._lock, serial_libraries():
            if self._map != self._map_key():
                self._database.close()
                self._open()
            rejected = self._rejections.current()
            if recognizer is not self._judge.recognizer or rejected is not self._judge.rejected:
                self._judge = Judge(recognizer, rejected, self._likeness)
            things = self._database.things
            with self._database.transaction(writes=writes):
                yield self._judge.of_things(things)
            self._followed = followed_tracks(self._survey.in_view, things, self._judge), self._judge

    def _may_keep(self, close_up: CloseUp, view: View) -> bool:
        """A person is left out, unless somebody taught a category that this is: a doll, a firefighter."""
        return not close_up.is_person or self._judge.of(Thing((view,))).category is not None

    def _group_of(self, id: int, judgements: dict[int, Judgement]) -> list[Thing]:
        """The records that an answer with this id stood for."""
        things = self._database.things
        if id not in things:
            raise NoveltyError(ErrorCode.UNKNOWN_OBJECT, f'No object {id} is in the memory; ask again for fresh ids.')
        groups = (answers.objects(things.values(), judgements) if judgements[id].category
                  else answers.look_alikes(things.values(), judgements, self._likeness))
        return next((group for group in groups if things[id] in group), [things[id]])

    def _still_there(self, group: Sequence[Thing]) -> list[Thing]:
        return [self._database.things[thing.id] for thing in group if thing.id in self._database.things]
