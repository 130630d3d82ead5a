"""One request to learn, from its checks to the written file."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal, Protocol, get_args

import numpy as np

from novelty_perception.category import Category, DropReason, Example
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.learning import curation, screening
from novelty_perception.learning.examples import (
    ImageSource,
    Picture,
    counter_pictures,
    is_video,
    local_pictures,
    web_pictures,
)
from novelty_perception.learning.labelled_input import with_their_labels
from novelty_perception.learning.learner import Curated, Learner
from novelty_perception.learning.locating import Locator
from novelty_perception.learning.taxonomy_file import default_parents
from novelty_perception.models.contracts import Backend, ImageTextModel
from novelty_perception.names import clean_name, endings, name_key
from novelty_perception.progress import Progress
from novelty_perception.recognition.category_model import CategoryModel
from novelty_perception.recognition.exemplars import joined
from novelty_perception.recognition.language import Language
from novelty_perception.recognition.lineage import check_parent
from novelty_perception.recognition.recognizer import Member, Recognizer
from novelty_perception.recognition.taxonomy import suggest_parent
from novelty_perception.recognition.vocabulary import prompt
from novelty_perception.results import Box, Lesson
from novelty_perception.settings import Settings
from novelty_perception.store import MAX_EXAMPLES, CategoryStore
from novelty_perception.vectors import Vectors, unit
from novelty_perception.views import quantized

Mode = Literal['new', 'add', 'replace']


@dataclass(frozen=True)
class Request:
    name: str
    images: Sequence[ImageSource]
    parent: str | None
    aliases: Sequence[str]
    query: str | None
    mode: Mode
    meaning: int | None
    one_thing: bool  # the images are views of one object, so none is false
    force: bool = False  # the user insists on images that would be refused
    instance: bool = False
    boxes: Sequence[Box | None] = ()  # for the first few images
    counter_examples: Sequence[ImageSource] = ()


class Knowledge(Protocol):
    """What a job needs of the categories that are in use."""

    @property
    def recognizer(self) -> Recognizer: ...

    def member(self, name: str) -> Member: ...


class LearnJob:
    """The constructor checks the request and gathers its pictures, so a bad one fails before the model is loaded."""

    def __init__(self, request: Request, store: CategoryStore, settings: Settings, progress: Progress) -> None:
        self._started = time.perf_counter()
        self._request, self._store, self._settings, self._progress = request, store, settings, progress
        if request.mode not in get_args(Mode):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The mode {request.mode!r} is not new, add or replace.')
        if request.query and len(request.images):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'Give either images or a query for the web, not both.')
        self._old = store.find(request.name)
        self._choosing_again = bool(self._old and self._old.examples and request.meaning and request.mode != 'add'
                                    and not len(request.images) and not request.query)
        if self._old and request.mode == 'new' and not self._choosing_again:
            raise NoveltyError(ErrorCode.CATEGORY_EXISTS,
                               f'The category {self._old.name!r} exists already; add to it or replace it.')
        self._name = self._old.name if self._old else clean_name(request.name)
        self._instance = request.instance or bool(self._old and self._old.instance)
        if self._instance and not (len(request.images) or (request.mode == 'add' and len(request.counter_examples))):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               'An instance is learned from photos of it, not from the web.')
        if self._old and request.mode == 'add' and self._instance != self._old.instance:
            raise NoveltyError(ErrorCode.CATEGORY_EXISTS,
                               f'{self._name!r} is a kind of thing; give the instance a name of its own.')
        self._aliases = self._checked_aliases()
        self._parent = self._chosen_parent()
        self._earlier = self._stored_pictures() if self._old and request.mode == 'add' else []
        self._pictures, self._notes = self._gathered()
        self._counters, skipped = counter_pictures(request.counter_examples, progress)
        self._counters += [picture for picture in self._pictures if picture.is_counter]
        self._pictures, self._notes = [one for one in self._pictures if not one.is_counter], self._notes + skipped

    def finish(self, backend: Backend, knowledge: Knowledge, second_look: Callable[[], ImageTextModel | None],
               threads: int) -> Lesson:
        recognizer, request = knowledge.recognizer, self._request
        members, language = (*recognizer.members, *recognizer.instances), recognizer.language
        learner = Learner(backend, threads, self._progress)
        hints = self._screened(language, second_look(), learner) if language and self._is_from_web else None
        insists = request.force or request.one_thing
        if not insists and not self._instance:
            self._check_folders(learner)
        if self._instance or (backend.boxes_whole_things and self._settings.reject_background and not insists):
            self._locate(learner, members, language)
        is_vouched = (request.one_thing or self._instance or any(map(is_video, request.images))
                      or all(picture.example.box for picture in self._pictures))
        curated = learner.curate(self._pictures, earlier=[each for each in self._earlier if each.jpeg],
                                 meaning=request.meaning, family=self._family(members), hints=hints,
                                 one_thing=is_vouched,
                                 keep_blanks=insists or not self._settings.reject_background)  # a place may be bare
        kept = sum(not picture.example.dropped for picture in curated.pictures)
        if self._old and request.one_thing and not kept:  # saying it twice is no error
            return Lesson(self._old, 0, len(curated.pictures), time.perf_counter() - self._started)
        if kept or not (self._earlier and self._counters):
            self._check_enough(curated, kept)
        if self._earlier and kept and not insists:
            self._check_addition(curated, learner, members, backend)
        pictures = self._earlier + curated.pictures + self._counters
        model = self._model(learner, pictures, knowledge, kept)
        if not (self._parent or self._old or request.parent):
            self._parent = self._likely_parent(model, recognizer)
        category = Category(self._name, self._parent, self._aliases, tuple(picture.example for picture in pictures),
                            backend.model_id, model.to_arrays(), self._instance,
                            self._old.threshold if self._old and self._earlier else Category.threshold)
        self._progress.step('saving', 0, 1)
        self._store.write(category, [picture.jpeg for picture in pictures], replacing=self._old)
        others = [member for member in recognizer.members if member.name != self._name]
        suggestion = None if self._parent or self._instance else suggest_parent(model.embeddings, others,
                                                                                backend.kinship)
        notes = self._notes + self._remarks(curated, suggestion, learner.twins)
        return Lesson(category, kept, len(curated.pictures) - kept, time.perf_counter() - self._started, tuple(notes),
                      curated.meanings, suggestion)

    @property
    def _is_from_web(self) -> bool:
        request = self._request
        return not (len(request.images) or self._choosing_again or (self._earlier and len(request.counter_examples)))

    def _locate(self, learner: Learner, members: Sequence[Member], language: Language | None) -> None:
        names = [self._name, *self._aliases, *([*endings(self._name), self._parent] if self._instance else [])]
        words = language.words_of(list(filter(None, names))) if language else None
        word = language.vocabulary.find(self._name) if language and not self._instance else None
        if language and word is not None and not language.vocabulary.entries[word].is_object:
            return  # a place or a surface is all of its photo
        naming = (lambda rows: language.head_chances(rows) @ words) if language and words is not None else None
        known = next((member.views for member in members if member.name == self._name and self._earlier), None)
        counters = [picture for picture in (*self._earlier, *self._counters) if picture.is_counter and picture.jpeg]
        located = Locator(learner, self._progress, self._instance, naming, known).located(
            self._pictures, counters, self._name)
        if found := sum(bool(new.example.box and old.original)
                        for old, new in zip(self._pictures, located, strict=True)):
            self._notes.append(f'The object was picked out in {found} of the {len(located)} images; `novelty show` '
                               'draws what was learned.')
        self._pictures = located

    def _model(self, learner: Learner, pictures: Sequence[Picture], knowledge: Knowledge, kept: int) -> CategoryModel:
        """Where earlier pictures are missing, what they gave is kept and extended."""
        if _have_pixels(self._earlier):
            return learner.fit(pictures, self._instance)
        old, new = knowledge.member(self._name), pictures[len(self._earlier):]
        model = CategoryModel(old.codebook, old.child.embeddings, old.views, old.counters)
        return (model.extended(learner.fit(new, self._instance)) if kept
                else replace(model, counters=joined(old.counters, learner.counters(new))))

    def _likely_parent(self, model: CategoryModel, recognizer: Recognizer) -> str | None:
        """An instance's is its category: the one in its name, or else what it looks like."""
        language = recognizer.language
        if model.views and not (language and language.vocabulary.find(self._name) is not None):
            learned = (one.name for one in map(self._store.find, endings(self._name)) if one and not one.instance)
            nouns = (noun for noun in endings(self._name) if language and language.vocabulary.find(noun) is not None)
            return next(learned, None) or next(nouns, None) or recognizer.kind_of(
                model.views.as_views(quantized(model.codebook.words)))
        return language.parent(self._name, model.embeddings) if language and not self._settings.taxonomy else None

    def _check_folders(self, learner: Learner) -> None:
        """Refuse a folder whose subfolders hold different kinds of thing."""
        folders = [str(picture.folder) for picture in self._pictures if picture.folder]
        if len(set(folders)) > 1 and curation.differ_by_group(
                learner.embeddings([picture for picture in self._pictures if picture.folder]), np.array(folders)):
            raise _refusal(f'The folders {", ".join(sorted(set(folders))[:3])} show different kinds of thing',
                           'learn each under its own name with --dataset')

    def _checked_aliases(self) -> tuple[str, ...]:
        by_key = {name_key(alias): clean_name(alias)
                  for alias in (*self._request.aliases, *(self._old.aliases if self._old else ()))}
        by_key.pop(name_key(self._name), None)
        for alias in by_key.values():
            holder = self._store.find(alias)
            if holder and holder.name != self._name:
                raise NoveltyError(ErrorCode.CATEGORY_EXISTS, f'{alias!r} already names {holder.name!r}.')
        return tuple(by_key[key] for key in sorted(by_key))

    def _chosen_parent(self) -> str | None:
        if self._request.parent:
            parent: str | None = clean_name(self._request.parent)
        elif self._old:
            parent = self._old.parent
        else:
            parent = default_parents(self._settings.taxonomy).get(name_key(self._name))
        return check_parent(self._name, parent, self._store.snapshot().by_key)

    def _stored_pictures(self) -> list[Picture]:
        assert self._old is not None
        pictures = list(map(Picture, self._old.examples, self._store.pictures(self._name)))
        # A starter category lists no examples, but what it was learned from must count in every later addition.
        unlisted = [Picture(Example('not included', 'file'), b'')] * len(self._old.arrays.get('embeddings', ()))
        # An example with a digest stays even if it is of no use here, since another robot holds its picture.
        return [one for one in pictures if one.jpeg or one.example.digest or not one.example.dropped] or unlisted

    def _gathered(self) -> tuple[list[Picture], list[str]]:
        if self._choosing_again:
            stored = self._stored_pictures()
            if not _have_pixels(stored):
                raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                                   f'{self._name!r} came without its pictures, so no other meaning can be chosen.')
            return stored, []
        if len(self._request.images):
            images, boxes, remarks = with_their_labels((self._name, *self._aliases), self._request.images,
                                                       self._request.boxes, insists=self._request.force)
            pictures, notes = local_pictures(images, self._progress, boxes, keep_scene=self._instance)
            notes = remarks + notes
        elif len(self._request.boxes):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'A box needs the photo that it lies in.')
        elif not self._is_from_web:
            pictures, notes = [], []
        else:
            query = self._request.query or self._request.name.replace('_', ' ')
            pictures, notes = web_pictures(query, self._settings.web, self._progress)
        if len(self._earlier) + len(pictures) > MAX_EXAMPLES:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               f'{self._name!r} would pass the limit of {MAX_EXAMPLES} examples; replace it instead.')
        return pictures, notes

    def _screened(self, language: Language, model: ImageTextModel | None, learner: Learner) -> screening.Hints | None:
        """Discards adult images, so that not even the store's list of dropped ones holds them."""
        if not self._pictures:
            return None
        if model is None:
            self._notes.append('SigLIP 2 is not in use, so adult images were not screened out.')
            chances = language.head_chances(learner.embeddings(self._pictures))
        else:
            looks = []
            for done, picture in enumerate(self._pictures):
                self._progress.step('describing', done, len(self._pictures))
                looks.append(model.embed_pictures([picture.pixels])[0])
            phrases = model.embed_texts([f'a photo of {phrase}.' for phrase in screening.ADULT_PHRASES])
            adult = screening.are_adult(language, np.array(looks), phrases)
            if adult.any():
                self._notes.append(f'{_share(int(adult.sum()), len(adult))} likely to be adult content, and not kept.')
            self._pictures = list(compress(self._pictures, ~adult))
            text = model.embed_texts([prompt(self._name)]) if language.vocabulary.find(self._name) is None else None
            chances = language.second_look_chances(np.array(looks), text)[~adult]
        return screening.hints(language, chances, (self._name, *self._aliases), self._parent)

    def _family(self, members: Sequence[Member]) -> Vectors | None:
        """What the right meaning should resemble: the category itself when adding, else the parent's children."""
        if self._earlier:
            kin = [member for member in members if member.name == self._name]
        else:
            kin = [member for member in members if member.name != self._name
                   and self._parent and member.child.parent == name_key(self._parent)]
        return unit(np.mean([member.child.mean for member in kin], axis=0)) if kin else None

    def _check_enough(self, curated: Curated, kept: int) -> None:
        total, needed = len(curated.pictures), self._settings.web.min_images
        if self._is_from_web:
            good = kept if curated.meanings else 0
            if good < needed:
                raise NoveltyError(
                    ErrorCode.TOO_FEW_IMAGES,
                    f'Only {good} of the {total} images found for {self._name!r} show one kind of thing, and {needed} '
                    'are needed; try a more exact query, or give photos.')
        blank = sum(picture.example.dropped == DropReason.BLANK for picture in curated.pictures)
        if blank > kept and len(self._request.images):  # the few that passed are likely the same wall
            raise _refusal(f'{_share(blank, total)} blank, with no object to be seen', 'give photos of the object')
        if not kept and any(picture.example.dropped == DropReason.NOT_SHOWN for picture in curated.pictures):
            raise NoveltyError(ErrorCode.TOO_FEW_IMAGES,
                               f'{self._name!r} was not found in any of the images, so nothing '
                               'was learned; point at it with --box X0,Y0,X1,Y1.')
        if not kept:
            raise NoveltyError(ErrorCode.TOO_FEW_IMAGES,
                               f'Every image is one that {self._name!r} has already, so nothing was learned.')

    def _check_addition(self, curated: Curated, learner: Learner, members: Sequence[Member], backend: Backend) -> None:
        """Refuse images of which most are unlike the category that they are added to."""
        mean = self._family(members)
        if mean is None:  # the category is not in use, so there is nothing to compare with
            return
        added = [picture for picture in curated.pictures if not picture.example.dropped]
        unlike = curation.unlike(learner.embeddings(added), mean, backend.background.embeddings, backend.kinship)
        if len(added) >= curation.FEWEST_TO_REFUSE and unlike.mean() > 0.5:
            raise _refusal(f'{_share(int(unlike.sum()), len(added))} no more like {self._name!r} than random '
                           'pictures are', 'learn them under a name of their own')
        if unlike.any():
            labels = ', '.join(picture.example.label for picture in compress(added, unlike))
            self._notes.append(f'Added, though unlike {self._name!r}: {labels}. `novelty undo` takes this back.')

    def _remarks(self, curated: Curated, suggestion: str | None, twins: int) -> list[str]:
        remarks = []
        if twins:
            remarks.append(f'Another thing in the images cannot be told from {self._name!r}, so both will be answers.')
        if not curated.meanings:
            remarks.append(f'The images of {self._name!r} have little in common; all were kept, but check them.')
        if len(curated.meanings) > 1:
            sizes = ' and '.join(map(str, curated.meanings))
            remarks.append(f'The images show {len(curated.meanings)} different things ({sizes} images), and meaning '
                           f'{curated.meaning} was kept; `novelty show` has them all, and learning again with another '
                           'meaning switches.')
        if suggestion:
            remarks.append(f'{self._name!r} has no parent, so nothing will be Unknown beside it; it looks like a kind '
                           f'of {suggestion!r}.')
        return remarks


def _share(count: int, total: int) -> str:
    return 'The image is' if total == 1 else f'{count} of the {total} images are'


def _refusal(reason: str, cure: str) -> NoveltyError:
    return NoveltyError(ErrorCode.TOO_FEW_IMAGES, f'{reason}, so nothing was learned; {cure}, or insist with --force.')


def _have_pixels(pictures: Sequence[Picture]) -> bool:
    return all(picture.jpeg for picture in pictures)
