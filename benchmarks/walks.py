"""The walks through real rooms, their model-labelled questions, and the product with each of its passes on disk."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from benchmarks.data import DATA, cached, digest, image_digest
from novelty_perception import detection
from novelty_perception.api import Image, Perception
from novelty_perception.boxes import Boxes
from novelty_perception.detection.crops import Crop
from novelty_perception.models.contracts import asset_digest
from novelty_perception.models.dinov2 import PEOPLE_FILE
from novelty_perception.results import Examined
from novelty_perception.settings import Settings
from novelty_perception.space.observation import Extent, Observation
from novelty_perception.space.optics import Optics
from tools.fingerprint import fingerprint

WALKS = ('kitchen_tour', 'house', 'home_kitchen', 'desks')
KINDS = ('noun', 'description', 'relation', 'purpose')
MEETS = 0.15  # metres from an object's box


@dataclass(frozen=True)
class Asked:
    phrase: str
    kind: str
    answers: Sequence[Extent]  # none if it is absent
    allowed: Sequence[Extent]
    is_complete: bool  # whether `answers` are all that there are

    def is_met(self, places: NDArray[np.float64]) -> NDArray[np.bool_]:
        """(k,): which of the places (k, 3) would be a right first answer."""
        return meeting(places, [*self.answers, *self.allowed] if self.answers else []).any(axis=1)

    def matched(self, places: NDArray[np.float64]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which of the answers' places (k, 3), best first, are true, one for each object; and which are false."""
        worth = meeting(places, self.answers) * (2 - np.arange(len(places)) / (len(places) + 1))[:, None]
        rows, columns = linear_sum_assignment(worth, maximize=True)
        is_true = np.isin(np.arange(len(places)), rows[worth[rows, columns] > 0])
        return is_true, ~is_true & ~meeting(places, self.allowed).any(axis=1)


@cache
def frames(walk: str) -> list[Observation]:
    """Stamped three to a second."""
    folder = DATA / 'rgbd' / walk
    listing, observations = json.loads((folder / 'frames.json').read_text()), []
    optics = Optics(*(listing[key] for key in ('width', 'height', 'fx', 'fy', 'cx', 'cy')))
    for number, frame in enumerate(listing['frames'], 1):
        depth = cv2.imread(str(folder / frame['depth']), cv2.IMREAD_UNCHANGED) * listing['depth_scale_m']
        observations.append(Observation(cv2.imread(str(folder / frame['color'])), number * 10**9 // 3, optics,
                                        np.where(depth > 0, depth, np.nan).astype(np.float32),
                                        np.array(frame['T_world_camera'])))
    return observations


@cache
def objects(walk: str) -> dict[str, Extent]:
    return {name: Extent(np.array(box['centre']), np.array(box['size']))
            for name, box in _labels(walk)['objects'].items()}


@cache
def questions(walk: str, *kinds: str) -> list[Asked]:
    return [Asked(one['ask'], one['kind'], *([objects(walk)[name] for name in one.get(key, [])]
                                             for key in ('answers', 'allowed')), one.get('complete', False))
            for one in _labels(walk)['questions'] if one['kind'] in kinds]


def meeting(places: NDArray[np.float64], boxes: Sequence[Extent]) -> NDArray[np.bool_]:
    """(k, n): whether each place (k, 3) meets each box."""
    centres, sizes = np.reshape([(box.centre, box.size) for box in boxes], (-1, 2, 3)).swapaxes(0, 1)
    return np.linalg.norm((np.abs(np.reshape(places, (-1, 1, 3)) - centres) - sizes / 2).clip(0), axis=2) <= MEETS


def tally(walk: str, where: Callable[[str], Sequence[np.ndarray]], kinds: Sequence[str] = ('noun',)) -> Counter:
    """The counts behind the metrics. `where` gives the places of a phrase's answers, best first."""
    counts: Counter = Counter()
    for asked in questions(walk, *kinds):
        places = np.reshape(where(asked.phrase), (-1, 3))
        is_right = bool(asked.is_met(places[:1]).any())
        counts.update(asked=1, present=int(bool(asked.answers)), right=int(is_right),
                      wrong=int(len(places) > 0 and not is_right))
        if asked.is_complete:
            is_true, is_false = asked.matched(places)
            counts.update(objects=len(asked.answers), true=int(is_true.sum()), false=int(is_false.sum()))
    return counts


COLUMNS = ('Right', 'Wrong', 'Precision', 'Recall')


def cells(counts: Counter) -> list[str]:
    shares = (('right', counts['present']), ('wrong', counts['asked']), ('true', counts['true'] + counts['false']),
              ('true', counts['objects']))
    return [f'{counts[key] / total:.3f} ({counts[key]} of {total})' if total else '' for key, total in shares]


class RememberingPerception(Perception):
    """Each frame's boxes and each closer look are kept on disk, so that a change to the map needs no model."""

    def examine(self, image: Image, **options: Any) -> Examined:
        key = image_digest(image, options.get('turns', 0))
        return cached(f'{self._folder()}/{key}', partial(super().examine, image, **options | {'objects': False}))

    def read_window(self, image: Image, window: Boxes, boxes: Boxes, turns: int = 0) -> list[Crop]:
        key = f'{image_digest(image, turns)}-{digest(window.tobytes() + boxes.tobytes())}'
        return cached(f'{self._folder()}/{asset_digest(PEOPLE_FILE)}-{self.settings.language == "full"}/{key}',
                      partial(super().read_window, image, window, boxes, turns))

    def _folder(self) -> str:
        return f'walks-{_detector_digest(self.backend().model_id)}'


@contextmanager
def starter(kind: type[Perception] = RememberingPerception, **settings: Any) -> Iterator[Perception]:
    """The starter set, with no network."""
    with TemporaryDirectory() as store:
        perception = kind(Settings(store=store).updated({'web.enabled': False, **settings}))
        perception.import_starter()
        yield perception


@cache
def _detector_digest(model_id: str) -> str:
    code = b''.join(map(Path.read_bytes, sorted(Path(detection.__file__).parent.glob('*.py'))))
    return digest(fingerprint(model_id).encode() + code)


def _labels(walk: str) -> dict[str, Any]:
    return dict(json.loads((DATA / 'rgbd' / walk / 'labels.json').read_text()))
