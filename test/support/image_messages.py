"""A picture as each kind of camera driver would publish it, written without OpenCV's colour conversions."""

from array import array
from types import SimpleNamespace

import cv2
import numpy as np

BAYER = [f'bayer_{pattern}{bits}' for pattern in ('rggb', 'bggr', 'gbrg', 'grbg') for bits in (8, 16)]
LOSSLESS = ['rgb8', 'bgr8', 'rgba8', 'bgra8', 'rgb16', 'bgr16', 'rgba16', 'bgra16', '8UC3', '8UC4', '16UC3', '16UC4']
GREY = ['mono8', 'mono16', '8UC1']
YUV = ['yuv422', 'uyvy', 'yuv422_yuy2', 'yuyv', 'nv12', 'nv21', 'nv24']


def raw_fields(bgr, encoding, padding=0, big_endian=False):
    """The fields of a sensor_msgs/Image that shows `bgr`, whose sides must be even."""
    height, width = bgr.shape[:2]
    samples = samples_of(bgr, encoding)
    if '16' in encoding:
        # A low byte that differs from the high one makes a wrong byte order visible.
        samples = (samples.astype(np.uint16) * 256 + 128).astype('>u2' if big_endian else '<u2')
    rows = np.ascontiguousarray(samples).reshape(len(samples), -1).view(np.uint8)
    padded = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    data = padded.tobytes()
    if encoding == 'nv24':
        chroma = _yuv(bgr)[..., 1:].reshape(height, -1)
        data += np.pad(chroma, ((0, 0), (0, 2 * padding))).tobytes()
    return {'height': height, 'width': width, 'encoding': encoding, 'is_bigendian': int(big_endian),
            'step': padded.shape[1], 'data': array('B', data)}


def raw_message(bgr, encoding, **layout):
    return SimpleNamespace(**raw_fields(bgr, encoding, **layout))


def compressed_fields(samples, description='rgb8; jpeg compressed bgr8', extension='.jpg'):
    return {'format': description, 'data': array('B', cv2.imencode(extension, samples)[1].tobytes())}


def grey(bgr):
    return (bgr @ [0.114, 0.587, 0.299]).round().astype(np.uint8)


def samples_of(bgr, encoding):
    planes = {'b': bgr[..., 0], 'g': bgr[..., 1], 'r': bgr[..., 2], 'a': np.full_like(bgr[..., 0], 255)}
    if encoding in GREY:
        return grey(bgr)
    if encoding in LOSSLESS:
        order = {'C3': 'bgr', 'C4': 'bgra'}.get(encoding[-2:], encoding.rstrip('168'))
        return np.dstack([planes[letter] for letter in order])
    if encoding in BAYER:
        mosaic = np.empty_like(planes['b'])
        for (row, column), letter in zip(np.ndindex(2, 2), encoding[6:10], strict=True):
            mosaic[row::2, column::2] = planes[letter][row::2, column::2]
        return mosaic
    yuv = _yuv(bgr)
    luma = yuv[..., 0]
    if encoding == 'nv24':
        return luma
    if encoding in ('nv12', 'nv21'):
        chroma = yuv[::2, ::2, [1, 2] if encoding == 'nv12' else [2, 1]]
        return np.vstack([luma, chroma.reshape(len(chroma), -1)])
    chroma = yuv[:, ::2, 1:].reshape(luma.shape)
    return np.dstack([chroma, luma] if encoding in ('uyvy', 'yuv422') else [luma, chroma])


def _yuv(bgr):
    """BT.601 in video range."""
    weights = np.array([[0.098, 0.504, 0.257], [0.439, -0.291, -0.148], [-0.071, -0.368, 0.439]])
    return (bgr @ weights.T + [16, 128, 128]).round().astype(np.uint8)
