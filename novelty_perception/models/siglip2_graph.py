"""The two towers of SigLIP 2 as ONNX graphs, written straight from the official weights: no torch."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from novelty_perception.models.graph_builder import MICROSOFT, GraphBuilder
from novelty_perception.models.transformer_graph import INPUTS, Affine, Array, Block, Weights, add_block, layer_norm

Tower = Literal['vision', 'text']

DIM, HEADS, BLOCKS, PATCH = 768, 12, 12, 16
SIDE = 224  # pixels of an image
TOKENS = 64  # of a text. The tower reads the last, so every text is padded as in its training
MEASURED = tuple(f'{index}.{part}' for index in range(BLOCKS) for part in INPUTS)


def build_tower(weights: Weights, tower: Tower, smoothing: Mapping[str, Array] | None) -> bytes:
    """In: `tokens`, which are patches (1, 196, 768), each 16 x 16 x BGR from 0 to 255, or word pieces (1, 64, 768).

    The vision tower also takes `focus` (k, 1, 196): the logarithm of each patch's share in each of k regions.

    Out: `embedding` (k, 1, 768), where k is 1 for a text. It is in int8 with `smoothing`; with none it is in float32,
    and also gives MEASURED.
    """
    graph, prefix = GraphBuilder(quantized=smoothing is not None, by_token=True), f'{tower}_model'
    x = _embed_patches(graph, weights) if tower == 'vision' else 'tokens'
    x = graph.op('Add', x, weights[f'{prefix}.embeddings.position_embedding.weight'])
    for index in range(BLOCKS):
        layers = ('layer_norm1', *(f'self_attn.{part}_proj' for part in ('q', 'k', 'v', 'out')), 'layer_norm2',
                  'mlp.fc1', 'mlp.fc2')
        block = Block('FastGelu', *(Affine.of(weights, f'{prefix}.encoder.layers.{index}.{one}') for one in layers))
        moved = {part: smoothing[f'{tower}.{index}.{part}'] for part in INPUTS} if smoothing else {}
        x = add_block(graph, x, block, lambda *parts: _attend(graph, *parts), moved, '' if smoothing else str(index))
    (_pool_patches if tower == 'vision' else _pool_words)(graph, weights, x)
    measured = {} if smoothing else {name: (1, 'n', f'width of {name}') for name in MEASURED}
    if tower == 'text':
        return graph.serialized({'tokens': (1, 'n', DIM)}, {'embedding': (1, 1, DIM), **measured})
    return graph.serialized({'tokens': (1, 'n', DIM), 'focus': ('k', 1, 'n')}, {'embedding': ('k', 1, DIM), **measured})


def _attend(graph: GraphBuilder, query: str, key: str, value: str) -> str:
    return graph.op('MultiHeadAttention', query, key, value, num_heads=HEADS, domain=MICROSOFT)


def _embed_patches(graph: GraphBuilder, weights: Weights) -> str:
    """The channel order and the pixels' normalisation are folded into the weights."""
    kernel = weights['vision_model.embeddings.patch_embedding.weight'][:, ::-1].transpose(2, 3, 1, 0).reshape(-1, DIM)
    bias = weights['vision_model.embeddings.patch_embedding.bias'] - kernel.sum(axis=0)
    return graph.op('Add', graph.op('MatMul', 'tokens', kernel / np.float32(127.5)), bias)


def _pool_patches(graph: GraphBuilder, weights: Weights, x: str) -> None:
    """One learned query attends to each region's patches. Being constant, it is folded into the keys' weights."""
    def exact(x: str, layer: Affine) -> str:
        return graph.op('Add', graph.op('MatMul', x, layer.weight), layer.bias)

    head = 'vision_model.head'
    query, key, value = map(Affine, np.split(weights[f'{head}.attention.in_proj_weight'].T, 3, axis=1),
                            np.split(weights[f'{head}.attention.in_proj_bias'], 3))
    probe = (weights[f'{head}.probe'].ravel() @ query.weight + query.bias) * np.float32((DIM // HEADS)**-0.5)
    x = layer_norm(graph, x, Affine.of(weights, 'vision_model.post_layernorm'))
    logits = graph.op('MatMul', x, (key.weight * probe).reshape(DIM, HEADS, -1).sum(axis=2))
    attention = graph.op('Softmax', graph.op('Add', graph.op('Transpose', logits, perm=(0, 2, 1)), 'focus'))
    means = graph.op('Transpose', graph.op('MatMul', attention, x), perm=(1, 0, 2))  # (heads, k, 768)
    by_head = graph.op('MatMul', means, value.weight.reshape(DIM, HEADS, -1).swapaxes(0, 1))
    by_region = graph.op('Reshape', graph.op('Transpose', by_head, perm=(1, 0, 2)), np.array([0, 1, DIM]))
    attended = graph.op('Add', by_region, value.bias)
    x = exact(attended, Affine.of(weights, f'{head}.attention.out_proj'))
    hidden = exact(layer_norm(graph, x, Affine.of(weights, f'{head}.layernorm')), Affine.of(weights, f'{head}.mlp.fc1'))
    hidden = exact(graph.op('FastGelu', hidden, domain=MICROSOFT), Affine.of(weights, f'{head}.mlp.fc2'))
    graph.op('Add', x, hidden, name='embedding')


def _pool_words(graph: GraphBuilder, weights: Weights, x: str) -> None:
    last = graph.op('Gather', x, np.array([-1]), axis=1)
    last = layer_norm(graph, last, Affine.of(weights, 'text_model.final_layer_norm'))
    head = Affine.of(weights, 'text_model.head')
    graph.op('Add', graph.op('MatMul', last, head.weight), head.bias, name='embedding')
