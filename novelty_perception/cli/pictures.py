"""Saving the pictures that commands draw."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from novelty_perception.errors import ErrorCode, NoveltyError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from novelty_perception.media.frame import Frame
    from novelty_perception.results import Detection


def save_picture(path: Path, image: NDArray[np.uint8]) -> None:
    """Write BGR (H, W, 3) in the format that the file's extension names."""
    from PIL import Image

    from novelty_perception.store.disk import explained

    if path.suffix.lower() not in ('.jpg', '.jpeg', '.png'):
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The picture {path} must end in .jpg or .png.')
    with explained(f'The picture {path}'):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[:, :, ::-1].copy()).save(path, quality=92)


class OverlayFolder:
    """Saves `NAME.overlay.jpg` for each frame. The ending keeps it off a photo in the same folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._uses: Counter[str] = Counter()

    def save(self, frame: Frame, detections: Sequence[Detection]) -> None:
        from novelty_perception.media.drawing import draw_detections

        stem = frame.path.resolve().stem if frame.path.is_dir() else frame.path.stem
        if frame.number is not None:
            stem += f'-{frame.number:06}'
        self._uses[stem] += 1
        repeat = f'-{self._uses[stem]}' if self._uses[stem] > 1 else ''  # two folders may each hold a 001.jpg
        save_picture(self.folder / f'{stem}.overlay{repeat}.jpg', draw_detections(frame.image, detections))
