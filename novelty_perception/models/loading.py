"""The models that the settings ask for."""

from functools import lru_cache
from pathlib import Path

from novelty_perception.models.backbone import Backbone
from novelty_perception.models.box_head import BoxHead
from novelty_perception.models.contracts import Backend, Segmenter
from novelty_perception.models.dinov2 import Dinov2
from novelty_perception.models.sam2 import Sam2
from novelty_perception.models.sift import Sift
from novelty_perception.models.weights import SAM2, load_weights, weights_file
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings


def load_backend(settings: Settings, progress: Progress) -> Backend:
    if settings.features == 'sift':
        return Sift()
    return _dinov2(weights_file(settings.model_dir, progress), settings.provider)


@lru_cache(maxsize=1)  # a back end holds no state of a store, so a process needs it once
def _dinov2(weights: Path, provider: str) -> Dinov2:
    return Dinov2(Backbone(load_weights(weights), provider), BoxHead(provider=provider))


def load_segmenter(settings: Settings, progress: Progress) -> Segmenter:
    return _sam2(SAM2.fetched(settings.model_dir, progress), settings.provider)


_sam2 = lru_cache(maxsize=1)(Sam2)
