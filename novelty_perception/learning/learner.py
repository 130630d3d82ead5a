"""Fits a category's model to its pictures. The result depends only on them and the shipped background."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import WHOLE_IMAGE
from novelty_perception.category import DropReason
from novelty_perception.detection.reader import Reader
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.learning import curation, instance_views
from novelty_perception.learning.codebook_fitting import Sample, fit_codebook
from novelty_perception.learning.examples import Picture
from novelty_perception.learning.screening import Hints
from novelty_perception.models.contracts import PHOTO_PATCHES, Backend
from novelty_perception.progress import Progress
from novelty_perception.recognition.category_model import CategoryModel
from novelty_perception.recognition.exemplars import Exemplars, joined
from novelty_perception.vectors import Vectors, unit

_ENOUGH_VIEWS = 4


@dataclass(frozen=True)
class Curated:
    pictures: list[Picture]  # each marked as kept or dropped
    meanings: tuple[int, ...]  # how many images each meaning has, largest first; empty if they share nothing
    meaning: int  # the one that was kept, from 1


class Learner:
    """Curates and fits one set of pictures. Their features are cached, so the model runs once for each."""

    def __init__(self, backend: Backend, threads: int, progress: Progress) -> None:
        self._backend, self._threads, self._progress = backend, threads, progress
        self.reader = Reader(backend, threads, nullcontext())
        self.twins = 0  # how many other things in an instance's pictures look just like it
        self._read: dict[object, tuple[Sample, Vectors]] = {}

    def curate(self, pictures: Sequence[Picture], *, earlier: Sequence[Picture] = (), meaning: int | None = None,
               family: Vectors | None = None, hints: Hints | None = None, one_thing: bool = False,
               keep_blanks: bool = False) -> Curated:
        """Drop repeats, blanks and false images, and keep one meaning.

        That is `meaning` if given; else the one most like `family`, a unit embedding; else the one that `hints`
        prefer; else the largest. With `one_thing` no image is false.
        """
        repeated = curation.repeats([picture.subject for picture in (*earlier, *pictures)])[len(earlier):]
        reasons: list[str | None] = [
            DropReason.NOT_SHOWN if picture.example.dropped == DropReason.NOT_SHOWN
            else DropReason.BLANK if not (keep_blanks or picture.example.box) and curation.is_blank(picture.pixels)
            else DropReason.REPEAT if repeat else None for picture, repeat in zip(pictures, repeated, strict=True)]
        fresh = [index for index, reason in enumerate(reasons) if reason is None]
        judged = not one_thing and len(fresh) >= curation.FEWEST_TO_JUDGE
        embeddings = self.embeddings([pictures[index] for index in fresh if judged])
        groups = curation.meanings(embeddings, self._backend.kinship) if judged else [np.arange(len(fresh))]
        if meaning is None:
            meaning = 1
            if family is not None and len(groups) > 1:
                meaning += int(np.argmax([unit(embeddings[group].mean(axis=0)) @ family for group in groups]))
            elif hints and len(groups) > 1:  # to one decimal, so that the larger wins where words cannot tell
                meaning += int(np.argmax([hints.preference[fresh][group].mean().round(1) for group in groups]))
        elif not 1 <= meaning <= max(1, len(groups)):
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                               f'There is no meaning {meaning}: the images show {max(1, len(groups))}.')
        if hints and groups and hints.fits[fresh][chosen := groups[meaning - 1]].mean() > 0.5:
            groups[meaning - 1] = chosen[~hints.is_refuted[fresh][chosen]]
        number_of = {fresh[member]: number for number, group in enumerate(groups, 1) for member in group}
        for index in fresh if groups else ():
            if number_of.get(index) != meaning:
                reasons[index] = (f'{DropReason.OTHER_MEANING} {number_of[index]}' if index in number_of
                                  else DropReason.OUTLIER)
        return Curated(list(map(Picture.dropped, pictures, reasons)), tuple(map(len, groups)), meaning)

    def embeddings(self, pictures: Sequence[Picture]) -> Vectors:
        """(pictures, D), unit length."""
        return np.array([embedding for _, embedding in self._describe(pictures)])

    def fit(self, pictures: Sequence[Picture], instance: bool = False) -> CategoryModel:
        """The model of those pictures that are marked as kept, with those that are counter-examples."""
        kept = [picture for picture in pictures if picture.jpeg and not picture.example.dropped]
        views, counters = None, self.counters(pictures)
        if instance and kept:
            seen = []
            for done, picture in enumerate(kept):
                self._progress.step('describing', done, len(kept))
                seen.append(instance_views.read_example(self.reader, picture.pixels,
                                                        picture.example.box or (0, 0, 1, 1)))
            samples = [sample for one in seen for sample in one.samples]
            embeddings = np.array([one.views[0].embedding for one in seen])
            views = Exemplars.of([view for one in seen for view in one.views])
            if counters := joined(counters, *(Exemplars.of(one.others) for one in seen if one.others)):
                twins = instance_views.are_twins(counters, views)
                counters, self.twins = joined(counters[~twins]), int(twins.sum())
        else:
            samples, embeddings = [sample for sample, _ in self._describe(kept)], self.embeddings(kept)
            if len(kept) < _ENOUGH_VIEWS:  # the radius needs something to hold out
                samples += [self._look(view)[0] for picture in kept for view in _other_views(picture.subject)]
        samples = [sample for sample in samples if len(sample.descriptors)]
        if len(samples) < 2:
            raise NoveltyError(ErrorCode.TOO_FEW_IMAGES, 'There is no image with anything on it to learn from.')
        self._progress.step('fitting', 0, 1)
        codebook = fit_codebook(samples, self._backend.background.descriptors, self._backend.codebook_sizes)
        self._progress.step('fitting', 1, 1)
        return CategoryModel(codebook, embeddings, views, counters)

    def counters(self, pictures: Sequence[Picture]) -> Exemplars | None:
        """Of those pictures that are counter-examples."""
        return joined(*(Exemplars.of(instance_views.read_counter_example(self.reader, picture.pixels))
                        for picture in pictures if picture.is_counter and picture.jpeg))

    def _describe(self, pictures: Sequence[Picture]) -> list[tuple[Sample, Vectors]]:
        unread = [picture for picture in pictures if _key(picture) not in self._read]
        for done, picture in enumerate(unread, 1):
            self._read[_key(picture)] = self._look(picture.subject)
            self._progress.step('describing', done, len(unread))
        return [self._read[_key(picture)] for picture in pictures]

    def _look(self, image: NDArray[np.uint8]) -> tuple[Sample, Vectors]:
        features = self._backend.describe(image, PHOTO_PATCHES, self._threads)
        whole = features.regions(WHOLE_IMAGE)
        return Sample(features.descriptors, whole.weights[0]), whole.embeddings[0]


def _key(picture: Picture) -> object:
    return picture.jpeg, picture.example.box


def _other_views(image: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
    """The image mirrored, cropped to its middle, and at a quarter of its resolution."""
    height, width = image.shape[:2]
    views = image[:, ::-1], image[height // 6:height - height // 6, width // 6:width - width // 6], image[::4, ::4]
    return [np.ascontiguousarray(view) for view in views]
