"""What one keyframe shows: each box that may be a thing, whatever its verdict, with its own points."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from novelty_perception.boxes import Boxes, pixel_scale
from novelty_perception.detection.reader import cut
from novelty_perception.memory.keyframes import sharpness
from novelty_perception.results import Detection, boxes_of
from novelty_perception.space.observation import Extent, Observation
from novelty_perception.space.voxels import Voxels
from novelty_perception.views import View


@dataclass(frozen=True)
class MeasurementConfig:
    full_size: int = 96  # pixels of a box's side, from which a nearer view shows nothing new
    cut_weight: float = 0.6  # of a box that the frame's edge cuts off


CONFIG = MeasurementConfig()


@dataclass(frozen=True, eq=False)
class Measurement:
    box: Boxes  # (4,), pixels
    view: View
    voxels: Voxels | None  # None if it gave no depth, or the camera has no pose
    is_cut: bool  # by the frame's edge
    clarity: float  # above 0: how sharp, whole and well boxed it is
    track_id: int = 0

    @property
    def extent(self) -> Extent | None:
        return self.voxels.extent if self.voxels else None

    @property
    def weight(self) -> float:
        """Its say in what an instance looks like, and where that is."""
        size = min(1, self.view.pixels / CONFIG.full_size)
        return self.clarity * self.view.objectness * size + 1e-9


def measure(observation: Observation, detections: Sequence[Detection]) -> list[Measurement]:
    """It reads each detection's box and view, and never its verdict."""
    boxes = boxes_of(detections).clip(0, pixel_scale(observation.image.shape)).astype(np.float32)
    grey, measurements = np.asarray(cv2.cvtColor(observation.image, cv2.COLOR_BGR2GRAY), np.uint8), []
    for found, box in zip(detections, boxes, strict=True):
        pixels, fractions = cut(grey, box), observation.fractions(box)
        if found.view is None or not pixels.size:
            continue
        located, is_cut = observation.surface(fractions), observation.is_cut(fractions)
        # At one size, so that a thing that is far away counts as blurred.
        scaled = cv2.resize(pixels, (CONFIG.full_size,) * 2,
                            interpolation=cv2.INTER_AREA if min(pixels.shape) > CONFIG.full_size else cv2.INTER_CUBIC)
        clarity = sharpness(scaled) * found.view.objectness**0.5 * (CONFIG.cut_weight if is_cut else 1)
        measurements.append(Measurement(box, found.view, Voxels.of_points(*located) if located else None, is_cut,
                                        clarity, found.track_id))
    return measurements
