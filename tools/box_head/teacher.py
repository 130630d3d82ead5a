"""Model-labelled boxes, from OWL-ViT, for training photos that have none."""

from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from benchmarks.data import DATA, cached, photos, splits
from novelty_perception.boxes import Boxes, areas, suppress
from novelty_perception.models.owl_vit import OwlVit

EVERYDAY_THINGS = (
    'person', 'animal', 'bird', 'fish', 'car', 'truck', 'bus', 'boat', 'bicycle', 'chair', 'stool', 'sofa', 'bench',
    'table', 'desk', 'bed', 'cabinet', 'shelf', 'lamp', 'potted plant', 'flower', 'vase', 'picture frame', 'clock',
    'sign', 'traffic light', 'monitor', 'laptop', 'keyboard', 'computer mouse', 'phone', 'printer', 'speaker', 'book',
    'box', 'bag', 'basket', 'trash can', 'bottle', 'cup', 'bowl', 'plate', 'pot', 'kettle', 'fork', 'knife', 'spoon',
    'fruit', 'food', 'refrigerator', 'oven', 'microwave', 'sink', 'washing machine', 'toy', 'ball', 'hat', 'shoe',
    'tool', 'statue', 'pillow')
_TILE = 384  # four photos share one pass of the teacher, each at about its own size
_LEAST_SCORE = 0.12


def teacher_boxes() -> dict[Path, Boxes]:
    """Boxes, as fractions of the image, for every photo that no benchmark tests on."""
    return {DATA / name: boxes for name, boxes in cached('teacher-boxes', _label).items()}


def _photos_to_label() -> list[tuple[Path, str | None]]:
    coppi = splits()['coppi']
    tested = {*coppi['unseen']['categories'],
              *(child for tree in coppi['taxonomies'].values() for kin in tree['parents'].values() for child in kin)}
    folders = [(f'photos/{path.name}', 30) for path in (DATA / 'photos').iterdir() if path.name not in tested]
    folders += [(f'web/{path.name}', 50) for path in (DATA / 'web').iterdir()]
    named = [(path, path.parent.name.replace('_', ' ')) for folder, most in sorted(folders)
             for path in photos(folder)[:most]]
    return [*named, *((path, None) for path in photos('background') if path.parent.name != 'clutter')]


def _label() -> dict[str, Boxes]:
    teacher, jobs = OwlVit(), _photos_to_label()
    names = sorted({name for _, name in jobs if name} | set(EVERYDAY_THINGS))
    jobs = [jobs[index] for index in np.random.default_rng(0).permutation(len(jobs))]
    corners = [np.array([x, y, x, y]) for y in (0, 1) for x in (0, 1)]
    labels = {}
    for start in tqdm(range(0, len(jobs), 4), desc='teacher'):
        sheet = np.zeros((2 * _TILE, 2 * _TILE, 3), np.uint8)
        four = list(zip(jobs[start:start + 4], corners, strict=False))
        for (path, _), (x, y, _, _) in four:
            sheet[y * _TILE:(y + 1) * _TILE, x * _TILE:(x + 1) * _TILE] = cv2.resize(
                cv2.imread(str(path)), (_TILE, _TILE))
        sheet_boxes, scores = teacher(sheet, names, threads=2)
        for (path, name), corner in four:
            unclipped = (2 * sheet_boxes - corner).astype(np.float32)
            boxes = unclipped.clip(0, 1)
            inside = areas(boxes) > 0.85 * areas(unclipped)
            strength = scores[:, [names.index(thing) for thing in EVERYDAY_THINGS]].max(axis=1) * inside
            if name:  # the photo is known to hold one, so its best box counts however weak
                own = scores[:, names.index(name)] * inside
                strength = np.where(own >= max(0.5 * own.max(), 0.02), 1 + own, strength)
            kept = [index for index in suppress(boxes, strength, 0.4, most=30) if strength[index] > _LEAST_SCORE]
            if not name or strength.max() > 1:
                labels[str(path.relative_to(DATA))] = boxes[kept]
    return labels
