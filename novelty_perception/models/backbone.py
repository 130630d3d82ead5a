"""An image to DINOv2-S tokens, in one pass."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.models.contracts import PATCH
from novelty_perception.models.dinov2_graph import DIM, MEMORY, build_backbone, build_region_model
from novelty_perception.models.runtime import CPU, OnnxModel
from novelty_perception.models.transformer_graph import Weights

_TRAINED_GRID = 37


@dataclass(frozen=True)
class Tokens:
    patches: NDArray[np.float32]  # (rows, cols, 384)
    detail: NDArray[np.float32]  # (rows, cols, 768), from earlier blocks
    state: NDArray[np.float32]  # (1, 1, 384): the class token where the region model takes over
    memory: Mapping[str, NDArray[np.float32]]  # the last blocks' keys and values


class Backbone:
    def __init__(self, weights: Weights, provider: str = CPU) -> None:
        # Accelerators have no kernel for the int8 operator, and do not need it.
        self._model = OnnxModel(lambda: build_backbone(weights, quantized=provider == CPU), provider)
        self._region_model = OnnxModel(lambda: build_region_model(weights, quantized=provider == CPU), provider)
        self._trained_positions = weights['embeddings.position_embeddings'][0, 1:].reshape(-1, _TRAINED_GRID, DIM)
        self._positions = lru_cache(maxsize=8)(self._resized_positions)

    def __call__(self, image: NDArray[np.uint8], patches: int, threads: int) -> Tokens:
        """Tokens of a BGR image (H, W, 3), scaled so that about `patches` patches cover all of it."""
        rows, cols = grid_for(image.shape[0], image.shape[1], patches)
        shrinking = cols * PATCH < image.shape[1]
        scaled = cv2.resize(image, (cols * PATCH, rows * PATCH),
                            interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)
        cut = scaled.reshape(rows, PATCH, cols, PATCH * 3).swapaxes(1, 2).reshape(1, rows * cols, -1)
        inputs = {'patches': cut.astype(np.float32), 'positions': self._positions(rows, cols)}
        tokens, detail, state, *memory = self._model.run(inputs, ('tokens', 'detail', 'state', *MEMORY), threads)
        return Tokens(tokens[0, 1:].reshape(rows, cols, -1), detail[0, 1:].reshape(rows, cols, -1), state,
                      dict(zip(MEMORY, memory, strict=True)))

    def class_tokens(self, tokens: Tokens, focus: NDArray[np.float32], threads: int) -> NDArray[np.float32]:
        """A class token (k, 384) for each row of `focus` (k, rows * cols), which weighs the patches it may see.

        A row of ones gives the image's own class token.
        """
        count = len(focus)
        visible = np.hstack([np.zeros((count, 1)), focus * (focus.shape[1] / focus.sum(axis=1, keepdims=True)),
                             np.eye(count)], dtype=np.float32)
        inputs = {'states': tokens.state.repeat(count, axis=1), 'bias': np.log(visible + np.float32(1e-9)),
                  **tokens.memory}
        return self._region_model.run(inputs, ('tokens',), threads)[0][0]

    def _resized_positions(self, rows: int, cols: int) -> NDArray[np.float32]:
        parts = [cv2.resize(part, (cols, rows), interpolation=cv2.INTER_CUBIC)
                 for part in np.split(self._trained_positions, 3, axis=2)]  # OpenCV takes at most 128 channels
        return np.concatenate(parts, axis=2, dtype=np.float32).reshape(1, rows * cols, DIM)


def grid_for(height: int, width: int, patches: int) -> tuple[int, int]:
    """Rows and columns of about `patches` cells in the image's own aspect, at least two each way."""
    rows = int(np.clip(round(np.sqrt(patches * height / width)), 2, patches // 2))
    return rows, max(2, round(patches / rows))
