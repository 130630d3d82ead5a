"""Search and download in turn, until there are enough images or no more to be had."""

import math
from dataclasses import dataclass

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.progress import Progress
from novelty_perception.settings import WebSettings
from novelty_perception.web.client import Client
from novelty_perception.web.download import Downloader, WebImage
from novelty_perception.web.failures import describe, shortage
from novelty_perception.web.search import Search, configured_urls, search_words

MAX_ROUNDS = 4
HITS_PER_IMAGE = 1.25  # some links are dead and some pictures are repeated


@dataclass(frozen=True)
class Harvest:
    images: tuple[WebImage, ...]  # in rank order, the sources taking turns
    notes: tuple[str, ...]  # sentences about what failed along the way


def fetch_images(query: str, settings: WebSettings, progress: Progress) -> Harvest:
    """Up to `settings.images` distinct images of `query`, within `settings.timeout` seconds.

    With fewer than `settings.min_images`, raises NO_NETWORK, THROTTLED, SOURCE_FAILED or TOO_FEW_IMAGES.
    """
    if not settings.enabled:
        raise NoveltyError(
            ErrorCode.WEB_DISABLED, 'Learning from the web is turned off; give photos, or set web.enabled to true.')
    words = search_words(query)
    wanted = max(settings.images, settings.min_images)
    client = Client(settings, configured_urls(settings))
    search, downloader = Search(words, settings, client), Downloader(client, wanted)
    source_count = len(set(settings.sources))

    progress.step('searching', 0, source_count)
    for _ in range(MAX_ROUNDS):
        missing = wanted - len(downloader.images)
        if not missing or not search.has_more or client.stopped.is_set():
            break
        if hits := search.more(math.ceil(missing * HITS_PER_IMAGE), progress):
            downloader.fetch(hits, progress)

    images = downloader.images
    if len(images) < settings.min_images:
        raise shortage(words, len(images), settings.min_images, source_count, search.failures, downloader.failures)
    return Harvest(images, tuple(f'{clause}.' for clause in describe(search.failures, downloader.failures)))
