"""The links of a TF tree, and when one may be interpolated. The node and the bag reader share these rules."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.ros_headers import frame_id_of
from novelty_perception.space.timeline import HISTORY

LONGEST_GAP = 1.0  # seconds; across this, a handheld camera's points at 1.5 m are interpolated about 0.1 m off
_UNMOVED = 0.05  # metres, or radians


class Sample(NamedTuple):
    """A child frame's pose at one moment."""

    parent: str
    translation: tuple[float, ...]  # x, y, z in metres
    quaternion: tuple[float, ...]  # x, y, z, w


def child_of(transform: Any) -> str:
    """Of a geometry_msgs TransformStamped, without the leading slash of ROS 1."""
    return str(transform.child_frame_id.lstrip('/'))


def sample_of(transform: Any) -> Sample:
    shift, turn = transform.transform.translation, transform.transform.rotation
    return Sample(frame_id_of(transform), (shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w))


def is_valid(child: str, sample: Sample) -> bool:
    """By the rules of tf2, which ignores any other."""
    is_normalised = abs(sum(value * value for value in sample.quaternion) - 1) < 0.01
    return bool(child and sample.parent not in ('', child) and is_normalised and np.isfinite(sample.translation).all())


def can_interpolate(before: Sample, after: Sample, seconds: float) -> bool:
    """Across a long gap, only if the link has hardly moved, as with a localiser that publishes seldom."""
    if seconds <= LONGEST_GAP:
        return True
    if seconds > HISTORY or before.parent != after.parent:
        return False
    turn = Rotation.from_quat(before.quaternion).inv() * Rotation.from_quat(after.quaternion)
    return bool(max(turn.magnitude(), np.linalg.norm(np.subtract(before.translation, after.translation))) <= _UNMOVED)


def gap_error(child: str) -> NoveltyError:
    return NoveltyError(ErrorCode.NO_TRANSFORM, f"The transform of {child!r} is not known at the image's stamp, "
                        f'because TF has no message of it for over {LONGEST_GAP:g} s.')


def lineage(frame: str, parents: Mapping[str, str]) -> list[str]:
    """The frame, its parent, and so on to the root."""
    frames = [frame]
    while (parent := parents.get(frames[-1])) and parent not in frames:
        frames.append(parent)
    return frames


def links_between(first: str, second: str, parents: Mapping[str, str]) -> set[str]:
    """Their child frames. If nothing connects the two, their roots are among them."""
    return {*lineage(first, parents)} ^ {*lineage(second, parents)}


def with_ancestors(frames: Iterable[str], links: Iterable[tuple[str, str]]) -> set[str]:
    """`links` are pairs of parent and child, and may give a child several parents."""
    parents = defaultdict(set)
    for parent, child in links:
        parents[child].add(parent)
    found, waiting = set(), set(frames)
    while waiting:
        found |= waiting
        waiting = {parent for frame in waiting for parent in parents[frame]} - found
    return found
