"""The arrays that the library works on: uint8 BGR (H, W, 3)."""

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.errors import ErrorCode, NoveltyError

MAX_PIXELS = 80_000_000


def invalid_image(message: str) -> NoveltyError:
    return NoveltyError(ErrorCode.INVALID_IMAGE, message)


def checked_image(image: object) -> NDArray[np.uint8]:
    """`image`, if it is uint8 BGR (H, W, 3) and within the size limit. Raises INVALID_IMAGE."""
    if not isinstance(image, np.ndarray):
        raise invalid_image(f'An image must be a NumPy array, not {type(image).__name__}.')
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise invalid_image(f'An image must be uint8 BGR of shape (height, width, 3), not {image.dtype} {image.shape}.')
    if image.size > 3 * MAX_PIXELS:
        raise invalid_image(f'The image has more than the limit of {MAX_PIXELS:,} pixels.')
    return image


def small_jpeg(image: NDArray[np.uint8], long_side: int) -> bytes:
    """A copy to store, shrunk to `long_side` pixels if larger."""
    scale = min(1, long_side / max(image.shape[:2]))
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode('.jpg', small, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
