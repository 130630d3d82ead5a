"""Labelled things cut from their images by SAM 2.1, to be pasted into other scenes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch
from tqdm import trange

from benchmarks.data import cached
from novelty_perception.boxes import Boxes, iou, pixel_scale
from novelty_perception.models.weights import SAM2
from tools.box_head.sources import Image, read
from tools.box_head.targets import is_validation, targets

THIN = ('knife', 'fork', 'spoon', 'scissors', 'toothbrush', 'pen', 'pencil', 'marker', 'spatula', 'ladle', 'tongs',
        'baseball bat', 'tennis racket', 'remote', 'faucet', 'hairbrush', 'paintbrush', 'microphone', 'guitar', 'tool',
        'hammer', 'screwdriver', 'wrench', 'pliers', 'drill', 'saw', 'shovel', 'broom', 'flashlight', 'key', 'glasses')
_FIXTURES = ('dining table', 'table', 'desk', 'bed', 'door', 'window', 'cabinet', 'curtain', 'mirror', 'rug', 'sink',
             'bathtub', 'wardrobe', 'bookcase', 'fireplace', 'range hood', 'dishwasher', 'oven', 'train', 'poster')
_MOST_OF_A_KIND, _MOST_OF_A_THIN_KIND = 2, 22
_TILE, _TILES = 256, 4  # sixteen crops share one pass


@dataclass(frozen=True)
class Cutout:
    pixels: Image  # (H, W, 4) BGRA
    name: str


@cache
def cutouts() -> list[Cutout]:
    return [Cutout(*one) for one in cached('box-head-cutouts', lambda: list(_cut()))]


def _chosen() -> Iterator[tuple[Image, Boxes, str]]:
    """Crops of the sure, whole and well-resolved things, each with its box in the crop's pixels."""
    counts: Counter[str] = Counter()
    for key in np.random.default_rng(0).permutation(sorted(key for key in targets() if not is_validation(key))):
        found = targets()[key]
        found = found[(found.scores > 0.8) & ~np.isin(found.names, _FIXTURES)
                      & (np.abs(found.boxes - 0.5).max(axis=1) < 0.495)]
        image = None
        for box, name in zip(found.boxes, found.names.tolist(), strict=True):
            if counts[name] >= (_MOST_OF_A_THIN_KIND if name in THIN else _MOST_OF_A_KIND):
                continue
            image = read(key) if image is None else image
            box = box * pixel_scale(image.shape)
            side = (box[2:] - box[:2]).max()
            if side >= 64:
                counts[name] += 1
                scale = 0.8 * _TILE / side
                shift = _TILE / 2 - scale * (box[:2] + box[2:]) / 2
                smooth = cv2.GaussianBlur(image, (0, 0), 0.4 / scale) if scale < 0.7 else image
                crop = cv2.warpAffine(smooth, np.c_[scale * np.eye(2), shift], (_TILE, _TILE),
                                      borderMode=cv2.BORDER_REPLICATE)
                yield crop, box * scale + np.tile(shift, 2), name


@torch.inference_mode()
def _cut() -> Iterator[tuple[Image, str]]:
    from transformers import Sam2Model  # slow to import, and seldom needed

    model = Sam2Model.from_pretrained(SAM2.repository, revision=SAM2.revision)
    chosen, corners = list(_chosen()), _TILE * np.array(list(np.ndindex(_TILES, _TILES)))
    for start in trange(0, len(chosen), len(corners), desc='cut-outs', mininterval=10):
        batch = list(zip(chosen[start:start + len(corners)], corners, strict=False))
        sheet = np.zeros((_TILES * _TILE, _TILES * _TILE, 3), np.float32)
        for (crop, _, _), (x, y) in batch:
            sheet[y:y + _TILE, x:x + _TILE] = (crop[..., ::-1] - [123.7, 116.3, 103.5]) / [58.4, 57.1, 57.4]
        prompts = np.array([box + np.tile(corner, 2) for (_, box, _), corner in batch], np.float32)
        with torch.autocast('cpu', torch.bfloat16):
            result = model(pixel_values=torch.from_numpy(sheet).permute(2, 0, 1)[None],
                           input_boxes=torch.from_numpy(prompts)[None], multimask_output=False)
        for ((crop, box, name), (x, y)), logits, quality in zip(
                batch, result.pred_masks[0, :, 0].float().numpy(), result.iou_scores[0, :, 0], strict=True):
            mask = (cv2.resize(logits, sheet.shape[:2])[y:y + _TILE, x:x + _TILE] > 0).astype(np.uint8)
            left, top, width, height = cv2.boundingRect(mask)
            pieces = cv2.connectedComponentsWithStats(mask)[2][1:, cv2.CC_STAT_AREA]
            fits = iou(np.array([[left, top, left + width, top + height]]), box[None])[0, 0] > 0.7
            if quality > 0.7 and fits and pieces.max() > 0.95 * pieces.sum():  # in several pieces, it was half hidden
                yield np.dstack([crop, 255 * mask])[top:top + height, left:left + width], name
