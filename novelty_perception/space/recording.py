"""A bag's colour, depth, calibration and TF as observations, with no ROS."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.bag_files import CALIBRATION, IMAGES, TRANSFORMS
from novelty_perception.media.inputs import open_bag
from novelty_perception.media.ros_headers import frame_id_of, stamp_nanoseconds
from novelty_perception.media.ros_images import decode_image_message
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings
from novelty_perception.space.observation import Observation
from novelty_perception.space.rig import FURTHEST, Rig, Sensor, info_topic_of
from novelty_perception.space.transform_log import TransformLog


@dataclass(frozen=True)
class KeyframeConfig:
    interval: tuple[float, float] = (0.3, 3.0)  # seconds between two, while the camera moves and while it stands
    moved: float = 0.08  # metres, or radians


CONFIG = KeyframeConfig()


class Recording:
    """Reads the bag once for its poses and stamps, and so chooses the frames to decode. `notes` are for the user."""

    def __init__(self, path: Path, settings: Settings, progress: Progress, *, topic: str | None = None,
                 depth_topic: str | None = None) -> None:
        self._bag, self._path = open_bag(path, topic), path
        self._topics = self._bag.topic, self._bag.depth_topic(depth_topic)
        self.notes = list(self._bag.warnings)
        log, infos, headers = TransformLog(), {}, {topic: [] for topic in self._topics}  # type: ignore[var-annotated]
        for topic, message in self._bag.decoded((*IMAGES, CALIBRATION, TRANSFORMS), self._topics):
            if topic in headers:
                headers[topic].append(message and SimpleNamespace(header=message.header))
                progress.step('reading the bag', min(len(headers[self._bag.topic]), self._bag.length), self._bag.length)
            elif hasattr(message, 'transforms'):
                log.add(message, static=topic.endswith('static'))
            elif message:
                # ROS 1 writes K, D and P.
                infos[topic] = SimpleNamespace(**{key.lower(): value for key, value in vars(message).items()})
        frames, depths = ([(number, one) for number, one in enumerate(own) if one] for own in headers.values())
        self.settings = self._with_its_map_frame(settings, log, frame_id_of(frames[0][1]))
        self._rig = Rig(log, lambda: self.settings)
        self._sensors = self._calibrated(infos, frame_id_of(frames[0][1]))
        self._pairs = self._keyframes(frames, depths)
        self.seconds = float(np.ptp([stamp_nanoseconds(one) for _, one in frames])) / 1e9

    def __len__(self) -> int:
        return len(self._pairs)

    def __iter__(self) -> Iterator[Observation]:
        """Placed ones only. Raises the reason if there is none."""
        held: tuple[dict[int, Any], dict[int, Any]] = {}, {}
        counts, left, problems = [0, 0], self._pairs[::-1], []
        wanted = [{pair[side] for pair in left} for side in (0, 1)]
        for topic, message in self._bag.decoded(IMAGES, self._topics):
            side = self._topics.index(topic)
            if counts[side] in wanted[side]:
                held[side][counts[side]] = message
            counts[side] += 1
            while left and left[-1][0] in held[0] and left[-1][1] in held[1]:
                frame, depth = left.pop()
                try:
                    yield self._observation(held[0].pop(frame), held[1][depth])
                except NoveltyError as error:
                    problems.append(error)
                if not left or left[-1][1] != depth:
                    del held[1][depth]
        if len(problems) == len(self._pairs):
            raise problems[0]
        self.notes += [f'{len(problems)} frames were skipped. {problems[0]}'] if problems else []

    def _observation(self, frame: Any, depth: Any) -> Observation:
        seen = Observation(decode_image_message(frame), stamp_nanoseconds(frame))
        return list(self._rig.placing(seen, frame, self._sensors[0], lambda: depth, self._sensors[1]))[-1]

    def _with_its_map_frame(self, settings: Settings, log: TransformLog, camera: str) -> Settings:
        """A recording made without localisation still has odometry."""
        lineage, wanted = log.lineage(camera), settings.map_frame.lstrip('/')
        if log.lineage(wanted)[-1] == lineage[-1]:
            return settings
        if wanted == Settings.map_frame and not log.is_static(camera, lineage[-1]):
            self.notes.append(f'The bag has no frame {wanted!r}, so places are in {lineage[-1]!r}.')
            return settings.updated({'map_frame': lineage[-1]})
        raise NoveltyError(
            ErrorCode.NO_TRANSFORM,
            f"No transform in {self._path} leads from the camera's frame {camera!r} to {wanted!r}; "
            f'record /tf and /tf_static, or if the camera stood still, add --set map_frame={lineage[-1]}.')

    def _calibrated(self, infos: dict[str, Any], camera: str) -> tuple[Sensor, Sensor]:
        colour, depth = map(info_topic_of, self._topics)
        if colour not in infos:
            colour = next((key for key in infos if frame_id_of(infos[key]) == camera), colour)
        if colour not in infos:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The bag {self._path} has no calibration; record {colour}.')
        return Sensor(self._topics[0], colour, infos[colour]), Sensor(self._topics[1], depth, infos.get(depth))

    def _keyframes(self, frames: list[tuple[int, Any]], depths: list[tuple[int, Any]]) -> list[tuple[int, int]]:
        """The number of each frame to use, and that of its depth image."""
        depths = sorted(depths, key=lambda one: stamp_nanoseconds(one[1]))
        stamps, pairs = np.array([stamp_nanoseconds(one) for _, one in depths]), []
        last_stamp, last_pose, problem = -np.inf, np.zeros((4, 4)), NoveltyError(
            ErrorCode.INVALID_IMAGE, f'No image of {self._topics[1]} is stamped within {FURTHEST} s of a frame.')
        for number, frame in frames:
            stamp = stamp_nanoseconds(frame)
            after = int(np.searchsorted(stamps, stamp))
            nearest = min(range(max(0, after - 1), min(len(stamps), after + 1)),
                          key=lambda row: abs(stamps[row] - stamp))
            if stamp - last_stamp < CONFIG.interval[0] * 1e9 or abs(stamps[nearest] - stamp) > FURTHEST * 1e9:
                continue
            try:
                pose = self._rig.pose(frame_id_of(frame), frame)
            except NoveltyError as error:
                problem = error
                continue
            if np.abs(pose - last_pose).max() > CONFIG.moved or stamp - last_stamp >= CONFIG.interval[1] * 1e9:
                last_stamp, last_pose = stamp, pose
                pairs.append((number, depths[nearest][0]))
        if not pairs:
            raise problem
        return pairs
