"""OWL-ViT B/32, the open-vocabulary detector that the benchmarks compare with."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from novelty_perception.telemetry import disable_telemetry

disable_telemetry()
from transformers import OwlViTForObjectDetection, OwlViTProcessor  # noqa: E402

REPOSITORY = 'google/owlvit-base-patch32'
REVISION = 'cbc355fb364588351c5d51c7f74465e8e7ec6f72'


def _load(pretrained: Any) -> Any:
    """From the cache if it is there. Left to itself, transformers asks the hub about cached models too."""
    try:
        return pretrained.from_pretrained(REPOSITORY, revision=REVISION, local_files_only=True)
    except OSError:
        return pretrained.from_pretrained(REPOSITORY, revision=REVISION)


class OwlVit:
    def __init__(self) -> None:
        self.processor = _load(OwlViTProcessor)
        self.model = _load(OwlViTForObjectDetection).eval()
        self.queries = lru_cache(maxsize=4)(self._encode_names)

    @torch.inference_mode()
    def __call__(
        self, image: NDArray[np.uint8], names: Sequence[str], threads: int,
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Boxes (576, 4) as fractions of a BGR image, and their scores (576, names) from 0 to 1."""
        torch.set_num_threads(threads)
        boxes, scores = self.forward(self.pixels(image), self.queries(tuple(names)))
        return boxes.numpy(), scores.numpy()

    def pixels(self, image: NDArray[np.uint8]) -> torch.Tensor:
        rgb = np.ascontiguousarray(image[..., ::-1])
        prepared = self.processor.image_processor(images=rgb, return_tensors='pt', input_data_format='channels_last')
        return torch.as_tensor(prepared['pixel_values'])

    def forward(self, pixels: torch.Tensor, queries: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        feature_map = self.model.image_embedder(pixel_values=pixels)[0]
        features = feature_map.flatten(1, 2)
        centre, size = self.model.box_predictor(features, feature_map)[0].split(2, dim=1)
        scores = self.model.class_predictor(features, queries)[0][0].sigmoid()
        return torch.cat([centre - size / 2, centre + size / 2], dim=1).clamp(0, 1), scores

    @torch.inference_mode()
    def _encode_names(self, names: tuple[str, ...]) -> torch.Tensor:
        text = self.processor.tokenizer([f'a photo of a {name}' for name in names], padding='max_length',
                                        max_length=16, truncation=True, return_tensors='pt')
        encoded = self.model.owlvit.text_model(**text).pooler_output
        return torch.as_tensor(self.model.owlvit.text_projection(encoded))[None]
