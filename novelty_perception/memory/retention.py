"""Which instances a full memory lets go."""

import heapq
import time
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass

from novelty_perception.memory.instances import Instance


@dataclass(frozen=True)
class RetentionConfig:
    room_for_new: float = 0.2  # share of the limit that Known instances cannot keep from new ones
    fresh: float = 30.0  # seconds that a new instance gets to be confirmed
    slack: float = 0.01  # share of the limit that is freed at once, so that not every frame has to choose


CONFIG = RetentionConfig()


def surplus(instances: Mapping[int, Instance], known: Container[int], named: Collection[int], most: int) -> list[int]:
    """The ids to delete so that at most `most` remain. What a user `named` stays, even if that passes the limit."""
    room, now = round(CONFIG.room_for_new * most), time.time()
    excess = len(instances) - max(most, len(named) + room)
    if excess <= 0:
        return []
    others = [instance for id, instance in instances.items() if id not in named]
    placed = sorted((one for one in others if one.id in known and one.extent), key=lambda one: -one.last_time)
    kept = {one.id for one in placed[:max(0, most - room - len(named))]}

    def worth(one: Instance) -> tuple[float, bool, bool, bool, float]:
        freshness = max(0, one.last_time - now + CONFIG.fresh)
        return freshness, one.id in known, one.is_confirmed, bool(one.extent), one.last_time

    return [one.id for one in heapq.nsmallest(excess + int(CONFIG.slack * most),
                                              (one for one in others if one.id not in kept), key=worth)]
