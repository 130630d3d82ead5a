"""What a map holds besides its things: where the robot has been, and the room from above."""

import time
from collections import deque
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from novelty_perception.space.approach import approach_pose
from novelty_perception.space.height_map import TILE, HeightMap
from novelty_perception.space.observation import FIRST_DATE, Extent, Observation
from novelty_perception.space.poses import Pose

CameraPoses = NDArray[np.float64]  # (n, 3, 2): the last two columns of each pose, which are its axis and its position

_ROUTE, _KEYFRAMES, _HEIGHTS = 'route', 'keyframes', 'heights'  # the stored layers; the last with a tile's x and y
_STRIDE = 0.15  # metres between two places on the route
_LONGEST_ROUTE = 20_000  # places, and keyframes
_LOW_IN_THE_FRAME = np.array([[0.5, 0.8]])


class Survey:
    def __init__(self, layers: Mapping[str, bytes]) -> None:
        """`layers` are what `take_changed` gave in earlier runs."""
        self.heights, self._has_moved = HeightMap(), False
        self._route = deque(np.frombuffer(layers.get(_ROUTE, b''), '<f8').reshape(-1, 3), _LONGEST_ROUTE)
        self.camera_poses: CameraPoses = np.frombuffer(layers.get(_KEYFRAMES, b''), '<f8').reshape(-1, 3, 2)
        self._latest: tuple[int, float] | None = None  # the last frame's stamp, and when that came
        self._eye: tuple[float, float] | None = None  # the camera's height, and the slope of a ray low in its frame
        for (kind, *key), data in zip(map(str.split, layers), layers.values(), strict=True):
            if kind == _HEIGHTS:
                tile = np.frombuffer(data, '<f2').reshape(TILE, TILE)
                self.heights.tiles[int(key[0]), int(key[1])] = tile.astype(np.float32)

    @property
    def route(self) -> NDArray[np.float64]:
        """(n, 3), oldest first: of the robot's base, or else of the camera."""
        return np.array(self._route).reshape(-1, 3)

    @property
    def floor(self) -> float:
        """The height of the lowest wide surface that has been seen."""
        return float(np.nanquantile(list(self.heights.tiles.values()), 0.05)) if self.heights.tiles else 0.0

    def has_keyframe_at(self, camera_pose: Pose | None) -> bool:
        return camera_pose is not None and bool((self.camera_poses == camera_pose[:3, 2:]).all(axis=(1, 2)).any())

    def add(self, seen: Observation, *, is_keyframe: bool) -> None:
        self._latest = seen.stamp, time.monotonic()
        if not (seen.is_placed and is_keyframe):
            return
        assert seen.optics and seen.camera_pose is not None
        self.heights.add(seen)
        pose = seen.camera_pose[None, :3, 2:]
        if not np.array_equal(self.camera_poses[-1:], pose):
            self.camera_poses, self._has_moved = np.concatenate([self.camera_poses[1 - _LONGEST_ROUTE:], pose]), True
        ray = seen.camera_pose[:3, :3] @ seen.optics.rays(_LOW_IN_THE_FRAME)[0]
        self._eye = seen.camera_pose[2, 3], -ray[2] / max(np.hypot(*ray[:2]), 1e-6)
        place = (seen.camera_pose if seen.base_pose is None else seen.base_pose)[:3, 3]
        if not self._route or np.linalg.norm(place - self._route[-1]) >= _STRIDE:
            self._route.append(place.copy())
            self._has_moved = True

    def take_changed(self) -> dict[str, bytes]:
        layers = {f'{_HEIGHTS} {x} {y}': self.heights.tiles[x, y].astype('<f2').tobytes()
                  for x, y in self.heights.changed}
        if self._has_moved:
            layers[_ROUTE] = self.route.astype('<f8').tobytes()
            layers[_KEYFRAMES] = self.camera_poses.astype('<f8').tobytes()
        self.heights.changed, self._has_moved = set(), False
        return layers

    def age(self, stamp: int, wall_time: float) -> float:
        """Seconds since a sighting: on the camera's clock while that runs on, and otherwise on the wall clock.

        A bag may be mapped long after it was recorded, so a stamp that is a date counts too.
        """
        if self._latest and 0 < stamp <= self._latest[0]:
            return (self._latest[0] - stamp) / 1e9 + time.monotonic() - self._latest[1]
        return time.time() - min(wall_time, stamp / 1e9 if stamp / 1e9 >= FIRST_DATE else np.inf)

    def approach(self, thing: Extent, stand: Pose, distance: float, radius: float, *, to_look: bool) -> Pose | None:
        """As `approach_pose`. A pose `to_look` is far enough for a low thing not to fall below the frame."""
        if to_look and self._eye and self._eye[1] > 0:
            distance = float(np.clip((self._eye[0] - thing.centre[2]) / self._eye[1], distance, 3 * distance))
        return approach_pose(self.heights, self.route[:, :2], thing, stand, distance, radius)
