"""DINOv2-S as ONNX graphs for any image size, written straight from the official weights: no torch."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from novelty_perception.models.contracts import PATCH
from novelty_perception.models.graph_builder import MICROSOFT, GraphBuilder

Weights = Mapping[str, NDArray[np.float32]]

DIM, HEADS, BLOCKS = 384, 6, 12
DETAIL_BLOCKS = (4, 8)  # the box head also reads the tokens after these blocks, which keep more of the edges
REGION_BLOCK = 8  # from here on, a region's class token sees only its region
MEMORY = tuple(f'{part}{index}' for index in range(REGION_BLOCK, BLOCKS) for part in ('keys', 'values'))
_PIXEL_MEAN = np.array([0.406, 0.456, 0.485], np.float32) * 255  # BGR
_PIXEL_SPREAD = np.array([0.225, 0.224, 0.229], np.float32) * 255
_ONES = np.ones(DIM, np.float32)


def build_backbone(weights: Weights, quantized: bool) -> bytes:
    """The serialized model that reads an image.

    In: `patches` (1, n, 588), each 14 x 14 x BGR from 0 to 255, and `positions` (1, n, 384).
    Out: `tokens` (1, 1 + n, 384), the class token first; `detail` (1, 1 + n, 768); and for the region model, the
    class token's `state` (1, 1, 384) and `MEMORY`, each (1, 1 + n, 384).
    """
    graph = GraphBuilder(quantized)
    x = _embed(graph, weights)
    details = []
    for index in range(BLOCKS):
        def attend(query: str, key: str, value: str, index: int = index) -> str:
            if index >= REGION_BLOCK:
                key = graph.op('Identity', key, name=f'keys{index}')
                value = graph.op('Identity', value, name=f'values{index}')
            return graph.op('MultiHeadAttention', query, key, value, num_heads=HEADS, domain=MICROSOFT)

        if index == REGION_BLOCK:
            graph.op('Gather', x, np.array([0]), axis=1, name='state')
        x = _block(graph, weights, index, x, attend)
        if index + 1 in DETAIL_BLOCKS:
            details.append(graph.op('LayerNormalization', x, _ONES, epsilon=1e-6))
    graph.op('Concat', *details, axis=2, name='detail')
    _final_norm(graph, weights, x)
    return graph.serialized(
        {'patches': (1, 'n', 3 * PATCH**2), 'positions': (1, 'n', DIM)},
        {'tokens': (1, 'm', DIM), 'detail': (1, 'm', DIM * len(DETAIL_BLOCKS)), 'state': (1, 1, DIM),
         **dict.fromkeys(MEMORY, (1, 'm', DIM))})


def build_region_model(weights: Weights, quantized: bool) -> bytes:
    """The serialized model that gives each of k regions a class token of its own, without reading the image again.

    It repeats the last blocks for copies of the class token that attend only to their region and to themselves.
    In: `states` (1, k, 384); `MEMORY`; `bias` (k, 1 + n + k), added to the attention logits of the image's tokens and
    then of the copies. Out: `tokens` (1, k, 384).
    """
    graph = GraphBuilder(quantized)

    def by_head(x: str, *order: int) -> str:
        return graph.op('Transpose', graph.op('Reshape', x, np.array([-1, HEADS, DIM // HEADS])), perm=order)

    x = 'states'
    for index in range(REGION_BLOCK, BLOCKS):
        def attend(query: str, key: str, value: str, index: int = index) -> str:
            query = by_head(graph.op('Mul', query, np.array((DIM // HEADS)**-0.5, np.float32)), 1, 0, 2)
            key = by_head(graph.op('Concat', f'keys{index}', key, axis=1), 1, 2, 0)
            value = by_head(graph.op('Concat', f'values{index}', value, axis=1), 1, 0, 2)
            attention = graph.op('Softmax', graph.op('Add', graph.op('MatMul', query, key), 'bias'))
            mixed = graph.op('Transpose', graph.op('MatMul', attention, value), perm=(1, 0, 2))
            return graph.op('Reshape', mixed, np.array([1, -1, DIM]))

        x = _block(graph, weights, index, x, attend)
    _final_norm(graph, weights, x)
    return graph.serialized(
        {'states': (1, 'k', DIM), 'bias': ('k', 'all'), **dict.fromkeys(MEMORY, (1, 'm', DIM))},
        {'tokens': (1, 'k', DIM)})


def _final_norm(graph: GraphBuilder, weights: Weights, x: str) -> None:
    graph.op('LayerNormalization', x, weights['layernorm.weight'], weights['layernorm.bias'], epsilon=1e-6,
             name='tokens')


def _embed(graph: GraphBuilder, weights: Weights) -> str:
    """Patch projection, with the channel order and the pixel normalisation folded into its weights."""
    kernel = weights['embeddings.patch_embeddings.projection.weight'][:, ::-1].transpose(2, 3, 1, 0)
    kernel = kernel / _PIXEL_SPREAD[:, None]
    bias = weights['embeddings.patch_embeddings.projection.bias'] - (kernel * _PIXEL_MEAN[:, None]).sum(axis=(0, 1, 2))
    patches = graph.op('Add', graph.op('MatMul', 'patches', kernel.reshape(-1, DIM)), bias)
    class_token = weights['embeddings.cls_token'] + weights['embeddings.position_embeddings'][0, 0]
    return graph.op('Concat', class_token, graph.op('Add', patches, 'positions'), axis=1)


def _block(graph: GraphBuilder, weights: Weights, index: int, x: str, attend: Callable[[str, str, str], str]) -> str:
    prefix = f'encoder.layer.{index}.'

    def normed_linears(x: str, norm: str, *layers: str) -> list[str]:
        gain, shift = weights[f'{prefix}{norm}.weight'], weights[f'{prefix}{norm}.bias']
        # Moving half of each channel's range into the weights makes the activations kinder to int8.
        reach = np.hypot(gain, shift) + 1e-3
        moved = np.sqrt(reach / reach.mean())
        normed = graph.op('LayerNormalization', x, gain / moved, shift / moved, epsilon=1e-6)
        return [graph.linear(normed, weights[f'{prefix}{layer}.weight'].T * moved[:, None],
                             weights[f'{prefix}{layer}.bias']) for layer in layers]

    def residual(x: str, branch: str, layer: str, layer_scale: str) -> str:
        scale = weights[f'{prefix}{layer_scale}.lambda1']
        return graph.op('Add', x, graph.linear(branch, weights[f'{prefix}{layer}.weight'].T * scale,
                                               weights[f'{prefix}{layer}.bias'] * scale))

    query_key_value = normed_linears(x, 'norm1', *(f'attention.attention.{part}' for part in ('query', 'key', 'value')))
    x = residual(x, attend(*query_key_value), 'attention.output.dense', 'layer_scale1')
    hidden = graph.op('Gelu', *normed_linears(x, 'norm2', 'mlp.fc1'), domain=MICROSOFT)
    return residual(x, hidden, 'mlp.fc2', 'layer_scale2')
