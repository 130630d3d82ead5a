from unittest.mock import Mock

import pytest

from novelty_perception.models import runtime

TENSORRT, CUDA = 'TensorrtExecutionProvider', 'CUDAExecutionProvider'


@pytest.mark.parametrize('providers', [[TENSORRT, CUDA], [CUDA], [runtime.CPU]])
def test_tensorrt_alone_gets_cuda_behind_it(monkeypatch, providers):
    session = Mock(return_value=Mock(get_providers=lambda: providers, run=lambda *_: []))
    monkeypatch.setattr(runtime.onnxruntime, 'get_available_providers', lambda: [TENSORRT, CUDA, runtime.CPU])
    monkeypatch.setattr(runtime.onnxruntime, 'InferenceSession', session)
    runtime.OnnxModel(bytes, providers[0]).run({}, [], 1)
    assert session.call_args.kwargs['providers'] == providers
