"""Train the shipped box head; or, for the benchmark, one that is never taught some kinds of object."""

import argparse

import torch
from tqdm import trange

from benchmarks.held_out import LEFT_OUT_KINDS, OTHER_NAMES, head_file
from novelty_perception.models.box_head import SHIPPED
from tools.box_head.export import export
from tools.box_head.training import train, untrained
from tools.box_head.views import SHARDS, shard

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('variant', nargs='?', default='shipped', choices=('shipped', 'kinds-left-out'))
parser.add_argument('--shards', type=int, default=SHARDS, help='of 96 views and about 50 MB each')
parser.add_argument('--steps', type=int, default=6000, help='of 8 views each')
parser.add_argument('--resume', action='store_true', help='start from the weights that the last run left')
arguments = parser.parse_args()

torch.set_num_threads(1)  # the tensors are too small for more to help
shipped, checkpoint = arguments.variant == 'shipped', head_file(arguments.variant).with_suffix('.pt')
head = untrained()
if arguments.resume:
    head.load_state_dict(torch.load(checkpoint))
shards = [shard(number) for number in trange(arguments.shards, desc='views', mininterval=10)]
train(head, shards, arguments.steps, () if shipped else LEFT_OUT_KINDS + OTHER_NAMES)
torch.save(head.state_dict(), checkpoint)
export(head, SHIPPED if shipped else head_file(arguments.variant))
