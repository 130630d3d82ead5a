"""A font that can write a given text, chosen from those installed."""

import shutil
import subprocess
from functools import lru_cache

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def font_for(text: str, size: int, *, bold: bool = False) -> tuple[Font, str]:
    """A font of `size` pixels, and `text` as far as that font can be given it."""
    font = _font(frozenset(char for char in text if not char.isascii()), size, bold)
    text = ''.join(char if char.isprintable() else ' ' for char in text)
    if not isinstance(font, ImageFont.FreeTypeFont):
        text = text.encode('latin-1', 'replace').decode('latin-1')  # the bitmap font refuses anything else
    return font, text


@lru_cache(maxsize=256)
def _font(characters: frozenset[str], size: int, bold: bool) -> Font:
    try:
        file, index = _font_file(characters, bold)
        return ImageFont.truetype(file, size, index)
    except (OSError, ValueError, subprocess.SubprocessError):
        pass  # a bare container has no font at all
    try:
        return ImageFont.load_default(size)
    except TypeError:  # before Pillow 10.1 the built-in font has one size
        return ImageFont.load_default()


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
