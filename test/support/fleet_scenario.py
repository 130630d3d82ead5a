"""Three nodes on computers of their own. Their stores are changed and read as the `novelty` command would."""

import os
import sys
import time
from pathlib import Path

import yaml

from novelty_perception.api import Perception
from novelty_perception.demo_photos import demo_photos
from novelty_perception.memory import Memory
from novelty_perception.settings import Settings
from support import stage
from support.network import Network

FOLDER, PHOTOS, network = Path(sys.argv[1]), demo_photos(), Network()
PROFILE = Path(__file__).parents[2] / 'config/large_frames.xml'
FLEET_DATA_PORTS = range(8411, 8650, 2)  # of the participants on domain 4, by the RTPS standard
os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE='SUBNET', ROS_DOMAIN_ID='3')


def robot(number, *environment):
    settings = {'store': str(FOLDER / str(number)), 'map_id': 'lab', 'language': 'light', 'web.enabled': False,
                'threads': 1,
                'fleet.name': 'blue', 'fleet.domain': 4}
    (FOLDER / f'{number}.yaml').write_text(yaml.safe_dump({'/**': {'ros__parameters': settings}}))
    network.start(number, ['env', *environment, 'novelty_node', '--ros-args', '-r', f'__ns:=/robot{number}',
                           '--params-file', f'{FOLDER}/{number}.yaml'],
                  (FOLDER / f'{number}.log').open('w'))
    return Perception(Settings().updated(settings))


def until(what, condition):
    start = time.monotonic()
    while not condition():
        assert time.monotonic() - start < 180, what
        time.sleep(0.1)
    print(f'{what}: {time.monotonic() - start:.1f} s', flush=True)


def names(perception):
    return {one.name for one in perception.categories()}


try:
    a, b = robot(1), robot(2, f'FASTRTPS_DEFAULT_PROFILES_FILE={PROFILE}')
    a.learn('mug', [PHOTOS['coffee'][:, 60:520]])
    until('Starting and meeting', lambda: names(b) == {'mug'})
    b.learn('cat', [PHOTOS['cat']])
    until('A lesson reaches another robot', lambda: 'cat' in names(a))
    assert a.classify(PHOTOS['cat']).category == 'cat'

    network.loss = 0.1
    with Memory(a) as memory:
        stage.tour(memory, [stage.Card(PHOTOS['coffee'][:, 60:520], (1.6, 0, 1.0))])
        seen, = memory.inventory()
    c = robot(3)
    with Memory(c) as memory:
        until('A late robot catches up, at 10% loss', lambda: names(c) == {'mug', 'cat'} and memory.inventory())
        fetched, = memory.inventory()
        assert fetched.category == seen.category and abs(fetched.extent.centre - seen.extent.centre).max() < 1e-6

    network.cut_off = {3}
    a.forget('mug')
    a.learn('bike', [PHOTOS['motorcycle']])
    until('A lesson and a forget, at 10% loss', lambda: names(b) == {'cat', 'bike'})
    c.learn('bike', [PHOTOS['motorcycle'][50:, 100:]])
    time.sleep(float(sys.argv[2]))
    assert 'mug' in names(c)
    network.cut_off = set()
    until('A partition heals', lambda: len(names(a)) == 3 and names(a) == names(b) == names(c))
    assert 'mug' not in names(a) and len(a.question('bike').categories) == 2
    assert b'category.json' in network.carried and not any(
        jpeg[start:start + 100] in network.carried for jpeg in (*b.store.pictures('cat'), seen.picture)
        for start in (700, 1400))
    assert 1000 < max(network.largest.get(port, 0) for port in FLEET_DATA_PORTS) <= 1480, network.largest
finally:
    network.close()
