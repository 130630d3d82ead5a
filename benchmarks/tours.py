"""Tours of seeded layouts in Gazebo. Run `scripts/sim --setup`, then `scripts/run python -m benchmarks.tours`.

Depth is noisy, and localisation drifts and jumps. After one tour the questions are put twice, each time to the memory
as the tour left it: to categories taught by photos, and by name alone. Where there is no answer, the robot is set down
at the first near miss's approach pose, in place of Nav2's drive, and asked again.
"""

import argparse
import math
import shutil
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.data import CACHE, DATA, photos
from benchmarks.report import print_table
from novelty_perception.api import Perception
from novelty_perception.memory.memory import FILE_NAME
from novelty_perception.settings import Settings
from sim.layouts import PHOTOS, SCANS, layout
from sim.simulation import Simulation, simulation, start_private_ros
from sim.top_view import save_top_view
from sim.world import Placed

NEAR = 0.25  # metres
ABSENT = {'backpack': 'photos/backpack', 'cake': 'web/cake', 'computer mouse': 'web/computer_mouse',
          'cutting pliers': 'tools/examples/cutting_pliers', 'pen': 'web/pen', 'stapler': 'photos/stapler',
          'umbrella': 'photos/umbrella'}
_TRAINING_PHOTOS = 30
_LOOK_SECONDS = 4


@dataclass(frozen=True)
class Answer:
    seed: int
    by: str  # photos or name
    name: str
    present: bool
    instances: int
    looked: bool  # it took a closer look
    gap: float = np.inf  # metres from the best instance to the object's bounding box
    off_centre: float = np.inf  # and to its centre, seen from above


def _ask(sim: Simulation, name: str, truth: Placed | None) -> tuple[list, tuple]:
    """The placed answers, and the last fields of an Answer."""
    result = sim.novelty.where_is(name, 0, no_learn=True)
    look = next((one.approach.pose for one in result.near_misses if one.has_approach), None)
    if look:
        sim.gazebo.move('robot', (look.position.x, look.position.y, 0),
                        2 * math.atan2(look.orientation.z, look.orientation.w))
        result = sim.novelty.where_is(name, _LOOK_SECONDS, no_learn=True)
    found, errors = [one for one in result.instances if one.has_position], ()
    if found and truth:
        point = np.array([getattr(found[0].position.point, axis) for axis in 'xyz'])
        errors = truth.gap_to(point), float(np.linalg.norm((point - truth.bounds().mean(axis=0))[:2]))
    return found, (truth is not None, len(found), look is not None, *errors)


def _tour(seed: int, taught: str) -> list[Answer]:
    start_private_ros()
    objects, folder, answers = {one.name: one for one in layout(DATA, seed)}, CACHE / 'tours' / str(seed), []
    shutil.rmtree(folder, ignore_errors=True)
    store = Path(shutil.copytree(taught, folder / 'store'))
    with simulation(folder, list(objects.values()), {'store': str(store), 'web.enabled': False, 'map_id': 'tour'},
                    seed) as sim:
        sim.robot.tour()
        route, end = list(sim.robot.path), (sim.robot.x, sim.robot.y, 0)
        with closing(sqlite3.connect(store / FILE_NAME)) as live, closing(sqlite3.connect(folder / 'toured')) as toured:
            live.backup(toured)
            for by, names in (('photos', PHOTOS), ('name', SCANS)):
                results = {name: _ask(sim, name, objects.get(name)) for name in (*names, *ABSENT)}
                answers += [Answer(seed, by, name, *fields) for name, (_, fields) in results.items()]
                save_top_view(folder / f'{by}.png', list(objects.values()),
                              [one for found, _ in results.values() for one in found], route)
                for category in sim.novelty.categories():
                    sim.novelty.forget(category.name)
                sim.gazebo.move('robot', end)
                sim.robot.wait(1)
                toured.backup(live)
    for by in ('photos', 'name'):
        print(f'Seed {seed}, by {by}:', ', '.join(_cell(one) for one in answers if one.by == by), flush=True)
    return answers


def _cell(answer: Answer) -> str:
    placed = f'{answer.off_centre:.2f}' if answer.present else 'FALSE'
    text = placed if answer.instances else 'MISSED' * answer.present
    return f'{answer.name} {text or "-"}' + f' x{answer.instances}' * (answer.instances > 1) + '*' * answer.looked


def _column(answers: list[Answer]) -> list[str]:
    def share(hits: list[bool]) -> str:
        return f'{sum(hits)} of {len(hits)}: {np.mean(hits):.0%}'

    present = [one for one in answers if one.present]
    return [share([one.gap <= NEAR for one in present]), share([one.off_centre <= NEAR for one in present]),
            share([one.gap <= NEAR and not one.looked for one in present]),
            share([one.instances > 0 for one in answers if not one.present]),
            f'{np.mean([one.instances for one in present if one.instances]):.2f}']


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seeds', type=int, nargs='+', default=list(range(31, 39)))
    seeds = parser.parse_args().seeds
    with TemporaryDirectory() as store:
        perception = Perception(Settings(store=store))
        for name, folder in (PHOTOS | ABSENT).items():
            perception.learn(name, photos(folder)[:_TRAINING_PHOTOS])
        perception.second_look()
        del perception
        # A process and a ROS domain for each tour, or DDS would still list the last tour's node.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
            answers = [one for tour in fresh.map(_tour, seeds, [store] * len(seeds)) for one in tour]
    columns = [_column([one for one in answers if one.by == by]) for by in ('photos', 'name')]
    print_table(f'{len(seeds)} tours', ('', 'Taught by photos', 'By name alone'), zip(
        (f'Answered within {NEAR} m of the object', f'Within {NEAR} m of its centre, seen from above',
         f'Within {NEAR} m of the object, with no closer look',
         'Absent, but answered with a place', 'Instances for each answered object'),
        *columns, strict=True))
    print_table(f'Tours in which each was answered within {NEAR} m', ('', *SCANS), [
        (by, *(sum(one.gap <= NEAR for one in own)
               if (own := [one for one in answers if (one.by, one.name) == (by, name)])
               else '-' for name in SCANS)) for by in ('photos', 'name')])


if __name__ == '__main__':
    main()
