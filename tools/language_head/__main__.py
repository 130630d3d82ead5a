"""Distil the language head and embed the vocabulary. Every slow step is cached, so it can be stopped and run again."""

import argparse
from itertools import islice

import numpy as np
import torch
from safetensors.numpy import save_file
from tqdm import tqdm

from novelty_perception.models.language_head import SHIPPED
from novelty_perception.recognition.vocabulary import Vocabulary
from tools.box_head.views import SHARDS, shard
from tools.language_head.crops import images, labelled
from tools.language_head.named import named_boxes
from tools.language_head.training import Pairs, Recipe, assess, fit
from tools.language_head.views import backend
from tools.language_head.words import write_embeddings

_HELD_OUT = 16  # one image in so many gives the temperature and the printed scores

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--words-only', action='store_true', help='enough after a change to the word list')
parser.add_argument('--images', type=int, default=2400, help=f'of {len(images())}')
parser.add_argument('--views', type=int, default=2, help='how often each image is read')
arguments = parser.parse_args()

write_embeddings()
if not arguments.words_only:
    torch.set_num_threads(1)
    vocabulary = Vocabulary.load()
    crops = list(tqdm(islice(labelled(), arguments.images), 'teacher', arguments.images, mininterval=10))
    pairs = Pairs.of([one for row, one in enumerate(crops) if row % _HELD_OUT], range(arguments.views))
    weights = fit(pairs, named_boxes(map(shard, range(SHARDS)), vocabulary), vocabulary.embeddings, Recipe())
    scores = assess(weights, Pairs.of(crops[::_HELD_OUT], [0]), vocabulary.embeddings)
    print(f'{len(pairs.targets)} boxes in {len(pairs.embeddings)} readings; on other images: {scores}')
    weights['temperature'][0] = scores['temperature']
    save_file({name: array.astype(np.float16) for name, array in weights.items()}, SHIPPED,
              {'model_id': backend().model_id})
