"""Objects at camera rate: the backbone looks at a few frames a second, and boxes follow the picture in between."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from novelty_perception.api import Image, Perception
from novelty_perception.boxes import pixel_scale
from novelty_perception.detection.detector import Effort
from novelty_perception.media.pixels import checked_image
from novelty_perception.progress import Progress
from novelty_perception.results import Detection
from novelty_perception.threads import serial_libraries
from novelty_perception.tracking.motion import Glimpse, Motion, MotionMeter
from novelty_perception.tracking.tracks import Tracks

MAX_AGE = 0.9  # seconds. A result waits for the backbone rather than rest on an older look
_SLOW_CAMERA = 0.3  # seconds of waiting for a frame, after which there is time to look at that very frame
_SETTLED = 0.5  # seconds of stillness before the tiles are scanned


@dataclass
class _Look:
    """A pass of the backbone, and how the picture has moved since its frame."""

    glimpse: Glimpse
    effort: Effort
    started: float
    progress: Progress
    result: Future[list[Detection]]
    motions: list[Motion] = field(default_factory=list)


class Stream:
    """One camera's frames, in order, from one thread. Close it, or use it in a `with` block."""

    def __init__(self, perception: Perception, clock: Callable[[], float] = time.monotonic) -> None:
        self.age = 0.0  # seconds since the look behind the oldest verdict of the last result
        self.looks = 0  # how many have been started
        self._perception, self._clock = perception, clock
        self._backbone = ThreadPoolExecutor(1, thread_name_prefix='looks')
        self._meter, self._tracks = MotionMeter(), Tracks()
        self._previous: Glimpse | None = None  # the frame that the tracks' boxes lie in
        self._running: _Look | None = None
        self._latest: _Look | None = None  # the last one taken in
        self._revision: object = None
        self._verified_at = self._answered_at = -np.inf

    def __enter__(self) -> 'Stream':
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._abandon()
        self._backbone.shutdown()

    @serial_libraries()
    def detect(self, image: Image) -> list[Detection]:
        """The objects of this frame, each with its `track_id`. The caller must not change `image` afterwards."""
        glimpse, now = Glimpse(checked_image(image)), self._clock()
        self._follow(glimpse)
        if (revision := self._perception.revision()) != self._revision:
            self._revision = revision
            self._abandon()
            self._tracks.forget_verdicts()
        if self._running and self._running.result.done():
            self._take_in()
        if self._latest and glimpse.same_as(self._latest.glimpse):
            self._verified_at = now
            self._tracks.confirm(now)
            if self._latest.effort == 'glance' and not self._running and now - self._latest.started >= _SETTLED:
                self._start(image, glimpse, 'tiles', now)
        else:
            self._keep_up(image, glimpse, now)
        self._tracks.drop_missed_before(now - MAX_AGE)
        self.age = now - min(self._verified_at, self._tracks.oldest(now))
        self._answered_at = self._clock()
        return self._tracks.detections(image.shape[1], image.shape[0])

    def _follow(self, glimpse: Glimpse) -> None:
        if self._previous and glimpse.same_as(self._previous):
            return  # the older frame stays the reference, so a slow drift adds up and is noticed
        motion = self._meter.between(self._previous, glimpse) if self._previous else None
        self._previous = glimpse
        if motion is None:
            self._abandon()
            self._tracks.clear()
            return
        self._tracks.move(motion)
        if self._running:
            self._running.motions.append(motion)

    def _keep_up(self, image: Image, glimpse: Glimpse, now: float) -> None:
        """The picture has changed since the last look."""
        if self._running and self._running.effort == 'tiles':
            self._running.progress.cancel.set()
            self._running = None
        slow_camera = now - self._answered_at > _SLOW_CAMERA
        if self._running and (slow_camera or now - self._verified_at > MAX_AGE):
            self._take_in()
        if slow_camera or now - self._verified_at > MAX_AGE:
            self._start(image, glimpse, 'glance', now)
            self._take_in()
        elif not self._running and now - self._verified_at >= 1 / self._perception.settings.look_rate:
            self._start(image, glimpse, 'glance', now)

    def _start(self, image: Image, glimpse: Glimpse, effort: Effort, now: float) -> None:
        progress = Progress()
        result = self._backbone.submit(self._perception.detect, image, effort=effort, progress=progress)
        self._running = _Look(glimpse, effort, now, progress, result)
        self.looks += 1

    def _take_in(self) -> None:
        look, self._running = self._running, None
        assert look is not None
        sightings = look.result.result()
        boxes = np.array([one.box for one in sightings], np.float32).reshape(-1, 4)
        boxes /= pixel_scale(look.glimpse.shape).astype(np.float32)
        for motion in look.motions if sightings else ():
            boxes = motion.moved(boxes)
        look.motions.clear()
        if look.effort == 'tiles':  # no further look will come while the picture stays, so this one decides
            self._tracks.forget_verdicts()
        self._tracks.update(sightings, boxes, look.started)
        self._latest, self._verified_at = look, look.started

    def _abandon(self) -> None:
        """No earlier look says anything about the frames to come."""
        if self._running:
            self._running.progress.cancel.set()
        self._running = self._latest = None
        self._verified_at = -np.inf
