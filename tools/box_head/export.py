"""The trained box head as the ONNX model that the product runs."""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from novelty_perception.models.dinov2_graph import DIM
from tools.box_head.network import BoxHead
from tools.box_head.views import LEVELS, token_statistics


class _OneImage(nn.Module):
    """Raw tokens in; out, boxes as fractions of the image."""

    def __init__(self, head: BoxHead) -> None:
        super().__init__()
        self.head = head
        self.mean, self.spread = map(torch.from_numpy, token_statistics()[:2])

    def forward(self, patches: Tensor, detail: Tensor) -> tuple[Tensor, Tensor]:
        rows, cols = patches.shape[:2]
        tokens = (torch.cat([patches, detail], dim=2) - self.mean) * (1 / self.spread)
        predicted = self.head(tokens.clamp(-127 / LEVELS, 127 / LEVELS)[None])
        size = torch.stack([torch.as_tensor(side) for side in (cols, rows, cols, rows)]).float()
        return (predicted.boxes[0] / size + 0.5).clamp(0, 1), predicted.logits[0].sigmoid()


def export(head: BoxHead, path: Path) -> None:
    """The wide layers go to int8, in seven bits like the backbone's."""
    with TemporaryDirectory() as folder:
        plain = Path(folder) / 'float.onnx'
        torch.onnx.export(
            _OneImage(head).eval(), (torch.zeros(6, 7, DIM), torch.zeros(6, 7, head.project.in_features - DIM)), plain,
            dynamo=False, opset_version=17, input_names=['patches', 'detail'],
            output_names=['boxes', 'objectness'],
            dynamic_axes={'patches': {0: 'rows', 1: 'cols'}, 'detail': {0: 'rows', 1: 'cols'}})
        graph = onnx.load(plain).graph
        wide = {one.name for one in graph.initializer if len(one.dims) == 2 and min(one.dims) >= 48}
        layers = [node.name for node in graph.node if node.op_type == 'MatMul' and node.input[1] in wide]
        quantize_dynamic(plain, path, ['MatMul'], per_channel=True, reduce_range=True, nodes_to_quantize=layers)
