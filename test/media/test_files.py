import io
import random

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import MAX_FILE_BYTES, decode_image, read_image
from novelty_perception.media.folders import image_paths

GROUND = [128, 128, 128]


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


def quarters():
    """RGB, 96 x 48, in four colours."""
    return Image.fromarray(np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 255)]], np.uint8)
                           .repeat(24, axis=0).repeat(48, axis=1))


def test_every_sample_format_is_read(data):
    paths = image_paths([data / 'formats'])
    assert len(paths) == 24
    for path in paths:
        image = read_image(path, long_side=200)
        assert image.dtype == np.uint8 and image.shape[2] == 3 and max(image.shape) <= 200, path
        assert image.flags.c_contiguous and image.flags.writeable and image.std() > 1, path


@pytest.mark.parametrize('name, reference', [
    ('exif_landscape_3.jpg', 'exif_landscape_1.jpg'), ('exif_landscape_6.jpg', 'exif_landscape_1.jpg'),
    ('exif_landscape_8.jpg', 'exif_landscape_1.jpg'), ('exif_portrait_5.jpg', 'exif_portrait_1.jpg'),
    ('photo_10bit.avif', 'photo.avif')])
def test_two_files_of_one_photo_agree(data, name, reference):
    assert difference(*(read_image(data / 'formats' / file, long_side=120) for file in (name, reference))) < 3


@pytest.mark.parametrize('name, row, column, bgr', [
    ('cmyk.jpg', 0, 0, [25, 13, 255]), ('pngsuite_basn2c16.png', 0, 0, [0, 255, 255]), ('alpha.webp', 0, 0, GROUND),
    ('pngsuite_basn4a08.png', 0, 0, GROUND), ('pngsuite_basn6a16.png', 0, 0, GROUND),
    ('pngsuite_tbbn3p08.png', 0, 0, GROUND), ('pngsuite_basn0g16.png', 0, 14, [126] * 3)])
def test_colours_and_transparency(data, name, row, column, bgr):
    assert read_image(data / 'formats' / name)[row, column].tolist() == pytest.approx(bgr, abs=6)


@pytest.mark.parametrize('kind', ['JPEG', 'PNG', 'WEBP', 'TIFF', 'AVIF'])
@pytest.mark.parametrize('orientation', range(1, 9))
def test_every_orientation_comes_out_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    expected = quarters()
    expected.info['exif'] = exif.tobytes()
    expected = np.asarray(ImageOps.exif_transpose(expected))[::2, ::2, ::-1]
    assert difference(decode_image(encoded(quarters(), kind, exif=exif.tobytes()), long_side=48), expected) < 15


def test_a_colour_profile_is_applied_and_a_broken_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile('sRGB')).tobytes()
    swapped = srgb.replace(b'rXYZ', b'....').replace(b'bXYZ', b'rXYZ').replace(b'....', b'bXYZ')
    red = Image.new('RGB', (4, 4), 'red')
    assert decode_image(encoded(red, 'PNG', icc_profile=swapped))[0, 0].argmax() == 0
    assert decode_image(encoded(red, 'PNG', icc_profile=b'nonsense'))[0, 0].tolist() == [0, 0, 255]


@pytest.mark.parametrize('values', [np.full((4, 4), 0.5, np.float32), np.full((4, 4), 32700, np.uint16)])
def test_deep_grey_is_scaled_and_not_clipped(values):
    assert decode_image(encoded(Image.fromarray(values), 'TIFF'))[0, 0].tolist() == [127] * 3


@pytest.mark.parametrize('size, shape', [((1600, 900), (56, 100)), ((40, 30), (30, 40)), ((1, 900), (100, 1))])
def test_only_large_images_shrink(size, shape):
    assert decode_image(encoded(Image.new('RGB', size), 'JPEG'), long_side=100).shape == (*shape, 3)


@pytest.mark.parametrize('content, words', [
    (b'', 'empty'), (b'<html></html>', 'not a JPEG'), (encoded(quarters(), 'EPS'), 'not a JPEG'),
    (encoded(quarters(), 'JPEG')[:-200], 'cut off'), (encoded(quarters(), 'PNG')[:90], 'cut off'),
    (b'P5 10000 9000 255 ', 'limit'), (b'P5 60000 60000 255 ', 'limit')], ids=range(7))
@pytest.mark.filterwarnings('ignore::PIL.Image.DecompressionBombWarning')
def test_bad_files_are_refused_by_name(tmp_path, content, words):
    (tmp_path / 'bad.jpg').write_bytes(content)
    with pytest.raises(NoveltyError, match=f'bad.jpg .*{words}') as caught:
        read_image(tmp_path / 'bad.jpg')
    assert caught.value.code == ErrorCode.INVALID_IMAGE


def test_limits_on_pixels_and_bytes(tmp_path):
    with pytest.raises(NoveltyError, match='limit of 4,000 pixels'):
        decode_image(encoded(quarters(), 'PNG'), max_pixels=4000)
    with (tmp_path / 'huge.png').open('wb') as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(NoveltyError, match='limit of 256 MB'):
        read_image(tmp_path / 'huge.png')


@pytest.mark.filterwarnings('ignore')
@pytest.mark.parametrize('kind', ['JPEG', 'PNG', 'WEBP', 'GIF', 'BMP', 'AVIF'])
def test_random_damage_gives_a_picture_or_a_refusal(kind):
    chance, whole = random.Random(0), encoded(quarters(), kind)
    for _ in range(40):
        damaged = bytearray(whole)
        damaged[chance.randrange(min(len(whole), 400))] = chance.randrange(256)
        try:
            assert decode_image(bytes(damaged), max_pixels=10**6).shape[2] == 3
        except NoveltyError as error:
            assert error.code == ErrorCode.INVALID_IMAGE


def test_folders_as_people_keep_them(tmp_path):
    for name in ('b.JPG', 'a.png', 'sub/杯.HEIC', '._a.png', '.cache/c.jpg', 'notes.txt', 'odd.jpg/d.webp'):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / 'sub' / 'loop').symlink_to(tmp_path)
    found = image_paths([tmp_path, tmp_path / 'a.png', str(tmp_path / 'notes.txt')])
    assert [str(path.relative_to(tmp_path)) for path in found] == [
        'a.png', 'b.JPG', 'odd.jpg/d.webp', 'sub/杯.HEIC', 'notes.txt']


@pytest.mark.parametrize('name, words', [('absent', 'No such file'), ('', 'holds no image')])
def test_a_path_with_nothing_to_read_is_an_error(tmp_path, name, words):
    with pytest.raises(NoveltyError, match=words):
        image_paths([tmp_path / name])
