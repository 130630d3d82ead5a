import numpy as np
import pytest
from support.tf_scenes import START, pose_in, random_scene, real_answers, transform_fields

from novelty_perception.errors import NoveltyError
from novelty_perception.space.transform_log import TransformLog


def add(log, parent, child, seconds, x, degrees=0, *, arrival=None, static=False):
    half = np.radians(degrees) / 2
    fields = transform_fields(parent, child, round(seconds * 1e9), [x, 0, 0, 0, 0, np.sin(half), np.cos(half)])
    log.add(fields, round((seconds if arrival is None else arrival) * 1e9), static=static)


def place(log, frame, reference, seconds, *, arrival=None):
    log.now = round((seconds if arrival is None else arrival) * 1e9)
    return log.pose(frame, reference, round(seconds * 1e9))[:3, 3]


def test_it_interpolates_along_a_chain_and_never_extrapolates():
    log = TransformLog()
    for seconds, x, degrees in ((11.4, 4, 120), (10.6, 0, 60)):
        add(log, '/map', 'base', seconds, x, degrees, arrival=11.5)
    add(log, 'base', '/camera', 99, 1, static=True)
    assert place(log, 'camera', 'map', 11) == pytest.approx((2, 1, 0))
    assert place(log, 'map', 'camera', 11) == pytest.approx((-1, 2, 0))
    assert log.is_static('camera', 'base') and not log.is_static('camera', 'map')
    assert log.latest('camera', 'moon') is None
    with pytest.raises(NoveltyError, match="'base' is not known.*had stopped"):
        place(log, 'camera', 'map', 13)


def test_it_agrees_with_tf2_on_random_trees():
    scenes = [random_scene(seed, seconds=6) for seed in range(40)]  # so short that tf2 forgets nothing
    compared = []
    for seed, (scene, real) in enumerate(zip(scenes, real_answers(scenes), strict=True)):
        log = TransformLog()
        for link in scene['links']:
            log.add(transform_fields(link['parent'], link['child'], link['stamp'], link['values']), link['arrival'],
                    static=link['static'])
        log.now = START + 7 * 10**9
        for (reference, frame, stamp), answer in zip(scene['lookups'], real['lookups'], strict=True):
            case = f'{frame} in {reference} at {stamp}, with the seed {seed}'
            if not stamp:  # tf2's newest, which the node uses to tell whether two frames are fixed to each other
                assert not answer or log.is_static(frame, reference) == (answer['stamp'] == 0), case
                continue
            try:
                pose = log.pose(frame, reference, stamp)
            except NoveltyError:
                assert answer is None, case
            else:
                assert answer and pose == pytest.approx(pose_in(answer), abs=1e-6), case
            compared.append(bool(answer))
    assert 0.25 < np.mean(compared) < 0.75


@pytest.mark.parametrize('gap, x, degrees, expected', [
    (0.9, 2.0, 0, 1.0),
    (3.0, 2.0, 0, None),
    (3.0, 0.0, 30, None),
    (3.0, 0.02, 1, 0.01),  # a localiser that publishes seldom
    (14.0, 0.0, 0, None)])  # time enough for a round trip
def test_a_long_gap_is_bridged_only_if_the_link_has_hardly_moved(gap, x, degrees, expected):
    log = TransformLog()
    add(log, 'map', 'base', 100, 0)
    add(log, 'map', 'base', 100 + gap, x, degrees)
    assert place(log, 'base', 'map', 100 + gap)[0] == pytest.approx(x)
    if expected is None:
        with pytest.raises(NoveltyError, match="'base' is not known.*over 1 s"):
            place(log, 'base', 'map', 100 + gap / 2)
    else:
        assert place(log, 'base', 'map', 100 + gap / 2)[0] == pytest.approx(expected)


@pytest.mark.parametrize('jump', [3, 30])
def test_a_stamp_that_occurs_twice_gets_the_pose_of_its_own_time(jump):
    log = TransformLog()
    for arrival in np.arange(100, 180, 0.5):
        add(log, 'map', 'base', arrival - jump * (arrival >= 140), arrival, arrival=arrival)
    for arrival in (139.2, 140.2, 139.2 + jump, 140.2 - jump):
        stamp = arrival - jump * (arrival >= 140)
        assert place(log, 'base', 'map', stamp, arrival=arrival + 0.1)[0] == pytest.approx(arrival)


def test_an_image_on_another_clock_gets_no_pose():
    log = TransformLog()
    for seconds in np.arange(100, 200, 0.5):
        add(log, 'map', 'base', seconds, seconds)
    with pytest.raises(NoveltyError, match='clocks that differ'):
        place(log, 'base', 'map', 120, arrival=180)


def test_a_static_transform_holds_until_the_next():
    log = TransformLog()
    for seconds, x in ((10, 1), (50, 2)):
        add(log, 'base', 'camera', seconds, x, static=True)
    assert [place(log, 'camera', 'base', seconds)[0] for seconds in (5, 49, 51)] == [1, 1, 2]
