"""Changes that a serialized ONNX model needs to run on a GPU."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from novelty_perception.models.graph_builder import Shapes


def with_shapes(serialized: bytes, shapes: Shapes) -> bytes:
    """The model with the shapes of these float32 values declared.

    ONNX Runtime cuts a graph at each operator that TensorRT lacks, and refuses a cut where a dimension has neither a
    size nor a name. It finds no name by itself for a sum of dimensions, or for the -1 of a Reshape.
    """
    model = onnx.load_from_string(serialized)
    model.graph.value_info.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, list(shape))
                                  for name, shape in shapes.items())
    return bytes(model.SerializeToString())


def dequantized(serialized: bytes) -> bytes:
    """The model with a float32 MatMul for each layer that ONNX Runtime's `quantize_dynamic` put in int8.

    Such a layer is DynamicQuantizeLinear, MatMulInteger, Cast, and a Mul by the product of the two scales.
    """
    model = onnx.load_from_string(serialized)
    graph = model.graph
    constants = {constant.name: numpy_helper.to_array(constant) for constant in graph.initializer}
    producers = {name: node for node in graph.node for name in node.output}
    consumers = {name: node for node in graph.node for name in node.input}
    for product in (node for node in graph.node if node.op_type == 'MatMulInteger'):
        activations, levels, _, zero_point = product.input
        cast = consumers[product.output[0]]
        rescaling = consumers[cast.output[0]]
        scale = producers[rescaling.input[1]].input[1]
        weight = (constants[levels].astype(np.float32) - constants[zero_point]) * constants[scale]
        name = f'{rescaling.output[0]}_weight'
        graph.initializer.append(numpy_helper.from_array(weight, name))
        rescaling.CopyFrom(helper.make_node('MatMul', [producers[activations].input[0], name], rescaling.output))
    # This leaves out the int8 operators and weights, on which no output depends any longer.
    inputs, outputs = ([value.name for value in side] for side in (graph.input, graph.output))
    return bytes(onnx.utils.Extractor(model).extract_model(inputs, outputs).SerializeToString())
