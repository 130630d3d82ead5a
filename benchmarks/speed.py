"""Time on an idle machine with two threads: `frames` beside OWL-ViT in the same run, `learning` and `scale`."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import cv2
import numpy as np

from benchmarks import data
from benchmarks.data import photos, splits
from benchmarks.find import MODES
from benchmarks.memo import empty_store
from benchmarks.parts import run_parts
from benchmarks.peer import PEER, OnnxPeer, peer_hits, torch_peer
from benchmarks.report import print_table
from benchmarks.teaching import taught
from benchmarks.timing import seconds_of
from novelty_perception.api import Perception
from novelty_perception.category import Category
from novelty_perception.media.files import read_image

_ROUNDS = 12
_ONNX_PEER = f'{PEER} on ONNX Runtime int8'


def _frames() -> list[np.ndarray]:
    return [cv2.resize(read_image(frame.path), (640, 480)) for frame in data.frames()[:_ROUNDS + 1]]


def _medians(jobs: Mapping[str, Callable[[np.ndarray], object]]) -> dict[str, float]:
    """The jobs take turns on each frame, so that a busy moment slows them alike. The first round warms up."""
    times = [[seconds_of(job, frame) for job in jobs.values()] for frame in _frames()]
    return dict(zip(jobs, np.median(times[1:], axis=0).tolist(), strict=True))


def frames() -> None:
    """The whole job for a new 640 x 480 frame with 24 categories. The peer's prompts are encoded beforehand."""
    names = sorted(splits()['find']['categories'])
    with taught() as perception:
        def ours(mode: str) -> Callable[[np.ndarray], object]:
            effort, settings = MODES[mode]
            own = Perception(perception.settings.updated(settings))
            return lambda frame: own.detect(frame, effort=effort)

        onnx_peer = OnnxPeer(names)
        seconds = _medians({**{mode: ours(mode) for mode in MODES},
                            PEER: lambda frame: peer_hits(*torch_peer()(frame, names, 2), names, frame),
                            _ONNX_PEER: lambda frame: peer_hits(*onnx_peer(frame, 2), names, frame)})
    print_table('Time for a frame', ['', 'ms', 'Share of the peer on torch', 'Share of the peer on int8'],
                [(name, round(1000 * value), value / seconds[PEER], value / seconds[_ONNX_PEER])
                 for name, value in seconds.items()])


def _first_verdict(perception: Perception, folder: str) -> float:
    """Seconds from 30 photos on disk to the verdict on another."""
    def lesson() -> None:
        perception.learn(folder.replace('/', ' '), photos(folder)[:30], parent='parent 0')
        perception.classify(read_image(photos(folder)[30]))

    seconds = seconds_of(lesson)
    perception.forget(folder.replace('/', ' '))
    perception.load()
    return seconds


def learning() -> None:
    with empty_store() as perception:
        perception.import_starter()
        perception.load()
        folders = ('photos/dalmatian', 'photos/ferry', 'photos/umbrella', 'web/cat', 'web/pizza')
        print_table('From 30 photos to the first verdict, with the starter set', ['Photos', 'Seconds'],
                    [(folder, _first_verdict(perception, folder)) for folder in folders])


def _synthetic(real: list[Category], number: int) -> Category:
    """A real category, moved in a direction of its parent's and one of its own."""
    model, parent = real[number // 10 % len(real)], number // 10
    shift = sum(size * np.random.default_rng(seed).normal(size=model.arrays['embeddings'].shape[1])
                for size, seed in ((0.015, (0, parent)), (0.02, (1, number))))
    arrays = {**model.arrays, 'embeddings': (model.arrays['embeddings'][:30] + shift).astype(np.float16)}
    return replace(model, name=f'kind {number}', parent=f'parent {parent}', aliases=(), arrays=arrays)


def scale() -> None:
    """Ten children a parent. The new category is the tenth child of the first."""
    with empty_store() as starter, empty_store() as small, empty_store() as large:
        starter.import_starter()
        real, stores, opening = list(starter.categories()), {10: small, 500: large}, {}
        for count, perception in stores.items():
            for number in range(1, count):
                perception.store.write(_synthetic(real, number), ())
            opening[count] = seconds_of(perception.load)
        reopening = [seconds_of(Perception(perception.settings).load) for perception in stores.values()]
        lessons = np.median([[_first_verdict(perception, folder) for perception in stores.values()]
                             for folder in ('photos/dalmatian', 'photos/ferry', 'photos/umbrella')], axis=0)
        for perception in stores.values():
            perception.store.write(_synthetic(real, 0), ())
        frame = list(_medians({str(count): perception.detect for count, perception in stores.items()}).values())
    print_table('Seconds by the size of the store', ['', '10 categories', '500 categories', 'Ratio'],
                [(title, float(few), float(many), float(many / few)) for title, (few, many) in (
                    ('30 photos to the first verdict', lessons), ('A frame', frame), ('Opening', reopening),
                    ('Opening with no cache', opening.values()))])


if __name__ == '__main__':
    run_parts(frames, learning, scale)
