"""`novelty evaluate`."""

from __future__ import annotations

from argparse import ArgumentParser
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from novelty_perception.cli.command import SUCCESS, Command, Invocation
from novelty_perception.cli.console import counted, table
from novelty_perception.cli.pictures import save_picture

if TYPE_CHECKING:
    from novelty_perception.evaluation.report import Evaluation

_MOST_PICTURED = 24  # of each kind of mistake
_WIDEST_MATRIX = 30  # classes


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument('path', metavar='PATH', type=Path,
                        help='COCO JSON, YOLO, Pascal VOC, or a folder for each class')
    parser.add_argument('--careful', action='store_true', help='look as `detect --careful` does')
    parser.add_argument('--out', metavar='DIR', type=Path, default=Path('novelty_evaluation'),
                        help='where to save the pictures of the worst mistakes; by default ./novelty_evaluation')
    parser.add_argument('--save-thresholds', action='store_true', help='give each category its proposed threshold')


def _evaluate(call: Invocation) -> int:
    from novelty_perception.evaluation.report import evaluate

    arguments, console = call.arguments, call.console
    result = evaluate(call.perception, arguments.path, effort='careful' if arguments.careful else 'glance',
                      progress=console.progress)
    console.end_progress()
    for note in result.notes:
        console.warn(note)
    pictures = _save_pictures(result, arguments.out)
    proposed = {name: one.threshold for name, one in result.categories.items()
                if one.threshold and call.perception.store.find(name)}
    saved = [call.perception.set_threshold(*pair).name for pair in proposed.items() if arguments.save_thresholds]
    stages = Counter(one.stage for one in result.misses)
    console.result(
        {'images': result.images, 'categories': {name: asdict(one) for name, one in result.categories.items()},
         'confusion': [{'true': true, 'called': called, 'count': count}
                       for (true, called), count in result.confusion.items()],
         **{key: [asdict(one) | {'image': str(one.image)} for one in getattr(result, key)]
            for key in ('misses', 'false_alarms')}, 'pictures': pictures, 'saved_thresholds': saved},
        *_figures(result), '', *_confusion(result), '',
        f'{counted(result.images, "image")}, {counted(len(result.false_alarms), "false alarm")} and '
        f'{counted(len(result.misses), "miss", "misses")}'
        + ''.join(f'; {count} {stage.lower()}' for stage, count in stages.most_common()) + '.',
        *[f'The worst are in {" and ".join(pictures)}.'] * bool(pictures),
        *[f'Saved {counted(len(saved), "threshold")}; each `novelty undo` takes back one.' if saved
          else '--save-thresholds gives each category its proposed threshold.'] * bool(proposed))
    return SUCCESS


def _figures(result: Evaluation) -> list[str]:
    def cell(value: float | None) -> str:
        return '-' if value is None else f'{value:.2f}'

    return table([('CLASS', 'OBJECTS', 'PRECISION', 'RECALL', 'AP50', 'F1', 'PROPOSED THRESHOLD', 'ITS F1'), *(
        (name, str(one.objects), *map(cell, (one.precision, one.recall, one.ap50, one.f1, one.threshold, one.best_f1)))
        for name, one in result.categories.items())])


def _confusion(result: Evaluation) -> list[str]:
    """A row for each true class, and a numbered column for what it was called. A wide one is listed as pairs."""
    names = sorted({name for pair in result.confusion for name in pair}, key=lambda name: (name.startswith('('), name))
    if len(names) > _WIDEST_MATRIX:
        return table([('TRUE', 'CALLED', 'COUNT'), *((*pair, str(count))
                                                     for pair, count in result.confusion.most_common()
                                                     if pair[0] != pair[1])])
    return table([('TRUE \\ CALLED', *map(str, range(1, len(names) + 1))), *(
        (f'{number} {true}', *(str(result.confusion[true, called] or '.') for called in names))
        for number, true in enumerate(names, 1))])


def _save_pictures(result: Evaluation, folder: Path) -> list[str]:
    from novelty_perception.media.contact_sheet import Section, Tile, sheet
    from novelty_perception.media.files import read_image
    from novelty_perception.results import Verdict

    saved = []
    for title, mistakes in (('Misses', result.misses), ('False alarms', result.false_alarms)):
        path = folder / f'{title.lower().replace(" ", "_")}.jpg'
        tiles = [Tile.around(read_image(one.image), one.box, f'{one.name}  {one.score:.2f}', one.image.name, one.stage)
                 for one in mistakes[:_MOST_PICTURED]]
        if tiles or path.exists():  # an earlier run's picture must not pass for this one's
            save_picture(path,
                         sheet(title, [Section(f'The worst {len(tiles)} of {len(mistakes)}', Verdict.UNKNOWN, tiles)]))
            saved += [str(path)] * bool(tiles)
    return saved


COMMANDS = (Command('evaluate', 'Score the store on labelled images, and show its worst mistakes.', _evaluate,
                    _arguments),)
