"""Train the shipped box head on all views; or, for the benchmark, heads that never saw some frames or kinds."""

import argparse

import torch

from benchmarks.data import CACHE
from benchmarks.held_out import LEFT_OUT_KINDS, VARIANTS, head_file
from novelty_perception.models.box_head import SHIPPED
from tools.box_head.training import to_onnx, train
from tools.box_head.views import training_views

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('variant', nargs='?', default='shipped', choices=('shipped', *VARIANTS))
parser.add_argument('--passes', type=int, default=6, help='how often it sees each view')
arguments = parser.parse_args()

torch.set_num_threads(1)  # the tensors are too small for more to help; run two variants side by side instead
unseen_fold = VARIANTS.get(arguments.variant)
views = [view for view in training_views() if view.frame is None or view.frame.fold != unseen_fold]
left_out = LEFT_OUT_KINDS if arguments.variant == 'kinds-left-out' else ()
if left_out:  # the mosaics' boxes have no names, and some show those kinds
    views = [view for view in views if view.frame]
CACHE.mkdir(parents=True, exist_ok=True)
path = SHIPPED if arguments.variant == 'shipped' else head_file(arguments.variant)
path.write_bytes(to_onnx(train(views, arguments.passes * len(views), left_out)))
