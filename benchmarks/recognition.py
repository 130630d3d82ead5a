"""Recognition on `tanaka` and `incremental`, from few examples, and from examples that include false images."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.data import DATA, photos, splits
from benchmarks.memo import empty_store, memo_backend
from benchmarks.parts import run_parts
from benchmarks.report import print_table
from novelty_perception.media.files import read_image
from novelty_perception.results import Lesson

_FALSE_SHARE = 0.4

backend = cache(memo_backend)


def folders(name: str) -> dict[str, list[Path]]:
    split = splits()[name]
    categories = split.get('categories') or sorted(path.name for path in (DATA / split['root']).iterdir())
    return {category: photos(f'{split["root"]}/{category}') for category in categories}


def recognise(name: str, examples: Mapping[str, Sequence[Path]] | None = None) -> tuple[float, dict[str, Lesson]]:
    """The share of test images whose best category is right, after adding the categories one at a time."""
    train, test = splits()[name]['train'], splits()[name]['test']
    examples = examples or {category: paths[:train] for category, paths in folders(name).items()}
    with empty_store(backend(), threads=1, language='light') as perception:  # the SVMs alone rank a photo's scores
        lessons = {category: perception.learn(category, paths) for category, paths in examples.items()}
        scores = [(category, perception.classify(read_image(path)).scores)
                  for category, paths in folders(name).items() for path in paths[train:train + test]]
    return float(np.mean([max(score, key=score.__getitem__) == category for category, score in scores])), lessons


def plain() -> None:
    print_table('Recognition', ['Set', 'Recognition'],
                [(name, recognise(name)[0]) for name in ('tanaka', 'incremental')])


def few_examples() -> None:
    counts = (1, 3, 5, 10, 30)
    rates = [recognise('incremental', {name: paths[:count] for name, paths in folders('incremental').items()})[0]
             for count in counts]
    print_table('Recognition on `incremental` by examples per category', ['Examples', *map(str, counts)],
                [('Recognition', *rates)])


def false_images() -> None:
    """Of each category's 30 examples, 6 become clutter and 6 become training images of other categories."""
    random, train = np.random.default_rng(0), splits()['incremental']['train']
    clean = {name: paths[:train] for name, paths in folders('incremental').items()}
    half, spoiled = round(_FALSE_SHARE * train / 2), {}
    for name, paths in clean.items():
        others = [path for other, theirs in clean.items() if other != name for path in theirs]
        false = [*random.choice(others, half, replace=False), *random.choice(photos('clutter'), half, replace=False)]
        places = dict(zip(random.choice(train, 2 * half, replace=False).tolist(), false, strict=True))
        spoiled[name] = [places.get(place, path) for place, path in enumerate(paths)]
    recognition, lessons = recognise('incremental', spoiled)
    true, kept = np.array([(path.parent.name == name, not example.dropped) for name, paths in spoiled.items()
                           for path, example in zip(paths, lessons[name].category.examples, strict=True)]).T
    print_table('With 40% false images', ['Recognition, clean', 'Recognition', 'False dropped', 'True kept'],
                [(recognise('incremental')[0], recognition, float(1 - kept[~true].mean()), float(kept[true].mean()))])


if __name__ == '__main__':
    run_parts(plain, few_examples, false_images)
