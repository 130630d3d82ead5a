"""What a command is, and what it is given to work with."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from novelty_perception.cli.console import Console
from novelty_perception.settings import Settings

if TYPE_CHECKING:
    from novelty_perception.api import Perception

SUCCESS, NOT_FOUND, FAILURE = 0, 1, 2


@dataclass
class Invocation:
    """One run of a command."""

    arguments: Namespace
    console: Console
    reported: set[str] = field(default_factory=set)  # sentences that the user has been shown

    @cached_property
    def settings(self) -> Settings:
        from novelty_perception.config_file import load_settings

        settings = load_settings(self.arguments.config, self.arguments.assignments)
        options = {key: getattr(self.arguments, key, None) for key in ('store', 'names', 'map_id')}
        return settings.updated({key: value for key, value in options.items() if value is not None})

    @cached_property
    def perception(self) -> Perception:
        settings = self.settings  # a mistyped setting is reported before the slow import
        from novelty_perception.api import Perception

        return Perception(settings, progress=self.console.progress)

    def warn_of_store_problems(self) -> None:
        """Report each category that is not in use, once. A command that never opened the store reports nothing."""
        opened = 'perception' in vars(self)
        for problem in (*self.perception.problems(), *self.perception.language_problems()) if opened else ():
            if problem not in self.reported:
                self.reported.add(problem)
                self.console.warn(problem)


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    run: Callable[[Invocation], int]  # returns the exit code
    add_arguments: Callable[[ArgumentParser], object] | None = None
