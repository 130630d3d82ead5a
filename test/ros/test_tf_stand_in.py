"""The stand-in for tf2_ros gives what tf2's own buffer gives."""

import runpy
from pathlib import Path

import pytest
from rclpy.time import Time
from support.tf_scenes import pose_in, random_scene, real_answers, transform_fields

from novelty_perception.media.ros_headers import stamp_nanoseconds
from novelty_perception.space.links import sample_of
from novelty_perception.space.poses import pose_of

# By its path, since an installed ROS has the real package under this name.
STAND_IN = runpy.run_path(str(Path(__file__).parents[2] / 'stand_ins/tf2_ros/tf2_ros.py'))


def check_lookups(buffer, lookups, answers, seed):
    for (reference, frame, stamp), answer in zip(lookups, answers, strict=True):
        case = f'{frame} in {reference} at {stamp}, with the seed {seed}'
        try:
            found = buffer.lookup_transform(reference, frame, Time(nanoseconds=stamp))
        except STAND_IN['TransformException']:
            assert answer is None, case
            continue
        assert answer, case
        assert pose_of(*sample_of(found)[1:]) == pytest.approx(pose_in(answer), abs=1e-6), case
        assert stamp_nanoseconds(found) == answer['stamp'], case


def test_it_agrees_with_tf2_on_random_trees():
    scenes = [random_scene(seed, seconds=14) for seed in range(40)]  # longer than the buffer's history
    answers = real_answers(scenes)
    for seed, (scene, real) in enumerate(zip(scenes, answers, strict=True)):
        buffer = STAND_IN['Buffer']()
        for link in scene['links']:
            keep = buffer.set_transform_static if link['static'] else buffer.set_transform
            keep(transform_fields(link['parent'], link['child'], link['stamp'], link['values']), 'test')
        check_lookups(buffer, scene['lookups'], real['lookups'], seed)
        assert sorted(buffer.all_frames_as_string().splitlines()) == sorted(real['frames'].splitlines())
        buffer.clear()
        check_lookups(buffer, scene['lookups'], real['lookups after clear'], seed)
    found = [bool(answer) for real in answers for answer in real['lookups']]
    assert 0.25 < sum(found) / len(found) < 0.75
