"""The papers' own back end, with no download: SIFT keypoints for codebooks, PHOW Fisher vectors for the SVMs."""

from dataclasses import dataclass, fields
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import Boxes
from novelty_perception.models.contracts import ASSETS, PATCH, Background, Regions, load_asset
from novelty_perception.models.edge_windows import edge_windows
from novelty_perception.models.fisher import SKETCH_LENGTH, FisherEncoder, Vocabulary, sketch
from novelty_perception.models.phow import phow
from novelty_perception.vectors import Vectors, unit

BACKGROUND_FILE = ASSETS / 'background_sift.safetensors'
_POOLING_VERSION = 1  # raise it with any change to how descriptors or embeddings are computed
_SHORTEST_SIDE = 32  # pixels: the largest PHOW descriptor
_PIXELS_PER_KEYPOINT = 98  # at the densest
_LEAST_CONTRAST = 0.02  # half of OpenCV's default, which leaves plain objects with a handful of keypoints
_CENTRE_BIAS = 1.5  # the corners of a box are seldom its object


class Sift:
    codebook_sizes = (500, 1000, 2000)
    descriptors_per_view = 128
    boxes_whole_things = False
    person_threshold = 0.0  # it cannot tell people, so no picture is safe
    kinship = 0.05  # the median over the training photos of 23 categories

    def __init__(self) -> None:
        arrays, digest = load_asset(BACKGROUND_FILE)
        self.model_id = f'sift-{_POOLING_VERSION}-{digest}'
        self.background = Background(unit(arrays['embeddings']), unit(arrays['descriptors']))
        self._vocabulary = Vocabulary(*(arrays[field.name] for field in fields(Vocabulary)))
        self._mean_sketch = arrays['mean_sketch']

    def describe(self, image: NDArray[np.uint8], patches: int, threads: int) -> 'SiftFeatures':
        """All the work is done on the caller's thread, whatever `threads` allows."""
        return SiftFeatures(scaled_grey(image, patches), self._vocabulary, self._mean_sketch)


@dataclass(frozen=True)
class SiftFeatures:
    grey: NDArray[np.uint8]  # (H, W)
    vocabulary: Vocabulary
    mean_sketch: Vectors  # (SKETCH_LENGTH,) of background images. What every image has in common counts for nothing

    @cached_property
    def descriptors(self) -> Vectors:
        """RootSIFT: Euclidean distance between these is the Hellinger distance between the histograms."""
        return unit(np.sqrt(self._keypoints[0]))

    @cached_property
    def centres(self) -> NDArray[np.float32]:
        return (self._keypoints[1][:, :2] + 0.5) / np.array(self.grey.shape[::-1], np.float32)

    def propose(self, most: int) -> tuple[Boxes, NDArray[np.float32]]:
        return edge_windows(self.grey, most)

    def regions(self, boxes: Boxes, hidden: NDArray[np.bool_] | None = None) -> Regions:
        """A box with no texture in it has an embedding of zeros, which resembles nothing."""
        middle = (boxes[:, :2] + boxes[:, 2:]) / 2
        half = np.maximum(boxes[:, 2:] - boxes[:, :2], _SHORTEST_SIDE / np.array(self.grey.shape[::-1], np.float32)) / 2
        offsets = (self.centres - middle[:, None]) / half[:, None]
        weights = (np.abs(offsets) <= 1).all(axis=2) * np.exp(-_CENTRE_BIAS * (offsets**2).sum(axis=2))
        weights *= np.sqrt(self._keypoints[1][:, 2])  # large keypoints show shape, small ones mostly texture
        weights *= True if hidden is None else ~hidden
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
        sketches = np.array([sketch(self.fisher_vector(box)) for box in np.hstack([middle - half, middle + half])],
                            np.float32).reshape(len(boxes), SKETCH_LENGTH)
        return Regions(unit(sketches - self.mean_sketch * sketches.any(axis=1, keepdims=True)), weights)

    def persons(self) -> None:
        return None

    def fisher_vector(self, box: NDArray[np.float32]) -> Vectors:
        """Coppi et al.'s full vector of one box: 327,680 numbers, unit length."""
        return self._encoder.vector(box)

    @cached_property
    def _encoder(self) -> FisherEncoder:
        return FisherEncoder(self.vocabulary, *phow(self.grey))

    @cached_property
    def _keypoints(self) -> tuple[Vectors, NDArray[np.float32]]:
        """Lowe's descriptors (n, 128), and x, y, diameter (n, 3) in pixels."""
        detector = cv2.SIFT.create(self.grey.size // _PIXELS_PER_KEYPOINT, contrastThreshold=_LEAST_CONTRAST)
        keypoints, descriptors = detector.detectAndCompute(self.grey, np.full_like(self.grey, 255))
        if not keypoints:
            return np.zeros((0, 128), np.float32), np.zeros((0, 3), np.float32)
        places = np.array([(*keypoint.pt, keypoint.size) for keypoint in keypoints], np.float32)
        return np.asarray(descriptors, np.float32), places


def scaled_grey(image: NDArray[np.uint8], patches: int) -> NDArray[np.uint8]:
    """A BGR image in grey, with the area of about `patches` squares of 14 pixels. A thin strip is widened."""
    area = patches * PATCH**2
    scale = np.sqrt(area / (image.shape[0] * image.shape[1]))
    size = [max(_SHORTEST_SIDE, min(round(side * scale), area // _SHORTEST_SIDE)) for side in image.shape[1::-1]]
    return np.asarray(cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), size,
                                 interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC))
