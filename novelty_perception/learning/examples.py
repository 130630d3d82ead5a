"""Files, arrays, videos and web results to examples: small JPEG copies that are both learned from and stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from novelty_perception.boxes import pixel_scale
from novelty_perception.category import DropReason, Example
from novelty_perception.detection.crops import picture_around
from novelty_perception.detection.reader import cut, whole_frame
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import decode_image, read_image
from novelty_perception.media.folders import image_paths
from novelty_perception.media.pixels import checked_image, small_jpeg
from novelty_perception.media.videos import VIDEO_SUFFIXES, Video
from novelty_perception.progress import Progress
from novelty_perception.results import Box
from novelty_perception.settings import WebSettings

Image = NDArray[np.uint8]
ImageSource = Path | str | Image

MAX_IMAGES = 500  # in one request
PICTURE_SIDE = 336  # pixels on the long side of a whole photo, and at most of the object in a boxed one
_SCENE_SIDE = 672  # pixels on the long side of a picture that keeps its scene
_ORIGINAL_SIDE = 2048  # pixels at which a photo is searched for the object
_CONTEXT = {False: 2.0, True: 7.0}  # a boxed picture's side in long sides of the box, by whether it keeps its scene
_SMALLEST_BOX = 8  # pixels
_VIDEO_FRAMES = 12


@dataclass(frozen=True)
class Picture:
    example: Example
    jpeg: bytes  # empty for a camera picture that an export left out
    original: Callable[[], Image] | None = field(default=None, compare=False)  # of one that was just given
    folder: Path | None = None  # the subfolder that it was found in

    @cached_property
    def pixels(self) -> Image:
        """The stored JPEG as BGR (H, W, 3). Learning reads this copy, so a later rebuild gives the same result."""
        return decode_image(self.jpeg, long_side=_SCENE_SIDE if self.example.box or self.is_counter else PICTURE_SIDE)

    @cached_property
    def subject(self) -> Image:
        """The object, framed as in a photo of it alone."""
        if not self.example.box:
            return self.pixels
        return cut(self.pixels, picture_around(np.array(self.example.box) * pixel_scale(self.pixels.shape),
                                               whole_frame(self.pixels)[0]))

    @property
    def is_counter(self) -> bool:
        return self.example.dropped == DropReason.COUNTER

    def dropped(self, reason: str | None) -> 'Picture':
        return replace(self, example=replace(self.example, dropped=reason))

    def boxed(self, image: Image, fractions: Sequence[float], *, keep_scene: bool) -> 'Picture':
        """The same example, as the part of its original `image` around a box."""
        scale = pixel_scale(image.shape)
        box = np.array(fractions) * scale
        half, middle = _CONTEXT[keep_scene] * (box[2:] - box[:2]).max() / 2, (box[:2] + box[2:]) / 2
        window = np.r_[np.floor(middle - half), np.ceil(middle + half)].clip(0, scale)
        inside = ((box - np.tile(window[:2], 2)) / np.tile(window[2:] - window[:2], 2)).clip(0, 1).round(4)
        side = min(_SCENE_SIDE, round(PICTURE_SIDE * (window[2:] - window[:2]).max() / (box[2:] - box[:2]).max()))
        return Picture(replace(self.example, box=tuple(inside.tolist())), small_jpeg(cut(image, window), side))


def local_pictures(images: Sequence[ImageSource], progress: Progress, boxes: Sequence[Box | None] = (), *,
                   keep_scene: bool = False) -> tuple[list[Picture], list[str]]:
    """Pictures of files, folders, videos and BGR arrays, and a note on each file that had to be skipped.

    `boxes` are the object's pixels in the first few of them; a video's is for its first frame.
    """
    sources = list(_sources(images, boxes))
    if len(sources) > MAX_IMAGES:
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT,
                           f'{len(sources)} images are past the limit of {MAX_IMAGES} for one request.')
    pictures, notes = [], []
    for done, (picture, read, box) in enumerate(sources, 1):
        try:
            image = read(long_side=None if box else PICTURE_SIDE)
        except NoveltyError as error:
            notes.append(str(error))
        else:
            pictures.append(picture.boxed(image, _fractions(box, image, picture.example.label), keep_scene=keep_scene)
                            if box else replace(picture, jpeg=small_jpeg(image, PICTURE_SIDE),
                                                original=partial(read, long_side=_ORIGINAL_SIDE)))
        progress.step('reading', done, len(sources))
    if not pictures:
        raise NoveltyError(ErrorCode.INVALID_IMAGE, notes[0])
    return pictures, notes


def counter_pictures(images: Sequence[ImageSource], progress: Progress) -> tuple[list[Picture], list[str]]:
    pictures, notes = local_pictures(images, progress) if len(images) else ([], [])
    return [Picture(one.example, small_jpeg(one.original(), _SCENE_SIDE)).dropped(DropReason.COUNTER)
            for one in pictures if one.original], notes


def web_pictures(query: str, settings: WebSettings, progress: Progress) -> tuple[list[Picture], list[str]]:
    from novelty_perception.web import fetch_images  # icrawler is slow to import

    harvest = fetch_images(query, settings, progress)
    return [Picture(Example(image.credit.title, 'web', image.credit), small_jpeg(image.pixels, PICTURE_SIDE))
            for image in harvest.images], list(harvest.notes)


def is_video(image: ImageSource) -> bool:
    return isinstance(image, Path | str) and Path(image).suffix.lower() in VIDEO_SUFFIXES and Path(image).is_file()


def _sources(images: Sequence[ImageSource],
             boxes: Sequence[Box | None]) -> Iterator[tuple[Picture, Callable[..., Image], tuple | None]]:
    """Each example with no JPEG yet, what reads its image, and its box."""
    if len(boxes) > len(images):
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'There are {len(boxes)} boxes for {len(images)} images; give '
                           'an image again for each further box in it.')
    unboxed: set[Path] = set()
    for number, image in enumerate(images):
        box = None if number >= len(boxes) or (given := boxes[number]) is None else tuple(given)
        if not isinstance(image, Path | str):
            yield Picture(Example(f'image {number + 1}', 'camera'), b''), partial(_held, checked_image(image)), box
        elif is_video(image):
            video = Video(Path(image))
            for frame in video.frames(max(1, -(-video.length // _VIDEO_FRAMES))):
                if isinstance(frame, NoveltyError):
                    raise frame
                yield (Picture(Example(f'{frame.path.name} frame {frame.number}', 'file'), b''),
                       partial(_held, frame.image), None if frame.number else box)
        else:
            if box is not None and Path(image).is_dir():
                raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'A box belongs to one image, and {image} is a folder.')
            for path in image_paths([image]):
                if box is not None or path.resolve() not in unboxed:
                    unboxed.add(path.resolve())
                    below = path.relative_to(image).parts[:-1]
                    yield (Picture(Example(path.name, 'file'), b'', folder=path.parent if below else None),
                           partial(read_image, path), box)


def _held(image: Image, long_side: int | None) -> Image:
    return image


def _fractions(box: Sequence[float], image: Image, label: str) -> list[float]:
    """A box may reach a little past its image, as labelling tools leave it."""
    scale, given = pixel_scale(image.shape), np.array(box, float)
    inside = given.clip(0, scale) if given.shape == (4,) else np.zeros(4)
    sides = inside[2:] - inside[:2]
    if not (sides >= _SMALLEST_BOX).all() or sides.prod() < (given[2:] - given[:2]).prod() / 2:
        raise NoveltyError(
            ErrorCode.INVALID_ARGUMENT, f'The box {",".join(f"{edge:g}" for edge in box)} must be the corners '
            f'X0,Y0,X1,Y1 in pixels of {label}, which is {scale[0]} x {scale[1]}, and {_SMALLEST_BOX} or more apart.')
    return list(inside / scale)
