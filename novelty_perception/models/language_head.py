"""Region embeddings into SigLIP 2's space, where they can be compared with text, by a small shipped network."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import safe_open

from novelty_perception.models.contracts import ASSETS, load_asset
from novelty_perception.vectors import Vectors, unit

SHIPPED = ASSETS / 'language_head.safetensors'


class LanguageHead:
    """One hidden layer beside a linear path. It gives only the E directions of SigLIP 2's space that it can predict."""

    def __init__(self, weights: Mapping[str, Vectors]) -> None:
        self._weights = weights
        self.temperature = float(weights['temperature'][0])  # cosines with text, divided by this, are logits
        self.mean_picture = weights['mean_picture']  # (768,): of SigLIP 2's embeddings of many boxes

    @staticmethod
    def load(model_id: str, path: Path = SHIPPED) -> 'LanguageHead | None':
        """None unless the head was fitted on the embeddings of this feature model."""
        with safe_open(path, 'numpy') as file:
            fitted_for = file.metadata()['model_id']
        return LanguageHead(load_asset(path)[0]) if model_id == fitted_for else None

    def __call__(self, embeddings: Vectors) -> Vectors:
        """Region embeddings (k, D), or means of several, to unit vectors (k, E)."""
        inputs, weights = unit(np.asarray(embeddings, np.float32)), self._weights
        hidden = np.maximum(inputs @ weights['hidden'] + weights['hidden_bias'], 0)
        return unit(inputs @ weights['linear'] + hidden @ weights['output'] + weights['output_bias'])

    def project(self, siglip_embeddings: Vectors) -> Vectors:
        """SigLIP 2's own embeddings (k, 768) as (k, E), with the same dot products with the head's output."""
        return siglip_embeddings @ self._weights['basis']

    def restored(self, mapped: Vectors) -> Vectors:
        """The head's outputs (k, E) in SigLIP 2's own space (k, 768)."""
        return mapped @ self._weights['basis'].T
