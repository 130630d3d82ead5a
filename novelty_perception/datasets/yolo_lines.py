"""The lines of YOLO label files. Each is a class, and then a box or a polygon in fractions of the upright image."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.datasets.files import ascii_bytes, label_lines
from novelty_perception.datasets.labelled import invalid_dataset
from novelty_perception.errors import NoveltyError

_SAY_WHICH = 'give kpt_shape in the data.yaml for key points, or take confidences and track ids out'


@dataclass(frozen=True)
class Legend:
    """What the numbers of a line mean, by a data.yaml or a list of names."""

    file: Path
    names: Mapping[int, str]
    key_point_values: int = 0  # how many numbers follow a box
    has_polygons: bool = False  # it says so, and they need not be told from key points


@dataclass(frozen=True, eq=False)
class Line:
    file: Path
    number: int
    legend: Legend
    name: str
    values: NDArray[np.float64]  # (n,): all that follows the class

    @property
    def is_polygon(self) -> bool:
        """One number past a box's four is a confidence or a track id."""
        return len(self.values) > 5 and not self.legend.key_point_values

    def box(self) -> NDArray[np.float64]:
        """(4,) x0, y0, x1, y1 in fractions."""
        points = self.values.reshape(-1, 2) if self.is_polygon else _corners(self.values)
        # A box may overhang its image, but one in pixels does so by far more.
        if not np.abs(points - 0.5).max() < 1 or (not self.is_polygon and self.values[2:4].min() < 0):
            cure = f'; if it is no polygon, {_SAY_WHICH}' if self.is_polygon else ''
            raise _fault(self.file, self.number, f'must give fractions of the image, from 0 to 1{cure}')
        return np.r_[points.min(axis=0), points.max(axis=0)]


def looks_like_labels(file: Path) -> bool:
    """Mostly numbers, in whatever form. A text file beside a photo may also be a caption."""
    words = re.findall(rb'[\w.+-]+', ascii_bytes(file))
    numbers = sum(bool(re.fullmatch(rb'[-+.]*\d[-+.\deE]*', word)) for word in words)
    return numbers >= 4 and 2 * numbers > len(words)


def read_lines(file: Path, legend: Legend) -> list[Line]:
    return [_line(file, number, text, legend) for number, text in enumerate(label_lines(file), 1) if text]


def check_polygons(lines: Sequence[Line]) -> None:
    """A box with key points, or with a confidence and a track id, also has the form of a polygon.

    A single line cannot tell them apart. But such lines are all equally long, and mostly make sense as a box.
    """
    long = [line for line in lines if line.is_polygon and not line.legend.has_polygons]
    if len({len(line.values) for line in long}) == 1:
        doubtful = [line for line in long if _may_be_a_box(line.values)]
        if 2 * len(doubtful) > len(long):
            raise _fault(doubtful[0].file, doubtful[0].number, 'could be a polygon, or a box with more numbers after '
                         f'it. For polygons, add `task: segment` to the data.yaml; otherwise {_SAY_WHICH}')


def _line(file: Path, number: int, text: str, legend: Legend) -> Line:
    try:
        kind, *values = map(float, text.replace(',', '.').split())  # spaces part the numbers, so a comma is decimal
    except ValueError:
        values = []
    if len(values) < 4:
        raise _fault(file, number, 'is not `CLASS X Y WIDTH HEIGHT` in numbers, nor a polygon')
    if legend.key_point_values and len(values) != 4 + legend.key_point_values:
        raise _fault(file, number, f'has {len(values) + 1} numbers, and the kpt_shape of {legend.file} calls for '
                     f'{5 + legend.key_point_values}')
    if kind not in legend.names:
        raise _fault(file, number, f'has the class {kind:g}, for which {legend.file} has no name')
    line = Line(file, number, legend, legend.names[int(kind)], np.array(values))
    if line.is_polygon and len(values) % 2:
        raise _fault(file, number,
                     f'has {len(values) + 1} numbers, which make neither a box nor a polygon; {_SAY_WHICH}')
    return line


def _may_be_a_box(values: NDArray[np.float64]) -> bool:
    (low, high), rest = _corners(values), values[4:]
    if len(rest) == 2 and rest[1] >= 1 and rest[1].is_integer():  # a track id
        return True
    if len(rest) > 2 and cv2.isContourConvex(values.reshape(-1, 2).astype(np.float32)):  # such as an oriented box
        return False
    has_visibilities = len(rest) % 3 == 0 and np.isin(rest[2::3], (0, 1, 2)).all()
    points = rest.reshape(-1, 3 if has_visibilities else 2)[:, :2]
    points = points[(points > 0).any(axis=1)]  # an unlabelled key point is at 0, 0
    inside = ((low <= points) & (points <= high)).all(axis=1)
    return bool(low.min().round(2) >= 0 and high.max().round(2) <= 1 and 2 * inside.sum() >= len(points))


def _corners(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """(2, 2): the top left and the bottom right of the box whose centre and size the values begin with."""
    return values[:2] + np.array([[-0.5], [0.5]]) * values[2:4]


def _fault(file: Path, number: int, fault: str) -> NoveltyError:
    return invalid_dataset(f'Line {number} of {file} {fault}.')
