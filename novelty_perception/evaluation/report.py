"""Runs the product over a data set, and gathers the figures and the errors."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.boxes import Boxes, areas, iou
from novelty_perception.datasets import Dataset, LabelledImage, read_dataset
from novelty_perception.detection.detector import Effort
from novelty_perception.detection.reader import whole_frame
from novelty_perception.detection.suppression import select
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.evaluation.errors import false_alarm, outcome
from novelty_perception.evaluation.metrics import SAME_OBJECT, CategoryScore, Hit, Scores, hits_of
from novelty_perception.media.files import read_image
from novelty_perception.names import is_name
from novelty_perception.progress import Progress
from novelty_perception.recognition.lineage import is_under
from novelty_perception.threads import serial_libraries

NOTHING = '(nothing)'


@dataclass(frozen=True)
class Mistake:
    image: Path
    box: Sequence[float]  # pixels
    name: str  # of the class that was missed, or that was wrongly given
    score: float  # for that class
    stage: str


@dataclass(frozen=True)
class Evaluation:
    images: int
    categories: Mapping[str, CategoryScore]  # by the data set's name for each
    confusion: Counter[tuple[str, str]]  # objects by their true class and what they were called; either may be NOTHING
    misses: Sequence[Mistake]  # the largest first
    false_alarms: Sequence[Mistake]  # the surest first
    notes: Sequence[str]


@serial_libraries()
def evaluate(perception: Perception, dataset: Dataset | Path | str, *, effort: Effort = 'glance',
             progress: Progress | None = None) -> Evaluation:
    """On its validation and test images, if it has any. A class is scored if it names a category or a parent."""
    dataset = (dataset if isinstance(dataset, Dataset) else read_dataset(dataset)).part('test')
    snapshot, notes = perception.store.snapshot(), list(dataset.notes)
    classes = {one.name: [name for name in dataset.names if is_name(name) and is_under(one, name, snapshot.by_key)]
               for one in snapshot.categories}
    names = sorted({name for own in classes.values() for name in own})
    if not names:
        raise NoveltyError(ErrorCode.UNKNOWN_CATEGORY,
                           f'None of the classes ({", ".join(dataset.names[:8])}) is in the '
                           'store; learn them with `novelty learn --dataset`.')
    if unlearned := sorted({*dataset.names} - {*names}):
        notes.append(f'Not in the store, and so not scored: {", ".join(unlearned)}.')
    images, hits, misses = [], {}, list[Mistake]()
    for done, listed in enumerate(dataset.images):
        (progress or Progress()).step('evaluating', done, len(dataset.images))
        try:
            image, proposed, found = _examined(perception, listed, dataset.has_boxes, effort)
        except NoveltyError as error:
            if error.code != ErrorCode.INVALID_IMAGE:
                raise
            notes.append(str(error))
            continue
        images.append(image)
        hits[image.path] = [replace(hit, name=name) for hit in found for name in classes.get(hit.name, ())]
        misses += _misses(image, names, proposed, hits[image.path])
    confusion, false_alarms = Counter[tuple[str, str]](), []
    for image in images:
        known = sorted((hit for hit in hits[image.path] if hit.known), key=lambda hit: -hit.score)
        confusion.update(_called(image, known))
        for hit, fault in ((hit, fault) for hit in known if (fault := false_alarm(hit, image))):
            false_alarms.append(Mistake(image.path, hit.box, hit.name, hit.score, fault[0]))
            confusion[NOTHING, hit.name] += fault[1] is None
    return Evaluation(len(images), Scores(hits, images, names).of_objects(), +confusion,
                      sorted(misses, key=lambda one: -areas(np.array([one.box]))[0]),
                      sorted(false_alarms, key=lambda one: -one.score), notes)


def _examined(perception: Perception, image: LabelledImage, has_boxes: bool,
              effort: Effort) -> tuple[LabelledImage, Boxes, list[Hit]]:
    """The truth, the boxes that were examined, and the hits. An image of one class is one box."""
    pixels = read_image(image.path)
    if has_boxes:
        detector = perception.detector(effort)
        found = detector.candidates(pixels, effort, Progress())
        return image, found.boxes, hits_of(select(found, detector.recognizer, candidates=True))
    whole, result = whole_frame(pixels), perception.classify(pixels)
    return LabelledImage.of(image.path, whole, image.names.tolist()), whole, [
        Hit(name, score, whole[0].tolist(), name == result.category) for name, score in result.scores.items()]


def _misses(image: LabelledImage, names: Sequence[str], proposed: Boxes, hits: Sequence[Hit]) -> Iterator[Mistake]:
    for box, name in zip(image.boxes[~image.crowd], image.names[~image.crowd].tolist(), strict=True):
        if name in names and (stage := outcome(box, name, proposed, hits)) != 'Known':
            score = max((hit.score for hit in hits if hit.name == name and _meets(hit, box)), default=0.0)
            yield Mistake(image.path, box.tolist(), name, score, stage)


def _called(image: LabelledImage, known: Sequence[Hit]) -> Iterator[tuple[str, str]]:
    for box, name in zip(image.boxes[~image.crowd], image.names[~image.crowd].tolist(), strict=True):
        given = [hit.name for hit in known if _meets(hit, box)]
        yield name, name if name in given else next(iter(given), NOTHING)


def _meets(hit: Hit, box: Boxes) -> bool:
    return bool(iou(box[None], np.array([hit.box], np.float32))[0, 0] >= SAME_OBJECT)
