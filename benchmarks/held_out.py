"""The box head that is trained without some kinds of object, to be scored on them.

The shipped head needs no such twin for the frames: it never sees any of them.
"""

from pathlib import Path

from benchmarks.data import CACHE

LEFT_OUT_KINDS = ('apple', 'bicycle', 'bottle', 'bus', 'cat', 'cell phone', 'chair', 'cup', 'elephant', 'keyboard',
                  'mouse', 'pizza', 'potted plant', 'refrigerator', 'teddy bear', 'tv', 'umbrella', 'vase')
# What else the teachers may call those kinds.
OTHER_NAMES = ('animal', 'armchair', 'cellphone', 'computer mouse', 'doll', 'drinking glass', 'flower', 'flower pot',
               'fruit', 'monitor', 'mug', 'school bus', 'spray bottle', 'stool', 'television', 'toy', 'windsor chair')


def head_file(variant: str) -> Path:
    """Where `python -m tools.box_head VARIANT` writes its head."""
    return CACHE / f'box-head-{variant}.onnx'
