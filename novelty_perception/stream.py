"""Objects at camera rate: the backbone reads a few keyframes a second, and boxes follow the picture in between."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from novelty_perception.api import Image, Perception
from novelty_perception.boxes import iou
from novelty_perception.detection.detector import Effort
from novelty_perception.media.pixels import checked_image
from novelty_perception.progress import Progress
from novelty_perception.results import Box, Detection, Examined, boxes_of
from novelty_perception.threads import serial_libraries
from novelty_perception.tracking.motion import Motion, MotionEstimator, Thumbnail
from novelty_perception.tracking.tracker import Tracker, detections_of
from novelty_perception.views import Similarity


@dataclass(frozen=True)
class StreamConfig:
    max_age: float = 0.9  # seconds. A result waits for the backbone rather than rest on an older keyframe
    slow_camera: float = 0.3  # seconds of waiting for a frame, after which there is time to read that very frame
    spare: float = 0.5  # of the time between keyframes: if the last took less, the next also reads a window
    settled: float = 0.5  # seconds of stillness before small things are searched for
    same_box: float = 0.5  # IoU from which a keyframe's box is that of a track


CONFIG = StreamConfig()


@dataclass
class _Keyframe:
    """A frame that the backbone reads, and how the picture has moved since."""

    thumbnail: Thumbnail
    effort: Effort
    started: float
    progress: Progress
    result: Future[Examined]
    frame: object  # the caller's own record of it
    motions: list[Motion] = field(default_factory=list)
    seconds: float = np.inf  # that it took


@dataclass(frozen=True, eq=False)
class Measured:
    """A keyframe, or a later frame with the same picture."""

    frame: Any  # what was given with its image
    boxes: Sequence[Detection]  # as in Examined, with the `track_id` of those that are tracked


class Stream:
    """One camera's frames, in order, from one thread. Close it, or use it in a `with` block."""

    def __init__(self, perception: Perception, clock: Callable[[], float] = time.monotonic) -> None:
        self.age = 0.0  # seconds since the keyframe behind the oldest verdict of the last result
        self.keyframes = 0  # how many have been started
        self.measured: Measured | None = None  # the newest frame whose boxes are known: give them to a Memory
        self._perception, self._clock = perception, clock
        self._backbone = ThreadPoolExecutor(1, thread_name_prefix='keyframes')
        self._motion = MotionEstimator()
        self._tracker = Tracker(lambda views: perception.recognizer(wait=False).label_views(views),
                                Similarity(perception.backend().kinship))
        self._previous: Thumbnail | None = None  # of the frame that the tracks' boxes lie in
        self._running: _Keyframe | None = None
        self._latest: _Keyframe | None = None  # the last one taken in
        self._revision: object = None
        self._turns, self._windows = 0, count()
        self._verified_at = self._answered_at = -np.inf

    def __enter__(self) -> 'Stream':
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._abandon()
        self._backbone.shutdown()

    @serial_libraries()
    def detect(self, image: Image, *, proposals: Sequence[Box] | None = None, turns: int = 0,
               frame: object = None) -> list[Detection]:
        """The objects of this frame, each with its `track_id`. The caller must not change `image` afterwards.

        `proposals` and `turns` are as in `Perception.detect`. `frame` is anything that `measured` should hand back.
        """
        thumbnail, now = Thumbnail(checked_image(image)), self._clock()
        self._follow(thumbnail)
        if turns != self._turns:
            self._tracker.clear()
        if (revision := (self._perception.revision(), turns)) != self._revision:
            self._revision, self._turns = revision, turns
            self._abandon()
        if proposals is not None:
            self._abandon(lose_tracks=False)
            self.age, self.keyframes = 0.0, self.keyframes + 1
            found = self._perception.detect(image, proposals=proposals, turns=turns)
            tracked = self._tracker.update(found, thumbnail, (), now)
            self.measured = Measured(frame, _with_track_ids(found, tracked))
            return tracked
        if self._running and self._running.result.done():
            self._take_in()
        if self._latest and thumbnail.same_as(self._latest.thumbnail):
            self._verified_at = now
            self._tracker.confirm(now)
            self.measured = self.measured and replace(self.measured, frame=frame)
            if self._latest.effort == 'glance' and not self._running and now - self._latest.started >= CONFIG.settled:
                self._start(image, frame, thumbnail, 'tiles', now)
        else:
            self._keep_up(image, frame, thumbnail, now)
        tracks = self._tracker.visible(since=now - CONFIG.max_age)
        self.age = now - min([self._verified_at, *(track.seen_at for track in tracks)])
        self._answered_at = self._clock()
        return detections_of(tracks)

    def _follow(self, thumbnail: Thumbnail) -> None:
        before = self._previous
        if before and thumbnail.same_as(before):
            return  # the older frame stays the reference, so a slow drift adds up and is noticed
        self._previous = thumbnail
        if motion := before and self._motion.between(before, thumbnail):
            self._tracker.follow(motion)
            if self._running:
                self._running.motions.append(motion)
            return
        self._abandon()
        if before and before.shape != thumbnail.shape:
            self._tracker.clear()

    def _keep_up(self, image: Image, frame: object, thumbnail: Thumbnail, now: float) -> None:
        """The picture has changed since the last keyframe."""
        if self._running and self._running.effort == 'tiles':
            self._running.progress.cancel.set()
            self._running = None
        slow_camera = now - self._answered_at > CONFIG.slow_camera
        if self._running and (slow_camera or now - self._verified_at > CONFIG.max_age):
            self._take_in()
        if slow_camera or now - self._verified_at > CONFIG.max_age:
            self._start(image, frame, thumbnail, 'glance', now)
            self._take_in()
        elif not self._running and now - self._verified_at >= 1 / self._perception.settings.look_rate:
            self._start(image, frame, thumbnail, 'glance', now)

    def _start(self, image: Image, frame: object, thumbnail: Thumbnail, effort: Effort, now: float) -> None:
        has_time = self._latest and self._latest.seconds < CONFIG.spare / self._perception.settings.look_rate
        progress = Progress()
        result = self._backbone.submit(self._perception.examine, image, effort=effort, turns=self._turns,
                                       number=next(self._windows) if has_time else None, progress=progress)
        keyframe = self._running = _Keyframe(thumbnail, effort, now, progress, result, frame)
        result.add_done_callback(lambda _: setattr(keyframe, 'seconds', self._clock() - now))
        self.keyframes += 1

    def _take_in(self) -> None:
        keyframe, self._running = self._running, None
        assert keyframe is not None
        examined = keyframe.result.result()
        tracked = self._tracker.update(examined.objects, keyframe.thumbnail, keyframe.motions, keyframe.started)
        self.measured = Measured(keyframe.frame, _with_track_ids(examined.boxes, tracked))
        keyframe.motions.clear()
        self._latest, self._verified_at = keyframe, keyframe.started

    def _abandon(self, *, lose_tracks: bool = True) -> None:
        """No earlier keyframe says anything about the frames to come. A lost track keeps its id for a while."""
        if self._running:
            self._running.progress.cancel.set()
        self._running = self._latest = None
        self._verified_at = -np.inf
        if lose_tracks:
            self._tracker.lose_all()


def _with_track_ids(boxes: Sequence[Detection], tracked: Sequence[Detection]) -> list[Detection]:
    """Both are of one keyframe."""
    overlap, boxes = iou(boxes_of(boxes), boxes_of(tracked)), list(boxes)
    for row, column in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
        if overlap[row, column] >= CONFIG.same_box:
            boxes[row] = replace(boxes[row], track_id=tracked[column].track_id)
    return boxes
