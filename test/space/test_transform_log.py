from types import SimpleNamespace as Fields

import numpy as np
import pytest

from novelty_perception.errors import NoveltyError
from novelty_perception.space.transform_log import TransformLog


def message(parent, child, seconds, x, degrees):
    half = np.radians(degrees) / 2
    return Fields(transforms=[Fields(
        header=Fields(frame_id=parent, stamp=Fields(sec=seconds, nanosec=0)), child_frame_id=child,
        transform=Fields(translation=Fields(x=x, y=0, z=0),
                         rotation=Fields(x=0, y=0, z=np.sin(half), w=np.cos(half))))])


def test_it_interpolates_along_a_chain_and_never_extrapolates():
    log = TransformLog()
    for seconds, x, degrees in ((12, 4, 120), (10, 0, 60)):
        log.add(message('/map', 'base', seconds, x, degrees), static=False)
    log.add(message('base', '/camera', 99, 1, 0), static=True)
    assert log.pose('camera', 'map', 11 * 10**9)[:3, 3] == pytest.approx((2, 1, 0))
    assert log.pose('map', 'camera', 11 * 10**9)[:3, 3] == pytest.approx((-1, 2, 0))
    assert log.is_static('camera', 'base') and not log.is_static('camera', 'map') and log.latest('camera',
                                                                                                 'moon') is None
    with pytest.raises(NoveltyError, match="'base' is not known"):
        log.pose('camera', 'map', 13 * 10**9)
