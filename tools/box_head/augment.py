"""Training pictures made from the labelled images: crops, mosaics, close-ups and heaps, as poor cameras see them."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np

from novelty_perception.boxes import areas, coverage, pixel_scale
from tools.box_head.cutouts import THIN, Cutout, cutouts
from tools.box_head.labels import NOTHING, Labels
from tools.box_head.sources import Image, portraits, read
from tools.box_head.targets import is_validation, targets

T = TypeVar('T')
Picture = tuple[Image, Labels]
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


class Pictures:
    """Each method draws a new picture of `width` by `height` pixels."""

    def __init__(self, random: np.random.Generator, width: int, height: int) -> None:
        self._random, self._size = random, np.array([width, height])
        self._portraits = [key for key in targets() if key in portraits()]
        self._scenes = [key for key in targets() if key not in portraits() and not is_validation(key)]

    def scene(self) -> Picture:
        return self._view(self._any(self._scenes), self._size, min(self._random.uniform(0.5, 1.25), 1))

    def portrait(self) -> Picture:
        return self._view(self._any(self._portraits), self._size, min(self._random.uniform(0.8, 1.2), 1), stretch=2)

    def close_up(self) -> Picture:
        """A window around one thing, as the detector and the memory cut them."""
        key = self._any(self._scenes)
        found = targets()[key]
        sides = (found.boxes[:, 2:] - found.boxes[:, :2]).max(axis=1)
        if not len(sides):
            return self.scene()
        chances = (found.scores * sides.clip(max=0.1)).astype(float) ** 2
        index = self._random.choice(len(sides), p=chances / chances.sum())
        share = np.clip(sides[index] * np.exp(self._random.uniform(0.1, 1.6)), 0.16, 1)
        middle = found.boxes[index].reshape(2, 2).mean(axis=0) + self._random.normal(0, 0.08 * share, 2)
        return self._view(key, self._size, share, middle)

    def mosaic(self) -> Picture:
        """Several images side by side show large, well-boxed things as if from afar."""
        of_portraits = self._random.random() < 0.3
        count = 3 if of_portraits else 2
        across, down = ((np.r_[0, np.cumsum(self._random.dirichlet(np.full(count, 10.0)))] * length).round().astype(int)
                        for length in self._size)
        canvas, parts = np.zeros((*self._size[::-1], 3), np.uint8), []
        for row, column in np.ndindex(count, count):
            (x0, x1), (y0, y1) = across[column:column + 2], down[row:row + 2]
            tile, found = self._view(self._any(self._portraits if of_portraits else self._scenes),
                                     np.array([x1 - x0, y1 - y0]),
                                     self._random.uniform(0.9 if of_portraits else 0.5, 1))
            canvas[y0:y1, x0:x1] = tile
            boxes = (found.boxes * pixel_scale(tile.shape) + [x0, y0, x0, y0]) / np.tile(self._size, 2)
            parts.append(Labels(boxes, found.names, found.scores))
        return canvas, Labels.joined(parts)

    def heap(self) -> Picture:
        """Cut-outs turned every way and overlapping, on a scene or on a bare surface."""
        random = self._random
        image, below = self.scene() if random.random() < 0.4 else (self._surface(), NOTHING)
        thin_share, crowding = random.choice([0.1, 0.5, 0.9]), random.uniform(0.15, 0.4)
        typical, heading = np.exp(random.uniform(np.log(0.1), np.log(0.55))), random.uniform(0, 360)
        lined_up = random.random() < 0.3
        owner, pasted = np.full(image.shape[:2], -1, np.int8), []
        for number in range(random.integers(2, 5 + int(1.6 / typical))):
            thin = random.random() < thin_share
            cutout = self._any([one for one in cutouts() if (one.name in THIN) == thin])
            length = min(typical * np.exp(random.normal(0.3 * thin, 0.3)), 0.8) * self._size.min()
            angle = heading + random.normal(0, 8) if lined_up else random.uniform(0, 360)
            patch = self._turned(cutout, length, angle if thin or random.random() < 0.4 else None, thin)
            room = self._size - patch.shape[1::-1]
            if room.min() > 0 and (mask := patch[..., 3] > 127).any():
                x, y = (np.abs(1 - np.abs(1 - np.abs(random.normal(0.5, crowding, 2)))).clip(0, 1) * room).astype(int)
                place = np.s_[y:y + len(patch), x:x + patch.shape[1]]
                image[place] = self._blended(image[place], patch)
                owner[place][mask] = number
                pasted.append((number, cutout.name, mask.sum()))
        hidden = cv2.resize((owner >= 0).astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA).ravel()
        covered = coverage(below.boxes, 32, 32)
        parts = [below[covered @ hidden < 0.6 * covered.sum(axis=1)]]
        for number, name, area in pasted:
            if (shown := (visible := owner == number).sum() / area) > 0.2:
                x, y, width, height = cv2.boundingRect(visible.astype(np.uint8))
                parts.append(Labels(np.array([[x, y, x + width, y + height]]) / np.tile(self._size, 2),
                                    np.array([name]), np.array([min(1.6 * shown, 1)])))
        return image, Labels.joined(parts)

    def degraded(self, image: Image) -> Image:
        """Another exposure and tint; sometimes blurred, dim and noisy, or grey with an infrared projector's dots."""
        random = self._random
        levels = (np.arange(256)[:, None] / 255) ** np.exp(random.normal(0, 0.2)) * 255 * random.uniform(0.92, 1.08, 3)
        exposure = random.choice([random.uniform(0.7, 1.15), random.uniform(0.1, 0.4), 1.6], p=[0.9, 0.07, 0.03])
        light = cv2.LUT(image, (levels * exposure).astype(np.float32)[None])
        if random.random() < 0.1:
            light = cv2.GaussianBlur(light, (0, 0), random.uniform(0.5, 1.5))
        elif random.random() < 0.1:
            light = cv2.blur(light, tuple(random.permutation([random.integers(3, 11), 1]).tolist()))
        if random.random() < 0.1:
            light[:] = light.mean(axis=2, keepdims=True)
            if random.random() < 0.5:
                dots = (random.random(image.shape[:2]) < random.uniform(0.003, 0.015)).astype(np.float32)
                light += random.uniform(80, 300) * cv2.GaussianBlur(dots, (0, 0), random.uniform(0.6, 1))[..., None]
        if exposure < 0.5 or random.random() < 0.1:
            light += random.uniform(1, 3) * random.standard_normal(image.shape, np.float32)
        return light.clip(0, 255).astype(np.uint8)

    def _any(self, choices: Sequence[T]) -> T:
        return choices[self._random.integers(len(choices))]

    def _view(self, key: str, size: np.ndarray, share: float, middle: np.ndarray | None = None,
              stretch: float = 1.3) -> Picture:
        """A window whose sides are about `share` of the image's, squeezed into `size` by a factor up to `stretch`."""
        random, image, found = self._random, read(key), targets()[key]
        squeeze = size[0] / size[1] * image.shape[0] / image.shape[1]
        aspect = squeeze / np.clip(squeeze, 1 / stretch, stretch) * np.exp(random.normal(0, 0.07))
        extent = share * np.minimum([aspect, 1 / aspect], 1)
        start = random.uniform(0, 1 - extent) if middle is None else (middle - extent / 2).clip(0, 1 - extent)
        corners = _CORNERS.copy()
        if random.random() < 0.25:  # upright things lean together from a low camera, and apart from a high one
            edge = [2, 3] if random.random() < 0.7 else [0, 1]
            corners[edge, 0] += random.uniform(0.04, 0.16) * (1 - 2 * corners[edge, 0])
        corners = (start + extent * corners).astype(np.float32)
        warp = cv2.getPerspectiveTransform(corners, _CORNERS[[1, 0, 3, 2]] if random.random() < 0.5 else _CORNERS)
        shrink = np.minimum(1.2 * size / (extent * image.shape[1::-1]), 1)  # warping alone would alias
        image = cv2.resize(image, None, fx=shrink[0], fy=shrink[1], interpolation=cv2.INTER_AREA)
        to_pixels = [np.array([[w, 0, -0.5], [0, h, -0.5], [0, 0, 1]]) for w, h in (size, image.shape[1::-1])]
        image = cv2.warpPerspective(image, to_pixels[0] @ warp @ np.linalg.inv(to_pixels[1]), size,
                                    borderMode=cv2.BORDER_REPLICATE)
        if not len(found.boxes):
            return image, found
        # A thing seldom fills its box's corners, so points on the sides give a tighter box after the warp.
        outline = np.array([[0, 0.3], [0, 0.7], [1, 0.3], [1, 0.7], [0.3, 0], [0.7, 1]])
        points = found.boxes[:, None, :2] + outline * (found.boxes[:, None, 2:] - found.boxes[:, None, :2])
        points = cv2.perspectiveTransform(points, warp)
        moved = np.hstack([points.min(axis=1), points.max(axis=1)], dtype=np.float32)
        shown, filled = areas(moved.clip(0, 1)) / areas(moved).clip(1e-9), areas(moved.clip(0, 1))
        scores = (found.scores * np.interp(shown, (0.05, 0.4), (0, 1))).astype(np.float32)
        return image, Labels(moved.clip(0, 1), found.names, scores)[(scores > 0.1) & (filled > 0)]

    def _surface(self) -> Image:
        """A piece of a scene that holds nothing labelled, much enlarged; or a plain colour."""
        for _ in range(4):
            image, found = self._view(self._any(self._scenes), self._size, self._random.uniform(0.12, 0.35))
            if not len(found.boxes):
                return image
        colour = (self._random.uniform(50, 240) + self._random.normal(0, 12, 3)).clip(0, 255)
        return np.full_like(image, colour)

    def _turned(self, cutout: Cutout, length: float, angle: float | None, thin: bool) -> Image:
        """The cut-out with its long axis at `angle` degrees, or else about upright; BGRA with a clear margin."""
        random, pixels = self._random, cutout.pixels
        points = cv2.findNonZero(pixels[..., 3]).reshape(-1, 2)[::7]
        axes = np.linalg.eigh(np.cov(points.T))[1].T[::-1]
        slimming = random.uniform(0.6, 1.4) if thin else random.choice([1, random.uniform(0.25, 1)], p=[0.7, 0.3])
        turn = cv2.getRotationMatrix2D((0, 0), random.normal(0, 6) if angle is None else angle, 1)[:, :2]
        linear = turn @ (np.diag([random.choice([-1, 1]), 1]) if angle is None else np.diag([1, slimming]) @ axes)
        scale = length / np.ptp(points @ axes[0])
        if scale < 1:
            pixels = cv2.resize(pixels, None, fx=max(scale, 2 / min(pixels.shape[:2])),
                                fy=max(scale, 2 / min(pixels.shape[:2])), interpolation=cv2.INTER_AREA)
        reach = points * scale @ linear.T
        low, high = reach.min(axis=0) - 5, reach.max(axis=0) + 5
        linear = linear * scale * len(cutout.pixels) / len(pixels)
        alpha = cv2.warpAffine(pixels[..., 3], np.c_[linear, -low], (high - low).astype(int))
        colour = cv2.warpAffine(pixels[..., random.permutation(3) if random.random() < 0.3 else slice(3)],
                                np.c_[linear, -low], (high - low).astype(int), borderMode=cv2.BORDER_REPLICATE)
        return np.dstack([colour, alpha])

    def _blended(self, ground: Image, patch: Image) -> Image:
        alpha = cv2.GaussianBlur(patch[..., 3].astype(np.float32) / 255, (0, 0), 0.5)
        shadow = np.roll(cv2.GaussianBlur(alpha, (0, 0), 1.5), self._random.integers(-2, 3, 2), (0, 1))
        shaded = ground * (1 - self._random.uniform(0, 0.5) * shadow[..., None])
        lit = patch[..., :3] * self._random.uniform(0.7, 1.1)
        return (shaded + alpha[..., None] * (lit - shaded)).clip(0, 255).astype(np.uint8)
