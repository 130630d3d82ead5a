"""Whatever a user names as input (images, folders, videos, bags) as one stream of frames."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from math import ceil
from pathlib import Path
from typing import Protocol

from novelty_perception.errors import NoveltyError
from novelty_perception.media.files import read_image
from novelty_perception.media.folders import image_paths
from novelty_perception.media.frame import Frame
from novelty_perception.media.videos import VIDEO_SUFFIXES, Video

_BAG_SUFFIXES = ('.mcap', '.db3', '.bag')


class _Recording(Protocol):
    length: int

    def frames(self, every: int) -> Iterator[Frame | NoveltyError]: ...


class Inputs:
    """Raises at once for a missing path or a recording that does not open.

    A picture that cannot be decoded is yielded as its error, so that one bad file does not hide the rest.
    `topic` chooses a bag's camera, and `every` takes each n-th frame of a video or a bag.
    """

    def __init__(self, paths: Iterable[Path | str], *, topic: str | None = None, every: int = 1) -> None:
        self._every = every
        self._sources: list[Path | _Recording] = []
        for recorded, group in groupby(map(Path, paths), key=_is_recording):
            if recorded:
                self._sources += [_open_recording(path, topic) for path in group]
            else:
                self._sources += image_paths(group)
        self.expected_frames = sum(
            1 if isinstance(source, Path) else ceil(source.length / every) for source in self._sources)

    def __iter__(self) -> Iterator[Frame | NoveltyError]:
        for source in self._sources:
            try:
                if isinstance(source, Path):
                    yield Frame(source, read_image(source))
                else:
                    yield from source.frames(self._every)
            except NoveltyError as error:
                yield error


def _is_recording(path: Path) -> bool:
    if path.is_dir():
        return (path / 'metadata.yaml').is_file() and any(
            suffix in _BAG_SUFFIXES for file in path.iterdir() for suffix in file.suffixes)
    return path.is_file() and path.suffix.lower() in (*VIDEO_SUFFIXES, *_BAG_SUFFIXES)


def _open_recording(path: Path, topic: str | None) -> _Recording:
    if path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES:
        return Video(path)
    from novelty_perception.media.bags import Bag  # rosbags is slow to import

    return Bag(path, topic)
