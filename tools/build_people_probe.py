"""Rebuild the probe that tells which patches of a closer look lie on a person, and print its two-fold rates."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.data import DATA, fold_of, frames, photos
from benchmarks.report import print_table
from novelty_perception.boxes import WHOLE_IMAGE, intersections, pixel_scale
from novelty_perception.detection import crops as cropping
from novelty_perception.detection import people as rule
from novelty_perception.detection.reader import cut
from novelty_perception.media.files import read_image
from novelty_perception.models.contracts import PHOTO_PATCHES, Backend
from novelty_perception.models.dinov2 import PEOPLE_FILE
from novelty_perception.models.loading import load_backend
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings
from tools.build_background import save_asset

_PER_FRAME = 3  # people, and as many other things
_SMALLEST_AREA = 400  # pixels
_WITH_FACES = {'buddha', 'dollar_bill'}


@dataclass(frozen=True)
class Crop:
    fold: int
    is_person: bool
    is_free: bool  # no person's box reaches into its picture
    descriptors: np.ndarray  # (n, d)
    centres: np.ndarray  # (n, 2)
    weights: np.ndarray  # (n,)
    picture: np.ndarray  # (4,), fractions of the crop
    inside: np.ndarray  # (n,): which descriptors lie in its box
    negatives: np.ndarray  # indices of descriptors that lie in no person's box


def _things_alone(backend: Backend, random: np.random.Generator) -> np.ndarray:
    """Descriptors (n, d) of object photos. In the frames a motorcycle hardly ever comes without a rider."""
    drawn = []
    for folder in sorted({path.name for path in (DATA / 'photos').iterdir()} - _WITH_FACES):
        for path in photos(f'photos/{folder}')[:6]:
            features = backend.describe(read_image(path), PHOTO_PATCHES, 2)
            weights = features.regions(WHOLE_IMAGE).weights[0]
            drawn.append(features.descriptors[np.argsort(random.random(len(weights)) / weights)[:32]])
    return np.vstack(drawn)


def _crops(backend: Backend, random: np.random.Generator) -> list[Crop]:
    crops = []
    for frame in frames():
        image, people = read_image(frame.path), frame.names == 'person'
        usable = (frame.areas > _SMALLEST_AREA) & ~frame.crowd
        for index in np.concatenate([random.permutation(np.flatnonzero(usable & kind))[:_PER_FRAME]
                                     for kind in (people, ~people)]):
            window = cropping.window_around(frame.boxes[index])[0].round().clip(0, pixel_scale(image.shape))
            start, side = np.tile(window[:2], 2), np.tile(window[2:] - window[:2], 2)
            boxes = ((frame.boxes - start) / side).astype(np.float32)
            picture = (cropping.picture_around(frame.boxes[index], window) - start) / side
            features = backend.describe(cut(image, window), PHOTO_PATCHES, 2)
            weights = features.regions(boxes[index, None]).weights[0]
            covered = sum((rule.within(features.centres, box) for box in boxes[people]), 0 * weights)
            clear = np.flatnonzero(covered == 0)
            chance = random.random(len(clear)) / (weights[clear] + 0.3 / len(weights))
            crops.append(Crop(fold_of(frame), people[index], not intersections(picture[None], boxes[people]).any(),
                              features.descriptors.astype(np.float16), features.centres, weights, picture,
                              rule.within(features.centres, boxes[index]), clear[np.argsort(chance)[:32]]))
    return crops


def _fit(crops: list[Crop], things: np.ndarray) -> LogisticRegression:
    """A person's box holds much else, such as a bicycle. So a first probe picks the patches that the second learns."""
    random, probe = np.random.default_rng(0), None
    negatives = np.vstack([things, *(crop.descriptors[crop.negatives] for crop in crops)])
    for _ in range(2):
        positives = []
        for crop in (crop for crop in crops if crop.is_person):
            rank = crop.weights if probe is None else probe.predict_proba(crop.descriptors)[:, 1] * crop.inside
            body = np.argsort(-rank)[:max(4, round(0.4 * crop.inside.sum()))]
            positives += list(crop.descriptors[random.permutation(body)[:24]])
        probe = LogisticRegression(max_iter=300).fit(np.vstack([negatives, positives]).astype(np.float32),
                                                     np.repeat([0, 1], [len(negatives), len(positives)]))
    return probe


def main() -> None:
    backend, random = load_backend(Settings(), Progress()), np.random.default_rng(0)
    crops, things = _crops(backend, random), _things_alone(backend, random)
    probes = [_fit([crop for crop in crops if crop.fold != fold], things) for fold in (0, 1)]
    rows = []
    for title, group in (('People', [crop for crop in crops if crop.is_person]),
                         ('Other things, with nobody near', [crop for crop in crops if crop.is_free])):
        chances = [(crop, probes[crop.fold].predict_proba(crop.descriptors.astype(np.float32))[:, 1]) for crop in group]
        withheld = [rule.shows_a_person(persons, crop.centres, crop.picture) for crop, persons in chances]
        rows.append((title, len(group), np.mean(withheld),
                     np.mean([rule.is_a_person(persons, crop.weights) for crop, persons in chances])))
    print_table('People, on unseen frames', ('Boxes', 'Number', 'Picture withheld', 'Left out'), rows)
    probe = _fit(crops, things)
    save_asset(PEOPLE_FILE, {'direction': probe.coef_[0].astype(np.float32),
                             'bias': probe.intercept_.astype(np.float32)})


if __name__ == '__main__':
    main()
