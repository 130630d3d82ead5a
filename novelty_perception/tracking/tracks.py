"""Objects followed from look to look, each with a stable id and a verdict that firms up."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from novelty_perception.boxes import Boxes, areas, iou
from novelty_perception.results import Detection, Verdict, best_first
from novelty_perception.tracking.motion import Motion

Label = tuple[Verdict, str | None, str | None]

_SAME_OBJECT = 0.3  # IoU
_MEMORY = 0.6  # what a vote is still worth one look later
_STEADYING = 0.25  # the old box's part in the new one, where the two agree
_SMALLEST = 1e-5  # of the frame; a box this small has left it


@dataclass
class _Track:
    id: int
    box: Boxes  # (4,), fractions of the frame
    seen_at: float  # seconds
    votes: dict[Label, tuple[float, Detection]] = field(default_factory=dict)  # with the last sighting under it
    sightings: int = 0
    missed: bool = False

    def vote(self, sighting: Detection) -> None:
        self.votes = {label: (_MEMORY * weight, last) for label, (weight, last) in self.votes.items() if weight > 0.05}
        label = sighting.verdict, sighting.category, sighting.parent
        weight, last = self.votes.get(label, (0.0, sighting))
        self.votes[label] = weight + 1, replace(sighting, score=(weight * last.score + sighting.score) / (weight + 1))
        self.sightings += 1

    def leading(self) -> Detection:
        return max(self.votes.values(), key=lambda vote: vote[0])[1]


class Tracks:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._ids = count(1)

    def clear(self) -> None:
        self._tracks = []

    def forget_verdicts(self) -> None:
        """Keep the ids, but let the next look alone say what things are."""
        for track in self._tracks:
            track.votes, track.sightings = {}, 0

    def move(self, motion: Motion) -> None:
        if self._tracks:
            boxes = motion.moved(self._boxes())
            for track, box in zip(self._tracks, boxes, strict=True):
                track.box = box
            self._tracks = [track for track, area in zip(self._tracks, areas(boxes), strict=True) if area > _SMALLEST]

    def update(self, sightings: Sequence[Detection], boxes: Boxes, seen_at: float) -> None:
        """Take in one look, whose `boxes` have been moved up to now. A settled track outlasts one miss."""
        overlap = iou(boxes, self._boxes())
        alike = np.array([[(one.verdict, one.category, one.parent) in track.votes for track in self._tracks]
                          for one in sightings], bool).reshape(overlap.shape)
        pairs = zip(*linear_sum_assignment((overlap >= _SAME_OBJECT) * (overlap + 0.2 * alike), maximize=True),
                    strict=True)
        matches = {row: column for row, column in pairs if overlap[row, column] >= _SAME_OBJECT}
        tracks = []
        for row, (sighting, box) in enumerate(zip(sightings, boxes, strict=True)):
            track = self._tracks[matches[row]] if row in matches else _Track(next(self._ids), box, seen_at)
            steadying = _STEADYING if row in matches and overlap[row, matches[row]] > 0.7 else 0
            track.box, track.seen_at, track.missed = box + steadying * (track.box - box), seen_at, False
            track.vote(sighting)
            tracks.append(track)
        for column, track in enumerate(self._tracks):
            replaced = overlap[:, column].max(initial=0) >= _SAME_OBJECT
            if not replaced and not track.missed and track.sightings > 1:
                track.missed = True
                tracks.append(track)
        self._tracks = tracks

    def confirm(self, now: float) -> None:
        """The picture is still the one last looked at, so what that look saw is seen now."""
        for track in self._tracks:
            if not track.missed:
                track.seen_at = now

    def drop_missed_before(self, moment: float) -> None:
        self._tracks = [track for track in self._tracks if not track.missed or track.seen_at >= moment]

    def oldest(self, default: float) -> float:
        return min((track.seen_at for track in self._tracks), default=default)

    def detections(self, width: int, height: int) -> list[Detection]:
        """In pixels, best first."""
        return best_first(
            replace(track.leading(), track_id=track.id, sightings=track.sightings,
                    box=tuple((track.box * ((width, height) * 2)).tolist()))
            for track in self._tracks)

    def _boxes(self) -> Boxes:
        return np.array([track.box for track in self._tracks], np.float32).reshape(-1, 4)
