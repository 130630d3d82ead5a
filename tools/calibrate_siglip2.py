"""Measure the range of each channel in SigLIP 2, so that half can move into the weights for int8 (SmoothQuant)."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from safetensors.numpy import save_file

from benchmarks.data import photos
from novelty_perception.media.files import read_image
from novelty_perception.models.runtime import CPU, OnnxModel
from novelty_perception.models.siglip2 import SMOOTHING_FILE, Inputs
from novelty_perception.models.siglip2_graph import MEASURED, Tower, build_tower
from novelty_perception.models.transformer_graph import Weights
from novelty_perception.models.weights import SIGLIP2, SIGLIP2_TOKENIZER
from novelty_perception.vectors import Vectors

_READERS = {'norm1': ('self_attn.q_proj', 'self_attn.k_proj', 'self_attn.v_proj'), 'attended': ('self_attn.out_proj',),
            'norm2': ('mlp.fc1',), 'hidden': ('mlp.fc2',)}
_PHRASES = ('a kettle', 'an office chair', 'the blue towel on the rail', 'eine Zange', 'un chien', 'a 13 mm spanner',
            'a wall', '雨伞', 'a small cardboard box', 'a giraffe', 'pasta', 'the thing that opens bottles')


def smoothing(weights: Weights, tower: Tower, inputs: Iterable[dict[str, Vectors]]) -> dict[str, np.ndarray]:
    model, powers = OnnxModel(lambda: build_tower(weights, tower, None), CPU), defaultdict(list)
    for one in inputs:
        for name, (values,) in zip(MEASURED, model.run(one, MEASURED, 1), strict=True):
            powers[name].append(((values / np.abs(values).max(axis=1, keepdims=True))**2).mean(axis=0))
    moved = {}
    for name, each in powers.items():
        index, part = name.split('.')
        read_by = np.vstack([weights[f'{tower}_model.encoder.layers.{index}.{one}.weight'] for one in _READERS[part]])
        reach = np.sqrt(np.mean(each, axis=0))
        factors = np.sqrt((reach + 0.1 * np.median(reach) + 1e-6) / np.sqrt((read_by**2).mean(axis=0)))
        moved[f'{tower}.{name}'] = (factors / np.median(factors)).astype(np.float16)
    return moved


if __name__ == '__main__':
    inputs = Inputs(SIGLIP2.fetched(), SIGLIP2_TOKENIZER.fetched())
    scenes = [read_image(path) for path in photos('unlabelled')[::64]]
    pictures = [scene[:len(scene) // (1 + row % 5), :len(scene) // (1 + row % 5)] for row, scene in enumerate(scenes)]
    save_file(smoothing(inputs.weights, 'vision', map(Inputs.of_picture, pictures))
              | smoothing(inputs.weights, 'text', (inputs.of_text(f'a photo of {one}.') for one in _PHRASES)),
              SMOOTHING_FILE)
