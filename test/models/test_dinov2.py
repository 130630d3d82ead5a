"""The hand-built graph against a plain NumPy reading of the same weights."""

import numpy as np
import pytest
from scipy.special import erf, softmax

from novelty_perception.demo_photos import demo_photos
from novelty_perception.models.backbone import Backbone, grid_for
from novelty_perception.models.weights import load_weights, weights_file
from novelty_perception.vectors import unit


@pytest.fixture(scope='module')
def weights():
    return load_weights(weights_file())


def reference(weights, bgr):
    """Tokens of a 518 x 518 image, the size at which the position embeddings need no resizing."""
    def linear(x, key):
        return x @ weights[f'{key}.weight'].reshape(-1, x.shape[1]).T + weights[f'{key}.bias']

    def norm(x, key):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * weights[f'{key}.weight'] + weights[f'{key}.bias']

    rgb = ((bgr[..., ::-1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32)
    patches = rgb.reshape(37, 14, 37, 14, 3).transpose(0, 2, 4, 1, 3).reshape(37 * 37, -1)
    x = np.vstack([weights['embeddings.cls_token'][0], linear(patches, 'embeddings.patch_embeddings.projection')])
    x += weights['embeddings.position_embeddings'][0]
    for block in (f'encoder.layer.{index}.' for index in range(12)):
        query, key, value = (linear(norm(x, block + 'norm1'), f'{block}attention.attention.{part}')
                             .reshape(-1, 6, 64).swapaxes(0, 1) for part in ('query', 'key', 'value'))
        mixed = (softmax(query @ key.swapaxes(1, 2) / 8, axis=2) @ value).swapaxes(0, 1).reshape(-1, 384)
        x += linear(mixed, block + 'attention.output.dense') * weights[block + 'layer_scale1.lambda1']
        hidden = linear(norm(x, block + 'norm2'), block + 'mlp.fc1')
        hidden *= (1 + erf(hidden * 0.5**0.5)) / 2
        x += linear(hidden, block + 'mlp.fc2') * weights[block + 'layer_scale2.lambda1']
    return norm(x, 'layernorm')


def test_int8_tokens_and_the_whole_images_class_token_match_the_reference(weights):
    image = np.pad(demo_photos()['motorcycle'][:, 100:618], ((0, 18), (0, 0), (0, 0)), mode='edge')
    backbone, expected = Backbone(weights), unit(reference(weights, image))
    tokens = backbone(image, 37 * 37, threads=2)
    assert (unit(tokens.patches.reshape(-1, 384)) * expected[1:]).sum(axis=1).mean() > 0.98
    assert unit(backbone.class_tokens(tokens, np.ones((1, 37 * 37), np.float32), 2))[0] @ expected[0] > 0.98


def test_a_regions_class_token_describes_that_region(weights):
    backbone, photos = Backbone(weights), demo_photos()
    sides = [photos['cat'][:300, 70:370], photos['coffee'][30:330, 150:450]]
    left = np.tile(np.arange(32) < 16, 16)
    regions = backbone.class_tokens(backbone(np.hstack(sides), 512, 2), np.array([left, ~left], np.float32), 2)
    alone = np.vstack([backbone.class_tokens(backbone(side, 256, 2), np.ones((1, 256), np.float32), 2)
                       for side in sides])
    likeness = unit(regions) @ unit(alone).T
    assert likeness.diagonal().min() > 0.6 > 0.3 > np.fliplr(likeness).diagonal().max()


@pytest.mark.parametrize(('shape', 'grid'), [((480, 640), (22, 29)), ((1, 9000), (2, 320)), ((9000, 1), (320, 2))])
def test_the_grid_keeps_the_aspect_and_the_budget(shape, grid):
    assert grid_for(*shape, 640) == grid
