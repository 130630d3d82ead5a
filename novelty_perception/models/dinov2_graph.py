"""DINOv2-S as ONNX graphs for any image size, written straight from the official weights: no torch."""

import numpy as np

from novelty_perception.models.accelerators import with_shapes
from novelty_perception.models.contracts import PATCH
from novelty_perception.models.graph_builder import MICROSOFT, GraphBuilder
from novelty_perception.models.transformer_graph import EPSILON, Affine, Attend, Block, Weights, add_block, layer_norm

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
    x = embedded = _embed(graph, weights)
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
            details.append(graph.op('LayerNormalization', x, _ONES, epsilon=EPSILON))
    graph.op('Concat', *details, axis=2, name='detail')
    _final_norm(graph, weights, x)
    model = graph.serialized(
        {'patches': (1, 'n', 3 * PATCH**2), 'positions': (1, 'n', DIM)},
        {'tokens': (1, 'm', DIM), 'detail': (1, 'm', DIM * len(DETAIL_BLOCKS)), 'state': (1, 1, DIM),
         **dict.fromkeys(MEMORY, (1, 'm', DIM))})
    return model if quantized else with_shapes(model, {embedded: (1, 'm', DIM)})


def build_region_model(weights: Weights, quantized: bool) -> bytes:
    """The serialized model that gives each of k regions a class token of its own, without reading the image again.

    It repeats the last blocks for copies of the class token that attend only to their region and to themselves.
    In: `states` (1, k, 384); `MEMORY`; `bias` (k, 1 + n + k), added to the attention logits of the image's tokens and
    then of the copies. Out: `tokens` (1, k, 384).
    """
    graph = GraphBuilder(quantized)
    shapes: dict[str, tuple[int | str, ...]] = {}

    def declared(x: str, *shape: int | str) -> str:
        shapes[x] = shape
        return x

    def by_head(x: str, length: str, order: tuple[int, int, int]) -> str:
        split = graph.op('Reshape', x, np.array([-1, HEADS, DIM // HEADS]))
        return graph.op('Transpose', declared(split, length, HEADS, DIM // HEADS), perm=order)

    def joined(memory: str, own: str) -> str:
        return declared(graph.op('Concat', memory, own, axis=1), 1, 'all', DIM)

    x = 'states'
    for index in range(REGION_BLOCK, BLOCKS):
        def attend(query: str, key: str, value: str, index: int = index) -> str:
            query = by_head(graph.op('Mul', query, np.array((DIM // HEADS)**-0.5, np.float32)), 'k', (1, 0, 2))
            key = by_head(joined(f'keys{index}', key), 'all', (1, 2, 0))
            value = by_head(joined(f'values{index}', value), 'all', (1, 0, 2))
            attention = graph.op('Softmax', graph.op('Add', graph.op('MatMul', query, key), 'bias'))
            mixed = graph.op('Transpose', graph.op('MatMul', attention, value), perm=(1, 0, 2))
            return declared(graph.op('Reshape', mixed, np.array([1, -1, DIM])), 1, 'k', DIM)

        x = _block(graph, weights, index, x, attend)
    _final_norm(graph, weights, x)
    model = graph.serialized(
        {'states': (1, 'k', DIM), 'bias': ('k', 'all'), **dict.fromkeys(MEMORY, (1, 'm', DIM))},
        {'tokens': (1, 'k', DIM)})
    return model if quantized else with_shapes(model, shapes)


def _final_norm(graph: GraphBuilder, weights: Weights, x: str) -> None:
    layer_norm(graph, x, Affine.of(weights, 'layernorm'), 'tokens')


def _embed(graph: GraphBuilder, weights: Weights) -> str:
    """Patch projection, with the channel order and the pixel normalisation folded into its weights."""
    kernel = weights['embeddings.patch_embeddings.projection.weight'][:, ::-1].transpose(2, 3, 1, 0)
    kernel = kernel / _PIXEL_SPREAD[:, None]
    bias = weights['embeddings.patch_embeddings.projection.bias'] - (kernel * _PIXEL_MEAN[:, None]).sum(axis=(0, 1, 2))
    patches = graph.op('Add', graph.op('MatMul', 'patches', kernel.reshape(-1, DIM)), bias)
    class_token = weights['embeddings.cls_token'] + weights['embeddings.position_embeddings'][0, 0]
    return graph.op('Concat', class_token, graph.op('Add', patches, 'positions'), axis=1)


def _block(graph: GraphBuilder, weights: Weights, index: int, x: str, attend: Attend) -> str:
    def layer(name: str) -> Affine:
        return Affine.of(weights, f'encoder.layer.{index}.{name}')

    gain1, gain2 = (weights[f'encoder.layer.{index}.layer_scale{number}.lambda1'] for number in (1, 2))
    block = Block('Gelu', layer('norm1'), layer('attention.attention.query'), layer('attention.attention.key'),
                  layer('attention.attention.value'), layer('attention.output.dense').times(gain1), layer('norm2'),
                  layer('mlp.fc1'), layer('mlp.fc2').times(gain2))
    # A norm's own weights tell the range of its channels, and half of that is moved.
    reach = {part: np.hypot(layer(part).weight, layer(part).bias) + 1e-3 for part in ('norm1', 'norm2')}
    return add_block(graph, x, block, attend, {part: np.sqrt(own / own.mean()) for part, own in reach.items()})
