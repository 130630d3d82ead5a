"""The library: one object that learns, judges and finds. The CLI and the node are thin skins over it."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from novelty_perception.boxes import Boxes
from novelty_perception.catalog import Catalog, Knowledge
from novelty_perception.category import Category
from novelty_perception.detection import crops, suppression
from novelty_perception.detection.detector import PRESET_PATCHES, Detector, Effort, checked_proposals
from novelty_perception.detection.masks import with_masks
from novelty_perception.detection.reader import Reader
from novelty_perception.detection.vote_map import painted
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.learning.examples import ImageSource
from novelty_perception.learning.job import LearnJob, Mode, Request
from novelty_perception.learning.taxonomy_file import default_parents
from novelty_perception.learning.validation import check_category, malformed
from novelty_perception.media.pixels import checked_image
from novelty_perception.models.contracts import PHOTO_PATCHES, STARTER_SET, Backend, ImageTextModel, Towers
from novelty_perception.models.loading import load_backend, load_segmenter
from novelty_perception.models.second_look_loader import SecondLookLoader
from novelty_perception.names import clean_name
from novelty_perception.progress import Progress
from novelty_perception.recognition.decision import DecisionModel
from novelty_perception.recognition.language import Language, Name
from novelty_perception.recognition.lineage import check_parent, is_under
from novelty_perception.recognition.questions import Interpreter, Question
from novelty_perception.recognition.recognizer import Recognizer
from novelty_perception.recognition.taxonomy import propose_parents
from novelty_perception.results import (
    Box,
    Classification,
    Detection,
    Examined,
    Identification,
    Lesson,
    Verdict,
    boxes_of,
)
from novelty_perception.settings import SPECS, Settings
from novelty_perception.space.upright import turned_boxes
from novelty_perception.store import CategoryStore, default_store_folder
from novelty_perception.threads import ThreadBudget, serial_libraries
from novelty_perception.views import View

Image = NDArray[np.uint8]


class Perception:
    """Images are uint8 BGR arrays (height, width, 3). Failures raise NoveltyError. Any thread may call any method."""

    def __init__(self, settings: Settings | None = None, progress: Progress | None = None, *,
                 backend: Backend | None = None, decision: DecisionModel | None = None,
                 towers: Towers | None = None) -> None:
        """`progress` hears of the model's download and of what is rebuilt for it. The rest replace shipped models."""
        self.settings = settings or Settings()
        self.store = CategoryStore(Path(self.settings.store or default_store_folder()).expanduser(), check_category)
        if not self.settings.store:
            self.store.seed(STARTER_SET)
        self.progress = progress or Progress()
        self._given_backend, self._decision = backend, decision
        self.second_looks = SecondLookLoader(self.settings, self.progress, towers)
        self._sought: tuple[object, tuple[Name, ...], tuple[str, ...]] = None, (), ()
        self._budget = ThreadBudget()
        self._loading = Lock()
        self._inference = Lock()
        self._loaded: tuple[Backend, Catalog] | None = None

    @serial_libraries()
    def load(self) -> None:
        """Fetch and start the model and fit the SVMs now, instead of at the first image."""
        default_parents(self.settings.taxonomy)
        if self.store.folder.exists() and not self.store.folder.is_dir():
            raise NoveltyError(ErrorCode.STORE_FAILED, f'The store {self.store.folder} is a file, not a folder.')
        self._read_photo(np.zeros((28, 28, 3), np.uint8))
        self._knowledge()

    def configure(self, settings: Settings) -> None:
        """Change any settings that are not read-only. They hold from the next call."""
        for key, spec in SPECS.items():
            if spec.read_only and settings.get(key) != self.settings.get(key):
                raise NoveltyError(ErrorCode.INVALID_SETTING, f'The setting {key} cannot change while running.')
        if settings.taxonomy != self.settings.taxonomy:
            default_parents(settings.taxonomy)
        self.settings = settings

    @serial_libraries()
    def learn(self, name: str, images: Sequence[ImageSource] = (), *, parent: str | None = None,
              aliases: Sequence[str] = (), query: str | None = None, mode: Mode = 'new', meaning: int | None = None,
              one_thing: bool = False, force: bool = False, progress: Progress | None = None,
              instance: bool = False, boxes: Sequence[Box | None] = (), counter_examples: Sequence[ImageSource] = (),
              share_threads: bool = False) -> Lesson:
        """Learn from files, folders, videos and arrays, or from the web if there are none. No other category changes.

        `instance` teaches this very object. `boxes` are its pixels in the first few images, and it is sought in the
        rest. `counter_examples` do not show it.

        Where the images show several things, `meaning` picks one, from 1; with no images it chooses again among
        those stored. `one_thing` vouches for every image, so none is dropped as false. `force` learns from images
        that would be refused as blank or as unlike the category. With `share_threads` all work runs on the caller's
        thread, and frames use one thread fewer.
        """
        aliases = [aliases] if isinstance(aliases, str) else aliases
        request = Request(name, _several(images), parent, aliases, query, mode, meaning, one_thing, force, instance,
                          boxes, _several(counter_examples))
        job = LearnJob(request, self.store, self.settings, progress or Progress())
        with self._budget.borrowed() if share_threads else nullcontext():
            threads = 1 if share_threads else self._threads()
            lesson = job.finish(self.backend(), self._knowledge(threads), lambda: self._towers(threads), threads)
            if share_threads:  # or else the next frame would wait for the SVMs
                self._knowledge(threads)
        twins = self._knowledge().recognizer.twins(lesson.category.name) if lesson.category.instance else ()
        return replace(lesson, notes=(*lesson.notes, _twins_sentence(lesson.category.name, twins))) if twins else lesson

    @serial_libraries()
    def classify(self, image: Image) -> Classification:
        """One verdict for the whole image."""
        photo = self._looked_at(checked_image(image))
        return self._knowledge().recognizer.classify(photo)

    @serial_libraries()
    def identify(self, name: str, image: Image) -> Identification:
        """"Is this A?", by A's own codebook and words, so it does not depend on what else is known."""
        image, category = checked_image(image), self.store.get(name)
        views, knowledge = [self._looked_at(image)], self._knowledge()
        if any(example.box for example in category.examples):  # it was taught as one thing in a scene
            found = self.detector().candidates(image, 'glance', Progress())
            views += [view for view in found.views if suppression.is_whole(view)]
        score = max(knowledge.recognizer.identity_score(knowledge.member(category.name), view) for view in views)
        return Identification(category.name, score >= 0.5, score)

    @serial_libraries()
    def vote_map(self, name: str, image: Image) -> NDArray[np.float32]:
        """How strongly the category's codebook accepts each place, (height, width) from 0 to 1."""
        image, category = checked_image(image), self.store.get(name)
        codebook = self._knowledge().member(category.name).codebook
        with self._reader().read(image, PRESET_PATCHES[self.settings.preset]) as reading:
            return painted(codebook.votes(reading.features.descriptors), reading.features.centres, *image.shape[:2])

    @serial_libraries()
    def detect(self, image: Image, *, proposals: Sequence[Box] | None = None, candidates: bool = False,
               effort: Effort = 'glance', turns: int = 0, number: int | None = None, masks: bool = False,
               progress: Progress | None = None) -> list[Detection]:
        """The objects in a frame, best first; or with `proposals`, a verdict for each of those boxes, in order.

        `candidates` adds boxes below the threshold, once for each plausible category. An `effort` of 'tiles' also
        looks closer where small things may be, and 'careful' spends a second or so on the best answer. `turns` is how
        many quarter turns anticlockwise make the frame upright, unless the setting `camera_rotation` says. With its
        `number` in a camera's frames, a glance takes one of the closer looks of 'tiles', so that they are spread out.
        `masks` gives each object its `mask`, and adds the things that only a mask brings out, as Background.
        """
        detector = replace(self.detector(effort), number=number)
        return self._detect(image, detector, effort, turns, progress, proposals, candidates, masks)

    @serial_libraries()
    def examine(self, image: Image, *, effort: Effort = 'glance', turns: int = 0, number: int | None = None,
                objects: bool = True, progress: Progress | None = None) -> Examined:
        """Every box that may be a thing; and from the same passes the `objects` that `detect` gives, if wanted."""
        upright, detector = self.upright(image, turns), replace(self.detector(effort), number=number)
        found = detector.candidates(upright, effort, progress or Progress())
        return Examined(*(_turned_back(each, upright, self.turns(turns)) for each in (
            suppression.select(found, detector.recognizer) if objects else [], suppression.possible_things(found))))

    @serial_libraries()
    def where(self, phrase: str, image: Image, *, effort: Effort = 'tiles', turns: int = 0, masks: bool = False,
              progress: Progress | None = None) -> list[Detection]:
        """The Known objects that answer a phrase, best first."""
        question = self.answerable(phrase)
        answers = [found for found in self._detect(image, self.detector(effort, question), effort, turns, progress)
                   if found.verdict == Verdict.KNOWN and found.category in question.wanted
                   and found.view and question.fits(found.view)]
        return self._with_masks(image, answers) if masks else answers

    @serial_libraries()
    def question(self, phrase: str) -> Question:
        """How a phrase is understood: a category, a parent, any other noun, or a description of one of these."""
        question = self._interpreter().understand(phrase)
        category = self.store.find(question.subject)
        if not (category and category.instance):
            return question
        twins = self.recognizer(wait=False).twins(category.name)
        note = f'{question.note} {_twins_sentence(category.name, twins) if twins else ""}'.strip()
        return replace(question, categories=(category.name, *twins), note=note, is_particular=True)

    @serial_libraries()
    def answerable(self, phrase: str) -> Question:
        """The same, but raises UNKNOWN_CATEGORY if nothing could answer it without a lesson."""
        question = self.question(phrase)
        if len(question.wanted) <= 1 and not question.name:  # "not found" would be a lie about an unusable category
            self._knowledge().member(self.store.get((*question.categories, question.subject)[0]).name)
        return question

    @serial_libraries()
    def read_window(self, image: Image, window: Boxes, boxes: Boxes, turns: int = 0) -> list[crops.Crop]:
        """A closer look at the `boxes` (k, 4) that lie in a `window` (1, 4) of a frame, both in pixels."""
        window, boxes = (turned_boxes(each, image.shape, self.turns(turns)) for each in (window, boxes))
        return crops.read_window(self._reader(), self._towers(), self.upright(image, turns), window, boxes)

    @serial_libraries()
    def read_picture(self, picture: Image) -> View:
        """The view of the thing in a picture that a crop kept."""
        return crops.read_picture(self._reader(), picture)

    def upright(self, frame: Image, turns: int = 0) -> Image:
        """A camera's frame as the models should see it. `turns` is as in `detect`."""
        return _turned(checked_image(frame), self.turns(turns))

    def turns(self, by_pose: int) -> int:
        """The quarter turns that make a frame upright: by the setting `camera_rotation`, or else `by_pose`."""
        degrees = self.settings.camera_rotation
        return by_pose if degrees == 'auto' else -int(degrees) // 90

    def detector(self, effort: Effort = 'glance', question: Question | None = None) -> Detector:
        """The detector for the store and the settings of this moment. A `question` gets its closer looks."""
        if effort not in get_args(Effort):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The effort {effort!r} is not glance, tiles or careful.')
        looks = effort == 'careful' or (question and (effort == 'tiles' or question.description is not None))
        has_categories = question or self._knowledge(wait=False).recognizer.categories
        second_look = self.second_look() if looks and has_categories else None
        recognizer = self._knowledge(wait=False).recognizer
        recognizer = recognizer.asking([question.name] if question.name else []) if question else recognizer
        return Detector(self._reader(), recognizer, self.settings, second_look, question.wanted if question else None)

    @serial_libraries()
    def second_look(self) -> ImageTextModel | None:
        """SigLIP 2, once it has read the categories' examples. If there is none, `language_problems` may say why."""
        if model := self._towers():
            self._knowledge(wait=False)
            self._parts()[1].read_examples(model, self._threads())
        return model

    @serial_libraries()
    def recognizer(self, *, wait: bool = True) -> Recognizer:
        """The usable categories. Without `wait`, the old ones while a lesson fits SVMs."""
        return self._knowledge(wait=wait).recognizer

    def backend(self) -> Backend:
        """The feature model, which is loaded if need be."""
        return self._parts()[0]

    @serial_libraries()
    def revision(self) -> object:
        """Something that differs after any change, to the store or the settings, that may alter a verdict."""
        return self._knowledge(wait=False)

    def knows(self, name: str) -> bool:
        """Whether this is a category or an alias, or the parent of more than instances."""
        return bool(self.store.find(name)) or not all(category.instance for category in self._under(name))

    def categories(self) -> tuple[Category, ...]:
        return self.store.snapshot().categories

    def problems(self) -> tuple[str, ...]:
        """A sentence for each stored file that is not in use. Those for another model show once it is loaded."""
        skipped = self._loaded[1].skipped() if self._loaded else tuple(malformed(self.categories()))
        return self.store.snapshot().problems + skipped

    def language_problems(self) -> tuple[str, ...]:
        """A sentence for each thing that the settings `language` and `names` ask for, and do not get."""
        return tuple(filter(None, (self.second_looks.problem, *self._sought[2])))

    def move(self, name: str, parent: str | None) -> Category:
        """Give a category another parent, or none. `undo` takes it back."""
        old = self.store.get(name)
        parent = check_parent(old.name, None if parent is None else clean_name(parent), self.store.snapshot().by_key)
        return self._changed(old, replace(old, parent=parent)) if parent != old.parent else old

    def set_threshold(self, name: str, score: float) -> Category:
        """What has this `score` today will just be Known, and so have 0.5. `undo` takes it back."""
        old = self.store.get(name)
        if not 0 < score < 1:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'A threshold lies between 0 and 1, and {score} does not.')
        threshold = round(float(np.clip(expit(logit(old.threshold) + logit(score)), 1e-4, 1 - 1e-4)), 4)
        return self._changed(old, replace(old, threshold=threshold)) if threshold != old.threshold else old

    @serial_libraries()
    def propose_taxonomy(self, groups: int | None = None) -> dict[str, str | None]:
        """A parent for each category, from how they look, in `groups` families if given. Nothing is moved."""
        if groups is not None and groups < 1:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The number of groups must be 1 or more, not {groups}.')
        members = self._knowledge().recognizer.members
        return propose_parents(members, self.backend().kinship, groups) if members else {}

    def forget(self, name: str) -> None:
        self.store.forget(name)

    def undo(self) -> str:
        """Take back the last replace, move or forget, and return the category's name."""
        return self.store.undo()

    def import_starter(self) -> tuple[str, ...]:
        """Add those starter categories whose names are free, and return their names."""
        return self.store.import_file(STARTER_SET, skip_existing=True)

    def _detect(self, image: Image, detector: Detector, effort: Effort, turns: int, progress: Progress | None,
                proposals: Sequence[Box] | None = None, candidates: bool = False,
                masks: bool = False) -> list[Detection]:
        image, turns = checked_image(image), self.turns(turns)
        upright, others = _turned(image, turns), None
        if proposals is None:
            examined = detector.candidates(upright, effort, progress or Progress())
            found = suppression.select(examined, detector.recognizer, candidates=candidates)
            others = turned_boxes(examined.boxes, upright.shape, -turns), examined.objectness
        else:
            boxes = turned_boxes(checked_proposals(proposals), image.shape, turns)
            found = detector.classify_boxes(upright, boxes) if len(boxes) else []
        found = _turned_back(found, upright, turns)
        if not masks:
            return found
        listed = [one for one in found if one.category and one.verdict != Verdict.KNOWN]  # candidates get none
        return self._with_masks(image, found[:len(found) - len(listed)], others) + listed

    def _with_masks(self, image: Image, found: Sequence[Detection],
                    candidates: tuple[Boxes, NDArray[np.float32]] | None = None) -> list[Detection]:
        segmenter = load_segmenter(self.settings, self.progress)
        with self._inference:
            return with_masks(lambda window: segmenter(window, self._threads()), image, found, candidates)

    def _changed(self, old: Category, new: Category) -> Category:
        self.store.write(new, self.store.pictures(old.name), replacing=old)
        return new

    def _under(self, name: str) -> list[Category]:
        """The category of this name or alias, and all that are kinds of it or of this parent."""
        snapshot = self.store.snapshot()
        return [category for category in snapshot.categories if is_under(category, name, snapshot.by_key)]

    def _interpreter(self) -> Interpreter:
        language = self._parts()[1].language
        return Interpreter(lambda name: [category.name for category in self._under(name)], self.knows,
                           lambda: dict.fromkeys(
            name for one in self.categories() for name in (one.name, *one.aliases, one.parent) if name),
            language.vocabulary if language else None, self._towers)

    def _names(self) -> tuple[Name, ...]:
        """The setting `names`, understood. It is the same object until something that it rests on changes."""
        if not self.settings.names:
            self._sought = None, (), ()
        elif (key := (self.settings.names, self.second_looks.is_loaded, self.store.snapshot())) != self._sought[0]:
            self._sought = key, *self._interpreter().names(self.settings.names)
        return self._sought[1]

    def _threads(self) -> int:
        return self._budget.left_of(self.settings.threads)

    def _reader(self) -> Reader:
        return Reader(self.backend(), self._threads(), self._inference)

    def _read_photo(self, image: Image) -> View:
        with self._reader().read(image, PHOTO_PATCHES) as reading:
            return reading.as_photo()

    def _looked_at(self, image: Image) -> View:
        """The view of a whole photo, with its second look if there is a use for one."""
        photo, model = self._read_photo(image), self.second_look() if self._knowledge().recognizer.categories else None
        return replace(photo, second_look=model.embed_pictures([image])[0]) if model else photo

    def _towers(self, threads: int | None = None) -> ImageTextModel | None:
        return self.second_looks.get(threads or self._threads(), self._inference) if self._parts()[1].language else None

    def _knowledge(self, threads: int | None = None, *, wait: bool = True) -> Knowledge:
        # Only a background lesson's refit is worth going on without: a forgotten category must be gone at once.
        wait = wait or not self._budget.is_borrowed
        return self._parts()[1].current(self.settings, self._names(), threads or self._threads(), wait=wait)

    def _parts(self) -> tuple[Backend, Catalog]:
        with self._loading:
            if self._loaded is None:
                backend = self._given_backend or load_backend(self.settings, self.progress)
                decision = self._decision or DecisionModel.load(DecisionModel.path(backend.model_id))
                language = None if self.settings.language == 'off' else Language.load(backend.model_id)
                self._loaded = backend, Catalog(self.store, backend, decision, language, self.progress)
            return self._loaded


def _several(images: Sequence[ImageSource] | ImageSource) -> Sequence[ImageSource]:
    is_one = isinstance(images, str | Path) or (isinstance(images, np.ndarray) and images.ndim < 4)
    return [images] if is_one else images  # type: ignore[list-item, return-value]


def _twins_sentence(name: str, twins: Sequence[str]) -> str:
    return f'{name!r} cannot be told from {" or ".join(map(repr, twins))}, so each is an answer for the other.'


def _turned_back(found: Sequence[Detection], upright: Image, turns: int) -> list[Detection]:
    """With their boxes in the frame from which `upright` was made."""
    boxes = turned_boxes(boxes_of(found), upright.shape, -turns)
    return [replace(one, box=tuple(box)) for one, box in zip(found, boxes.tolist(), strict=True)]


def _turned(image: Image, turns: int) -> Image:
    return np.ascontiguousarray(np.rot90(image, turns)) if turns % 4 else image
