"""DETR with a ResNet-50: the teacher for COCO's 80 kinds."""

import re
from typing import Any

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn.utils import fuse_conv_bn_weights
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from tools.box_head.labels import Labels
from tools.box_head.sources import Image

REPOSITORY = 'facebook/detr-resnet-50'
REVISION = '1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b'
_PIXELS = 576 * 768
_LEAST_SCORE = 0.3


class Detr:
    def __init__(self) -> None:
        self._names = DetrConfig.get_config_dict(REPOSITORY, revision=REVISION)[0]['id2label']
        weights = load_file(hf_hub_download(REPOSITORY, 'model.safetensors', revision=REVISION))
        config = DetrConfig(num_labels=len(self._names), backbone_config=ResNetConfig(out_features=['stage4']))
        self._model: Any = DetrForObjectDetection.from_pretrained(
            None, config=config, state_dict={_without_timm(key): value for key, value in weights.items()})
        for layer in list(self._model.modules()):
            if hasattr(layer, 'convolution'):  # folding the norms in saves a third of the time
                conv, norm = layer.convolution, layer.normalization
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, None, norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias)
                layer.normalization = torch.nn.Identity()
        self._model.model.to(torch.bfloat16, memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(self, image: Image) -> Labels:
        size = np.array(image.shape[1::-1]) * np.sqrt(_PIXELS / image[..., 0].size)
        rgb = cv2.resize(image, (size / 32).round().astype(int) * 32, interpolation=cv2.INTER_CUBIC)[..., ::-1]
        pixels = (torch.from_numpy(rgb.copy()) - torch.tensor([123.7, 116.3, 103.5])) / torch.tensor([58.4, 57.1, 57.4])
        states = self._model.model(pixels[None].permute(0, 3, 1, 2).bfloat16()).last_hidden_state[0].float()
        scores, kinds = self._model.class_labels_classifier(states).softmax(1)[:, :-1].max(1)
        centre, extent = self._model.bbox_predictor(states).sigmoid().split(2, dim=1)
        boxes = torch.cat([centre - extent / 2, centre + extent / 2], dim=1).clamp(0, 1)
        labels = Labels(boxes.numpy(), np.array([self._names[str(kind)] for kind in kinds.tolist()]), scores.numpy())
        return labels[labels.scores >= min(_LEAST_SCORE, labels.scores.max())]


def _without_timm(key: str) -> str:
    """A weight's name in transformers' own ResNet, which spares us timm and torchvision."""
    if 'conv_encoder' not in key:
        return key
    parts = {'conv': 'convolution', 'bn': 'normalization', '0': 'convolution', '1': 'normalization'}
    key = re.sub(r'model\.(conv|bn)1', lambda match: f'model.embedder.embedder.{parts[match[1]]}', key)
    key = re.sub(r'layer(\d)', lambda match: f'encoder.stages.{int(match[1]) - 1}.layers', key)
    key = re.sub(r'(conv|bn)(\d)', lambda match: f'layer.{int(match[2]) - 1}.{parts[match[1]]}', key)
    return re.sub(r'downsample\.(\d)', lambda match: f'shortcut.{parts[match[1]]}', key)
