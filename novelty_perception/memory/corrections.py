"""What the memory knows better than one frame, put into that frame's tracked detections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from novelty_perception.memory.judging import Judge, Judgement
from novelty_perception.memory.survey import InView
from novelty_perception.memory.things import Thing
from novelty_perception.names import name_key
from novelty_perception.results import Detection, Verdict, best_first

_TRUSTED_FRAMES = 8  # for which a closer look's verdict stays on its track


@dataclass(frozen=True)
class Followed:
    """The thing that a track shows."""

    thing: Thing
    confirmed: Judgement | None  # if it is Known, and a recent closer look bears that out


def followed_tracks(in_view: Mapping[int, InView], things: Mapping[int, Thing], judge: Judge) -> dict[int, Followed]:
    """By track id. `in_view` goes by the thing's id."""
    followed = {}
    for id, one in in_view.items():
        if one.track_id and (thing := things.get(id)):
            judgement = judge.of_stored(thing)
            is_sure = judgement.category and thing.counts and one.unchecked <= _TRUSTED_FRAMES
            followed[one.track_id] = Followed(thing, judgement if is_sure else None)
    return followed


def corrected(detections: Sequence[Detection], followed: Mapping[int, Followed], judge: Judge, *,
              confirming: bool) -> list[Detection]:
    """A rejected object is no longer Known. With `confirming`, one that only closer looks can recognise is."""
    def correct(one: Detection) -> Detection:
        track = followed.get(one.track_id)
        if track is None:
            return one
        if one.category and judge.denies(track.thing, name_key(one.category)):
            one = (replace(one, verdict=Verdict.BACKGROUND, category=None, parent=None) if one.parent == one.category
                   else replace(one, verdict=Verdict.UNKNOWN, category=None))
        if confirming and not one.category and (sure := track.confirmed):
            one = replace(one, verdict=Verdict.KNOWN, category=sure.category, parent=sure.parent, score=sure.score)
        return one

    return best_first(map(correct, detections))
