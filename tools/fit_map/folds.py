"""Fits the map once on all walks, and once without each, to be scored on that one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

import novelty_perception
from benchmarks.data import cached, digest
from benchmarks.walks import WALKS, frames, starter
from novelty_perception.api import Perception
from novelty_perception.memory import Memory, scoring
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.weights import MapWeights
from novelty_perception.recognition.decision import DecisionModel
from tools.fingerprint import map_fingerprint
from tools.fit_map import answers, geometry
from tools.fit_map.answers import Episode


def fitted() -> dict[str | None, MapWeights]:
    """By the walk that was left out; None for all of them."""
    package = Path(novelty_perception.__file__).parent
    code = [*sorted((package / 'memory').glob('*.py')), *sorted((package / 'space').glob('*.py')),
            *sorted(Path(__file__).parent.glob('*.py')), DecisionModel.path('dinov2')]
    return cached(f'map-weights-{digest(b"".join(map(Path.read_bytes, code)))}', _fit)


def _fit() -> dict[str | None, MapWeights]:
    with starter() as full, starter(language='light') as light, starter(language='off') as off:
        full.second_look()
        folds = _without_answers(full)
        maps = {walk: list(_maps(walk, full, folds[walk])) for walk in tqdm(WALKS, 'maps', leave=False)}
        asked = {walk: [pair for instances in own for pair in _episodes(walk, instances, full, light, off)]
                 for walk, own in maps.items()}
    for left_out, model in folds.items():
        training = {key: [one for walk in WALKS if walk != left_out for own, one in asked[walk] if own == key]
                    for key in model.thresholds}
        fits = {key: answers.fit(own) for key, own in training.items()}
        fits[scoring.LATER] = answers.fit_later(training[scoring.FULL], *fits[scoring.FULL])
        folds[left_out] = replace(model, weights={**model.weights, **{key: own for key, (own, _) in fits.items()}},
                                  thresholds={key: threshold for key, (_, threshold) in fits.items()},
                                  largest_size=max(one.size for one in training[scoring.FULL]))
    return folds


def _without_answers(perception: Perception) -> dict[str | None, MapWeights]:
    """Enough to build maps with."""
    # Until they are fitted, a miss counts for next to nothing, and labels only decide whose pictures are kept.
    keys = scoring.FULL, scoring.LIGHT, scoring.PHOTOS
    unfitted = {'detected': {'hits': 0, 'bias': -20}} | dict.fromkeys(keys, {'decision': 1, 'bias': 0})

    def folds() -> dict[str | None, MapWeights]:
        return {left_out: MapWeights(map_fingerprint(perception.backend().model_id),
                                     unfitted | geometry.fit([cases[walk] for walk in WALKS if walk != left_out]),
                                     dict.fromkeys(keys, 0)) for left_out in (*WALKS, None)}

    cases = {walk: geometry.cases_of(walk, perception) for walk in tqdm(WALKS, 'association', leave=False)}
    first = folds()
    for walk in WALKS:
        cases[walk]['detected'] = list(geometry.detection_cases(walk, perception, first[walk]))
    return folds()


def _maps(walk: str, perception: Perception, weights: MapWeights) -> Iterator[list[Instance]]:
    """Forwards, backwards, and with every frame measured as on a node: each makes mistakes of its own."""
    for step, is_measured in ((1, False), (-1, False), (1, True)):
        with Memory(perception, weights) as memory:
            for frame in frames(walk)[::step]:
                memory.observe(frame, perception.examine(frame.image).boxes if is_measured else None)
            with memory.held(writes=False) as instance_map:
                yield [one for one in instance_map.instances.values() if one.is_there and one.extent]


def _episodes(walk: str, instances: Sequence[Instance], full: Perception, light: Perception,
              off: Perception) -> Iterator[tuple[str, Episode]]:
    """Each with the key of the weights that it is for."""
    read = [one for one in instances if one.view.second_look is not None]
    unread = [replace(one, view=replace(one.view, second_look=None)) for one in instances]
    for key, own, recognizer in ((scoring.FULL, read, full.recognizer()), (scoring.LIGHT, unread, light.recognizer())):
        yield from ((key, one) for one in answers.episodes(walk, own, full, recognizer))
        yield from ((key, one) for one in answers.episodes(walk, own, full, answers.with_nonsense_names(recognizer),
                                                           only_learned=True))
    yield from ((scoring.PHOTOS, one) for one in answers.episodes(walk, unread, full, off.recognizer()))
