"""The map after one walk through each of four real rooms: its `answers`, their `calibration`, later `laps`, the `peer`,
its `speed`, the same walks from `bags`, and a building at `scale`.

Each walk is scored with weights that were fitted on the others.
"""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.parts import run_parts
from benchmarks.report import print_table
from benchmarks.room_bag import write_bag
from benchmarks.timing import seconds_of
from benchmarks.walks import COLUMNS, KINDS, WALKS, cells, frames, questions, starter, tally
from novelty_perception.api import Perception
from novelty_perception.errors import NoveltyError
from novelty_perception.memory import Memory
from novelty_perception.memory.bag_mapping import map_bag
from novelty_perception.memory.instances import Instance
from novelty_perception.space.observation import Observation
from tools.fit_map.folds import fitted

_RATE = 3  # frames a second


def mapped(perception: Perception, walk: str, step: int = 1) -> Memory:
    memory = Memory(perception, fitted()[walk])
    _show(memory, frames(walk)[::step])
    return memory


def places(memory: Memory) -> Callable[[str], list[np.ndarray]]:
    """A phrase that is refused, as a rare word is without SigLIP 2, has no answer."""
    def where(phrase: str) -> list[np.ndarray]:
        with suppress(NoveltyError):
            return [one.extent.centre for one in memory.where(phrase) if one.extent]
        return []

    return where


def pooled(memories: dict[str, Memory], kinds: Sequence[str] = ('noun',)) -> list[str]:
    return cells(sum((tally(walk, places(memory), kinds) for walk, memory in memories.items()), Counter()))


def answers() -> None:
    with starter() as perception:
        memories = {walk: mapped(perception, walk) for walk in WALKS}
        print_table('Each walk, nouns', ['Walk', 'Things', *COLUMNS], [
            (walk, len(memory.inventory(pictures=False)), *pooled({walk: memory}))
            for walk, memory in memories.items()])
        rows = [(kind.capitalize() + 's', *pooled(memories, [kind])) for kind in KINDS]
        rows.append(('Nouns, walked backwards', *pooled({walk: mapped(perception, walk, -1) for walk in WALKS})))
    for language in ('light', 'off'):
        with starter(language=language) as perception:
            memories = {walk: mapped(perception, walk) for walk in WALKS}
            rows.append((f'Nouns, with language: {language}', *pooled(memories)))
    print_table('All walks', ['Questions', *COLUMNS], rows)


def calibration() -> None:
    """The best instance for each noun, whether or not it was good enough to be an answer."""
    firsts = []
    with starter() as perception:
        for walk in WALKS:
            for step in (1, -1):
                memory = mapped(perception, walk, step)
                for asked in questions(walk, 'noun'):
                    if found := [one for one in memory.where(asked.phrase) or memory.near_misses(asked.phrase)
                                 if one.extent]:
                        firsts.append((found[0].score, asked.is_met(found[0].extent.centre[None])[0]))
    scores, is_right = np.array(firsts).T
    bins = [(low, high, (scores >= low) & (scores < high))
            for low, high in ((0, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1.01))]
    print_table('Scores of the best instances, on each walk both ways', ['Scores', 'Number', 'Their mean', 'Right'], [
        (f'{low} to {min(high, 1)}', own.sum(), scores[own].mean(), is_right[own].mean()) for low, high, own in bins])


def laps() -> None:
    rows = []
    with starter() as perception:
        memories = {walk: mapped(perception, walk) for walk in WALKS}
        for lap in range(1, 11):
            if lap in (1, 2, 10):
                rows.append((lap, sum(len(one.inventory(pictures=False)) for one in memories.values()),
                             *pooled(memories)))
            for walk, memory in memories.items():
                _show(memory, frames(walk))
        print_table('The same walks again', ['Laps', 'Things', *COLUMNS], rows)
        memory = mapped(perception, 'home_kitchen')
        before = len(memory.inventory(pictures=False)), *pooled({'home_kitchen': memory})
        _show(memory, frames('home_kitchen_again'))
        print_table('Another walk through home_kitchen', ['', 'Things', *COLUMNS], [
            ('Before', *before), ('After', len(memory.inventory(pictures=False)), *pooled({'home_kitchen': memory}))])


def peer() -> None:
    """OWL-ViT on every frame, with each noun's best box lifted to 3D. Its threshold is the best for these walks."""
    from benchmarks.peer import PEER, remembered_peer

    best = {}
    for walk in WALKS:
        nouns = [asked.phrase for asked in questions(walk, 'noun')]
        for frame in frames(walk):
            boxes, scores = remembered_peer(frame.image, nouns, 2)
            for noun, row, score in zip(nouns, scores.argmax(axis=0), scores.max(axis=0), strict=True):
                if score > best.get((walk, noun), (0,))[0] and (extent := frame.locate(boxes[row])):
                    best[walk, noun] = score, extent.centre
    tallies = [sum((tally(walk, lambda noun, walk=walk, least=least: [best[walk, noun][1]] * int(
        best[walk, noun][0] >= least)) for walk in WALKS), Counter()) for least, _ in best.values()]
    print_table(PEER, ['Wrong, at most', *COLUMNS], [
        (most, *cells(max((one for one in tallies if one['wrong'] <= most * one['asked']),
                          key=lambda one: one['right'])))
        for most in (0.04, 1)])


def speed() -> None:
    """With the real models and a map on disk. Both sides have two threads, and are given decoded frames."""
    from benchmarks.peer import PEER, torch_peer

    rows = []
    for walk in WALKS:
        nouns, sample = [asked.phrase for asked in questions(walk, 'noun')], frames(walk)[::5]
        torch_peer()(sample[0].image, nouns, 2)
        theirs = np.mean([seconds_of(torch_peer(), frame.image, nouns, 2) for frame in sample]) * len(frames(walk))
        with starter(Perception) as perception:
            _show(Memory(perception), sample[:1])  # which opens the models
            perception.configure(replace(perception.settings, map_id=walk))
            with Memory(perception, fitted()[walk]) as memory:
                busy = time.process_time()
                first = seconds_of(_show, memory, frames(walk))
                rows.append((walk, theirs, first, time.process_time() - busy, seconds_of(_show, memory, frames(walk))))
    rows.append(('All', *np.sum([row[1:] for row in rows], axis=0)))
    print_table('Time for a walk',
                ['Walk', f'{PEER}, s', 'The map, s', 'Share', 'Cores used', 'A second lap, of the first'],
                [(walk, theirs, first, first / theirs, busy / first, second / first)
                 for walk, theirs, first, busy, second in rows])


def bags() -> None:
    """Through `novelty map`, beside the library. Both have the shipped weights, which were fitted on these walks."""
    counts, seconds = {'The library': Counter(), 'A bag': Counter()}, Counter()
    for walk in WALKS:
        with starter(Perception) as perception, TemporaryDirectory() as folder:
            memory = Memory(perception)
            seconds['The library'] += seconds_of(_show, memory, frames(walk))
            counts['The library'] += tally(walk, places(memory))
            seconds['A bag'] += seconds_of(map_bag, perception, write_bag(Path(folder) / walk, frames(walk), _RATE))
            counts['A bag'] += tally(walk, places(Memory(perception)))
    print_table('From bags', ['Through', 'Seconds', *COLUMNS],
                [(route, seconds[route], *cells(own)) for route, own in counts.items()])


def scale() -> None:
    """One room's instances, copied into ever more rooms. Upkeep is all of `observe` but the models' passes."""
    walk, rows = frames('kitchen_tour'), []
    with starter(map_id='building') as perception:
        memory = mapped(perception, 'kitchen_tour')
        with memory.held() as instance_map:
            originals = list(instance_map.instances.values())
            pictures = {one.id: instance_map.database.views(one.id) for one in originals}
        for count, phrases in ((200, ('kettle', 'green chair', 'Stuhl')), (2000, ('shelf', 'white mug', 'Regal')),
                               (20_000, ('bowl', 'red box', 'Buch'))):
            with memory.held() as instance_map:
                while (number := len(memory)) < count:
                    room, original = 1 + number // len(originals), originals[number % len(originals)]
                    instance_map.database.save(copy := _moved(original, 8.0 * np.r_[divmod(room, 12), 0]))
                    for view in pictures[original.id]:
                        instance_map.database.add_picture(copy.id, *view)
            memory.save()
            upkeep = [_upkeep(memory, perception, walk, is_measured) for is_measured in (True, False)]
            start = time.perf_counter()
            opened = Memory(perception)
            rows.append((count, time.perf_counter() - start, seconds_of(opened.where, 'chair'),
                         len(opened.where('chair')),
                         float(np.median([seconds_of(opened.where, phrase) for phrase in phrases])),
                         *upkeep))
    print_table('A building', ['Instances', 'Opening, s', 'A category, s', 'Its answers', 'A new phrase, s',
                               'Upkeep of a keyframe, ms', 'Of a frame of the walk, ms'], rows)


def _show(memory: Memory, observations: Iterable[Observation]) -> None:
    for frame in observations:
        memory.observe(replace(frame))  # a copy, since an observation remembers where its boxes lie
    memory.save()


def _upkeep(memory: Memory, perception: Perception, walk: Sequence[Observation], is_measured: bool) -> float:
    """Milliseconds for each frame. Where a frame `is_measured`, as on a node, it is a keyframe."""
    boxes, passes = [perception.examine(frame.image).boxes if is_measured else None for frame in walk], []

    def timed(work: Callable[..., object]) -> Callable[..., object]:
        def run(*arguments: object, **options: object) -> object:
            start, result = time.perf_counter(), work(*arguments, **options)
            passes.append(time.perf_counter() - start)
            return result

        return run

    with patch.multiple(perception, examine=timed(perception.examine), read_window=timed(perception.read_window)):
        seconds = sum(seconds_of(memory.observe, replace(frame), own) for frame, own in zip(walk, boxes, strict=True))
    return 1000 * (seconds - sum(passes)) / len(walk)


def _moved(instance: Instance, shift: np.ndarray) -> Instance:
    return replace(instance, id=0, uid=uuid.uuid4().hex[:16], voxels=instance.voxels and instance.voxels.shifted(shift))


if __name__ == '__main__':
    run_parts(answers, calibration, laps, peer, speed, bags, scale)
