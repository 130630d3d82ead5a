"""SAM 2.1 Tiny on ONNX Runtime: the mask of the thing in a box."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from novelty_perception.boxes import Boxes
from novelty_perception.models.runtime import CPU, OnnxModel
from novelty_perception.models.sam2_graph import FEATURES, SIDE, build_decoder, build_encoder, prompt_tokens
from novelty_perception.models.weights import SAM2

_MEAN, _SPREAD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)  # of RGB


class Sam2:
    def __init__(self, path: Path, provider: str = CPU) -> None:
        weights = load_file(SAM2.checked(path))
        self._encoder = OnnxModel(lambda: build_encoder(weights), provider, sessions=1)
        self._decoder = OnnxModel(lambda: build_decoder(weights), provider, sessions=1)
        self._prompts = {name: array.copy() for name, array in weights.items()
                         if name.startswith(('prompt_encoder', 'shared_image')) or '_token' in name}

    def __call__(self, image: NDArray[np.uint8], threads: int) -> Callable[[Boxes], tuple[NDArray[np.float32], float]]:
        square = cv2.resize(image, (SIDE, SIDE),
                            interpolation=cv2.INTER_AREA if min(image.shape[:2]) > SIDE else cv2.INTER_CUBIC)
        pixels = np.ascontiguousarray(((square[..., ::-1] - _MEAN) / _SPREAD).transpose(2, 0, 1)[None])
        features = dict(zip(FEATURES, self._encoder.run({'pixels': pixels}, list(FEATURES), threads), strict=True))

        def segment(prompt: Boxes) -> tuple[NDArray[np.float32], float]:
            inputs = features | {'prompt': prompt_tokens(self._prompts, prompt)}
            logits, quality = self._decoder.run(inputs, ('mask', 'quality'), threads)
            return logits, float(quality[0])

        return segment
