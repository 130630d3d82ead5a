"""How long work reports on itself and is stopped."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event

from novelty_perception.errors import ErrorCode, NoveltyError


@dataclass(frozen=True)
class Progress:
    """Passed into long work. `on_step(stage, done, total)` may be called from any thread."""

    on_step: Callable[[str, int, int], None] | None = None
    cancel: Event = field(default_factory=Event)

    def step(self, stage: str, done: int, total: int) -> None:
        """Report a step, and raise CANCELLED if the caller has asked to stop."""
        if self.cancel.is_set():
            raise NoveltyError(ErrorCode.CANCELLED, 'The request was cancelled.')
        if self.on_step:
            self.on_step(stage, done, total)
