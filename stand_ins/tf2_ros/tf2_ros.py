"""Stands in for the part of tf2_ros that the node uses, with its rules: it interpolates and never extrapolates."""

from bisect import bisect_left
from threading import Lock

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage

_CACHE_NS = 10 * 10**9
_MOST_LINKS = 1000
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
        with self._lock:
            self._static[transform.child_frame_id.lstrip('/')] = transform

    def set_transform(self, transform: TransformStamped, authority: str) -> None:
        with self._lock:
            history = self._moving.setdefault(transform.child_frame_id.lstrip('/'), [])
            history.insert(bisect_left(history, _stamp(transform), key=_stamp), transform)
            del history[:bisect_left(history, _stamp(history[-1]) - _CACHE_NS, key=_stamp)]

    def all_frames_as_string(self) -> str:
        with self._lock:
            links = {frame: history[-1] for frame, history in self._moving.items()} | self._static
        return ''.join(f'Frame {frame} exists with parent {link.header.frame_id.lstrip("/")}.\n'
                       for frame, link in links.items())

    def lookup_transform(self, target_frame: str, source_frame: str, time: Time) -> TransformStamped:
        """A time of zero means the latest that all links share."""
        with self._lock:
            up, down = self._ancestors(source_frame), self._ancestors(target_frame)
            if up[-1] != down[-1]:
                raise TransformException(f'No transforms connect "{target_frame}" and "{source_frame}".')
            up, down = [frame for frame in up if frame not in down], [frame for frame in down if frame not in up]
            stamp = time.nanoseconds or min(
                (_stamp(self._moving[frame][-1]) for frame in up + down if frame not in self._static), default=0)
            matrix = np.linalg.inv(self._chain(down, stamp)) @ self._chain(up, stamp)
        found = TransformStamped(child_frame_id=source_frame)
        found.header.frame_id, found.header.stamp = target_frame, Time(nanoseconds=stamp).to_msg()
        shift, turn = found.transform.translation, found.transform.rotation
        shift.x, shift.y, shift.z = matrix[:3, 3].tolist()
        turn.x, turn.y, turn.z, turn.w = Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()
        return found

    def _ancestors(self, frame: str) -> list[str]:
        if not frame or frame.startswith('/'):
            raise TransformException(f'The frame id "{frame}" is empty or starts with a slash.')
        frames = [frame]
        while (frame in self._static or frame in self._moving) and len(frames) < _MOST_LINKS:
            frame = (self._static.get(frame) or self._moving[frame][-1]).header.frame_id.lstrip('/')
            frames.append(frame)
        return frames

    def _chain(self, frames: list[str], stamp: int) -> np.ndarray:
        matrix = np.eye(4)
        for frame in frames:
            link, (shift, turn) = np.eye(4), self._link(frame, stamp)
            link[:3, :3], link[:3, 3] = Rotation.from_quat(turn).as_matrix(), shift
            matrix = link @ matrix
        return matrix

    def _link(self, frame: str, stamp: int) -> tuple[np.ndarray, np.ndarray]:
        if frame in self._static:
            return _parts(self._static[frame])
        history = self._moving[frame]
        if not _stamp(history[0]) <= stamp <= _stamp(history[-1]):
            raise TransformException(
                f'The transform of "{frame}" at {stamp / 1e9:.3f} would need extrapolation: it is known from '
                f'{_stamp(history[0]) / 1e9:.3f} to {_stamp(history[-1]) / 1e9:.3f}.')
        index = bisect_left(history, stamp, key=_stamp)
        if _stamp(history[index]) == stamp:
            return _parts(history[index])
        before, after = history[index - 1:index + 1]
        share = (stamp - _stamp(before)) / (_stamp(after) - _stamp(before))
        (shift, turn), (next_shift, next_turn) = _parts(before), _parts(after)
        next_turn *= np.copysign(1, turn @ next_turn)
        return shift + share * (next_shift - shift), turn + share * (next_turn - turn)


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


def _parts(transform: TransformStamped) -> tuple[np.ndarray, np.ndarray]:
    shift, turn = transform.transform.translation, transform.transform.rotation
    return np.array([shift.x, shift.y, shift.z]), np.array([turn.x, turn.y, turn.z, turn.w])
