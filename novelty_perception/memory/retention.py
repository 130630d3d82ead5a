"""Which things the memory lets go."""

import time
from collections.abc import Mapping

from novelty_perception.memory.judging import Judgement
from novelty_perception.memory.things import GONE, Thing

_CHANCE_TO_BE_CONFIRMED = 30  # seconds


def dispensable(things: Mapping[int, Thing], judgements: Mapping[int, Judgement], most: int) -> list[int]:
    """The ids of those that are gone, and of the least useful ones past `most`. A new thing has no judgement yet."""
    def worth(id: int) -> tuple[bool, bool, bool, bool, float]:
        thing, is_known = things[id], bool(id in judgements and judgements[id].category)
        is_placed, is_fresh = thing.extent is not None, time.time() - thing.last_time < _CHANCE_TO_BE_CONFIRMED
        return thing.counts and is_known and is_placed, is_fresh, thing.counts, is_placed, thing.last_time

    gone = [id for id, thing in things.items() if thing.misses >= GONE]
    excess = len(things) - len(gone) - most
    return gone + (sorted(things.keys() - gone, key=worth)[:excess] if excess > 0 else [])
