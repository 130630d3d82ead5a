"""A font that can write a given text, chosen from those installed."""

import shutil
import subprocess
from functools import lru_cache

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def font_for(text: str, size: int, *, bold: bool = False) -> tuple[Font, str]:
    """A font of `size` pixels, and `text` without its control characters."""
    font = _font(frozenset(char for char in text if not char.isascii()), size, bold)
    return font, ''.join(char if char.isprintable() else ' ' for char in text)


@lru_cache(maxsize=256)
def _font(characters: frozenset[str], size: int, bold: bool) -> Font:
    try:
        file, index = _font_file(characters, bold)
        return ImageFont.truetype(file, size, index)
    except (OSError, ValueError, subprocess.SubprocessError):
        return ImageFont.load_default(size)  # a bare container has no font at all


@lru_cache(maxsize=256)
def _font_file(characters: frozenset[str], bold: bool) -> tuple[str, int]:
    """A file and the index of a face in it. Fontconfig knows which font covers which characters."""
    if not shutil.which('fc-match'):
        return 'DejaVuSans-Bold.ttf' if bold else 'DejaVuSans.ttf', 0
    charset = ' '.join(f'{ord(char):x}' for char in sorted(characters | {'0', 'a'}))
    pattern = f'sans-serif:weight={200 if bold else 80}:color=false:scalable=true:charset={charset}'
    answer = subprocess.run(['fc-match', '--format=%{index} %{file}', pattern],
                            capture_output=True, text=True, check=True, timeout=10)
    index, file = answer.stdout.split(' ', 1)
    return file, int(index)
