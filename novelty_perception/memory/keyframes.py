"""Which of one camera's frames are worth mapping: those that are lit, sharp for their stretch, and show news."""

import zlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.memory.survey import CameraPoses
from novelty_perception.results import Box, Detection
from novelty_perception.space.observation import Observation
from novelty_perception.space.poses import STILL
from novelty_perception.tracking.motion import Thumbnail


@dataclass(frozen=True)
class KeyframeConfig:
    step: float = 0.4  # radians by which the view turns or shifts from one keyframe to the next,
    patience: int = 3  # or frames, if it changes more slowly
    familiar: float = 4.0  # how many times longer both are on a later lap, for as long as nothing new turns up
    repeats: int = 3  # keyframes from one viewpoint that count as independent
    viewpoint: float = 0.25  # metres, and radians, within which two poses are one viewpoint
    dark: int = 40  # grey level that some part of a lit frame passes


CONFIG = KeyframeConfig()


class KeyframeSelector:
    def __init__(self) -> None:
        # Set both after each keyframe: whether it needed a closer look, and whether it showed a new thing.
        self.has_work = self.had_news = True
        self._last: tuple[Observation, Thumbnail] | None = None
        self._frames_since = self._unchanged = self._repeats = 0
        self._places: list[Box] = []
        self._cell = b''
        self._sharpness: deque[float] = deque(maxlen=CONFIG.patience)

    def select(self, observation: Observation, thumbnail: Thumbnail,
               boxes: Sequence[Detection] | None, earlier: CameraPoses,
               has_changed: Callable[[], bool]) -> int | None:
        """The viewpoint of a lit frame, if it is a keyframe.

        One that has its `boxes`, or in which the scene `has_changed`, need not wait for its turn. `earlier` are the
        map's keyframes so far, the oldest first.

        A viewpoint is a number for the camera's pose, and it is the same on every lap.
        """
        self._frames_since += 1
        self._sharpness.append(sharpness(thumbnail.grey))
        motion = _motion_since(self._last[0], observation) if self._last else np.inf
        # A careful look, or a scan for small things, finds other boxes in the same picture.
        places = [one.box for one in boxes or ()]
        if self._last and motion < STILL and thumbnail.same_as(self._last[1]) and places == self._places:
            self._unchanged += 1
            if self._unchanged >= CONFIG.repeats and not self.has_work:
                return None
        elif boxes is not None or has_changed() or motion < STILL or self._is_due(observation, motion, earlier):
            self._unchanged, self._places = 0, places
        else:
            return None
        self._last, self._frames_since = (observation, thumbnail), 0
        cell = _cell_of(observation)
        self._cell, self._repeats = cell, (self._repeats + 1) % CONFIG.repeats if cell == self._cell else 0
        return zlib.crc32(cell) * CONFIG.repeats + self._repeats

    def _is_due(self, observation: Observation, motion: float, earlier: CameraPoses) -> bool:
        """A sharp frame is taken a little early, and a blurred one late."""
        change = motion / CONFIG.step + self._frames_since / CONFIG.patience
        change *= self._sharpness[-1] / np.mean(self._sharpness)
        if change < 1 or change >= CONFIG.familiar or self.had_news:
            return bool(change >= 1)
        # On a first lap, only the latest keyframes are this near.
        return not (_motions(earlier[:-CONFIG.patience], observation) < CONFIG.step / 2).any()


def is_repeat(viewpoint: int) -> bool:
    """Whether the keyframe before was taken from the same pose."""
    return viewpoint % CONFIG.repeats > 0


def is_lit(image: NDArray[np.uint8], thumbnail: Thumbnail) -> bool:
    """Not if the lights are off or the lens is covered, even where the camera's gain makes the noise bright."""
    grey, rows = thumbnail.grey, image[::len(image) // len(thumbnail.grey) * 8 + 1, :, 1].astype(np.int16)
    noise = float(np.median(np.abs(np.diff(rows)))) if rows.shape[1] > 1 else 0.0
    return bool(np.quantile(grey[::4, ::4], 0.99) > CONFIG.dark and grey.std() >= noise)


def sharpness(grey: np.ndarray) -> float:
    """Fine detail over contrast. It is about 0.1 for a sharp picture, and is comparable only at one size."""
    detail = cv2.Laplacian(cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.8), -1)
    # The offsets keep a blank picture's noise from counting as detail, and the result above zero.
    return float((cv2.meanStdDev(detail)[1].item() + 0.01) / (cv2.meanStdDev(grey)[1].item() + 4))


def _motion_since(before: Observation, now: Observation) -> float:
    """As `_motions`; 0 if there is no telling, and infinite once there is."""
    if now.is_placed != before.is_placed:
        return np.inf
    return float(_motions(before.camera_pose[None, :3, 2:], now)[0]) if before.camera_pose is not None else 0.0


def _motions(before: CameraPoses, now: Observation) -> NDArray[np.float64]:
    """(n,): radians by which the view has turned or shifted since each of these poses."""
    if now.camera_pose is None or now.depth is None:
        return np.zeros(len(before))
    readings = now.depth[::16, ::16]
    readings = readings[np.isfinite(readings) & (readings > 0)]
    turns, shifts = np.linalg.norm(now.camera_pose[:3, 2:] - before, axis=1).T
    return np.asarray(turns + shifts / (np.median(readings) if readings.size else 1))


def _cell_of(observation: Observation) -> bytes:
    """The camera's axis and position, rounded."""
    pose = np.eye(4) if observation.camera_pose is None else observation.camera_pose
    return np.rint(pose[:3, 2:] / CONFIG.viewpoint).astype('<i8').tobytes()
