"""Follows objects from keyframe to keyframe, and through brief occlusions. Boxes are pixels of the frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from novelty_perception.boxes import Boxes, areas, iou
from novelty_perception.recognition.recognizer import Label
from novelty_perception.results import Detection, best_first, boxes_of
from novelty_perception.tracking.motion import Motion, Thumbnail, correlation
from novelty_perception.vectors import Vectors
from novelty_perception.views import Similarity, View, fuse

LabelViews = Callable[[Sequence[View]], list[Label]]


@dataclass(frozen=True)
class TrackerConfig:
    same_place: float = 0.3  # IoU from which a detection may continue a track
    search: float = 2.0  # sides of its box, within which a lost track is found again by its looks
    history: float = 0.6  # what a keyframe's view is still worth one keyframe later
    steadying: float = 0.25  # the old box's part in the new one,
    steady: float = 0.7  # where the two have this IoU
    visible: float = 0.5  # correlation with its template, below which a box is hidden
    clear: float = 0.85  # correlation from which nothing is in front, so that the flow inside a box is its own
    preference: float = 0.15  # correlation by which the likelier guess at a box's place must be beaten
    small: float = 56.0  # pixels of a side, below which a thing may show only when a window falls on it
    small_misses: int = 2  # keyframes between two windows on one place
    lost_seconds: float = 4.0  # for which a track that is not seen keeps its id


CONFIG = TrackerConfig()


@dataclass(eq=False)
class Track:
    detection: Detection  # with the track's id, and the verdict on `view`
    view: View  # the keyframes' views, fused
    box: Boxes  # (4,), in the newest frame
    template: Vectors  # the box's grey levels in the last keyframe that showed it
    seen_at: float  # seconds: the time of that keyframe
    last_clear: Boxes  # (4,): where nothing was last in front of it. A large occluder drags even the scene's flow along
    weight: float = 1.0  # of `view`, in keyframes
    misses: int = 0  # keyframes since
    hidden: bool = False  # its box no longer shows its template

    @property
    def is_lost(self) -> bool:
        """A track that was detected twice outlasts one miss, and a small one the wait for its next window."""
        is_small = self.view.pixels < CONFIG.small
        return self.hidden or self.misses > (CONFIG.small_misses if is_small else self.detection.hits > 1)


class Tracker:
    """A track holds a view and no rule of its own: `label` gives its verdict."""

    def __init__(self, label: LabelViews, similarity: Similarity) -> None:
        self._label, self._similarity = label, similarity
        self._tracks: list[Track] = []
        self._ids = count(1)

    def clear(self) -> None:
        self._tracks = []

    def lose_all(self) -> None:
        """Until a keyframe shows them again."""
        for track in self._tracks:
            track.misses += 1 + CONFIG.small_misses

    def follow(self, motion: Motion) -> None:
        _follow(self._tracks, motion)
        self._tracks = [track for track in self._tracks if (track.box[2:] - track.box[:2]).min() >= 1]

    def update(self, detections: Sequence[Detection], keyframe: Thumbnail, since: Sequence[Motion],
               seen_at: float) -> list[Detection]:
        """Take in a keyframe's detections, and return them in order as their tracks now are.

        `since` is how the picture has moved from that keyframe up to now.
        """
        boxes = boxes_of(detections)
        new = [Track(one, one.view, box, template, seen_at, box)
               for one, box, template in zip(detections, boxes, keyframe.templates(boxes), strict=True) if one.view]
        for motion in since:
            _follow(new, motion)
        old = [track for track in self._tracks if seen_at - track.seen_at <= CONFIG.lost_seconds]
        homes = np.array([one.last_clear if one.hidden else one.box for one in old], np.float32).reshape(-1, 4)
        overlap = np.maximum(iou(_boxes(new), _boxes(old)), iou(_boxes(new), homes))
        matches = self._associate(new, old, overlap)
        for row, track in enumerate(new):
            if row in matches:
                _continue(track, old[matches[row]], overlap[row, matches[row]])
            else:
                track.detection = replace(track.detection, track_id=next(self._ids))
        for track, label in zip(new, self._label([track.view for track in new]), strict=True):
            track.detection = replace(track.detection, view=track.view, **label.fields())
        unmatched = sorted(set(range(len(old))) - set(matches.values()))
        for column in unmatched:  # one whose place another has taken is lost at once
            old[column].misses += 1 + CONFIG.small_misses * bool(overlap[:, column].max(initial=0) >= CONFIG.same_place)
        self._tracks = new + [old[column] for column in unmatched]
        return [track.detection for track in new]

    def confirm(self, now: float) -> None:
        """The picture is still the last keyframe's, so what that showed is seen now."""
        for track in self._tracks:
            if not track.misses:
                track.seen_at = now

    def visible(self, since: float) -> list[Track]:
        """Those to report. A missed one must have been seen since this time."""
        return [track for track in self._tracks if not track.is_lost and (not track.misses or track.seen_at >= since)]

    def _associate(self, new: Sequence[Track], old: Sequence[Track], overlap: Vectors) -> dict[int, int]:
        """Rows of `new` to columns of `old`: by place unless they look unlike, and a lost track also by its looks."""
        if not new or not old:
            return {}
        cosines = np.array([one.view.direction for one in new]) @ np.array([one.view.direction for one in old]).T
        boxes, old_boxes = _boxes(new), _boxes(old)
        shifts = boxes[:, None] - old_boxes
        apart = np.linalg.norm(shifts[..., :2] + shifts[..., 2:], axis=2) / 2
        near = apart / np.sqrt(areas(boxes)).clip(1)[:, None] / CONFIG.search
        lost = np.array([track.is_lost for track in old])
        allowed = ((overlap >= CONFIG.same_place)
                   & (cosines >= np.where(lost, self._similarity.related, self._similarity.remote))
                   | lost & (near <= 1) & (cosines >= self._similarity.same))
        worth = allowed * (overlap + cosines + (1 - near).clip(0) + ~lost)
        return {row: column for row, column in zip(*linear_sum_assignment(worth, maximize=True), strict=True)
                if allowed[row, column]}


def detections_of(tracks: Sequence[Track]) -> list[Detection]:
    """With their boxes of now, best first."""
    return best_first(replace(track.detection, box=tuple(track.box.tolist())) for track in tracks)


def _continue(track: Track, before: Track, overlap: float) -> None:
    earlier = CONFIG.history**(1 + before.misses) * before.weight
    track.view, track.weight = fuse([before.view, track.view], [earlier, 1]), earlier + 1
    track.detection = replace(track.detection, track_id=before.detection.track_id, hits=before.detection.hits + 1)
    if overlap > CONFIG.steady:
        track.box = track.box + CONFIG.steadying * (before.box - track.box)


def _follow(tracks: Sequence[Track], motion: Motion) -> None:
    """Move each box to where its template fits best. Flow alone would carry it off on whatever passes in front."""
    if not tracks:
        return
    boxes = _boxes(tracks)
    guesses = np.stack([motion.moved(boxes), motion.with_scene(boxes), boxes, [one.last_clear for one in tracks]])
    seen = motion.after.templates(guesses.reshape(-1, 4)).reshape(len(guesses), len(tracks), -1)
    fits = correlation(seen, np.array([track.template for track in tracks]))
    for track, own, fit in zip(tracks, guesses.swapaxes(0, 1), fits.T, strict=True):
        track.hidden, is_clear = bool(fit.max() < CONFIG.visible), fit.max() >= CONFIG.clear
        fit[0 if fit[0] >= CONFIG.clear else 1] += CONFIG.preference
        track.box = own[1 if track.hidden else fit.argmax()]
        track.last_clear = track.box if is_clear else track.last_clear


def _boxes(tracks: Sequence[Track]) -> Boxes:
    return np.array([track.box for track in tracks], np.float32).reshape(-1, 4)
