"""Depth in metres as each kind of driver and transport would publish it."""

import struct
from array import array
from itertools import groupby

import cv2
import numpy as np

RAW = ['16UC1', 'mono16', '32FC1']
COMPRESSED = [f'{encoding}; compressedDepth{codec}' for encoding in ('16UC1', '32FC1')
              for codec in (' png', ' rvl', '')]


def raw_depth_fields(metres, encoding='32FC1', padding=0, big_endian=False):
    samples = metres if encoding == '32FC1' else _millimetres(metres)
    rows = samples.astype(samples.dtype.newbyteorder('>' if big_endian else '<')).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    return {'height': metres.shape[0], 'width': metres.shape[1], 'encoding': encoding, 'is_bigendian': int(big_endian),
            'step': rows.shape[1], 'data': array('B', rows.tobytes())}


def compressed_depth_fields(metres, description):
    a = 100 * 101  # the transport's defaults: a quantisation of 100, and 10 m at most
    b = 1 - a / 10
    values = _millimetres(metres) if description.startswith('16') else np.nan_to_num(a / metres + b).astype(np.uint16)
    body = _rvl(values) if description.endswith('rvl') else cv2.imencode('.png', values)[1].tobytes()
    return {'format': description, 'data': array('B', struct.pack('=iff', 0, a, b) + body)}


def _millimetres(metres):
    return (np.nan_to_num(metres) * 1000).round().astype(np.uint16)


def _rvl(values):
    numbers, previous = [], 0
    runs = [list(run) for _, run in groupby(values.ravel().tolist(), bool)]
    runs = [[]] * bool(runs[0][0]) + runs + [[]] * (not runs[-1][0])
    for zeros, readings in zip(runs[::2], runs[1::2], strict=True):
        numbers += [len(zeros), len(readings)]
        for value in readings:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    digits = ''
    for number in numbers:
        *low, high = (int(digit) for digit in reversed(f'{number:o}'))
        digits += ''.join(f'{digit + 8:x}' for digit in low) + str(high)
    words = [int(digits[start:start + 8].ljust(8, '0'), 16) for start in range(0, len(digits), 8)]
    return struct.pack(f'=II{len(words)}I', values.shape[1], values.shape[0], *words)
