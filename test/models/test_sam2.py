import numpy as np
import pytest

from novelty_perception.demo_photos import demo_photos
from novelty_perception.models.sam2 import Sam2
from novelty_perception.models.sam2_graph import GRID, SIDE
from novelty_perception.models.weights import SAM2


def test_the_graphs_agree_with_transformers():
    transformers = pytest.importorskip('transformers', reason='needs requirements-benchmarks.txt')
    import cv2
    import torch

    config = transformers.Sam2Config.from_pretrained(SAM2.repository, revision=SAM2.revision)
    config.prompt_encoder_config.image_size, config.mask_decoder_config.dynamic_multimask_via_stability = SIDE, False
    config.vision_config.backbone_feature_sizes = [[GRID * zoom] * 2 for zoom in (4, 2, 1)]
    model = transformers.Sam2Model.from_pretrained(SAM2.repository, revision=SAM2.revision, config=config)
    photo, box = cv2.resize(demo_photos()['coffee'], (SIDE, SIDE)), np.array([0.28, 0.04, 0.69, 0.72], np.float32)
    pixels = (photo[..., ::-1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        theirs = model(pixel_values=torch.tensor(pixels).float().permute(2, 0, 1)[None],
                       input_boxes=torch.tensor(box * SIDE - 0.5)[None, None], multimask_output=False)
    logits, quality = Sam2(SAM2.fetched())(photo, 1)(box)
    assert np.abs(logits - theirs.pred_masks[0, 0, 0].numpy()).max() < 0.02
    assert quality == pytest.approx(theirs.iou_scores.item(), abs=1e-3)
