from array import array
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.depth_messages import COMPRESSED, RAW, compressed_depth_fields, raw_depth_fields
from support.image_messages import compressed_fields, raw_message

from novelty_perception.errors import NoveltyError
from novelty_perception.media.ros_depth import decode_depth_message

METRES = np.random.default_rng(0).uniform(0.3, 4, (18, 22)).astype(np.float32)
METRES[0, :3] = METRES[5:8, 4:19] = METRES[-1, -2:] = np.nan


def decoded(fields):
    return decode_depth_message(SimpleNamespace(**fields))


@pytest.mark.parametrize('encoding', RAW)
@pytest.mark.parametrize('layout', [{}, {'padding': 6}, {'big_endian': True}])
def test_units_follow_the_encoding(encoding, layout):
    np.testing.assert_allclose(decoded(raw_depth_fields(METRES, encoding, **layout)), METRES, atol=0.001)


@pytest.mark.parametrize('description', COMPRESSED)
@pytest.mark.parametrize('metres', [METRES, METRES[1:4]], ids=['holes', 'full'])
def test_compressed_depth(description, metres):
    np.testing.assert_allclose(decoded(compressed_depth_fields(metres, description)), metres, atol=0.002)


def test_zero_nan_infinities_and_saturation_are_no_reading():
    floats = np.array([[0, np.nan, np.inf, -np.inf, -1, 2]], np.float32)
    assert np.isfinite(decoded(raw_depth_fields(floats))).tolist() == [[False] * 5 + [True]]
    assert np.isnan(decoded(raw_depth_fields(np.array([[0, 65.535]]), '16UC1'))).all()


@pytest.mark.parametrize(('fields', 'cause'), [
    (vars(raw_message(np.zeros((4, 4, 3), np.uint8), 'rgb8')), 'is not depth'),
    (compressed_fields(np.zeros((4, 4), np.uint8), '16UC1; jpeg compressed'), 'has lost the depth'),
    (raw_depth_fields(METRES) | {'data': array('B', b'1234')}, 'cut short'),
    (raw_depth_fields(METRES) | {'width': 0}, 'empty'),
    ({'format': COMPRESSED[0], 'data': array('B')}, 'cut short'),
    ({'format': COMPRESSED[1], 'data': array('B', bytes(12) + b'\xff' * 12)}, 'limit'),
])
def test_a_bad_message_is_refused_with_its_cause(fields, cause):
    with pytest.raises(NoveltyError, match=cause):
        decoded(fields)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(20, 900), st.binary(max_size=40))
def test_damaged_rvl_is_refused_or_keeps_its_size(kept, tail):
    fields = compressed_depth_fields(METRES, '16UC1; compressedDepth rvl')
    try:
        assert decoded(fields | {'data': fields['data'][:kept] + array('B', tail)}).shape == METRES.shape
    except NoveltyError as error:
        assert 'RVL' in str(error)
