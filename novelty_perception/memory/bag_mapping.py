"""A recording to a memory, as if the node had been running on the robot."""

from dataclasses import dataclass
from pathlib import Path

from novelty_perception.api import Perception
from novelty_perception.memory.memory import Memory
from novelty_perception.memory.pacing import LookBudget
from novelty_perception.progress import Progress
from novelty_perception.space.recording import Recording


@dataclass(frozen=True)
class MappedBag:
    map_id: str
    map_frame: str
    things: int
    frames: int  # that were examined
    recorded_seconds: float
    notes: tuple[str, ...]  # sentences for the user


def map_bag(perception: Perception, path: Path | str, *, topic: str | None = None, depth_topic: str | None = None,
            progress: Progress | None = None) -> MappedBag:
    """Add what a bag shows to the map `map_id`, or else to one named after it. `perception` is left on that map."""
    path, progress = Path(path), progress or Progress()
    recording = Recording(path, perception.settings, progress, topic=topic, depth_topic=depth_topic)
    settings = recording.settings.updated({'map_id': recording.settings.map_id
                                           or path.resolve().name.partition('.')[0]})
    perception.configure(settings)
    budget, frames = LookBudget(), 0
    with Memory(perception) as memory:
        for frames, seen in enumerate(recording, 1):
            progress.step('mapping', frames, len(recording))
            budget.spend(memory.observe(seen, crops=budget.allowed(seen.stamp / 1e9, settings.memory.look_rate)))
        return MappedBag(settings.map_id, settings.map_frame, len(memory.inventory(pictures=False)), frames,
                         recording.seconds, (*recording.notes, *memory.problems()))
