"""Stands in for the part of tf2_ros that the node uses, with its rules: it interpolates and never extrapolates."""

from bisect import bisect_left, bisect_right, insort
from threading import Lock

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from scipy.spatial.transform import Rotation, Slerp
from tf2_msgs.msg import TFMessage

_CACHE_NS = 10 * 10**9
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self) -> None:
        self._lock = Lock()
        self._static: dict[str, TransformStamped] = {}  # both by child frame
        self._moving: dict[str, list[TransformStamped]] = {}

    def clear(self) -> None:
        with self._lock:
            self._moving.clear()

    def set_transform_static(self, transform: TransformStamped, authority: str) -> None:
        if _is_valid(transform):
            with self._lock:
                self._static[_child(transform)] = transform

    def set_transform(self, transform: TransformStamped, authority: str) -> None:
        if _is_valid(transform):
            with self._lock:
                history = self._moving.setdefault(_child(transform), [])
                insort(history, transform, key=_stamp)
                del history[:bisect_left(history, _stamp(history[-1]) - _CACHE_NS, key=_stamp)]

    def all_frames_as_string(self) -> str:
        with self._lock:
            return ''.join(f'Frame {frame} exists with parent {_parent(link)}.\n'
                           for frame, link in self._newest().items())

    def lookup_transform(self, target_frame: str, source_frame: str, time: Time) -> TransformStamped:
        """A time of zero means the latest that all links share."""
        for frame in (target_frame, source_frame):
            if not frame or frame.startswith('/'):
                raise TransformException(f'The frame id "{frame}" is empty or starts with a slash.')
        with self._lock:
            stamp = time.nanoseconds or self._latest_shared_stamp(target_frame, source_frame)
            source_poses, source_error = self._poses_above(source_frame, stamp)
            target_poses, target_error = self._poses_above(target_frame, stamp)
        shared = next((frame for frame in source_poses if frame in target_poses), None)
        if shared is None:
            raise source_error or target_error or _unconnected(target_frame, source_frame)
        matrix = np.linalg.inv(target_poses[shared]) @ source_poses[shared]
        found = TransformStamped(child_frame_id=source_frame)
        found.header.frame_id, found.header.stamp = target_frame, Time(nanoseconds=stamp).to_msg()
        shift, turn = found.transform.translation, found.transform.rotation
        shift.x, shift.y, shift.z = matrix[:3, 3].tolist()
        turn.x, turn.y, turn.z, turn.w = Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()
        return found

    def _newest(self) -> dict[str, TransformStamped]:
        return {frame: history[-1] for frame, history in self._moving.items()} | self._static

    def _latest_shared_stamp(self, target_frame: str, source_frame: str) -> int:
        newest, up, down = self._newest(), [source_frame], [target_frame]
        for frames in (up, down):
            while frames[-1] in newest and _parent(newest[frames[-1]]) not in frames:
                frames.append(_parent(newest[frames[-1]]))
        if up[-1] != down[-1]:
            raise _unconnected(target_frame, source_frame)
        return min((_stamp(newest[frame]) for frame in {*up} ^ {*down} if frame not in self._static), default=0)

    def _poses_above(self, frame: str, stamp: int) -> tuple[dict[str, np.ndarray], TransformException | None]:
        """The frame's pose in itself and in each ancestor, as far up as it is known, and why it goes no further."""
        poses = {frame: np.eye(4)}
        while frame in self._static or frame in self._moving:
            try:
                parent, shift, turn = self._link(frame, stamp)
            except TransformException as error:
                return poses, error
            if parent in poses:
                break
            link = np.eye(4)
            link[:3, :3], link[:3, 3] = Rotation.from_quat(turn).as_matrix(), shift
            poses[parent], frame = link @ poses[frame], parent
        return poses, None

    def _link(self, frame: str, stamp: int) -> tuple[str, np.ndarray, np.ndarray]:
        if frame in self._static:
            return _parts(self._static[frame])
        history = self._moving[frame]
        stamp = stamp or _stamp(history[-1])
        if not _stamp(history[0]) <= stamp <= _stamp(history[-1]):
            raise TransformException(
                f'The transform of "{frame}" at {stamp / 1e9:.3f} would need extrapolation: it is known from '
                f'{_stamp(history[0]) / 1e9:.3f} to {_stamp(history[-1]) / 1e9:.3f}.')
        index = bisect_right(history, stamp, key=_stamp)
        before = history[index - 1]
        if _stamp(before) == stamp or _parent(before) != _parent(history[index]):
            return _parts(before)
        share = (stamp - _stamp(before)) / (_stamp(history[index]) - _stamp(before))
        (parent, shift, turn), (_, next_shift, next_turn) = _parts(before), _parts(history[index])
        slerp = Slerp([0, 1], Rotation.from_quat([turn, next_turn]))
        return parent, shift + share * (next_shift - shift), slerp(share).as_quat()


class TransformListener:
    def __init__(self, buffer: Buffer, node, *, qos: QoSProfile) -> None:
        def listen(topic: str, profile: QoSProfile, keep):
            return node.create_subscription(
                TFMessage, topic, lambda message: [keep(each, '') for each in message.transforms], profile)

        self._node = node
        self._subscriptions = [listen('/tf', qos, buffer.set_transform),
                               listen('/tf_static', _LATCHED, buffer.set_transform_static)]

    def unregister(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)


def _stamp(transform: TransformStamped) -> int:
    return transform.header.stamp.sec * 10**9 + transform.header.stamp.nanosec


def _child(transform: TransformStamped) -> str:
    return transform.child_frame_id.lstrip('/')


def _parent(transform: TransformStamped) -> str:
    return transform.header.frame_id.lstrip('/')


def _parts(transform: TransformStamped) -> tuple[str, np.ndarray, np.ndarray]:
    """Its parent, its translation and its quaternion."""
    shift, turn = transform.transform.translation, transform.transform.rotation
    return _parent(transform), np.array([shift.x, shift.y, shift.z]), np.array([turn.x, turn.y, turn.z, turn.w])


def _is_valid(transform: TransformStamped) -> bool:
    (parent, shift, turn), child = _parts(transform), _child(transform)
    return bool(child and parent not in ('', child) and np.isfinite(shift).all() and abs(turn @ turn - 1) < 0.01)


def _unconnected(target_frame: str, source_frame: str) -> TransformException:
    return TransformException(f'No transforms connect "{target_frame}" and "{source_frame}".')
