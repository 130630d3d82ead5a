"""For each seed on standard input, forks a process that changes a store until it is killed.

The process prints its id, then for each change the state that it intends and, once confirmed, `done`.
"""

import json
import os
import random
import sys
from pathlib import Path

import numpy as np

from novelty_perception.category import Category, Example
from novelty_perception.store import CategoryStore


def say(line):
    os.write(1, f'{line}\n'.encode())


def change_for_ever(store, chance):
    state = {category.name: int(category.arrays['version']) for category in store.snapshot().categories}
    say(os.getpid())
    while True:
        name = chance.choice(['bus', 'cat', 'mug'])
        if name in state and chance.random() < 0.4:
            del state[name]
            say(json.dumps(state))
            store.forget(name)
        else:
            state[name] = chance.randrange(10**9)
            say(json.dumps(state))
            category = Category(name, None, (), (Example('a', 'file'),), 'model-1', {'version': np.array(state[name])})
            store.write(category, [b'\xff\xd8\xff' + bytes(100_000)], replacing=store.find(name))
        say('done')


if __name__ == '__main__':
    for seed in sys.stdin:
        if os.fork() == 0:
            change_for_ever(CategoryStore(Path(sys.argv[1])), random.Random(int(seed)))
        os.wait()
        say('killed')
