"""The two teachers' labels as one set of boxes for each image, scored by how far each can be trusted."""

import zlib
from functools import cache

import numpy as np

from novelty_perception.boxes import areas, intersections, iou, suppress
from tools.box_head import labels
from tools.box_head.labels import NOTHING, Labels
from tools.box_head.sources import portraits

_DETR_TRUST, _OWL_TRUST = (0.45, 0.97), (0.05, 0.2)  # a teacher's scores for no trust and for full trust
_LEAST_TRUST = 0.15
_SAME_THING = 0.45  # IoU
_OFTEN_PARTS = ('door', 'window', 'mirror', 'cabinet', 'lid', 'shoe', 'glove', 'glasses', 'hat', 'helmet', 'sign',
                'poster', 'picture frame', 'lamp', 'flower', 'flower pot', 'tomato', 'onion', 'vegetable', 'bread')
_VALIDATED = 16  # one scene in so many is kept for choosing between designs


@cache
def targets() -> dict[str, Labels]:
    """By the image's key."""
    owl = labels.load('owl-vit')
    return ({key: _of_portrait(owl[key]) for key in portraits() if owl[key].scores[0] == 1}
            | {key: _of_scene(detr, owl.get(key, NOTHING)) for key, detr in labels.load('detr').items()})


def is_validation(key: str) -> bool:
    return key not in portraits() and zlib.crc32(key.encode()) % _VALIDATED == 0


def _of_portrait(owl: Labels) -> Labels:
    owl = _trusted(owl, _OWL_TRUST)
    return _without_parts(owl, owl[:1])


def _of_scene(detr: Labels, owl: Labels) -> Labels:
    """DETR's boxes are the tighter, so OWL-ViT's only confirm them and add to them."""
    detr, owl = _trusted(detr, _DETR_TRUST), _trusted(owl, _OWL_TRUST)
    detr = detr[suppress(detr.boxes, detr.scores, 0.65)]
    same = iou(detr.boxes, owl.boxes) > _SAME_THING
    confirmed = (same * owl.scores).max(axis=1, initial=0)
    detr = Labels(detr.boxes, detr.names, 1 - (1 - detr.scores**1.5) * (1 - confirmed))
    # A weaker box within or around a surer one of the same name is a piece of that thing, or a group.
    nested = intersections(owl.boxes, owl.boxes) > 0.8 * np.minimum(areas(owl.boxes)[:, None], areas(owl.boxes))
    repeated = np.tril(nested & (owl.names[:, None] == owl.names), -1).any(axis=1)
    owl = owl[~same.any(axis=0) & ~repeated & (areas(owl.boxes) < 0.8)]
    owl = _without_parts(owl, detr[~np.isin(detr.names, ('dining table', 'bed', 'couch'))])
    # DETR looked for these kinds too, and saw none there.
    doubted = np.isin(owl.names, detr.names)
    return Labels.joined([detr, Labels(owl.boxes, owl.names, owl.scores * np.where(doubted, 0.4, 0.9))])


def _trusted(found: Labels, scale: tuple[float, float]) -> Labels:
    trust = np.interp(found.scores, scale, (0, 1)).astype(np.float32)
    return Labels(found.boxes, found.names, trust)[trust >= _LEAST_TRUST]


def _without_parts(found: Labels, wholes: Labels) -> Labels:
    inside = intersections(found.boxes, wholes.boxes) > 0.85 * areas(found.boxes)[:, None]
    smaller = areas(found.boxes)[:, None] < areas(wholes.boxes)
    return found[~((inside & smaller).any(axis=1) & np.isin(found.names, _OFTEN_PARTS))]
