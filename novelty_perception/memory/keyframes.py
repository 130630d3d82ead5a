"""Which of one camera's frames are worth mapping: those that are lit, sharp for their stretch, and show news."""

import zlib
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.results import Box, Detection
from novelty_perception.space.observation import Observation
from novelty_perception.tracking.motion import Thumbnail


@dataclass(frozen=True)
class KeyframeConfig:
    step: float = 0.4  # radians by which the view turns or shifts from one keyframe to the next,
    patience: int = 3  # or frames, if it changes more slowly
    familiar: float = 2.0  # how many times longer both are after a keyframe that needed no closer look
    still: float = 0.005  # radians, below which the camera has not moved
    repeats: int = 3  # keyframes from one viewpoint that count as independent
    viewpoint: float = 0.25  # metres, and radians, within which two poses are one viewpoint
    dark: int = 40  # grey level that some part of a lit frame passes


CONFIG = KeyframeConfig()


class KeyframeSelector:
    def __init__(self) -> None:
        self.had_news = True  # set it after each keyframe: whether that needed a closer look
        self._last: tuple[Observation, Thumbnail] | None = None
        self._frames_since = self._unchanged = self._repeats = 0
        self._places: list[Box] = []
        self._cell = b''
        self._sharpness: deque[float] = deque(maxlen=CONFIG.patience)

    def select(self, observation: Observation, thumbnail: Thumbnail,
               boxes: Sequence[Detection] | None, *, has_changed: bool) -> int | None:
        """The viewpoint of a lit frame, if it is a keyframe.

        One that has its `boxes`, or in which the scene `has_changed`, need not wait for its turn.
        A viewpoint is a number for the camera's pose, and it is the same on every lap.
        """
        self._frames_since += 1
        self._sharpness.append(sharpness(thumbnail.grey))
        motion = _motion(self._last[0], observation) if self._last else np.inf
        # A careful look, or a scan for small things, finds other boxes in the same picture.
        places = [one.box for one in boxes or ()]
        if self._last and motion < CONFIG.still and thumbnail.same_as(self._last[1]) and places == self._places:
            self._unchanged += 1
            if self._unchanged >= CONFIG.repeats and not self.had_news:
                return None
        elif boxes is not None or has_changed or motion < CONFIG.still or self._is_due(motion):
            self._unchanged, self._places = 0, places
        else:
            return None
        self._last, self._frames_since = (observation, thumbnail), 0
        cell = _cell_of(observation)
        self._cell, self._repeats = cell, (self._repeats + 1) % CONFIG.repeats if cell == self._cell else 0
        return zlib.crc32(cell) * CONFIG.repeats + self._repeats

    def _is_due(self, motion: float) -> bool:
        """A sharp frame is taken a little early, and a blurred one late."""
        change = motion / CONFIG.step + self._frames_since / CONFIG.patience
        needed = 1 if self.had_news else CONFIG.familiar
        return bool(change * self._sharpness[-1] >= needed * np.mean(self._sharpness))


def is_repeat(viewpoint: int) -> bool:
    """Whether the keyframe before was taken from the same pose."""
    return viewpoint % CONFIG.repeats > 0


def is_lit(image: NDArray[np.uint8], thumbnail: Thumbnail) -> bool:
    """Not if the lights are off or the lens is covered, even where the camera's gain makes the noise bright."""
    grey, rows = thumbnail.grey, image[::len(image) // len(thumbnail.grey) * 8 + 1, :, 1].astype(np.int16)
    noise = np.median(np.abs(np.diff(rows))) if rows.shape[1] > 1 else 0
    return bool(np.quantile(grey[::4, ::4], 0.99) > CONFIG.dark and grey.std() >= noise)


def sharpness(grey: NDArray[np.uint8]) -> float:
    """Fine detail over contrast. It is about 0.1 for a sharp picture, and is comparable only at one size."""
    detail = cv2.Laplacian(cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.8), -1)
    # The offsets keep a blank picture's noise from counting as detail, and the result above zero.
    return float((cv2.meanStdDev(detail)[1].item() + 0.01) / (cv2.meanStdDev(grey)[1].item() + 4))


def _motion(before: Observation, now: Observation) -> float:
    """Radians by which the view has turned or shifted; 0 if there is no telling, and infinite once there is."""
    if now.is_placed != before.is_placed:
        return np.inf
    if now.camera_pose is None or before.camera_pose is None or now.depth is None:
        return 0.0
    readings = now.depth[::16, ::16]
    readings = readings[np.isfinite(readings) & (readings > 0)]
    change = now.camera_pose[:3] - before.camera_pose[:3]
    distance = np.median(readings) if readings.size else 1
    return float(np.linalg.norm(change[:, 2]) + np.linalg.norm(change[:, 3]) / distance)


def _cell_of(observation: Observation) -> bytes:
    """The camera's axis and position, rounded."""
    pose = np.eye(4) if observation.camera_pose is None else observation.camera_pose
    return np.rint(pose[:3, 2:] / CONFIG.viewpoint).astype('<i8').tobytes()
