"""Changes to a store's files that can be taken back. Callers hold the store's lock.

Each replace or forget is a numbered folder under `.undo` that holds the old file. The old file is safe there before
the store changes, so a kill at any moment leaves either the old state or the new one.
"""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from novelty_perception.store import disk
from novelty_perception.store.category_file import SUFFIX

UNDO_STEPS = 50
_SUCCESSOR = '.successor'  # an empty file named after the new category, where a replace changed the name
_LASTING = 'lasting'  # an empty file in a step that is never pruned


@dataclass(frozen=True)
class Step:
    saved: Path  # the file as it was
    current: Path  # the file in the store that took its place, if that still exists


class History:
    def __init__(self, store: Path) -> None:
        self._store = store
        self._steps = store / '.undo'

    def remove(self, path: Path, *, lasting: bool) -> None:
        """A `lasting` step stays however many follow it."""
        step = self._new_step()
        if lasting:
            (step / _LASTING).touch()
        disk.move(path, step / path.name)
        self._prune()

    def replace(self, old: Path, new: Path, data: bytes) -> None:
        # Both files are written first, so that a full disk leaves no step behind.
        with disk.staged(self._store, data) as partial, disk.staged(self._store, old.read_bytes()) as copy:
            step = self._new_step()
            if new != old:
                (step / (new.stem + _SUCCESSOR)).touch()
            disk.move(copy, step / old.name)
            disk.move(partial, new)
        if new != old:
            old.unlink()
        self._prune()

    def steps(self) -> Iterator[Step]:
        """The latest first."""
        for step in reversed(self._numbered()):
            for saved in step.glob('*' + SUFFIX):
                successor = next(step.glob('*' + _SUCCESSOR), saved)
                yield Step(saved, self._store / (successor.stem + SUFFIX))

    def renamed(self, step: Step, name: str) -> Step:
        """Rename the step's saved file to `name`, and return the step as it then is."""
        if name == step.saved.name:
            return step
        disk.move(step.saved, step.saved.with_name(name))
        return Step(step.saved.with_name(name),
                    self._store / name if step.current.name == step.saved.name else step.current)

    def saved_keys(self) -> set[str]:
        return {step.saved.stem for step in self.steps()}

    def restore(self, step: Step) -> None:
        """Put the old file back. What it displaces is kept under `.undone`."""
        target = self._store / step.saved.name
        for displaced in {step.current, target}:
            if displaced.exists():
                (self._store / '.undone').mkdir(exist_ok=True)
                with disk.staged(self._store, displaced.read_bytes()) as copy:
                    disk.move(copy, self._store / '.undone' / displaced.name)
        disk.move(step.saved, target)
        if step.current != target:
            step.current.unlink(missing_ok=True)
        shutil.rmtree(step.saved.parent)

    def _numbered(self) -> list[Path]:
        return sorted(self._steps.glob('[0-9]' * 9))

    def _new_step(self) -> Path:
        number = max((int(step.name) for step in self._numbered()), default=0) + 1
        step = self._steps / f'{number:09}'
        step.mkdir(parents=True)
        return step

    def _prune(self) -> None:
        for step in [step for step in self._numbered() if not (step / _LASTING).exists()][:-UNDO_STEPS]:
            shutil.rmtree(step, ignore_errors=True)  # the change itself has succeeded
