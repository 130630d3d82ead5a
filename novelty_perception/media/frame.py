"""One picture of an input, with where it came from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    image: NDArray[np.uint8]  # BGR (H, W, 3)
    number: int | None = None  # counted from 0 in a video or a bag
    time: float | None = None  # seconds: into a video, or the header's stamp in a bag
