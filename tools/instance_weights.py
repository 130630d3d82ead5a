"""The weights with which an instance is decided, from products that recur in a kitchen's frames.

The frames are GTEA Gaze+ (Fathi, Li and Rehg, 2012), with the boxes of the repository that tools/box_head names.
It holds no two things that differ in colour alone, so each product also appears recoloured, as another thing.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import cv2
import numpy as np
from tqdm import tqdm

from benchmarks.memo import empty_store
from novelty_perception.api import Perception
from novelty_perception.boxes import Boxes, iou
from novelty_perception.detection.crops import picture_around
from novelty_perception.detection.reader import cut, whole_frame
from novelty_perception.media.files import read_image
from novelty_perception.models.contracts import Towers
from novelty_perception.progress import Progress
from novelty_perception.recognition.decision import COLOUR_LIMIT, CONFIG, Terms, Weights, instance_key, weighted_sum
from tools.box_head.sources import CLONES

FOLDER = CLONES / 'GTEA_GAZE_PLUS-VOC2007-format-'
# The labels that stand for one packaged product each.
PRODUCTS = ('oil', 'milk', 'ketchup', 'salt', 'saladdressing', 'peanut', 'juice', 'cereal', 'jam', 'tea', 'honey',
            'mayonnaise', 'vinaigrette', 'spaghetti')
FALSE_SHARE = 0.01  # of other products' views, that may pass for an instance
OTHER_COLOUR = 0.05  # share of a product's own views that the limit on colour may refuse
UNFITTED = {key: {'colour' if key == COLOUR_LIMIT else 'nearest': 0.0, 'bias': -1.0} for key in (COLOUR_LIMIT, *(
    instance_key(colour=colour, second_look=look) for colour, look in product((False, True), repeat=2)))}
_LESSONS = (1, 1, 2, 3, 3, 5)  # how many boxes each round teaches from
_TINT = 25  # CIELAB units, so that a white thing changes too
_NEAR = 0.2  # IoU from which a box is about the labelled object


def _labelled() -> Iterator[tuple[str, np.ndarray, Boxes]]:
    for file in sorted((FOLDER / 'Annotations').glob('*.xml')):
        for entry in ElementTree.parse(file).iter('object'):
            if (name := entry.findtext('name')) in PRODUCTS:
                box = [float(entry.findtext(f'bndbox/{edge}')) for edge in ('xmin', 'ymin', 'xmax', 'ymax')]
                yield name, _balanced(read_image(FOLDER / 'JPEGImages' / f'{file.stem}.jpg')), np.array(box, np.float32)


def _balanced(image: np.ndarray) -> np.ndarray:
    """Its camera left the lamps' orange in, which today's take out."""
    means = image.mean(axis=(0, 1))
    return (image * (means.mean() / means)).clip(0, 255).astype(np.uint8)


def _recoloured(image: np.ndarray, box: Boxes, random: np.random.Generator) -> np.ndarray:
    lab, (turn, heading) = cv2.cvtColor(image, cv2.COLOR_BGR2LAB), random.uniform((1, 0), (2 * np.pi - 1, 2 * np.pi))
    inside = cut(lab, box)
    chroma = (inside[..., 1:] - 128.0) @ [1, 1j] * np.exp(1j * turn) + _TINT * np.exp(1j * heading)
    inside[..., 1:] = (np.dstack([chroma.real, chroma.imag]) + 128).clip(0, 255)
    return cv2.cvtColor(lab, cv2.COLOR_LAB2BGR)


def fit_instances(perception: Perception, towers: Towers, objectness: float,
                  regression: Callable[[Sequence[Terms], Sequence, Sequence], Weights]) -> dict[str, Weights]:
    """By `instance_key`. `perception` lends its models.

    These boxes take in the hand that holds the product, so the weight of `objectness` is given, from other frames.
    """
    labelled, views, owners, fits = list(_labelled()), [], [], []
    shown = labelled + [(name, _recoloured(image, box, np.random.default_rng(number)), box)
                        for number, (name, image, box) in enumerate(labelled)]
    for number, (_, image, box) in enumerate(tqdm(shown, 'products', mininterval=10, leave=False)):
        found = perception.detector().candidates(image, 'glance', Progress())
        overlap = iou(box[None], found.boxes)[0]
        for rank, row in enumerate(np.argsort(-found.objectness * (overlap >= _NEAR))[:min(4, sum(overlap >= _NEAR))]):
            view = found.views[row]
            if not rank and perception.recognizer().language:
                picture = cut(image, picture_around(found.boxes[row], whole_frame(image)[0]))
                view = replace(view, second_look=towers.embed_pictures([picture], 1)[0])
            views, owners, fits = [*views, view], [*owners, number], [*fits, overlap[row] >= 0.5]
    names, rounds = np.array([name for name, _, _ in labelled]), []
    is_real, sources = (np.array(owners) < len(labelled))[:, None], np.array(owners) % len(labelled)
    for seed, count in enumerate(tqdm(_LESSONS, 'instances', leave=False)):
        with empty_store(perception.backend(), towers, threads=1, features=perception.settings.features) as own:
            taught = {name: np.random.default_rng(seed).permutation(np.flatnonzero(names == name))[:count]
                      for name in PRODUCTS}
            for name, rows in taught.items():
                _, images, boxes = zip(*(labelled[row] for row in rows), strict=True)
                own.learn(name, images, boxes=boxes, instance=True)
            own.second_look()
            same = names[sources][:, None] == np.array(own.recognizer().categories)
            rounds.append((own.recognizer().evidence(views), same,
                           ~(same & np.isin(sources, np.concatenate(list(taught.values())))[:, None])))
    weights = {}
    for colour, second_look in product((False, True), (False, True)[:1 + bool(perception.recognizer().language)]):
        terms = [one.instance_terms(colour=colour, second_look=second_look) for one, _, _ in rounds]
        counted = [fresh & (one.instances.has_second_look | (not second_look)) & (is_real | (same & colour))
                   for one, same, fresh in rounds]
        fitted = regression(terms, counted, [same & is_real & np.array(fits)[:, None] for _, same, _ in rounds])
        fitted, wrong = {**fitted, 'objectness': max(objectness, fitted.get('objectness', 0))}, []
        for own_terms, cells, (_, same, _) in zip(terms, counted, rounds, strict=True):
            best = np.full((len(labelled), len(PRODUCTS)), -np.inf)
            np.maximum.at(best, sources, np.where(cells & ~same, weighted_sum(own_terms, fitted), -np.inf))
            wrong += best[np.isfinite(best)].tolist()
        bias = round(fitted['bias'] - float(np.quantile(wrong, 1 - FALSE_SHARE)), 4)
        weights[instance_key(colour=colour, second_look=second_look)] = {**fitted, 'bias': bias}
    own = np.concatenate([one.instances.colour[same & fresh & is_real & np.array(fits)[:, None]]
                          for one, same, fresh in rounds])
    return weights | {COLOUR_LIMIT: {'colour': CONFIG.margin_gain,
                                     'bias': round(-CONFIG.margin_gain * float(np.quantile(own, OTHER_COLOUR)), 4)}}
