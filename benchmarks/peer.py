"""The peer, OWL-ViT B/32, on torch and on ONNX Runtime int8."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from benchmarks.data import CACHE, Frame, cached, digest, scored
from benchmarks.owl_vit import REVISION, OwlVit
from benchmarks.teaching import image
from novelty_perception.boxes import Boxes, pixel_scale, suppress
from novelty_perception.evaluation.metrics import Hit, Hits
from novelty_perception.models.runtime import CPU, OnnxModel

PEER = 'OWL-ViT B/32'

torch_peer = cache(OwlVit)


def remembered_peer(image: NDArray[np.uint8], names: Sequence[str], threads: int) -> tuple[Boxes, NDArray[np.float32]]:
    asked = sorted(names)
    key = digest(image.tobytes() + repr(asked).encode())
    boxes, scores = cached(f'owl-vit-{REVISION[:8]}/{key}', lambda: torch_peer()(image, asked, threads))
    return boxes, scores[:, list(map(asked.index, names))]


def peer_hits(boxes: Boxes, scores: NDArray[np.float32], names: Sequence[str],
              image: NDArray[np.uint8]) -> list[Hit]:
    """Each name's boxes after suppression at IoU 0.5."""
    pixels, hits = boxes * pixel_scale(image.shape), []
    for name, own in zip(names, scores.T, strict=True):
        best = np.argsort(-own)[:60]
        hits += [Hit(name, float(own[index]), pixels[index], known=False)
                 for index in best[suppress(boxes[best], own[best], 0.5, 20)]]
    return hits


def peer_results(frames: Sequence[Frame], names: Sequence[str], false_found: float) -> Hits:
    """Its threshold is the best case: the one that gives this false found on these very frames."""
    asked = sorted(names)
    hits = {frame.path: peer_hits(*remembered_peer(image(frame), asked, 1), asked, image(frame))
            for frame in tqdm(frames, PEER, mininterval=10, leave=False)}
    threshold = scored(hits, frames, names).threshold_for(false_found)
    return {id_: [replace(hit, known=hit.score > threshold) for hit in own] for id_, own in hits.items()}


class OnnxPeer:
    """The same model, exported and dynamically quantized."""

    def __init__(self, names: Sequence[str]) -> None:
        path, self._queries = CACHE / f'owl-vit-{REVISION[:8]}-int8.onnx', torch_peer().queries(tuple(names)).numpy()
        if not path.exists():
            from onnxruntime.quantization import QuantType, quantize_dynamic  # once `runtime` has turned telemetry off

            full = path.with_suffix('.float.onnx')
            example = torch.zeros(1, 3, 768, 768), torch.tensor(self._queries)
            torch.onnx.export(_Exported(), example, full, dynamo=False, opset_version=17,
                              input_names=['pixels', 'queries'], output_names=['boxes', 'scores'])
            quantize_dynamic(full, path, weight_type=QuantType.QInt8, op_types_to_quantize=['MatMul'], per_channel=True)
            full.unlink()
        self._model = OnnxModel(path.read_bytes, CPU)

    def __call__(self, image: NDArray[np.uint8], threads: int) -> list[NDArray[np.float32]]:
        inputs = {'pixels': torch_peer().pixels(image).numpy(), 'queries': self._queries}
        return self._model.run(inputs, ('boxes', 'scores'), threads)


class _Exported(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = torch_peer().model

    def forward(self, pixels: torch.Tensor, queries: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return torch_peer().forward(pixels, queries)
