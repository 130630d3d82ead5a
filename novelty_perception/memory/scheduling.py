"""Closer looks are dear, so each frame gets a few: where they would teach the most. Boxes are pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes, areas, iou
from novelty_perception.detection.crops import Sought
from novelty_perception.memory.association import seen_from_here
from novelty_perception.memory.instances import Instance, resolution_weight
from novelty_perception.results import Detection
from novelty_perception.space.observation import Vector


@dataclass(frozen=True)
class SchedulingConfig:
    """Priorities add up, and have no unit: 1 is urgent."""

    new: float = 1.5  # for a box that is no instance yet, besides its objectness
    hint: float = 1.0  # in place of that, for a mere hint
    new_named: float = 0.5  # and more if it is Known or Unknown
    finer: float = 4.0  # times the gain in resolution weight,
    least_finer: float = 0.1  # if that is more than this
    few_crops: tuple[float, ...] = (1.5, 1.5, 0.5)  # by how many it has had
    new_side: float = 0.6
    due_known: float = 1.2  # for a Known instance that is due for a check
    due_other: float = 0.3
    undetected: float = 0.7  # more for one that the detector should have given
    faded: float = 0.1
    cut: float = 0.5  # the factor for a box at the frame's edge
    check_frames: tuple[int, int] = (24, 6)  # between checks of an instance that is not Known, and of one that is
    reserve: int = 2  # crops that routine checks leave unspent, since a passing robot sees a small thing only briefly
    telling: tuple[float, float] = (22.0, 36.0)  # pixels: a crop may overlook anything smaller, and hardly any larger
    as_before: float = 0.8  # of the side of its smallest view, from which a crop would see it again
    same_box: float = 0.6  # IoU
    cells: tuple[int, int] = (10, 10)  # of a target's thumbnail
    unchanged: int = 14  # levels, in any channel of any cell


CONFIG = SchedulingConfig()


@dataclass(eq=False)
class Target:
    """A box that the detector gave, or the place of an instance that it should have given."""

    box: Boxes  # (4,)
    detection: Detection | None
    instance: Instance | None = None  # what is probably there
    cut: bool = False
    is_named: bool = False  # its instance is Known; or with none, its detection is Known or Unknown
    unchecked: float = np.inf  # frames for which it has surely shown its instance, since the last crop
    is_expected: bool = False  # its instance's place is in plain view
    is_dismissed: bool = False  # its track showed a person, or nothing new, a moment ago
    is_disputed: bool = False  # its detection is Known, and only perhaps shows an instance that is something else
    sought: Sought | None = None  # if the detector did not give it

    @property
    def pixels(self) -> float:
        return float(np.sqrt(areas(self.box[None])[0]))

    @property
    def can_be_missed(self) -> bool:
        """Whether finding nothing here would count against its instance."""
        if not (self.instance and self.is_expected):
            return False
        smallest = min(one.view.pixels for one in self.instance.views.each)
        return bool(self.pixels >= np.clip(CONFIG.as_before * smallest, *CONFIG.telling))


@dataclass(eq=False)
class CropRecord:
    """What a crop showed. It holds for as long as its pixels do not change."""

    box: Boxes
    cells: NDArray[np.uint8]
    asked_about: int  # the id of its target's instance, or 0
    showed: int = 0  # the id of the instance that it showed
    contradicts: bool = False  # it shows clearly that the instance asked about is not there

    @classmethod
    def of(cls, target: Target, image: NDArray[np.uint8]) -> 'CropRecord':
        return cls(target.box, _cells(target.box, image), target.instance.id if target.instance else 0)

    def holds_for(self, target: Target, image: NDArray[np.uint8]) -> bool:
        return bool((not target.instance or target.instance.id in (self.showed, self.asked_about))
                    and iou(self.box[None], target.box[None])[0, 0] > CONFIG.same_box
                    and cv2.absdiff(self.cells, _cells(self.box, image)).max() <= CONFIG.unchanged)


def priority(target: Target, camera: Vector | None) -> float:
    instance, whole = target.instance, CONFIG.cut if target.cut else 1.0
    if instance is None or target.is_disputed:
        assert target.detection
        new = CONFIG.hint if target.detection.is_hint else CONFIG.new
        return whole * (new + target.detection.objectness + CONFIG.new_named * target.is_named)
    if instance.is_faded and target.detection is None:
        return CONFIG.faded
    finer = resolution_weight(target.pixels, cut=target.cut) - max(one.resolution for one in instance.views.each)
    total = CONFIG.finer * finer * (finer > CONFIG.least_finer)
    total += CONFIG.few_crops[instance.crops] if instance.crops < len(CONFIG.few_crops) else 0
    if camera is not None and not seen_from_here(instance, camera):
        total += CONFIG.new_side * resolution_weight(target.pixels)
    if target.unchecked >= CONFIG.check_frames[target.is_named]:
        total += CONFIG.due_known if target.is_named else CONFIG.due_other
        total += CONFIG.undetected * (target.detection is None and target.can_be_missed)
    return whole * total


def schedule(targets: Sequence[Target], camera: Vector | None, most: int, *, still: bool) -> list[Target]:
    """Up to `most` targets to crop. While the camera is `still`, whatever has changed is worth one."""
    chosen: list[Target] = []
    ranked = sorted(((priority(target, camera), target) for target in targets),
                    key=lambda pair: (pair[1].is_dismissed, -pair[0]))
    for urgency, target in ranked:
        if (urgency or still or not target.detection) and len(chosen) < most - CONFIG.reserve * (urgency < 1):
            chosen.append(target)
    return chosen


def _cells(box: Boxes, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    (x0, y0), (x1, y1) = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
    return np.asarray(cv2.resize(image[y0:y1, x0:x1], CONFIG.cells, interpolation=cv2.INTER_AREA), np.uint8)
