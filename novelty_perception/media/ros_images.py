"""ROS image messages to BGR arrays, with no ROS: the node and the bag reader share this decoder.

cv_bridge is not used for input because it misreads padded rows and, by version, lacks the YUV encodings.
"""

import io
import re
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from novelty_perception.media.pixels import invalid_image

MAX_FRAME_PIXELS = 40_000_000  # an 8K frame has 33 million

# OpenCV names a Bayer pattern by its second row, ROS by its first.
_BAYER = {'rggb': cv2.COLOR_BayerBG2BGR, 'bggr': cv2.COLOR_BayerRG2BGR,
          'gbrg': cv2.COLOR_BayerGR2BGR, 'grbg': cv2.COLOR_BayerGB2BGR}
_COLOUR = {'bgr': (3, None), 'rgb': (3, cv2.COLOR_RGB2BGR), 'bgra': (4, cv2.COLOR_BGRA2BGR),
           'rgba': (4, cv2.COLOR_RGBA2BGR), 'mono': (1, cv2.COLOR_GRAY2BGR),
           **{f'bayer_{pattern}': (1, code) for pattern, code in _BAYER.items()}}

# encoding: (bytes per sample, samples per pixel, conversion to BGR)
_INTERLEAVED: dict[str, tuple[int, int, int | None]] = {
    **{f'{name}{8 * size}': (size, *layout) for name, layout in _COLOUR.items() for size in (1, 2)},
    # These state no channel order; they come from OpenCV programs, so take OpenCV's.
    '8UC1': (1, *_COLOUR['mono']), '8UC3': (1, *_COLOUR['bgr']), '8UC4': (1, *_COLOUR['bgra']),
    '16UC3': (2, *_COLOUR['bgr']), '16UC4': (2, *_COLOUR['bgra']),
    **dict.fromkeys(('uyvy', 'yuv422'), (1, 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(('yuyv', 'yuv422_yuy2'), (1, 2, cv2.COLOR_YUV2BGR_YUY2)),
}
_HALF_CHROMA = {'nv12': cv2.COLOR_YUV2BGR_NV12, 'nv21': cv2.COLOR_YUV2BGR_NV21}
_DEPTH = ('16UC1', '32FC1')
_UNDECODED_FORMAT = re.compile(r'zstd|h\.?26[45]|hevc|av1|vp[89]', re.IGNORECASE)
UNDECODED_TRANSPORTS = ('ffmpeg', 'foxglove', 'theora', 'zstd')  # the last part of such a topic's name
REPUBLISH = 'use the raw or the compressed transport, which `ros2 run image_transport republish` can make of it'


def decode_image_message(message: Any) -> NDArray[np.uint8]:
    """A sensor_msgs Image or CompressedImage, from rclpy or rosbags, as a new (height, width, 3) BGR array.

    Raises INVALID_IMAGE for a message that does not hold a whole colour or grey picture.
    """
    check_transport(message)
    data = np.frombuffer(message.data, np.uint8)
    if not data.size:
        raise invalid_image('The image is empty.')
    try:
        return _decode_compressed(message.format, data) if hasattr(message, 'format') else _decode_raw(message, data)
    except cv2.error as error:
        raise invalid_image(f'OpenCV cannot convert the image ({error.err}).') from error


def check_transport(message: Any) -> None:
    """Raises INVALID_IMAGE for a CompressedImage of the zstd transport, or one that holds video."""
    if codec := _UNDECODED_FORMAT.search(getattr(message, 'format', '')):
        raise invalid_image(f'Images that are compressed with {codec[0]} cannot be decoded; {REPUBLISH}.')


def raw_samples(message: Any, data: NDArray[np.uint8], sample_type: str, channels: int) -> NDArray[Any]:
    """An Image's `data` as (height, width, channels), without padding. `sample_type` is NumPy's, such as 'u2'."""
    height, width = int(message.height), int(message.width)
    check_size(width, height)
    samples = np.dtype(('>' if message.is_bigendian else '<') + sample_type)
    rows = _rows(data, height, int(message.step), width * channels * samples.itemsize)
    return rows.view(samples).reshape(height, width, channels)


def packed_samples(description: str, data: NDArray[np.uint8]) -> NDArray[Any]:
    """A JPEG, PNG or TIFF as it is stored, in 8 or 16 bits."""
    damaged = invalid_image(f'The compressed image (format {description!r}) is not a whole JPEG, PNG or TIFF.')
    try:
        # Only the header is read here, so a small message cannot claim gigabytes.
        check_size(*Image.open(io.BytesIO(data.tobytes()), formats=('JPEG', 'PNG', 'TIFF')).size)
    except Image.DecompressionBombError as error:
        raise invalid_image(f'The image has more than the limit of {MAX_FRAME_PIXELS:,} pixels.') from error
    except (OSError, ValueError) as error:
        raise damaged from error
    samples = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    if samples is None or samples.dtype not in (np.uint8, np.uint16):
        raise damaged
    return samples


def _decode_raw(message: Any, data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    encoding, height, width, step = message.encoding, int(message.height), int(message.width), int(message.step)
    check_size(width, height)
    if encoding in _INTERLEAVED:
        size, channels, conversion = _INTERLEAVED[encoding]
        if channels == 2 and width % 2:
            raise invalid_image(f'A {encoding} image needs an even width, not {width}.')
        return _to_bgr(raw_samples(message, data, f'u{size}', channels), conversion)
    if encoding in _HALF_CHROMA:
        if width % 2 or height % 2:
            raise invalid_image(f'An {encoding} image needs an even size, not {width} x {height}.')
        return _to_bgr(_rows(data, height * 3 // 2, step, width), _HALF_CHROMA[encoding])
    if encoding == 'nv24':
        luma = _rows(data, height, step, width)
        chroma = _rows(data[height * step:], height, 2 * step, 2 * width).reshape(height, width, 2)
        # OpenCV has no NV24, so write each pixel as a YUYV pair and keep one of the two.
        pairs = np.dstack([luma, chroma[..., 0], luma, chroma[..., 1]]).reshape(height, 2 * width, 2)
        return _to_bgr(pairs, cv2.COLOR_YUV2BGR_YUY2)[:, ::2].copy()
    if encoding in _DEPTH:
        raise invalid_image(f'The encoding {encoding} holds depth, not a colour or grey picture.')
    raise invalid_image(f'The encoding {encoding!r} is not supported; use RGB, BGR, mono, YUV or Bayer.')


def _decode_compressed(description: str, data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`description` is `ORIGINAL; CODEC compressed STORED`, or just a codec."""
    if 'compressedDepth' in description:
        raise invalid_image(f'The format {description!r} holds depth, not a colour or grey picture.')
    samples = packed_samples(description, data)
    if samples.ndim == 2:
        original = description.partition(';')[0].rstrip('0123456789')
        stored = original if original.removeprefix('bayer_') in _BAYER else 'mono'
    else:
        stored = ('rgb' if 'compressed rgb' in description else 'bgr') + ('a' if samples.shape[2] == 4 else '')
    return _to_bgr(samples, _COLOUR[stored][1])


def _rows(data: NDArray[np.uint8], count: int, step: int, used: int) -> NDArray[np.uint8]:
    """The first `used` bytes of each of `count` rows that lie `step` bytes apart: (count, used)."""
    if step < used:
        raise invalid_image(f"The image's step is {step} bytes, but its width and encoding need {used}.")
    if data.size < count * step:
        raise invalid_image(f"The image's data is cut short by {count * step - data.size} bytes.")
    return np.ascontiguousarray(data[:count * step].reshape(count, step)[:, :used])


def _to_bgr(samples: NDArray[Any], conversion: int | None) -> NDArray[np.uint8]:
    if samples.itemsize == 2:
        # Sensors of 10, 12 or 14 bits fill only the low bits, and would come out black on a 16-bit scale.
        peak = int(samples[..., :3].max() if samples.ndim == 3 else samples.max())
        bits = next(bits for bits in (8, 10, 12, 14, 16) if peak < 2**bits)
        samples = cv2.convertScaleAbs(samples.astype(np.uint16), alpha=255 / (2**bits - 1))
    return np.asarray(samples.copy() if conversion is None else cv2.cvtColor(samples, conversion), np.uint8)


def check_size(width: int, height: int) -> None:
    if not width or not height:
        raise invalid_image(f'The image is empty ({width} x {height} pixels).')
    if width * height > MAX_FRAME_PIXELS:
        raise invalid_image(f'The image is {width} x {height}, more than the limit of {MAX_FRAME_PIXELS:,} pixels.')
