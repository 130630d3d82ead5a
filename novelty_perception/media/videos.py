"""Frames from a video file."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.frame import Frame

VIDEO_SUFFIXES = frozenset({'.avi', '.m4v', '.mkv', '.mov', '.mp4', '.mpeg', '.mpg', '.mts', '.ogv', '.webm', '.wmv'})


class Video:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.warnings: list[str] = []
        capture = self._open()
        self.length = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))  # the container's estimate
        capture.release()

    def frames(self, every: int) -> Iterator[Frame | NoveltyError]:
        capture = self._open()
        try:
            for number in count():
                if not capture.grab():
                    break
                if number % every == 0:
                    decoded, image = capture.retrieve()
                    seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                    yield Frame(self._path, np.asarray(image), number, seconds) if decoded else self._damaged()
            if number == 0:
                yield self._damaged()
        finally:
            capture.release()

    def _open(self) -> cv2.VideoCapture:
        # An absolute path cannot be mistaken for a URL.
        capture = cv2.VideoCapture(str(self._path.absolute()), cv2.CAP_FFMPEG)
        if not capture.isOpened():
            raise self._damaged()
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones store upright video on its side
        return capture

    def _damaged(self) -> NoveltyError:
        return NoveltyError(
            ErrorCode.INVALID_IMAGE, f'The video {self._path} is damaged, or OpenCV has no decoder for it.')
