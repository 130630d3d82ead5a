"""The graphs that a GPU is given, run on the CPU."""

import numpy as np
import onnx
import pytest

from novelty_perception.boxes import iou
from novelty_perception.demo_photos import demo_photos
from novelty_perception.models import runtime
from novelty_perception.models.backbone import Backbone
from novelty_perception.models.box_head import BoxHead
from novelty_perception.models.dinov2 import Dinov2
from novelty_perception.models.weights import load_weights, weights_file

TENSORRT = 'TensorrtExecutionProvider'


def best_box(provider):
    """The box (1, 4), its objectness and its embedding."""
    backend = Dinov2(Backbone(load_weights(weights_file()), provider), BoxHead(provider=provider))
    features = backend.describe(demo_photos()['motorcycle'], 252, 1)
    boxes, objectness = features.propose(1)
    return boxes, objectness, features.regions(boxes).embeddings[0]


@pytest.fixture(scope='module')
def on_a_gpu():
    """The serialized models that TensorRT would get, and their results."""
    models = []

    class Session(runtime.onnxruntime.InferenceSession):
        def __init__(self, model, options, providers):
            super().__init__(model, options, providers=[runtime.CPU])
            models.append(model)

        def get_providers(self):
            return [TENSORRT]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime.onnxruntime, 'get_available_providers', lambda: [TENSORRT, runtime.CPU])
        patch.setattr(runtime.onnxruntime, 'InferenceSession', Session)
        return models, best_box(TENSORRT)


def test_a_gpu_gets_no_int8_and_finds_what_the_cpu_finds(on_a_gpu):
    models, (boxes, objectness, embedding) = on_a_gpu
    assert len(models) == 3
    for graph in (onnx.load_from_string(model).graph for model in models):
        assert not [node.op_type for node in graph.node if 'Quantize' in node.op_type or 'Integer' in node.op_type]
        assert onnx.TensorProto.INT8 not in {constant.data_type for constant in graph.initializer}
    cpu_boxes, cpu_objectness, cpu_embedding = best_box(runtime.CPU)
    assert iou(boxes, cpu_boxes)[0, 0] > 0.95 and embedding @ cpu_embedding > 0.95
    assert np.allclose(objectness, cpu_objectness, atol=0.02)


def test_onnx_runtime_knows_a_size_or_a_name_for_every_dimension(on_a_gpu):
    """Its TensorRT provider refuses a graph that it must cut at any other value."""
    for model in map(onnx.load_from_string, on_a_gpu[0]):
        graph = model.graph
        declared = {value.name: value for value in graph.value_info}
        inner = {name for node in graph.node for name in node.output} - {value.name for value in graph.output}
        graph.output.extend(declared.get(name, onnx.ValueInfoProto(name=name)) for name in sorted(inner))
        session = runtime.onnxruntime.InferenceSession(model.SerializeToString(), providers=[runtime.CPU])
        assert not [value.name for value in session.get_outputs() if None in value.shape]
