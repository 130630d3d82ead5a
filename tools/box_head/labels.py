"""The model-labelled boxes, kept beside this file so that nobody has to run the teachers again."""

import csv
import gzip
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes

FOLDER = Path(__file__).parent / 'model_labelled'


@dataclass(frozen=True)
class Labels:
    boxes: Boxes  # (n, 4) fractions of the image
    names: NDArray[np.str_]  # (n,)
    scores: NDArray[np.float32]  # (n,) from 0 to 1

    def __getitem__(self, chosen: NDArray[np.bool_] | NDArray[np.intp] | slice) -> 'Labels':
        return Labels(self.boxes[chosen], self.names[chosen], self.scores[chosen])

    @staticmethod
    def joined(parts: Sequence['Labels']) -> 'Labels':
        return Labels(np.vstack([part.boxes for part in parts], dtype=np.float32),
                      np.concatenate([part.names for part in parts]),
                      np.concatenate([part.scores for part in parts], dtype=np.float32))


NOTHING = Labels(np.zeros((0, 4), np.float32), np.zeros(0, str), np.zeros(0, np.float32))


def load(teacher: str) -> dict[str, Labels]:
    """What a teacher saw in each image, by the image's key."""
    path = FOLDER / f'{teacher}.csv.gz'
    rows = defaultdict(list)
    if path.exists():
        with gzip.open(path, 'rt') as file:
            for key, *row in csv.reader(file):
                rows[key].append(row)
    tables = {key: np.array(table) for key, table in rows.items()}
    return {key: Labels(table[:, 2:].astype(np.float32) / 1000, table[:, 0], table[:, 1].astype(np.float32) / 1000)
            for key, table in tables.items()}


def append(teacher: str, labels: Mapping[str, Labels]) -> None:
    """Adds a row for each box: image, name, and in thousandths its score, x0, y0, x1 and y1."""
    FOLDER.mkdir(exist_ok=True)
    with gzip.open(FOLDER / f'{teacher}.csv.gz', 'at') as file:
        for key, own in labels.items():
            numbers = (1000 * np.column_stack([own.scores, own.boxes])).round().astype(int)
            csv.writer(file).writerows([key, name, *row] for name, row in zip(own.names, numbers, strict=True))
