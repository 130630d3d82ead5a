"""Downloads and decodes search hits, with icrawler's downloader."""

import hashlib
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
from icrawler import ImageDownloader
from icrawler.utils import CachedQueue, Signal
from numpy.typing import NDArray

from novelty_perception.category import Credit
from novelty_perception.errors import NoveltyError
from novelty_perception.media.files import decode_image
from novelty_perception.progress import Progress
from novelty_perception.web.client import Client
from novelty_perception.web.failures import Cause, Failure
from novelty_perception.web.sources import Hit

THREADS = 4
MAX_PIXELS = 25_000_000
LONG_SIDE = 640
MIN_SIDE = 32  # smaller pictures are icons, banners and tracking pixels


@dataclass(frozen=True, eq=False)
class WebImage:
    pixels: NDArray[np.uint8]  # (H, W, 3) BGR, at most LONG_SIDE px on the long side
    credit: Credit


class Downloader(ImageDownloader):
    """Collects up to `wanted` distinct images in memory. The stock `download` has no cap on bytes, pixels or time."""

    def __init__(self, client: Client, wanted: int) -> None:
        super().__init__(THREADS, Signal(), session=None, storage=None)
        self.failures: list[Failure] = []
        self._client = client
        self._wanted = wanted
        self._hits: list[Hit] = []
        self._arrived: dict[bytes, tuple[int, WebImage]] = {}  # rank and image, by the digest of the file
        self._decoding = Lock()  # one at a time, to spare the robot's memory and cores

    @property
    def images(self) -> tuple[WebImage, ...]:
        """In rank order, whatever the order of arrival."""
        with self.lock:
            ranked = sorted(self._arrived.values(), key=lambda entry: entry[0])
        return tuple(image for _, image in ranked[:self._wanted])

    def fetch(self, hits: Sequence[Hit], progress: Progress) -> None:
        """Download `hits`, which rank below all earlier ones, until enough have arrived."""
        self.in_queue = CachedQueue()
        for rank, hit in enumerate(hits, len(self._hits)):
            self.in_queue.put({'file_url': hit.urls[0], 'rank': rank})
        self._hits += hits
        self.signal.set(parser_exited=True, reach_max_num=False)
        self.start(max_num=self._wanted, queue_timeout=0)
        self._client.supervise(self.workers, lambda: progress.step('downloading', len(self.images), self._wanted))

    def download(self, task: dict[str, Any], *_: object) -> None:
        """Called by icrawler's workers for each task."""
        hit = self._hits[task['rank']]
        failures = []
        for url in hit.urls:
            try:
                data = self._client.get(url)
                self._keep(task['rank'], hashlib.sha256(data).digest(), WebImage(self._decode(data), hit.credit))
                return
            except Failure as failure:
                failures.append(copy(failure))  # without the traceback, which holds the body
        self.failures.append(failures[-1])

    def _decode(self, data: bytes) -> NDArray[np.uint8]:
        with self._decoding:
            if self._client.stopped.is_set():
                raise Failure(Cause.SLOW)
            try:
                pixels = decode_image(data, max_pixels=MAX_PIXELS, long_side=LONG_SIDE)
            except NoveltyError as error:
                raise Failure(Cause.UNUSABLE, 'not an image, damaged or too large') from error
        if min(pixels.shape[:2]) < MIN_SIDE:
            raise Failure(Cause.UNUSABLE, 'too small')
        return pixels

    def _keep(self, rank: int, digest: bytes, image: WebImage) -> None:
        with self.lock:
            if digest not in self._arrived or rank < self._arrived[digest][0]:
                self._arrived[digest] = (rank, image)
            if len(self._arrived) >= self._wanted:
                self.signal.set(reach_max_num=True)
