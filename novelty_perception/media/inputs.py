"""Whatever a user names as input (images, folders, videos, bags) as one stream of frames."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import read_image
from novelty_perception.media.folders import holds_images, image_paths
from novelty_perception.media.frame import Frame
from novelty_perception.media.videos import VIDEO_SUFFIXES, Video

if TYPE_CHECKING:
    from novelty_perception.media.bags import Bag

_BAG_ENDINGS = ('.mcap', '.mcap.zstd', '.db3', '.db3.zstd', '.bag', '.bag.active')


class _Recording(Protocol):
    length: int
    warnings: list[str]

    def frames(self, every: int) -> Iterator[Frame | NoveltyError]: ...


class Inputs:
    """Raises at once for a missing path or a recording that does not open.

    A picture that cannot be decoded is yielded as its error, so that one bad file does not hide the rest.
    `topic` chooses a bag's camera, and `every` takes each n-th frame of a video or a bag. `warnings` has a sentence
    for each part of a bag that is missing or cut short.
    """

    def __init__(self, paths: Iterable[Path | str], *, topic: str | None = None, every: int = 1) -> None:
        self._every = every
        self._sources: list[Path | _Recording] = []
        for recorded, group in groupby(map(Path, paths), key=_is_recording):
            if recorded:
                self._sources += [_open_recording(path, topic) for path in group]
            else:
                self._sources += image_paths(group)
        self.warnings = [warning for source in self._sources if not isinstance(source, Path)
                         for warning in source.warnings]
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
    if path.is_dir():  # a recorder that was killed leaves no metadata.yaml
        return bool(_bag_files(path)) and ((path / 'metadata.yaml').is_file() or not holds_images(path))
    return bool(_bag_files(path)) or (path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES)


def _bag_files(path: Path) -> list[Path]:
    return [file for file in (path.iterdir() if path.is_dir() else [path])
            if file.name.lower().endswith(_BAG_ENDINGS) and not file.name.startswith('.') and file.is_file()]


def _open_recording(path: Path, topic: str | None) -> _Recording:
    return Video(path) if path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES else open_bag(path, topic)


def bag_name(path: Path) -> str:
    """The name of its folder, or of its file without the ending."""
    name = path.resolve().name
    return next((name[:-len(ending)] for ending in _BAG_ENDINGS if name[1:].lower().endswith(ending)), name)


def open_bag(path: Path, topic: str | None) -> 'Bag':
    from novelty_perception.media.bags import Bag  # rosbags is slow to import

    if not (files := _bag_files(path)):
        fault = 'is no bag: it has no .mcap, .db3 or .bag file' if path.exists() else 'does not exist'
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'{path} {fault}.')
    return Bag(path, files, topic)
