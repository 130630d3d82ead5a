"""SAM 2.1 Tiny's image encoder and mask decoder as ONNX graphs, built from the official weights."""

import cv2
import numpy as np

from novelty_perception.boxes import cell_centres
from novelty_perception.models.graph_builder import MICROSOFT, GraphBuilder
from novelty_perception.models.transformer_graph import Affine, Array, Weights, layer_norm

SIDE = 448  # pixels: a fifth of the work of the 1,024 that it was trained at, and every window still tiles its stage
DIM, GRID = 256, SIDE // 16
FEATURES = {'coarse': (1, GRID * GRID, DIM), 'middle': (1, 64, 2 * GRID, 2 * GRID), 'fine': (1, 32, 4 * GRID, 4 * GRID)}

_STAGES = ((1, 8), (2, 4), (7, 14), (2, 7))  # blocks, and the side of a window in tokens
_GLOBAL_BLOCKS = (5, 7, 9)
_HEAD_DIM, _DECODER_HEADS = 96, 8
_TRUNK, _DECODER = 'vision_encoder.backbone', 'mask_decoder'


class _Graph(GraphBuilder):
    """Layers by their names in the weights."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(quantized=False)
        self.weights = weights

    def dense(self, x: str, name: str) -> str:
        weight = self.weights[f'{name}.weight']
        return self.linear(x, weight.reshape(len(weight), -1).T, self.weights[f'{name}.bias'])

    def norm(self, x: str, name: str) -> str:
        return layer_norm(self, x, Affine.of(self.weights, name))

    def shaped(self, x: str, *shape: int, order: tuple[int, ...] = ()) -> str:
        x = self.op('Reshape', x, np.array(shape, np.int64))
        return self.op('Transpose', x, perm=order) if order else x

    def gelu(self, x: str) -> str:
        return self.op('Gelu', x, domain=MICROSOFT)

    def attention(self, query: str, key: str, value: str, heads: int) -> str:
        return self.op('MultiHeadAttention', query, key, value, num_heads=heads, domain=MICROSOFT)


def build_encoder(weights: Weights) -> bytes:
    """`pixels` (1, 3, SIDE, SIDE) of normalised RGB, to FEATURES."""
    graph, side, number, stages = _Graph(weights), SIDE // 4, 0, []
    x = graph.op('Conv', 'pixels', *(weights[f'{_TRUNK}.patch_embed.projection.{part}'] for part in ('weight', 'bias')),
                 strides=[4, 4], pads=[3] * 4)
    smooth, tile = (weights[f'{_TRUNK}.{name}'][0].transpose(1, 2, 0) for name in ('pos_embed', 'pos_embed_window'))
    tiled = np.tile(tile, (side // 8, side // 8, 1))
    positions = cv2.resize(smooth, (side, side), interpolation=cv2.INTER_CUBIC) + tiled
    x = graph.op('Add', graph.op('Transpose', x, perm=[0, 2, 3, 1]), positions)
    for stage, (blocks, own_window) in enumerate(_STAGES):
        for block in range(blocks):
            pools = bool(stage and not block)
            window = side if number in _GLOBAL_BLOCKS else _STAGES[stage - 1][1] if pools else own_window
            x = _hiera_block(graph, x, f'{_TRUNK}.blocks.{number}', side, window, _HEAD_DIM * 2**stage, pools)
            side, number = side // (1 + pools), number + 1
        stages.append(x)
    fine, middle, coarse, coarsest = (graph.dense(x, f'vision_encoder.neck.convs.{3 - stage}')
                                      for stage, x in enumerate(stages))
    coarse = graph.op('Add', graph.shaped(coarse, GRID // 2, 2, GRID // 2, 2, DIM),
                      graph.shaped(coarsest, GRID // 2, 1, GRID // 2, 1, DIM))
    no_memory_or_mask = weights['no_memory_embedding'] + weights['prompt_encoder.no_mask_embed.weight']
    graph.op('Add', graph.shaped(coarse, 1, -1, DIM), no_memory_or_mask, name='coarse')
    for name, x, layer in (('middle', middle, 'conv_s1'), ('fine', fine, 'conv_s0')):
        graph.op('Transpose', graph.dense(x, f'{_DECODER}.{layer}'), perm=[0, 3, 1, 2], name=name)
    return graph.serialized({'pixels': (1, 3, SIDE, SIDE)}, FEATURES)


def build_decoder(weights: Weights) -> bytes:
    """FEATURES and one `prompt` to its `mask` (4 * GRID, 4 * GRID) of logits, and that mask's `quality`."""
    graph, places = _Graph(weights), _encoded(weights, cell_centres(GRID, GRID))[None]

    def attended(name: str, x: str, query: str, key: str, value: str, norm: str) -> str:
        query, key, value = (graph.dense(one, f'{name}.{part}_proj')
                             for part, one in zip('qkv', (query, key, value), strict=True))
        update = graph.dense(graph.attention(query, key, value, _DECODER_HEADS), f'{name}.o_proj')
        return graph.norm(graph.op('Add', x, update) if x else update, norm)

    def head(name: str, token: int) -> str:
        x = graph.op('Gather', tokens, np.array([token]), axis=1)
        for layer in ('proj_in', 'layers.0'):
            x = graph.op('Relu', graph.dense(x, f'{_DECODER}.{name}.{layer}'))
        return graph.dense(x, f'{_DECODER}.{name}.proj_out')

    def upscaled(x: str, layer: str, skip: str) -> str:
        kernel = (weights[f'{_DECODER}.{layer}.{part}'] for part in ('weight', 'bias'))
        return graph.op('Add', graph.op('ConvTranspose', x, *kernel, strides=[2, 2]), skip)

    tokens, image, transformer = 'prompt', 'coarse', f'{_DECODER}.transformer'
    for number in range(2):
        layer, placed = f'{transformer}.layers.{number}', graph.op('Add', image, places)
        query = graph.op('Add', tokens, 'prompt') if number else tokens
        tokens = attended(f'{layer}.self_attn', tokens * number, query, query, tokens, f'{layer}.layer_norm1')
        tokens = attended(f'{layer}.cross_attn_token_to_image', tokens, graph.op('Add', tokens, 'prompt'), placed,
                          image,
                          f'{layer}.layer_norm2')
        hidden = graph.op('Relu', graph.dense(tokens, f'{layer}.mlp.proj_in'))
        tokens = graph.norm(graph.op('Add', tokens, graph.dense(hidden, f'{layer}.mlp.proj_out')),
                            f'{layer}.layer_norm3')
        image = attended(f'{layer}.cross_attn_image_to_token', image, placed, graph.op('Add', tokens, 'prompt'), tokens,
                         f'{layer}.layer_norm4')
    tokens = attended(f'{transformer}.final_attn_token_to_image', tokens, graph.op('Add', tokens, 'prompt'),
                      graph.op('Add', image, places), image, f'{transformer}.layer_norm_final_attn')

    x = upscaled(graph.shaped(image, 1, GRID, GRID, DIM, order=(0, 3, 1, 2)), 'upscale_conv1', 'middle')
    x = graph.gelu(graph.norm(graph.op('Transpose', x, perm=[0, 2, 3, 1]), f'{_DECODER}.upscale_layer_norm'))
    x = graph.gelu(upscaled(graph.op('Transpose', x, perm=[0, 3, 1, 2]), 'upscale_conv2', 'fine'))
    logits = graph.op('MatMul', head('output_hypernetworks_mlps.0', 2), graph.shaped(x, 1, 32, -1))
    graph.op('Reshape', logits, np.array([4 * GRID] * 2, np.int64), name='mask')
    graph.op('Sigmoid', graph.op('Gather', graph.shaped(head('iou_prediction_head', 1), -1), np.array([0])),
             name='quality')
    return graph.serialized(FEATURES | {'prompt': (1, 9, DIM)}, {'mask': (4 * GRID, 4 * GRID), 'quality': (1,)})


def prompt_tokens(weights: Weights, prompt: Array) -> Array:
    """(1, 9, DIM): the decoder's own tokens, then a box's corners (4,) or a point (2,) in fractions, then padding."""
    own = [weights[f'{_DECODER}.{name}.weight'] for name in ('obj_score_token', 'iou_token', 'mask_tokens')]
    kinds = weights['prompt_encoder.point_embed.weight'][slice(2, 4) if len(prompt) == 4 else slice(1, 2)]
    padding = weights['prompt_encoder.not_a_point_embed.weight'].repeat(3 - len(kinds), axis=0)
    return np.vstack([*own, _encoded(weights, prompt.reshape(-1, 2)) + kinds, padding], dtype=np.float32)[None]


def _encoded(weights: Weights, places: Array) -> Array:
    """Places (n, 2) from 0 to 1, as Fourier features (n, DIM)."""
    angles = 2 * np.pi * (2 * places - 1) @ weights['shared_image_embedding.positional_embedding']
    return np.hstack([np.sin(angles), np.cos(angles)], dtype=np.float32)


def _hiera_block(graph: _Graph, x: str, name: str, side: int, window: int, dim: int, pools: bool) -> str:
    """`x` is (1, side, side, channels). A block that `pools` halves the side, by its queries."""
    def pooled(x: str) -> str:
        return graph.op('ReduceMax', graph.shaped(x, side // 2, 2, side // 2, 2, dim), axes=[1, 3], keepdims=0)

    def in_windows(x: str, size: int) -> str:
        count = side // window
        return graph.shaped(graph.shaped(x, count, size, count, size, dim, order=(0, 2, 1, 3, 4)), -1, size * size, dim)

    normed, layer = graph.norm(x, f'{name}.layer_norm1'), Affine.of(graph.weights, f'{name}.attn.qkv')
    query, key, value = (graph.linear(normed, weight, bias) for weight, bias in zip(
        np.split(layer.weight, 3, axis=1), np.split(layer.bias, 3), strict=True))
    if pools:
        x, query = pooled(graph.dense(normed, f'{name}.proj')), pooled(query)
    size, count = window // (1 + pools), side // window
    attended = graph.attention(in_windows(query, size), in_windows(key, window), in_windows(value, window),
                               dim // _HEAD_DIM)
    attended = graph.shaped(attended, count, count, size, size, dim, order=(0, 2, 1, 3, 4))
    x = graph.op('Add', x, graph.dense(graph.shaped(attended, 1, count * size, count * size, dim), f'{name}.attn.proj'))
    hidden = graph.gelu(graph.dense(graph.norm(x, f'{name}.layer_norm2'), f'{name}.mlp.proj_in'))
    return graph.op('Add', x, graph.dense(hidden, f'{name}.mlp.proj_out'))
