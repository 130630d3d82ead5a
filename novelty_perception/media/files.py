"""Image files to pixels: upright, in sRGB, opaque and fully decoded."""

import io
import os
from pathlib import Path

import numpy as np
import pi_heif
import pillow_avif  # noqa: F401 - importing it registers AVIF with Pillow
from numpy.typing import NDArray
from PIL import Image, ImageCms, UnidentifiedImageError

from novelty_perception.media.pixels import MAX_PIXELS, invalid_image

pi_heif.register_heif_opener()

MAX_FILE_BYTES = 256 * 2**20
NEUTRAL_GROUND = (128, 128, 128)  # black and white things both stay visible on it

# Pillow knows many more, and hands some of them to outside programs.
_FORMATS = ('JPEG', 'PNG', 'WEBP', 'GIF', 'BMP', 'TIFF', 'PPM', 'AVIF', 'HEIF')
_EXIF_ORIENTATION = 0x0112
_TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180, 4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE, 6: Image.Transpose.ROTATE_270, 7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90}


def decode_image(data: bytes, *, max_pixels: int = MAX_PIXELS, long_side: int | None = None) -> NDArray[np.uint8]:
    """An image file's bytes as BGR (H, W, 3), shrunk to `long_side` pixels if larger. Raises INVALID_IMAGE."""
    return _decode(data, 'The image', max_pixels, long_side)


def read_image(path: Path | str, *, long_side: int | None = None) -> NDArray[np.uint8]:
    """An image file as BGR (H, W, 3), shrunk to `long_side` pixels if larger. Raises INVALID_IMAGE."""
    subject = f'The file {path}'
    try:
        with Path(path).open('rb') as file:
            too_large = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
            data = b'' if too_large else file.read(MAX_FILE_BYTES)
    except OSError as error:
        raise invalid_image(f'{subject} cannot be read: {error.strerror}.') from error
    if too_large:
        raise invalid_image(f'{subject} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB.')
    return _decode(data, subject, MAX_PIXELS, long_side)


def image_size(path: Path) -> tuple[int, int]:
    """Width and height of the upright image, from its header. Raises INVALID_IMAGE."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            is_turned = image.format != 'TIFF' and Image.Image.getexif(image).get(_EXIF_ORIENTATION, 1) > 4
            return (image.height, image.width) if is_turned else image.size
    except Exception as error:  # each decoder has its own ways to fail on damaged data
        raise invalid_image(f'The file {path} is damaged or is no picture.') from error


def _decode(data: bytes, subject: str, max_pixels: int, long_side: int | None) -> NDArray[np.uint8]:
    if not data:
        raise invalid_image(f'{subject} is empty.')
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > max_pixels:
                raise Image.DecompressionBombError
            return _pixels(image, long_side)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise invalid_image(f'{subject} has more than the limit of {max_pixels:,} pixels.') from error
    except UnidentifiedImageError as error:
        raise invalid_image(
            f'{subject} is not a JPEG, PNG, WebP, GIF, BMP, TIFF, PNM, AVIF or HEIC picture.') from error
    except Exception as error:  # each decoder has its own ways to fail on damaged data
        raise invalid_image(f'{subject} is damaged or cut off.') from error


def _pixels(source: Image.Image, long_side: int | None) -> NDArray[np.uint8]:
    scale = min(1.0, long_side / max(source.size)) if long_side else 1.0
    width, height = (max(1, round(side * scale)) for side in source.size)
    source.draft(source.mode, (width, height))  # a JPEG then decodes at 1/2, 1/4 or 1/8 of its size
    source.load()
    # Pillow turns a TIFF upright while it loads.
    turn = None if source.format == 'TIFF' else _TURN_UPRIGHT.get(source.getexif().get(_EXIF_ORIENTATION, 1))
    if (source.width - source.height) * (width - height) < 0:
        width, height = height, width

    image = _opaque(_eight_bit(source))
    if image.size != (width, height):
        image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2.0)
    image = _srgb(image, source.info.get('icc_profile'))
    if turn is not None:
        image = image.transpose(turn)
    return np.asarray(image)[:, :, ::-1].copy()


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale a grey image of more than 8 bits down to 8. Pillow's own conversion would clip it to white."""
    if image.mode.startswith('I'):
        return Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.mode == 'F':
        values = np.nan_to_num(np.asarray(image), posinf=0, neginf=0)
        return Image.fromarray((values.clip(0) / max(1.0, float(values.max())) * 255).astype(np.uint8))
    return image


def _opaque(image: Image.Image) -> Image.Image:
    """The image in mode L, RGB or CMYK, which can be resampled and can carry a colour profile."""
    if image.mode in ('RGBA', 'LA', 'PA') or 'transparency' in image.info:
        ground = Image.new('RGBA', image.size, NEUTRAL_GROUND)
        return Image.alpha_composite(ground, image.convert('RGBA')).convert('RGB')
    return image if image.mode in ('L', 'RGB', 'CMYK') else image.convert('RGB')


def _srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        try:
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), ImageCms.createProfile('sRGB'), outputMode='RGB')
        except ImageCms.PyCMSError:
            converted = None  # viewers, too, ignore a profile that is broken or meant for another colour space
        image = converted or image
    return image.convert('RGB')
