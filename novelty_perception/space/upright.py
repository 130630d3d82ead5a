"""Which way is up in a frame. The models know upright things only, so a rolled camera's frames are turned for them.

A turn is a number of quarter turns anticlockwise, as `numpy.rot90` takes it.
"""

from dataclasses import dataclass

import numpy as np

from novelty_perception.boxes import Boxes
from novelty_perception.space.poses import Pose


@dataclass(frozen=True)
class UprightConfig:
    steepest_down: float = 70.0  # degrees below the horizon, past which a picture has no up
    steepest_up: float = 40.0  # degrees above it, past which the map's z is more likely not up than the camera tilted
    most_roll: float = 30.0  # degrees from a quarter turn, within which the camera is mounted at that turn
    level_share: float = 0.8  # of the poses so far, that must fit a map whose z is up


CONFIG = UprightConfig()


class Upright:
    """Follows one camera's poses. Some maps, such as visual odometry's, have z along the first optical axis instead."""

    def __init__(self) -> None:
        self._level = self._poses = self._turns = 0

    def turns(self, pose: Pose | None) -> int:
        """For a frame whose optical frame has this pose on the map. Where the pose cannot tell, the last answer."""
        if pose is not None:
            right, down, forward = pose[2, :3]  # the map's z in the camera's axes
            pitch, roll = np.degrees([np.arcsin(np.clip(forward, -1, 1)), np.arctan2(right, -down)])
            if pitch > -CONFIG.steepest_down:
                fits = bool(pitch < CONFIG.steepest_up and abs(roll - 90 * round(roll / 90)) < CONFIG.most_roll)
                self._level, self._poses = self._level + fits, self._poses + 1
                if fits and self._level >= CONFIG.level_share * self._poses:
                    self._turns = round(roll / 90) % 4
                elif self._level < self._poses / 2:
                    self._turns = 0
        return self._turns


def turned_boxes(boxes: Boxes, shape: tuple[int, ...], turns: int) -> Boxes:
    """Boxes (n, 4) in pixels of an image of this shape, as they lie once it is turned."""
    height, width = shape[:2]
    for _ in range(turns % 4):
        boxes = np.column_stack([boxes[:, 1], width - boxes[:, 2], boxes[:, 3], width - boxes[:, 0]]).astype(np.float32)
        height, width = width, height
    return boxes
