"""What the library answers. Scores run from 0 to 1; boxes are pixels (x0, y0, x1, y1) of the image given."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.category import Category
from novelty_perception.views import View

Box = tuple[float, float, float, float]
MatchedBy = Literal['photos', 'name']  # a learned category, or a name alone


class Verdict(IntEnum):
    BACKGROUND = 0
    UNKNOWN = 1
    KNOWN = 2


@dataclass(frozen=True)
class Classification:
    """The verdict on a whole image."""

    verdict: Verdict
    category: str | None  # set when Known
    parent: str | None  # set when Known or Unknown; a category with no parent is its own
    score: float  # confidence in the verdict
    scores: Mapping[str, float]  # for every category
    matched_by: MatchedBy | None = None  # set when Known
    guess: str | None = None  # if it is not Known: the vocabulary's word for it, if one stands out


@dataclass(frozen=True)
class Identification:
    """The answer to "Is this A?"."""

    category: str
    accepted: bool
    score: float  # accepted from 0.5 up


@dataclass(frozen=True, eq=False)
class Mask:
    """An object's pixels."""

    x: int  # of the first column of `pixels`, in the frame
    y: int
    pixels: NDArray[np.bool_]  # (height, width), cut tight

    @property
    def box(self) -> Box:
        return float(self.x), float(self.y), float(self.x + self.pixels.shape[1]), float(self.y + self.pixels.shape[0])

    def in_frame(self, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """(height, width), for a frame of this shape."""
        whole = np.zeros(shape[:2], bool)
        whole[self.y:self.y + self.pixels.shape[0], self.x:self.x + self.pixels.shape[1]] = self.pixels
        return whole

    def polygons(self) -> list[list[float]]:
        """As COCO has them: x0, y0, x1, y1 and so on around each piece. They cannot show holes."""
        # Doubled, so that an outline runs along the pixels' outer edges and not through their middles.
        doubled = np.pad(self.pixels.repeat(2, axis=0).repeat(2, axis=1), 1).astype(np.uint8)
        outlines = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        corners = (cv2.approxPolyDP(outline, 1.5, closed=True)[:, 0] // 2 + (self.x, self.y) for outline in outlines)
        return [own.ravel().astype(float).tolist() for own in corners if len(own) >= 3]


@dataclass(frozen=True)
class Detection:
    """One object in a frame: what the detector gives, the tracker follows and the memory takes in.

    A candidate below the threshold has a `category` without being Known.
    """

    verdict: Verdict
    category: str | None
    parent: str | None
    score: float
    objectness: float  # how much the box looks like one whole thing, of any kind
    box: Box
    track_id: int = 0  # 0 when the object is not tracked
    hits: int = 1  # in how many keyframes its track has been detected
    view: View | None = field(default=None, repr=False, compare=False)  # what the verdict was decided from
    matched_by: MatchedBy | None = None  # set with `category`
    guess: str | None = None  # if it is not Known: the vocabulary's word for it, if one stands out
    mask: Mask | None = field(default=None, repr=False, compare=False)  # if masks were asked for


@dataclass(frozen=True, eq=False)
class Examined:
    """All that the detector makes of one frame."""

    objects: list[Detection]  # as `Perception.detect` gives them
    boxes: list[Detection]  # every box that may be a thing, with no verdict; a Memory takes these


def boxes_of(detections: Iterable[Detection]) -> NDArray[np.float32]:
    """(k, 4)."""
    return np.array([one.box for one in detections], np.float32).reshape(-1, 4)


def best_first(detections: Iterable[Detection]) -> list[Detection]:
    """Known and Unknown objects by their score, then unfamiliar things by their objectness."""
    return sorted(detections, key=lambda one: (one.verdict == Verdict.BACKGROUND,
                                               -(one.objectness if one.verdict == Verdict.BACKGROUND else one.score)))


@dataclass(frozen=True)
class Lesson:
    """The outcome of learning."""

    category: Category
    kept: int
    dropped: int
    seconds: float
    notes: tuple[str, ...] = ()  # sentences for the user: a source that was down, a skipped file
    meanings: tuple[int, ...] = ()  # images in each group that shows one kind of thing, largest first
    suggested_parent: str | None = None  # for a category that was left without one
