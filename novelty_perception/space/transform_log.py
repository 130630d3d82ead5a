"""A recording's transforms, looked up as tf2 does it: interpolated, and never extrapolated."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.space.poses import Pose, pose_of


class TransformLog:
    """A `Transforms` of space.rig. Add all messages before the first lookup."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._static: set[str] = set()
        self._links: dict[str, dict[int, tuple[float, ...]]] = defaultdict(dict)  # by child and stamp
        self._stamps: dict[str, np.ndarray] = {}

    def add(self, message: Any, *, static: bool) -> None:
        """A tf2_msgs TFMessage."""
        for link in message.transforms:
            child, stamp = link.child_frame_id.lstrip('/'), link.header.stamp
            shift, turn = link.transform.translation, link.transform.rotation
            values = shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w
            if np.isfinite(values).all() and any(values[3:]):
                self._parents[child] = link.header.frame_id.lstrip('/')
                self._links[child][0 if static else stamp.sec * 10**9 + stamp.nanosec] = values
                self._static |= {child} if static else set()

    def parents(self) -> Mapping[str, str]:
        return self._parents

    def lineage(self, frame: str) -> list[str]:
        """The frame, its parent, and so on to the root."""
        frames = [frame]
        while (parent := self._parents.get(frames[-1])) and parent not in frames:
            frames.append(parent)
        return frames

    def pose(self, frame: str, reference: str, stamp: int | None) -> Pose:
        """Raises NO_TRANSFORM. With no stamp, the last that is known."""
        up, down = self.lineage(frame), self.lineage(reference)
        if up[-1] != down[-1]:
            raise NoveltyError(ErrorCode.NO_TRANSFORM, f'No transforms connect {frame!r} and {reference!r}.')
        own, others = np.eye(4), np.eye(4)
        for child in (one for one in up if one not in down):
            own = self._link(child, stamp) @ own
        for child in (one for one in down if one not in up):
            others = self._link(child, stamp) @ others
        return np.linalg.inv(others) @ own

    def latest(self, frame: str, reference: str) -> Pose | None:
        return self.pose(frame, reference, None) if self.lineage(frame)[-1] == self.lineage(reference)[-1] else None

    def is_static(self, frame: str, reference: str) -> bool:
        return {*self.lineage(frame)} ^ {*self.lineage(reference)} <= self._static

    def _link(self, child: str, stamp: int | None) -> Pose:
        links = self._links[child]
        if child not in self._stamps:
            self._stamps[child] = np.sort(np.fromiter(links, np.int64))
        stamps = self._stamps[child]
        stamp = 0 if child in self._static else int(stamps[-1]) if stamp is None else stamp
        if stamp in links:
            return pose_of(links[stamp][:3], links[stamp][3:])
        if not stamps[0] < stamp < stamps[-1]:
            raise NoveltyError(ErrorCode.NO_TRANSFORM, f"The transform of {child!r} is not known at the image's stamp.")
        before, after = stamps[np.searchsorted(stamps, stamp) - 1:][:2].tolist()
        ends, share = np.array([links[before], links[after]]), (stamp - before) / (after - before)
        return pose_of([1 - share, share] @ ends[:, :3],
                       Slerp([0, 1], Rotation.from_quat(ends[:, 3:]))(share).as_quat())
