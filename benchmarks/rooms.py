"""The memory: `questions` after one walk through a real room, the same from a `bag`, and its speed at `scale`."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.data import DATA, splits
from benchmarks.frame_memo import FrameMemo, TowersMemo
from benchmarks.memo import empty_store
from benchmarks.parts import run_parts
from benchmarks.report import print_table
from benchmarks.room_bag import write_bag
from benchmarks.timing import seconds_of
from novelty_perception.memory import Memory
from novelty_perception.memory.bag_mapping import map_bag
from novelty_perception.memory.instances import Instance, Views
from novelty_perception.space.observation import Extent, Observation
from novelty_perception.space.optics import Optics

COLUMNS = ('Right, of 13', 'Wrong', 'Not right')


def walk() -> Iterator[Observation]:
    folder = DATA / splits()['room']
    listing = json.loads((folder / 'frames.json').read_text())
    optics = Optics(*(listing[key] for key in ('width', 'height', 'fx', 'fy', 'cx', 'cy')))
    for frame in listing['frames']:
        depth = cv2.imread(str(folder / frame['depth']), cv2.IMREAD_UNCHANGED) * listing['depth_scale_m']
        yield Observation(cv2.imread(str(folder / frame['color'])), frame['index'], optics,
                          np.where(depth > 0, depth, np.nan).astype(np.float32), np.array(frame['T_world_camera']))


def score(where: Callable[[str], Sequence[np.ndarray]]) -> tuple[int, int, str]:
    """How many questions are right and wrong, and those that are not right. The true places are model-labelled."""
    asked, outcomes = json.loads((DATA / splits()['room'] / 'questions.json').read_text()), {}
    for name in (*asked['present'], *asked['absent']):
        truth, centres = asked['present'].get(name, {'places': [], 'radius': 0}), where(name)
        is_right = centres and any(np.linalg.norm(centres[0] - place) <= truth['radius'] for place in truth['places'])
        outcomes[name] = 'right' if is_right else 'wrong' if centres else 'none' if truth['places'] else ''
    counts = Counter(outcomes.values())
    return counts['right'], counts['wrong'], ', '.join(
        f'{name} ({outcome})' for name, outcome in outcomes.items() if outcome in ('wrong', 'none'))


def _score_memory(memory: Memory) -> tuple[int, int, str]:
    return score(lambda name: [one.extent.centre for one in memory.where(name) if one.extent])


def questions() -> None:
    """The starter set, with no network, and every frame once."""
    with empty_store(FrameMemo(), TowersMemo()) as perception:
        perception.import_starter()
        memory = Memory(perception)
        for frame in walk():
            memory.observe(frame)
        print_table('The room', ['Things', *COLUMNS], [(len(memory.inventory()), *_score_memory(memory))])


def bag() -> None:
    """The same through `novelty map`, from bags that took the walk at different speeds."""
    rows = []
    for rate in (3, 1):
        with empty_store() as perception, TemporaryDirectory() as folder:
            perception.import_starter()
            path, start = write_bag(Path(folder) / 'room', walk(), rate), time.perf_counter()
            mapped = map_bag(perception, path)
            seconds = time.perf_counter() - start
            rows.append((rate, mapped.recorded_seconds, seconds, mapped.things, *_score_memory(Memory(perception))))
    print_table('The room from a bag', ['Frames a second', 'Recorded, s', 'Mapped in, s', 'Things', *COLUMNS], rows)


def scale() -> None:
    """The room's instances, copied into ever more rooms. Upkeep is all of `observe` but the models' passes."""
    frames, rows = list(walk())[20:45], []
    with empty_store(map_id='room') as perception:
        perception.configure(perception.settings.updated({'memory.max_things': 10_000}))
        perception.import_starter()
        memory, detections = Memory(perception), [perception.detect(frame.image) for frame in frames]
        for frame, found in zip(frames, detections, strict=True):
            memory.observe(frame, found)
        best, copies = memory.instances()[0], 0
        with memory.held() as instance_map:
            original = instance_map.instances[best.id]
        phrases = iter((('kettle', 'green chair', 'Stuhl'), ('shelf', 'white mug', 'Regal'),
                        ('bowl', 'red box', 'Buch')))
        for count in (100, 1000, 10_000):
            with memory.held() as instance_map:
                while len(memory) < count:
                    copies += 1
                    shift = np.array([10 + 1.5 * (copies % 100), 1.5 * (copies // 100), 0])
                    instance_map.database.save(_copy(original, shift, best.picture))
            upkeep = [1000 * seconds_of(memory.observe, replace(frame), found, crops=0)
                      for frame, found in zip(frames, detections, strict=True)]
            rows.append((count, len(memory.where(best.category)),
                         float(np.median([1000 * seconds_of(memory.where, best.category) for _ in range(9)])),
                         float(np.median([1000 * seconds_of(memory.where, phrase) for phrase in next(phrases)])),
                         float(np.median(upkeep)), seconds_of(lambda: Memory(perception).instances())))
    print_table('The memory at scale',
                ['Instances', 'Answers', 'A category, ms', 'A phrase, ms', 'Upkeep of a frame, ms', 'Opening, s'], rows)


def _copy(instance: Instance, shift: np.ndarray, picture: bytes) -> Instance:
    views = Views(tuple(replace(one, id=0, is_saved=False, has_picture=True, new_picture=picture)
                        for one in instance.views.each))
    return replace(instance, id=0, views=views, steady_view=None,
                   extent=Extent(instance.extent.centre + shift, instance.extent.size))


if __name__ == '__main__':
    run_parts(questions, bag, scale)
