"""Narrows a lesson's photos down to the object, where they show more than it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from novelty_perception.boxes import Boxes, areas
from novelty_perception.category import DropReason
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.learning.examples import Picture
from novelty_perception.learning.learner import Learner
from novelty_perception.learning.subjects import SubjectFinder
from novelty_perception.progress import Progress
from novelty_perception.recognition.exemplars import Exemplars
from novelty_perception.vectors import Scores, Vectors, spread_evenly


@dataclass(frozen=True)
class LocatingConfig:
    sampled: int = 3  # photos that say whether they are all close-ups
    close_up: float = 0.3  # share of a photo that its main thing's box fills, from which it is learned whole


CONFIG = LocatingConfig()


@dataclass(frozen=True)
class Locator:
    learner: Learner
    progress: Progress
    instance: bool
    naming: Callable[[Vectors], Scores] | None  # as in SubjectFinder
    known: Exemplars | None  # earlier views of this very object

    def located(self, pictures: Sequence[Picture], counters: Sequence[Picture], name: str) -> list[Picture]:
        """Each picture with its box, or marked as not showing the object. Raises TOO_FEW_IMAGES if ambiguous."""
        whole = [picture for picture in pictures if picture.original]
        if not whole:
            return list(pictures)
        finder = SubjectFinder(self.learner.reader, self.naming, by_colour=self.instance)
        finder.exclude(picture.pixels for picture in counters if picture.jpeg)
        things = cache(lambda picture: finder.things(picture.pixels, picture.example.box))
        sample = [whole[index] for index in spread_evenly(len(whole), CONFIG.sampled)]
        if not self.instance and _are_close_ups([one.boxes[one.prominence.argmax()] for one in map(things, sample)]):
            return list(pictures)
        photos = []
        for done, picture in enumerate(pictures):
            self.progress.step('finding the object', done, len(pictures))
            photos.append(things(picture))
        boxes = finder.find(photos, self.known)
        if boxes is None and (self.instance or self._show_one_place(whole)):
            raise NoveltyError(
                ErrorCode.TOO_FEW_IMAGES,
                f'More than one thing in the {"photos" if len(pictures) > 1 else "photo"} could be {name!r}, so '
                'nothing was learned; point at it with --box X0,Y0,X1,Y1, give a photo of the scene without it with '
                '--not, or learn the whole picture with --force.')
        # In changing places only the object recurs, and the codebook finds that by itself.
        if boxes is None or (not self.instance and _are_close_ups([box for box in boxes if box is not None])):
            return list(pictures)
        return [picture if not picture.original else picture.dropped(DropReason.NOT_SHOWN) if box is None
                else picture.boxed(picture.original(), box.tolist(), keep_scene=self.instance)
                for picture, box in zip(pictures, boxes, strict=True)]

    def _show_one_place(self, pictures: Sequence[Picture]) -> bool:
        embeddings = self.learner.embeddings(pictures)
        pairs = (embeddings @ embeddings.T)[np.triu_indices(len(pictures), 1)]
        return bool(not len(pairs) or np.median(pairs) >= self.learner.reader.backend.kinship)


def _are_close_ups(boxes: Sequence[Boxes]) -> bool:
    return bool(boxes and np.median(areas(np.array(boxes))) >= CONFIG.close_up)
