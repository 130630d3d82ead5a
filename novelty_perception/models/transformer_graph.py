"""One pre-norm transformer block as ONNX operators. DINOv2 and both towers of SigLIP 2 are stacks of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from novelty_perception.models.graph_builder import MICROSOFT, GraphBuilder

Array = NDArray[np.float32]
Weights = Mapping[str, Array]
Attend = Callable[[str, str, str], str]  # the names of query, key and value to the name of the result

EPSILON = 1e-6
INPUTS = ('norm1', 'attended', 'norm2', 'hidden')  # what the block's linear layers read


@dataclass(frozen=True)
class Affine:
    """A linear layer, with `weight` (inputs, outputs); or a norm, with `weight` (outputs,)."""

    weight: Array
    bias: Array

    @classmethod
    def of(cls, weights: Weights, layer: str) -> 'Affine':
        return cls(weights[f'{layer}.weight'].T, weights[f'{layer}.bias'])

    def times(self, gains: Array) -> 'Affine':
        """The layer whose outputs are this one's times `gains`."""
        return Affine(self.weight * gains, self.bias * gains)

    def over(self, divisors: Array) -> 'Affine':
        return Affine(self.weight / divisors, self.bias / divisors)


@dataclass(frozen=True)
class Block:
    activation: str  # an operator of ONNX Runtime's own domain
    norm1: Affine
    query: Affine
    key: Affine
    value: Affine
    output: Affine
    norm2: Affine
    expand: Affine
    contract: Affine


def layer_norm(graph: GraphBuilder, x: str, norm: Affine, name: str = '') -> str:
    return graph.op('LayerNormalization', x, norm.weight, norm.bias, epsilon=EPSILON, name=name)


def add_block(graph: GraphBuilder, x: str, block: Block, attend: Attend, smoothing: Mapping[str, Array],
              name: str = '') -> str:
    """`smoothing` has, for any of INPUTS, the range of each channel to move into the weights, which is kinder to int8.

    With a `name`, each of INPUTS is the value `NAME.INPUT`, so that its ranges can be measured.
    """
    moved = {part: smoothing.get(part, np.ones(1, np.float32)) for part in INPUTS}

    def linears(x: str, part: str, *layers: Affine) -> list[str]:
        x = graph.op('Identity', x, name=f'{name}.{part}') if name else x
        return [graph.linear(x, layer.weight * moved[part][:, None], layer.bias) for layer in layers]

    attended = attend(*linears(layer_norm(graph, x, block.norm1.over(moved['norm1'])), 'norm1',
                               block.query, block.key, block.value.over(moved['attended'])))
    x = graph.op('Add', x, *linears(attended, 'attended', block.output))
    expanded = linears(layer_norm(graph, x, block.norm2.over(moved['norm2'])), 'norm2', block.expand)
    hidden = graph.op(block.activation, *expanded, domain=MICROSOFT)
    hidden = graph.op('Mul', hidden, 1 / moved['hidden']) if 'hidden' in smoothing else hidden
    return graph.op('Add', x, *linears(hidden, 'hidden', block.contract))
