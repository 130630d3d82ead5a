"""Rebuild the probe that tells which patches of a closer look lie on a person, and print its two-fold rates."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.data import DATA, fold_of, frames, photos
from benchmarks.report import print_table
from novelty_perception.boxes import WHOLE_IMAGE, areas, intersections
from novelty_perception.detection import people as rule
from novelty_perception.detection.crops import picture_around
from novelty_perception.detection.reader import cut
from novelty_perception.media.files import read_image
from novelty_perception.memory.closer_looks import resolutions, windows_of
from novelty_perception.models.contracts import PHOTO_PATCHES, Backend
from novelty_perception.models.dinov2 import PEOPLE_FILE
from novelty_perception.models.loading import load_backend
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings
from tools.build_background import save_asset

_PER_FRAME = 8  # people, and as many other things
_OVERLOOKED = 0.003  # the share of people whose picture the threshold is set to keep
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
    pixels: float  # its box's side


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
    """Each box in the widest window in which the memory would read it well."""
    crops = []
    for frame in frames():
        image, people = read_image(frame.path), frame.names == 'person'
        usable, windows = (frame.areas > _SMALLEST_AREA) & ~frame.crowd, windows_of(image.shape)
        for index in np.concatenate([random.permutation(np.flatnonzero(usable & kind))[:_PER_FRAME]
                                     for kind in (people, ~people)]):
            window = windows[resolutions(windows, frame.boxes[index, None])[:, 0].argmax()].round()
            start, side = np.tile(window[:2], 2), np.tile(window[2:] - window[:2], 2)
            boxes = ((frame.boxes - start) / side).astype(np.float32)
            picture = (picture_around(frame.boxes[index], window) - start) / side
            features = backend.describe(cut(image, window), PHOTO_PATCHES, 2)
            weights = features.regions(boxes[index, None].clip(0, 1)).weights[0]
            covered = sum((rule.within(features.centres, box) for box in boxes[people]), 0 * weights)
            clear = np.flatnonzero(covered == 0)
            chance = random.random(len(clear)) / (weights[clear] + 0.3 / len(weights))
            crops.append(Crop(fold_of(frame), people[index], not intersections(picture[None], boxes[people]).any(),
                              features.descriptors.astype(np.float16), features.centres, weights, picture,
                              rule.within(features.centres, boxes[index]), clear[np.argsort(chance)[:32]],
                              float(np.sqrt(areas(frame.boxes)[index]))))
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


def _chances(probe: LogisticRegression, crop: Crop) -> np.ndarray:
    return probe.predict_proba(crop.descriptors.astype(np.float32))[:, 1]


def main() -> None:
    backend, random = load_backend(Settings(), Progress()), np.random.default_rng(0)
    crops, things = _crops(backend, random), _things_alone(backend, random)
    probes = [_fit([crop for crop in crops if crop.fold != fold], things) for fold in (0, 1)]
    chances = [_chances(probes[crop.fold], crop) for crop in crops]
    has_bystander = np.array([rule.has_a_bystander(own, crop.centres, crop.picture)
                              for own, crop in zip(chances, crops, strict=True)])
    in_mask = np.array([own @ crop.weights for own, crop in zip(chances, crops, strict=True)])
    doubts = np.where(has_bystander, 1, in_mask / [crop.pixels for crop in crops])
    folds, is_person, is_free = np.array([(crop.fold, crop.is_person, crop.is_free) for crop in crops], bool).T
    # Each fold is judged with the threshold that the other fold's people give.
    thresholds = np.where(folds, *(_threshold(doubts[is_person & (folds == fold)]) for fold in (False, True)))
    print_table('People, on unseen frames', ('Boxes', 'Number', 'Picture withheld', 'Left out'), [
        (title, group.sum(), f'{np.mean((doubts >= thresholds)[group]):.4f}',
         np.mean(in_mask[group] > rule.PERSON_SHARE))
        for title, group in (('People', is_person), ('Other things, with a person near', ~is_person & ~is_free),
                             ('Other things, with nobody near', is_free))])
    probe = _fit(crops, things)
    save_asset(PEOPLE_FILE, {'direction': probe.coef_[0].astype(np.float32),
                             'bias': probe.intercept_.astype(np.float32),
                             'threshold': np.array([_threshold(doubts[is_person])], np.float32)})


def _threshold(doubts: np.ndarray) -> float:
    """The value below which a new person's box falls with the probability _OVERLOOKED."""
    return float(np.quantile(doubts, _OVERLOOKED, method='weibull'))


if __name__ == '__main__':
    main()
