"""Tours of seeded layouts in Gazebo. Run `scripts/sim --setup`, then `scripts/run python -m benchmarks.tours`."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.data import CACHE, DATA, photos
from benchmarks.report import print_table
from novelty_perception.api import Perception
from novelty_perception.settings import Settings
from sim.layouts import PHOTOS, layout
from sim.simulation import simulation, start_private_ros
from sim.top_view import save_top_view

NEAR = 0.25  # metres
_TRAINING_PHOTOS = 30


@dataclass(frozen=True)
class Answer:
    seed: int
    name: str
    present: bool
    instances: int
    gap: float = np.inf  # metres from the best instance to the object's bounding box
    off_centre: float = np.inf  # and to its centre, seen from above


def _tour(seed: int, store: str) -> list[Answer]:
    start_private_ros()
    objects, folder, answers, drawn = layout(DATA, seed), CACHE / 'tours' / str(seed), [], []
    with simulation(folder, objects, {'store': store, 'web.enabled': False}) as sim:
        sim.robot.tour()
        for name in PHOTOS:
            found = [one for one in sim.novelty.where_is(name, 2).instances if one.has_position]
            truth, errors = next((placed for placed in objects if placed.name == name), None), ()
            if found and truth:
                point = np.array([getattr(found[0].position.point, axis) for axis in 'xyz'])
                errors = truth.gap_to(point), float(np.linalg.norm((point - truth.bounds().mean(axis=0))[:2]))
            answers.append(Answer(seed, name, truth is not None, len(found), *errors))
            drawn += found
        save_top_view(folder / 'map.png', objects, drawn, sim.robot.path)
    print(f'Seed {seed}:', *map(_cell, answers), folder / 'map.png', flush=True)
    return answers


def _cell(answer: Answer) -> str:
    if not answer.instances:
        return 'missed' if answer.present else '-'
    text = f'{answer.off_centre:.2f}' if answer.present else 'false'
    return text + f' x{answer.instances}' * (answer.instances > 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seeds', type=int, nargs='+', default=list(range(11, 19)))
    seeds = parser.parse_args().seeds
    with TemporaryDirectory() as store:
        perception = Perception(Settings(store=store))
        for name, folder in PHOTOS.items():
            perception.learn(name, photos(folder)[:_TRAINING_PHOTOS])
        # A process and a ROS domain for each tour, or DDS would still list the last tour's node.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
            tours = list(fresh.map(_tour, seeds, [store] * len(seeds)))
    print_table("Metres from the object's centre, seen from above", ['Seed', *PHOTOS],
                [(tour[0].seed, *map(_cell, tour)) for tour in tours])
    present, absent = ([one for tour in tours for one in tour if one.present == state] for state in (True, False))
    answered = [one for one in present if one.instances]

    def share(hits: list[bool]) -> str:
        return f'{sum(hits)} of {len(hits)}: {np.mean(hits):.1%}'

    print_table(f'{len(seeds)} tours', ('', 'Measured'), [
        (f'Answered within {NEAR} m of the object', share([one.gap <= NEAR for one in present])),
        (f'Within {NEAR} m of its centre, seen from above', share([one.off_centre <= NEAR for one in present])),
        ('Absent, but answered with a place', share([one.instances > 0 for one in absent])),
        ('Instances for each object that was answered', f'{np.mean([one.instances for one in answered]):.2f}')])


if __name__ == '__main__':
    main()
