from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import skimage.data
from rosbags.typesys import Stores, get_typestore
from support.image_messages import (
    BAYER,
    GREY,
    LOSSLESS,
    YUV,
    compressed_fields,
    grey,
    raw_fields,
    raw_message,
    samples_of,
)

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.ros_images import decode_image_message

PHOTO = np.ascontiguousarray(skimage.data.chelsea()[:300, :450, ::-1])
GREY_PHOTO = np.dstack([grey(PHOTO)] * 3)


def difference(image, expected):
    assert image.shape == expected.shape and image.dtype == np.uint8
    return np.abs(image.astype(int) - expected).mean()


def compressed(*arguments):
    return SimpleNamespace(**compressed_fields(*arguments))


def altered(encoding='rgb8', **changes):
    return SimpleNamespace(**raw_fields(PHOTO, 'rgb8') | {'encoding': encoding} | changes)


@pytest.mark.parametrize('big_endian', [False, True])
@pytest.mark.parametrize('padding', [0, 7])
@pytest.mark.parametrize('encoding', LOSSLESS + GREY + YUV + BAYER)
def test_every_encoding_gives_the_picture(encoding, padding, big_endian):
    image = decode_image_message(raw_message(PHOTO, encoding, padding=padding, big_endian=big_endian))
    assert difference(image, GREY_PHOTO if encoding in GREY else PHOTO) < (3 if encoding in YUV + BAYER else 0.01)
    assert image.flags.c_contiguous and image.flags.writeable


@pytest.mark.parametrize('bits', [10, 12, 14])
def test_a_sensor_with_fewer_than_16_bits_is_not_dark(bits):
    samples = grey(PHOTO).astype('<u2') << (bits - 8)
    message = altered('mono16', step=900, data=samples.tobytes())
    assert difference(decode_image_message(message), GREY_PHOTO) < 1


@pytest.mark.parametrize(('samples', 'description', 'extension', 'expected'), [
    (PHOTO, 'rgb8; jpeg compressed bgr8', '.jpg', PHOTO),
    (PHOTO, 'jpeg', '.jpg', PHOTO),
    (PHOTO, '', '.jpg', PHOTO),
    (PHOTO, 'rgb8; jpeg compressed ', '.jpg', PHOTO),
    (PHOTO[..., ::-1], 'rgb8; jpeg compressed rgb8', '.jpg', PHOTO),
    (PHOTO, 'bgr8; tiff compressed bgr8', '.tiff', PHOTO),
    (PHOTO.astype(np.uint16) * 257, 'rgb16; png compressed bgr16', '.png', PHOTO),
    (samples_of(PHOTO, 'bgra8'), 'rgba8; png compressed bgra8', '.png', PHOTO),
    (grey(PHOTO), 'mono8; jpeg compressed ', '.jpg', GREY_PHOTO),
    (samples_of(PHOTO, 'bayer_grbg8'), 'bayer_grbg8; png compressed ', '.png', PHOTO),
])
def test_compressed_images(samples, description, extension, expected):
    assert difference(decode_image_message(compressed(samples, description, extension)), expected) < 3


def test_messages_of_rosbags():
    types = get_typestore(Stores.ROS2_JAZZY)
    header = types.types['std_msgs/msg/Header'](types.types['builtin_interfaces/msg/Time'](1, 0), 'camera')
    for name, fields in [('sensor_msgs/msg/Image', raw_fields(PHOTO, 'rgb8', padding=2)),
                         ('sensor_msgs/msg/CompressedImage', compressed_fields(PHOTO, 'png', '.png'))]:
        message = types.types[name](header=header, **fields | {'data': np.array(fields['data'])})
        received = types.deserialize_cdr(types.serialize_cdr(message, name), name)
        assert np.array_equal(decode_image_message(received), PHOTO)


@pytest.mark.parametrize(('message', 'cause'), [
    (altered(data=b''), 'empty'),
    (altered(width=0), 'empty'),
    (altered(data=b'123'), 'cut short'),
    (altered(step=450), 'step is 450'),
    (altered(width=100_000, height=100_000), 'limit'),
    (altered('rgb9'), "'rgb9' is not supported"),
    (altered('16UC1'), 'depth'),
    (altered('32FC1'), 'depth'),
    (altered('yuyv', width=449), 'even'),
    (altered('nv21', height=199), 'even'),
    (altered('nv24', step=450, data=bytes(450 * 300)), 'cut short'),
    (SimpleNamespace(format='jpeg', data=b'<html>'), 'not a whole JPEG'),
    (SimpleNamespace(format='png', data=cv2.imencode('.png', PHOTO)[1][:2000]), 'not a whole JPEG'),
    (compressed(grey(PHOTO), '16UC1; compressedDepth png', '.png'), 'depth'),
    (compressed(np.zeros((6400, 6400), np.uint8), 'png', '.png'), 'limit'),
])
def test_a_bad_message_is_refused_with_its_cause(message, cause):
    with pytest.raises(NoveltyError, match=cause) as refusal:
        decode_image_message(message)
    assert refusal.value.code == ErrorCode.INVALID_IMAGE
