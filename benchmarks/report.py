"""Tables and plots for docs/results.md."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

PLOTS = Path(__file__).parents[1] / 'docs' / 'images'


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, with three decimals."""
    lines = [header, ['---'] * len(header), *rows]
    print(f'\n### {title}\n')
    for line in lines:
        cells = (f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in line)
        print('|', ' | '.join(cells), '|', flush=True)


def save_plot(figure: Any, name: str) -> None:
    PLOTS.mkdir(parents=True, exist_ok=True)
    figure.savefig(PLOTS / f'{name}.png', dpi=90, bbox_inches='tight')
    print(f'\nSaved docs/images/{name}.png')
