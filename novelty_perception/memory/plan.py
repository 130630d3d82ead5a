"""The closer looks of one frame: new ones, and earlier ones that still hold because their pixels have not changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import iou, pixel_scale
from novelty_perception.detection.close_up import CloseUp
from novelty_perception.memory.attention import URGENT, Target
from novelty_perception.memory.things import Thing

_RESERVE = 2  # looks that routine checks leave unspent, since a passing robot sees a small thing only briefly
_CELLS = (10, 10)
_UNCHANGED = 14  # levels, in any channel of any cell


class Thumbnail:
    """A tiny copy of a target, to tell that looking again would show the same."""

    def __init__(self, target: Target, image: NDArray[np.uint8]) -> None:
        self._box, self._shape = target.box, image.shape
        self._cells = self._read(image)

    def still_shows(self, target: Target, image: NDArray[np.uint8]) -> bool:
        return bool(image.shape == self._shape and iou(self._box[None], target.box[None])[0, 0] > 0.6
                    and cv2.absdiff(self._cells, self._read(image)).max() <= _UNCHANGED)

    def _read(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        corners = self._box * pixel_scale(image.shape)
        (x0, y0), (x1, y1) = np.floor(corners[:2]).astype(int), np.ceil(corners[2:]).astype(int)
        return np.asarray(cv2.resize(image[y0:y1, x0:x1], _CELLS, interpolation=cv2.INTER_AREA), np.uint8)


@dataclass(eq=False)
class Look:
    """A closer look at a target, or a repeat of an earlier one whose pixels have not changed."""

    target: Target
    thumbnail: Thumbnail
    close_up: CloseUp | None = None
    is_new: bool = True
    seen: int = 0  # the id of the thing that it showed
    missed: int = 0  # and of the one that it should have shown

    def holds_for(self, target: Target, image: NDArray[np.uint8], things: Mapping[int, Thing]) -> bool:
        asked_about = self.target.thing.id if self.target.thing else 0
        return ((not self.seen or self.seen in things)
                and (not target.thing or target.thing.id in (self.seen, asked_about))
                and self.thumbnail.still_shows(target, image))


@dataclass(eq=False)
class Plan:
    targets: list[Target]  # the most urgent first
    looks: list[Look] = field(default_factory=list)

    def choose_looks(self, image: NDArray[np.uint8], earlier: Sequence[Look], things: Mapping[int, Thing], most: int,
                     *, still: bool) -> None:
        """Up to `most` new ones. While the camera is `still`, whatever has changed is worth one."""
        for target in self.targets:
            repeat = next((look for look in earlier if look.holds_for(target, image, things)), None)
            if repeat:
                self.looks.append(Look(target, repeat.thumbnail, None, False, repeat.seen, repeat.missed))
            elif (target.urgency or still or not target.detection) and (
                    sum(look.is_new for look in self.looks) < most - _RESERVE * (target.urgency < URGENT)):
                self.looks.append(Look(target, Thumbnail(target, image)))
