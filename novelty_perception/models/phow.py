"""PHOW: upright SIFT descriptors on a dense grid at four scales, from filtered planes of gradient orientation."""

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.vectors import Vectors, unit

BIN_SIZES = (4, 6, 8, 10)  # pixels; a descriptor is 4 x 4 bins
STEP = 4  # pixels between descriptors
_ORIENTATIONS = 8
_BINS_PER_BLUR = 6  # the image is blurred by a sixth of a bin, as in VLFeat
_LEAST_GRADIENT = 0.5  # mean grey levels per pixel; below it a descriptor would be magnified noise
_CLIP = 0.2  # Lowe's limit on one number, against glare
_BIN_OFFSETS = np.arange(4) - 1.5
_WINDOW = np.exp(-(_BIN_OFFSETS[:, None]**2 + _BIN_OFFSETS**2) / 8).astype(np.float32)  # Gaussian of two bins


def phow(grey: NDArray[np.uint8]) -> tuple[Vectors, NDArray[np.float32]]:
    """Unit descriptors (n, 128) of an image (H, W), and their x, y (n, 2) as fractions of it. Flat spots have none."""
    descriptors, centres = zip(*(dense_sift(grey, size) for size in BIN_SIZES), strict=True)
    return np.vstack(descriptors), np.vstack(centres)


def dense_sift(grey: NDArray[np.uint8], bin_size: int) -> tuple[Vectors, NDArray[np.float32]]:
    """One scale of `phow`, for an even `bin_size`. A descriptor's numbers run by row, column and orientation."""
    blurred = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), bin_size / _BINS_PER_BLUR)
    planes = _orientation_planes(np.asarray(blurred, np.float32))
    # A triangular filter shares each gradient between neighbouring bins, for every grid position at once.
    triangle = ((bin_size - np.abs(np.arange(1 - bin_size, bin_size))) / bin_size**2).astype(np.float32)
    binned = cv2.sepFilter2D(planes, -1, triangle, triangle)
    offsets = (_BIN_OFFSETS * bin_size).astype(int)
    ys, xs = (np.arange(offsets[-1], side - offsets[-1], STEP) for side in grey.shape)
    cells = (ys[:, None] + offsets)[:, None, :, None] * grey.shape[1] + (xs[:, None] + offsets)[None, :, None, :]
    histograms = binned.reshape(-1, _ORIENTATIONS).take(cells.reshape(-1, 16), axis=0).reshape(-1, 16 * _ORIENTATIONS)
    textured = histograms.sum(axis=1) >= 16 * _LEAST_GRADIENT
    descriptors = unit(np.minimum(unit(histograms[textured] * _WINDOW.repeat(_ORIENTATIONS)), np.float32(_CLIP)))
    pixels = np.stack(np.meshgrid(xs, ys), axis=2).reshape(-1, 2)[textured]
    return descriptors, ((pixels + 0.5) / grey.shape[::-1]).astype(np.float32)


def _orientation_planes(image: NDArray[np.float32]) -> NDArray[np.float32]:
    """(H, W, 8): each pixel's gradient magnitude, shared between its two nearest orientations, anticlockwise."""
    across, down = (cv2.Sobel(image, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
    magnitude, angle = (array.ravel() for array in cv2.cartToPolar(across, -down))
    position = angle * np.float32(_ORIENTATIONS / (2 * np.pi))
    lower = position.astype(np.int32)
    upper_part = magnitude * (position - lower.astype(np.float32))
    planes = np.zeros(image.size * _ORIENTATIONS, np.float32)
    first = np.arange(0, len(planes), _ORIENTATIONS)
    planes[first + lower % _ORIENTATIONS] = magnitude - upper_part
    planes[first + (lower + 1) % _ORIENTATIONS] = upper_part
    return planes.reshape(*image.shape, _ORIENTATIONS)
