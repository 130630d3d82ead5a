"""Have a teacher label the images that it has not labelled yet. It can be stopped and started again."""

import argparse

import numpy as np
from tqdm import trange

from tools.box_head import labels
from tools.box_head.detr import Detr
from tools.box_head.owl import Owl
from tools.box_head.sources import portraits, read, scenes

_SAVED_EVERY = 10
_INDOORS = ('bottle', 'cup', 'fork', 'knife', 'spoon', 'bowl', 'chair', 'couch', 'bed', 'toilet', 'tv', 'laptop',
            'mouse', 'remote', 'keyboard', 'microwave', 'oven', 'sink', 'refrigerator', 'book', 'vase', 'scissors',
            'toothbrush')


def label(name: str, most: int | None) -> None:
    teacher, done = Detr() if name == 'detr' else Owl(), labels.load(name)
    keys = [key for key in scenes() if key not in done]
    if isinstance(teacher, Owl):
        keys = _indoors_first(keys)
        photos = sorted(portraits().keys() - done.keys(), key=lambda key: key[::-1])  # a sheet mixes the kinds
        for start in trange(0, len(photos), 9, desc='portraits', mininterval=10):
            nine = photos[start:start + 9]
            found = teacher.of_portraits([read(key) for key in nine], [portraits()[key] for key in nine])
            labels.append(name, dict(zip(nine, found, strict=True)))
    keys = keys[:most]
    for start in trange(0, len(keys), _SAVED_EVERY, desc='scenes', mininterval=10):
        labels.append(name, {key: teacher(read(key)) for key in keys[start:start + _SAVED_EVERY]})


def _indoors_first(keys: list[str]) -> list[str]:
    """Rooms hold most of the things that DETR has no name for, so they are where OWL-ViT's time pays."""
    detr = labels.load('detr')

    def promise(key: str) -> int:
        sure = detr[key].names[detr[key].scores > 0.7]
        return int(np.isin(_INDOORS, sure).sum()) + 3 * (not key.startswith('unlabelled'))

    return sorted(keys, key=promise, reverse=True)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('teacher', choices=('detr', 'owl-vit'), help='detr comes first')
    parser.add_argument('--most', type=int, help='how many more scenes to label')
    arguments = parser.parse_args()
    label(arguments.teacher, arguments.most)
