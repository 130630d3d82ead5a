"""OWL-ViT with a wide vocabulary: the teacher for what COCO lacks."""

from typing import Any

import cv2
import numpy as np
import torch
from transformers import OwlViTForObjectDetection, OwlViTProcessor

from novelty_perception.boxes import Boxes, areas, suppress
from tools.box_head.labels import Labels
from tools.box_head.sources import Image, portraits

REPOSITORY = 'google/owlvit-base-patch32'
REVISION = 'cbc355fb364588351c5d51c7f74465e8e7ec6f72'
# Whole things only: a wheel, a sleeve or a handle must not compete with what it belongs to.
VOCABULARY = """
person, animal, bird, fish, cat, dog, horse, cow, sheep, elephant, car, truck, bus, train, boat, airplane, bicycle,
motorcycle, scooter, trolley, stroller, wheelchair, robot, chair, armchair, stool, sofa, bench, table, desk, bed,
nightstand, dresser, cabinet, wardrobe, bookcase, door, window, curtain, mirror, rug, fireplace, radiator, ladder, lamp,
chandelier, ceiling fan, fan, street light, potted plant, flower pot, flower, vase, candle, picture frame, poster,
whiteboard, clock, sign, flag, traffic light, traffic cone, fire extinguisher, fire hydrant, mailbox, power outlet,
light switch, monitor, television, laptop, tablet, keyboard, computer mouse, computer case, cell phone, telephone,
remote control, camera, printer, speaker, headphones, microphone, charger, calculator, game controller, book, notebook,
magazine, sheet of paper, envelope, pen, pencil, marker, ruler, stapler, scissors, roll of tape, key, wallet, glasses,
watch, box, cardboard box, crate, pallet, barrel, bucket, basket, trash can, bag, plastic bag, handbag, backpack,
suitcase, umbrella, bottle, spray bottle, can, jar, carton, cereal box, food packet, tube, container, cup, mug,
drinking glass, wine glass, jug, teapot, kettle, bowl, plate, tray, pot, frying pan, lid, cutting board, fork, knife,
spoon, spatula, ladle, tongs, salt shaker, napkin, paper towel roll, toilet paper, tissue box, sponge, soap, toothbrush,
hairbrush, hair dryer, towel, pillow, apple, banana, orange, lemon, tomato, carrot, onion, egg, fruit, vegetable, bread,
sandwich, pizza, cake, donut, cookie, refrigerator, oven, microwave, toaster, blender, coffee maker, dishwasher,
range hood, sink, faucet, toilet, bathtub, washing machine, vacuum cleaner, broom, hammer, screwdriver, wrench, pliers,
drill, saw, shovel, paintbrush, flashlight, toolbox, tool, toy, teddy bear, doll, ball, balloon, kite, racket, bat,
skateboard, guitar, piano, drum, hat, helmet, shoe, glove, statue, tent"""
_LEAST_SCORE = 0.05
_MOST = 40
_SIDE = 768
_TILE = _SIDE // 3  # nine photos of one thing share a pass


class Owl:
    def __init__(self) -> None:
        self._names = np.array(sorted({*map(str.strip, VOCABULARY.split(',')), *portraits().values()}))
        self._model: Any = OwlViTForObjectDetection.from_pretrained(
            REPOSITORY, revision=REVISION, attn_implementation='eager')  # the fused one is slow in bfloat16
        text = OwlViTProcessor.from_pretrained(REPOSITORY, revision=REVISION).tokenizer(
            [f'a photo of a {name}' for name in self._names], padding=True, return_tensors='pt')
        with torch.inference_mode():
            self._queries = self._model.owlvit.text_projection(self._model.owlvit.text_model(**text).pooler_output)
        self._model.owlvit.vision_model.bfloat16()

    def __call__(self, image: Image) -> Labels:
        return self._best(*self._read(image))

    def of_portraits(self, images: list[Image], names: list[str]) -> list[Labels]:
        """For up to nine photos. Each is known to show its name, so the boxes that fit that best get a score of 1."""
        sheet, corners = np.zeros((_SIDE, _SIDE, 3), np.uint8), list(np.ndindex(3, 3))[:len(images)]
        for image, (y, x) in zip(images, corners, strict=True):
            sheet[y * _TILE:(y + 1) * _TILE, x * _TILE:(x + 1) * _TILE] = cv2.resize(
                image, (_TILE, _TILE), interpolation=cv2.INTER_AREA)
        sheet_boxes, sheet_scores = self._read(sheet)
        labels = []
        for name, (y, x) in zip(names, corners, strict=True):
            unclipped = 3 * sheet_boxes - np.array([x, y, x, y], np.float32)
            boxes = unclipped.clip(0, 1)
            scores = sheet_scores * (areas(boxes) > 0.85 * areas(unclipped))[:, None]
            own = scores[:, list(self._names).index(name)]
            own += own >= max(0.5 * own.max(), 0.02)
            labels.append(self._best(boxes, scores))
        return labels

    @torch.inference_mode()
    def _read(self, image: Image) -> tuple[Boxes, np.ndarray]:
        rgb = torch.from_numpy(cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)[..., ::-1].copy())
        pixels = (rgb - torch.tensor([122.8, 116.7, 104.1])) / torch.tensor([68.5, 66.6, 70.3])
        with torch.autocast('cpu', torch.bfloat16):
            grid = self._model.image_embedder(pixels[None].permute(0, 3, 1, 2).bfloat16())[0].float()
        centre, size = self._model.box_predictor(grid.flatten(1, 2), grid)[0].split(2, dim=1)
        scores = self._model.class_predictor(grid.flatten(1, 2), self._queries[None])[0][0].sigmoid()
        return torch.cat([centre - size / 2, centre + size / 2], dim=1).clamp(0, 1).numpy(), scores.numpy()

    def _best(self, boxes: Boxes, scores: np.ndarray) -> Labels:
        best = scores.max(axis=1)
        kept = suppress(boxes, best, 0.5, _MOST)
        kept = kept[best[kept] >= min(_LEAST_SCORE, best.max())]
        return Labels(boxes, self._names[scores.argmax(axis=1)], best.clip(max=1))[kept]
