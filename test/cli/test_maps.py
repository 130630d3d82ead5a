"""A bag to a map, and then its inventory and questions, with no ROS."""

import numpy as np
import pytest
from support import stage

from benchmarks.room_bag import write_bag
from novelty_perception.media.inputs import Inputs

LIGHT = ('--set', 'language=light')
CAT, MUG = (1.6, 0.45, 1.0), (1.6, -0.35, 1.0)


@pytest.fixture
def record(tmp_path, props):
    cards = [stage.Card(props['cat'], CAT), stage.Card(props['mug'], MUG)]
    frames = [stage.observation(cards, 0, y) for y in np.linspace(-0.25, 0.25, 8)]
    return lambda name, **options: write_bag(tmp_path / name, frames, rate=5, **options)


def test_a_bag_becomes_a_map_that_the_shell_can_list_and_question(novelty, record, tmp_path):
    assert 'novelty map BAG' in novelty('inventory', *LIGHT).err
    mapped, = novelty('map', record('lab'), '--json', *LIGHT).records
    assert (mapped['map_id'], mapped['frames']) == ('lab', 4) and len(list(Inputs([tmp_path / 'lab']))) == 8
    places = {one['category']: one['position']
              for one in novelty('inventory', '--json', '--out', 'page', *LIGHT).records}
    assert places['cat'] == pytest.approx(CAT, abs=0.1) and places['mug'] == pytest.approx(MUG, abs=0.1)
    assert 'data:image/jpeg' in (tmp_path / 'page/index.html').read_text() and (
        tmp_path / 'page/inventory.csv').exists()
    assert novelty('inventory', '--near=1.6,-0.5', '--radius', 0.2, '--json', *LIGHT).records[0]['category'] == 'mug'

    for command in (('where', 'the mug near the cat'), ('ask', 'mug', '--map', 'lab')):
        answer = novelty(*command, '--json', *LIGHT)
        assert answer.code == 0 and answer.records[0]['instances'][0]['position'] == places['mug']
    missed = novelty('where', 'the mug on the cat', *LIGHT)
    assert missed.code == 1 and 'It is not on the cat.' in missed.out

    assert "places are in 'odom'" in novelty('map', record('hall', world='odom'), *LIGHT).err
    assert 'hall (in odom), lab (in map)' in novelty('inventory', *LIGHT).err
    assert novelty('where', 'cat', '--map', 'hall', '--json', *LIGHT).records[0]['instances'][0]['frame'] == 'odom'


@pytest.mark.parametrize('topic, cause', [('/tf', 'record /tf'),
                                          ('/camera/aligned_depth/image_raw', 'no such depth image'),
                                          ('/camera/color/camera_info', 'no calibration')])
def test_what_a_bag_lacks_is_named(novelty, record, topic, cause):
    outcome = novelty('map', record('lab', leave_out=[topic]), *LIGHT)
    assert outcome.code == 2 and cause in outcome.err
