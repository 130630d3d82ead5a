"""A bag's colour, depth, calibration and TF as observations, with no ROS."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.bag_files import IMAGES
from novelty_perception.media.inputs import open_bag
from novelty_perception.media.pixels import invalid_image
from novelty_perception.media.ros_headers import frame_id_of, stamp_nanoseconds
from novelty_perception.media.ros_images import decode_image_message
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings
from novelty_perception.space.bag_index import BagIndex, IndexedFrame
from novelty_perception.space.observation import Observation
from novelty_perception.space.poses import STILL
from novelty_perception.space.rig import FURTHEST, Rig, Sensor, info_topic_of
from novelty_perception.space.skipped_frames import SkippedFrames
from novelty_perception.space.timeline import JUMP_BACK

# Seconds between two decoded frames. The memory picks its keyframes among these.
_WHILE_MOVING, _WHILE_STANDING = 0.3, 3.0
_UNREAD = 'They are in a part of the bag that cannot be read.'


class _Pair(NamedTuple):
    """The numbers of a frame and of its depth image, each among its topic's messages."""

    frame: int
    depth: int


class Recording:
    """Chooses the frames to decode by their poses and stamps. Iterate over it once.

    Then each of the `total` frames has been yielded, is `redundant` beside one that was chosen, or is in `skipped`.
    """

    def __init__(self, path: Path, settings: Settings, progress: Progress, *, topic: str | None = None,
                 depth_topic: str | None = None, tf_topics: Sequence[str] = ()) -> None:
        self._bag, self._path = open_bag(path, topic), path
        self.topic, self._depth_topic = self._bag.topic, self._bag.depth_topic(depth_topic)
        self._index = BagIndex(self._bag, self._depth_topic, tf_topics, settings, progress)
        frames = self._index.frames
        whole = [frame for frame in frames if frame.header]
        if not whole:
            raise invalid_image(f'Every message of {self.topic} in {path} is damaged.')
        self.fingerprint = self._index.fingerprint()
        self.seconds = self._seconds_into(frames[-1])
        self.total, self.redundant, self.skipped = max(len(frames), self._bag.length), 0, SkippedFrames()
        self._errors: dict[str, ErrorCode] = {}  # by reason
        self._notes = [*self._tf_notes(), *_clock_notes(whole)]
        self.settings = self._with_its_map_frame(settings, frame_id_of(whole[0]))
        self._rig = Rig(self._index.transforms, lambda: self.settings)
        self._sensors = self._calibrated(frame_id_of(whole[0]))
        if unread := self.total - len(frames):
            self._skip(invalid_image(_UNREAD), None, unread)
        self._pairs = self._frames_to_decode()
        if not self._pairs:
            raise self._nothing_usable()

    def __len__(self) -> int:
        return len(self._pairs)

    def __iter__(self) -> Iterator[Observation]:
        """Placed ones only. Raises the reason if there is none."""
        used = 0
        for number, message, depth in self._paired_messages():
            frame = self._index.frames[number]
            try:
                seen = self._observation(frame, message, depth)
            except NoveltyError as error:
                self._skip(error, frame)
            else:
                used += 1
                yield seen
        if not used:
            raise self._nothing_usable()

    def notes(self) -> list[str]:
        """Sentences for the user."""
        return [*self._bag.warnings, *self._notes, *self.skipped.notes(self.total)]

    def _paired_messages(self) -> Iterator[tuple[int, Any, Any]]:
        """Each keyframe's number, its message and its depth; None for a message that can no longer be read."""
        left, counts = deque(self._pairs), Counter[str]()
        wanted_frames, depth_uses = {pair.frame for pair in left}, Counter(pair.depth for pair in left)
        frames, depths = {}, {}
        for message, fields in self._bag.decoded(IMAGES, (self.topic, self._depth_topic)):
            number = counts[message.topic]
            counts[message.topic] += 1
            if message.topic == self.topic and number in wanted_frames:
                frames[number] = fields
            elif message.topic == self._depth_topic and number in depth_uses:
                depths[number] = fields
            while left and left[0].frame in frames and left[0].depth in depths:
                pair = left.popleft()
                yield pair.frame, frames.pop(pair.frame), depths[pair.depth]
                depth_uses[pair.depth] -= 1
                if not depth_uses[pair.depth]:
                    del depths[pair.depth]
        for pair in left:
            yield pair.frame, frames.get(pair.frame), depths.get(pair.depth)

    def _observation(self, frame: IndexedFrame, message: Any, depth: Any) -> Observation:
        if message is None or depth is None:
            raise invalid_image(_UNREAD)
        self._index.transforms.now = frame.arrival
        seen = Observation(decode_image_message(message), _time_of(frame))
        return list(self._rig.placing(seen, message, self._sensors[0], lambda: depth, self._sensors[1]))[-1]

    def _tf_notes(self) -> list[str]:
        used, unused = self._index.tf_topics, self._index.unused_tf_topics
        # /tf_static beside /tf needs no word, whether it was used or not.
        if not used or {topic.lstrip('/') for topic in used + unused} <= {'tf', 'tf_static'}:
            return []
        left_out = f', and not from {", ".join(unused)}' if unused else ''
        return [f'Poses are taken from {", ".join(used)}{left_out}; --tf-topic chooses others.']

    def _with_its_map_frame(self, settings: Settings, camera: str) -> Settings:
        """A recording made without localisation still has odometry."""
        log, wanted = self._index.transforms, settings.map_frame.lstrip('/')
        log.now = self._index.frames[-1].arrival
        root = log.root(camera)
        if log.root(wanted) == root:
            return settings
        if wanted == Settings.map_frame and not log.is_static(camera, root):
            self._notes.append(f'The bag has no frame {wanted!r}, so places are in {root!r}.')
            return settings.updated({'map_frame': root})
        raise NoveltyError(ErrorCode.NO_TRANSFORM, ' '.join([
            f"No transform in {self._path} leads from the camera's frame {camera!r} to {wanted!r}; "
            f'record /tf and /tf_static, or if the camera stood still, add --set map_frame={root}.',
            *self._tf_notes()]))

    def _calibrated(self, camera: str) -> tuple[Sensor, Sensor]:
        infos, colour, depth = self._index.infos, info_topic_of(self.topic), info_topic_of(self._depth_topic)
        if colour not in infos:
            colour = next((key for key in infos if frame_id_of(infos[key]) == camera), colour)
        if colour not in infos:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The bag {self._path} has no calibration; record {colour}.')
        return Sensor(self.topic, colour, infos[colour]), Sensor(self._depth_topic, depth, infos.get(depth))

    def _frames_to_decode(self) -> list[_Pair]:
        pairs, previous_stamp = [], 0
        last_time, last_pose = -np.inf, np.zeros((4, 4))
        for number, frame in enumerate(self._index.frames):
            try:
                if not frame.header:
                    raise invalid_image(f'The message of {self.topic} is damaged.')
                if previous_stamp and stamp_nanoseconds(frame) == previous_stamp:
                    raise invalid_image(f'The stamps of {self.topic} stand still.')
                previous_stamp = stamp_nanoseconds(frame)
                if _time_of(frame) < last_time - JUMP_BACK * 1e9:
                    last_time = -np.inf
                elapsed = (_time_of(frame) - last_time) / 1e9
                if elapsed < _WHILE_MOVING:
                    self.redundant += 1
                    continue
                depth = self._depth_number(frame)
                self._index.transforms.now = frame.arrival
                pose = self._rig.pose(frame_id_of(frame), frame)
            except NoveltyError as error:
                self._skip(error, frame)
                continue
            if np.abs(pose - last_pose).max() > STILL or elapsed >= _WHILE_STANDING:
                last_time, last_pose = _time_of(frame), pose
                pairs.append(_Pair(number, depth))
            else:
                self.redundant += 1
        return pairs

    def _depth_number(self, frame: IndexedFrame) -> int:
        depths, moment = self._index.depths, (stamp_nanoseconds(frame), frame.arrival)
        nearest = min(filter(None, depths.around(*moment)), key=lambda one: abs(one.offset), default=None)
        if nearest and abs(nearest.offset) <= FURTHEST * 1e9:
            return self._index.depth_numbers[nearest.row]
        cause = ', because their clocks differ' if nearest and depths.is_on_another_clock(*moment) else ''
        raise invalid_image(f'No image of {self._depth_topic} is stamped within {FURTHEST} s of the frame{cause}.')

    def _skip(self, error: NoveltyError, frame: IndexedFrame | None, count: int = 1) -> None:
        self._errors[str(error)] = error.code
        self.skipped.add(str(error), self._seconds_into(frame) if frame else None, count)

    def _seconds_into(self, frame: IndexedFrame) -> float:
        return (frame.arrival - self._index.frames[0].arrival) / 1e9

    def _nothing_usable(self) -> NoveltyError:
        commonest = next(iter(self.skipped.counts()))
        sentences = [f'No frame of {self._path} can be used.', *self.notes()]
        return NoveltyError(self._errors[commonest], ' '.join(sentences))


def _time_of(frame: IndexedFrame) -> int:
    return stamp_nanoseconds(frame) or frame.arrival


def _clock_notes(frames: Sequence[IndexedFrame]) -> list[str]:
    stamps = [stamp for stamp in map(stamp_nanoseconds, frames) if stamp]
    notes = []
    if len(stamps) < len(frames):
        notes.append(f'The stamp is zero in {len(frames) - len(stamps)} of {len(frames)} frames. Their depth and poses '
                     'are matched by the time of recording, which is less exact.')
    if any(later < earlier - JUMP_BACK * 1e9 for earlier, later in pairwise(stamps)):
        notes.append("The camera's clock jumps back. Each frame is matched with the depth and poses that were recorded "
                     'around it.')
    return notes
