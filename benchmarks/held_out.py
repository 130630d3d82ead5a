"""Models trained without the frames, or the kinds of object, that they are then scored on."""

from pathlib import Path

from benchmarks.data import CACHE

VARIANTS = {'without-fold-0': 0, 'without-fold-1': 1, 'kinds-left-out': 0}  # the fold that each never sees
LEFT_OUT_KINDS = ('apple', 'bicycle', 'bottle', 'bus', 'cat', 'cell phone', 'chair', 'cup', 'elephant', 'keyboard',
                  'mouse', 'pizza', 'potted plant', 'refrigerator', 'teddy bear', 'tv', 'umbrella', 'vase')


def head_file(variant: str) -> Path:
    return CACHE / f'box-head-{variant}.onnx'
