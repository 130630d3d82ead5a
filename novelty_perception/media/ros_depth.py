"""ROS depth messages to metres, with no ROS."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from novelty_perception.media.pixels import invalid_image
from novelty_perception.media.ros_images import check_size, check_transport, packed_samples, raw_samples

_SAMPLE_TYPES = {'16UC1': 'u2', 'mono16': 'u2', '32FC1': 'f4'}  # millimetres, or metres
_PREAMBLE = struct.Struct('=iff')  # of compressedDepth: unused, then A and B of metres = A / (value - B)
_RVL_SIZE = struct.Struct('=II')
_SATURATED = 2**16 - 1


def decode_depth_message(message: Any) -> NDArray[np.float32]:
    """A sensor_msgs Image or CompressedImage as (height, width) metres, with NaN where there is no reading.

    Raises INVALID_IMAGE for a message that does not hold a whole depth image.
    """
    check_transport(message)
    data = np.frombuffer(message.data, np.uint8)
    encoding = message.format.partition(';')[0] if hasattr(message, 'format') else message.encoding
    if encoding not in _SAMPLE_TYPES:
        raise invalid_image(f'The encoding {encoding!r} is not depth; use 16UC1 millimetres or 32FC1 metres.')
    if not hasattr(message, 'format'):
        samples = raw_samples(message, data, _SAMPLE_TYPES[encoding], 1)[..., 0]
    elif 'compressedDepth' in message.format:
        samples = _compressed_depth(message.format, data, inverse=encoding == '32FC1')
    else:
        samples = _sixteen_bits(message.format, data)
    if samples.dtype.kind == 'u':
        samples = np.where(samples == _SATURATED, 0, samples) / np.float32(1000)
    return np.where(np.isfinite(samples) & (samples > 0), samples, np.nan).astype(np.float32)


def _compressed_depth(description: str, data: NDArray[np.uint8], *, inverse: bool) -> NDArray[Any]:
    if data.size < _PREAMBLE.size + _RVL_SIZE.size:
        raise invalid_image('The compressed depth image is cut short.')
    _, a, b = _PREAMBLE.unpack_from(data.data)
    body = data[_PREAMBLE.size:]
    values = _rvl(body) if description.endswith('rvl') else _sixteen_bits(description, body)
    if not inverse:
        return values
    with np.errstate(all='ignore'):
        return np.where(values > 0, np.float32(a) / (values - np.float32(b)), np.nan)


def _sixteen_bits(description: str, data: NDArray[np.uint8]) -> NDArray[np.uint16]:
    samples = packed_samples(description, data)
    if samples.dtype != np.uint16 or samples.ndim != 2:
        raise invalid_image(f'The format {description!r} has lost the depth; use the compressedDepth transport.')
    return samples


def _rvl(data: NDArray[np.uint8]) -> NDArray[np.uint16]:
    """Wilson's coding: a count of zeros, a count of readings, then each reading's zigzag step from the last."""
    width, height = _RVL_SIZE.unpack_from(data.data)
    check_size(width, height)
    body = data[_RVL_SIZE.size:]
    numbers = _nibble_numbers(body[:body.size // 4 * 4].copy().view(np.uint32))
    runs, counts_at, position, pixels = [], [], 0, 0
    while pixels < width * height and position + 2 <= len(numbers):
        zeros, readings = numbers[position:position + 2].tolist()
        runs += [zeros, readings]
        counts_at += [position, position + 1]
        position, pixels = position + 2 + readings, pixels + zeros + readings
    if pixels != width * height or position > len(numbers):
        raise invalid_image('The RVL depth image is damaged or cut short.')
    steps = np.delete(numbers[:position], counts_at)
    image = np.zeros(pixels, np.uint16)
    image[np.repeat(np.arange(len(runs)) % 2 == 1, runs)] = np.cumsum((steps >> 1) ^ -(steps & 1))
    return image.reshape(height, width)


def _nibble_numbers(words: NDArray[np.uint32]) -> NDArray[np.int64]:
    """Each nibble, from a word's highest, holds three bits of a number, lowest first, and whether more follow."""
    octets = words.astype('>u4').view(np.uint8)
    nibbles = np.column_stack([octets >> 4, octets & 15]).ravel()
    ends = np.flatnonzero(nibbles < 8)
    if not len(ends):
        return np.zeros(0, np.int64)
    starts = np.r_[0, ends[:-1] + 1]
    rank = np.arange(ends[-1] + 1) - np.repeat(starts, ends - starts + 1)
    return np.add.reduceat((nibbles[:len(rank)] & 7).astype(np.int64) << 3 * rank.clip(max=10), starts)
