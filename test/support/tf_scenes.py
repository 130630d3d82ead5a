"""Seeded random TF trees with lookups, and what the real tf2 answers."""

import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from novelty_perception.space.poses import pose_of

START = 1_800_000_000 * 10**9
_TICK = 10**9 // 512  # nanoseconds; Debian's binding passes a time as a float of seconds, which holds these exactly
# Isolated, or the messages of ROS 2 on PYTHONPATH would hide Debian's.
_DEBIANS_PYTHON = ['/usr/bin/python3', '-I']


def random_scene(seed, seconds):
    """Its `links` are in the order of arrival, and its `lookups` are a reference, a frame and a stamp.

    The links are static or moving, begin and end at different times, and come a little out of order. Some change their
    parent, and some messages are invalid. No moving link has a gap of a second, across which only tf2 interpolates.
    """
    random = np.random.default_rng(seed)
    frames, links = [f'frame_{number}' for number in range(random.integers(4, 10))], []

    def link(parent, child, stamp, *, static):
        turn = Rotation.from_quat(random.normal(size=4)).as_quat()
        return {'parent': '/' * (random.random() < 0.1) + str(parent), 'child': '/' * (random.random() < 0.1) + child,
                'stamp': _whole_ticks(stamp), 'arrival': int(stamp + random.uniform(0, 0.3) * 1e9),
                'static': static, 'values': [*random.uniform(-3, 3, 3), *turn]}

    for number, child in enumerate(frames[1:], 1):
        kind = random.choice(['root', 'static', 'moving', 'carried'], p=[0.05, 0.35, 0.45, 0.15])
        parents = random.choice(frames[:number], 2)
        if kind == 'static':  # the later of the two holds
            links += [link(parents[0], child, START - back * 10**9, static=True) for back in (2, 1)]
        elif kind != 'root':
            times = random.uniform(0, 1) + np.cumsum(random.uniform(0.01, 0.9, 20 * seconds))
            for time in times[times < seconds - random.uniform(0, 1)]:
                parent = parents[int(kind == 'carried' and time > seconds * 0.6)]
                links.append(link(parent, child, START + round(time * 1e9), static=False))
            for fault in ({'values': [np.nan, 0, 0, 0, 0, 0, 1]}, {'values': [1, 2, 3, 0, 0, 0, 0]},
                          {'values': [1, 2, 3, 0, 0, 1, 1]}, {'parent': child}, {'parent': ''}):
                links.append(link(parents[0], child, START + random.integers(seconds * 10**9), static=False) | fault)
    stamps = [*(START + random.integers(-10**8, seconds * 10**9, 40)),
              *random.choice([one['stamp'] for one in links] or [START], 20), *[0] * 10]
    lookups = [[*map(str, random.choice([*frames, 'unknown'], 2, replace=False)), _whole_ticks(stamp)]
               for stamp in stamps]
    return {'links': sorted(links, key=lambda one: one['arrival']), 'lookups': lookups}


def _whole_ticks(stamp):
    return int(stamp) // _TICK * _TICK


def real_answers(scenes):
    """For each scene, what support/real_tf2.py gives."""
    if not Path(_DEBIANS_PYTHON[0]).exists() or subprocess.run(
            [*_DEBIANS_PYTHON, '-c', 'import tf2_py'], capture_output=True).returncode:
        reason = "needs Debian's python3-tf2"
        pytest.fail(reason) if os.environ.get('CI') else pytest.skip(reason)
    done = subprocess.run([*_DEBIANS_PYTHON, Path(__file__).with_name('real_tf2.py')], input=json.dumps(scenes),
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


def pose_in(answer):
    return pose_of(answer['values'][:3], answer['values'][3:])


def transform_fields(parent, child, stamp, values):
    """What a geometry_msgs TransformStamped has."""
    seconds, nanoseconds = divmod(stamp, 10**9)
    return Fields(header=Fields(frame_id=parent, stamp=Fields(sec=seconds, nanosec=nanoseconds)), child_frame_id=child,
                  transform=Fields(translation=Fields(**dict(zip('xyz', values[:3], strict=True))),
                                   rotation=Fields(**dict(zip('xyzw', values[3:], strict=True)))))
