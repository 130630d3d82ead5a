"""What scripts/sim runs: a tour of the room, then questions about it."""

import signal
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.errors import NoveltyError
from novelty_perception.settings import Settings
from sim.simulation import simulation, start_private_ros
from sim.top_view import save_top_view
from sim.world import shipped

QUESTIONS = ('mug', 'chair', 'laptop', 'bowl on the table', 'cat')


def main() -> None:
    parser = ArgumentParser(prog='scripts/sim', description=__doc__)
    parser.add_argument('--out', metavar='DIR', type=Path, default=Path('novelty_demo'), help='for the map and logs')
    out = parser.parse_args().out
    start_private_ros()
    objects, answers = shipped(objects=True), []
    truth = {placed.name: placed for placed in objects}
    truth['bowl on the table'] = truth['bowl']
    with TemporaryDirectory(prefix='novelty-sim-') as store:
        Perception(Settings(store=store)).import_starter()
        with simulation(out / 'sim_logs', objects, {'store': store, 'web.enabled': False}) as sim:
            def ask(name: str) -> None:
                result = sim.novelty.where_is(name, timeout=2)
                placed = [one for one in result.instances if one.has_position]
                answers.extend(placed)
                point = placed[0].position.point if placed else None
                check = (f'It is {truth[name].gap_to((point.x, point.y, point.z)):.2f} m from the true one.'
                         if point and name in truth else 'There is one.' if name in truth else 'There is none.')
                print(f'Where is the {name}? {result.message} {check}', flush=True)
                for one in placed[:1]:
                    pose = one.approach.pose.position
                    print(f'  Approach it at ({pose.x:.2f}, {pose.y:.2f}).' if one.has_approach
                          else '  No floor near it is free.')

            print('The robot tours the room, knowing the starter set. That takes about two minutes.', flush=True)
            sim.robot.tour()
            for name in QUESTIONS:
                ask(name)
            unfamiliar = sim.novelty.unfamiliar()
            print(f'It cannot name {len(unfamiliar)} things that it kept seeing.')
            for one in unfamiliar:
                point = one.position.point
                if np.linalg.norm(truth['cone'].bounds().mean(axis=0) - (point.x, point.y, point.z)) < 0.3:
                    print(f'We tell it that object {one.id} is a cone.')
                    sim.novelty.name_object(one.id, 'cone')
                    ask('cone')
                    break
            save_top_view(out / 'map.png', objects, answers, sim.robot.path)
    print(f'The map is {out / "map.png"}.')


if __name__ == '__main__':
    try:
        main()
    except (NoveltyError, RuntimeError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
