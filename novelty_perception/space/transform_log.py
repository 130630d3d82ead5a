"""A recording's transforms, looked up as in the node: never extrapolated, nor interpolated across a long gap."""

import sys
from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.ros_headers import stamp_nanoseconds
from novelty_perception.space import links
from novelty_perception.space.links import Sample
from novelty_perception.space.poses import Pose, pose_of
from novelty_perception.space.timeline import Timeline


class _Link:
    """All samples of one child frame, packed, since an hour holds some hundred thousand."""

    def __init__(self, child: str, *, static: bool) -> None:
        self._child, self.static = child, static
        self._timeline = Timeline()
        self._parents: list[str] = []
        self._values = array('d')  # seven for each sample: its translation and its quaternion

    def add(self, sample: Sample, stamp: int, arrival: int) -> None:
        if self.static and self._parents and sample == self.newest(arrival):
            return
        self._timeline.add(stamp, arrival)
        self._parents.append(sys.intern(sample.parent))
        self._values.extend(sample.translation + sample.quaternion)

    def newest(self, now: int) -> Sample:
        return self._sample(self._timeline.newest(now))

    def at(self, stamp: int, now: int) -> Sample:
        """Raises NO_TRANSFORM."""
        if self.static:
            return self.newest(now)
        before, after = self._timeline.around(stamp, now)
        if before is None or after is None:
            raise self._unknown(stamp, now)
        first, second, span = self._sample(before.row), self._sample(after.row), after.offset - before.offset
        if not links.can_interpolate(first, second, span / 1e9):
            raise links.gap_error(self._child)
        if not span or first.parent != second.parent:
            return first
        share = -before.offset / span
        translation = np.array([1 - share, share]) @ [first.translation, second.translation]
        turn = Slerp([0, 1], Rotation.from_quat([first.quaternion, second.quaternion]))(share)
        return Sample(first.parent, tuple(translation), tuple(turn.as_quat()))

    def _sample(self, row: int) -> Sample:
        values = tuple(self._values[7 * row:7 * row + 7])
        return Sample(self._parents[row], values[:3], values[3:])

    def _unknown(self, stamp: int, now: int) -> NoveltyError:
        if (self._timeline.pause_at(now) or 0) > links.LONGEST_GAP * 1e9:
            return links.gap_error(self._child)
        cause = ('their stamps come from clocks that differ' if self._timeline.is_on_another_clock(stamp, now)
                 else 'TF had stopped or had not yet begun')
        return NoveltyError(ErrorCode.NO_TRANSFORM,
                            f"The transform of {self._child!r} is not known at the image's stamp, because {cause}.")


class TransformLog:
    """A `Transforms` of space.rig. Add the messages, then set `now` to an image's arrival and look up its stamp.

    Arrivals are in nanoseconds, on a `RecorderClock`.
    """

    def __init__(self) -> None:
        self.now = 0
        self._links: dict[str, _Link] = {}  # by child frame

    def add(self, transform: Any, arrival: int, *, static: bool) -> None:
        """A geometry_msgs TransformStamped. A frame's static transforms take the place of its moving ones."""
        child, sample = links.child_of(transform), links.sample_of(transform)
        if not links.is_valid(child, sample):
            return
        if child not in self._links or (static and not self._links[child].static):
            self._links[child] = _Link(child, static=static)
        if static == self._links[child].static:
            self._links[child].add(sample, stamp_nanoseconds(transform), arrival)

    def parents(self) -> Mapping[str, str]:
        return {child: link.newest(self.now).parent for child, link in self._links.items()}

    def root(self, frame: str) -> str:
        return links.lineage(frame, self.parents())[-1]

    def pose(self, frame: str, reference: str, stamp: int | None) -> Pose:
        """Raises NO_TRANSFORM. With no stamp, by the newest sample of each link."""
        (own, own_error), (others, others_error) = self._poses_above(frame, stamp), self._poses_above(reference, stamp)
        shared = next((ancestor for ancestor in own if ancestor in others), None)
        if shared is not None:
            return np.linalg.inv(others[shared]) @ own[shared]
        if (error := own_error or others_error) and self.root(frame) == self.root(reference):
            raise error
        raise NoveltyError(ErrorCode.NO_TRANSFORM, f'No transforms connect {frame!r} and {reference!r}.')

    def latest(self, frame: str, reference: str) -> Pose | None:
        try:
            return self.pose(frame, reference, None)
        except NoveltyError:
            return None

    def is_static(self, frame: str, reference: str) -> bool:
        return all(child in self._links and self._links[child].static
                   for child in links.links_between(frame, reference, self.parents()))

    def _poses_above(self, frame: str, stamp: int | None) -> tuple[dict[str, Pose], NoveltyError | None]:
        """The frame's pose in itself and in each ancestor, as far up as it is known, and why it goes no further."""
        poses = {frame: np.eye(4)}
        while link := self._links.get(frame):
            try:
                sample = link.newest(self.now) if stamp is None else link.at(stamp, self.now)
            except NoveltyError as error:
                return poses, error
            if sample.parent in poses:  # a loop
                break
            poses[sample.parent] = pose_of(sample.translation, sample.quaternion) @ poses[frame]
            frame = sample.parent
        return poses, None
