"""Our embeddings of the boxes that DETR and OWL-ViT have named. They come free with the box head's training views."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import areas
from novelty_perception.recognition.vocabulary import Vocabulary
from novelty_perception.vectors import Vectors
from tools.box_head.views import Shard

_TRUSTED = 0.7
_SMALLEST = 1.5  # patches on a side
# What the teachers' names cover, where that is not the vocabulary's meaning.
_MEANINGS = {
    'tv': ('display screen',), 'monitor': ('display screen',), 'television': ('display screen',),
    'dining table': ('table', 'desk', 'table top'), 'oven': ('oven', 'stove'), 'knife': ('knife', 'table knife'),
    'sports ball': ('ball',), 'chair': ('chair', 'stool'), 'bat': ('baseball bat',), 'windsor chair': ('chair',),
    'dollar bill': ('banknote',), 'food packet': ('snack packet',), 'roll of tape': ('adhesive tape', 'duct tape'),
    'paper towel roll': ('paper towel',), 'carton': ('box', 'milk carton', 'juice box'), 'book': ('book', 'magazine')}


@dataclass(frozen=True)
class Named:
    """n embeddings, of boxes with one of several names."""

    embeddings: Vectors  # (n, D)
    name: NDArray[np.intp]  # (n,)
    words: NDArray[np.bool_]  # (names, words): those that each name may mean


def named_boxes(shards: Iterable[Shard], vocabulary: Vocabulary) -> Named:
    embeddings, names = [], []
    for shard in shards:
        patches = np.prod(shard.tokens.shape[1:3])
        for labels, own in zip(shard.labels, shard.embeddings, strict=True):
            chosen = (labels.scores >= _TRUSTED) & (areas(labels.boxes) * patches >= _SMALLEST**2)
            embeddings.append(own[chosen])
            names += labels.names[chosen].tolist()
    distinct, name = np.unique(names, return_inverse=True)
    words = np.array([vocabulary.kinds(*map(vocabulary.find, _MEANINGS.get(one, (one,)))) for one in distinct.tolist()])
    usable = words.any(axis=1)[name]
    return Named(np.vstack(embeddings, dtype=np.float32)[usable], name[usable], words)
