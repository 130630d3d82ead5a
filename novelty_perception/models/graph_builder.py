"""A few lines of shorthand for writing ONNX graphs from NumPy weights."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

Shapes = Mapping[str, Sequence[int | str]]
MICROSOFT = 'com.microsoft'
# Seven bits, because x86 processors without VNNI saturate when they multiply by full eight-bit weights.
WEIGHT_LEVELS = 63


class GraphBuilder:
    """Operators take value names or constant arrays, and return the name of their result."""

    def __init__(self, quantized: bool, *, by_token: bool = False) -> None:
        """`by_token` gives each token a scale of its own in int8, for models in which a few dwarf the rest."""
        self._quantized, self._by_token = quantized, by_token
        self._scaled: dict[str, tuple[str, str]] = {}
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str | NDArray[Any], name: str = '', **attributes: Any) -> str:
        name = name or f'value{len(self._nodes)}'
        self._nodes.append(helper.make_node(kind, [self._named(x) for x in inputs], [name], **attributes))
        return name

    def linear(self, x: str, weight: NDArray[np.float32], bias: NDArray[np.float32]) -> str:
        """x @ weight + bias, with `weight` (inputs, outputs); in int8 if the graph is quantized."""
        if not self._quantized:
            return self.op('Add', self.op('MatMul', x, weight), bias)
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-12) / WEIGHT_LEVELS
        levels = np.rint(weight / scale).astype(np.int8)
        if not self._by_token:
            return self.op('DynamicQuantizeMatMul', x, levels, scale, '', bias, domain=MICROSOFT)
        if x not in self._scaled:
            reach = self.op('ReduceMax', self.op('Abs', x), axes=[-1])
            self._scaled[x] = self.op('Div', x, reach), reach
        scaled, reach = self._scaled[x]
        product = self.op('DynamicQuantizeMatMul', scaled, levels, scale, domain=MICROSOFT)
        return self.op('Add', self.op('Mul', product, reach), bias)

    def serialized(self, inputs: Shapes, outputs: Shapes) -> bytes:
        """The finished model. All inputs and outputs are float32."""
        ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, list(shape)) for name, shape in side.items()]
                for side in (inputs, outputs)]
        graph = helper.make_graph(self._nodes, 'graph', ends[0], ends[1], self._constants)
        opsets = [helper.make_opsetid('', 17), helper.make_opsetid(MICROSOFT, 1)]
        return bytes(helper.make_model(graph, ir_version=9, opset_imports=opsets).SerializeToString())

    def _named(self, value: str | NDArray[Any]) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(value), f'constant{len(self._constants)}'))
        return str(self._constants[-1].name)
