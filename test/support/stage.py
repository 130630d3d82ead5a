"""A small 3D scene: real photos on cards before a wall, as an RGB-D camera would see them. The camera faces +x."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from novelty_perception.space.observation import Observation
from novelty_perception.space.optics import Optics

OPTICS = Optics(480, 360, 420.0, 420.0, 239.5, 179.5)
WALL_X, CAMERA_HEIGHT = 3.5, 1.0
_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


@dataclass(frozen=True)
class Card:
    photo: np.ndarray
    centre: tuple[float, float, float]
    width: float = 0.5


def base_pose(x=0.0, y=0.0, yaw=0.0):
    pose = np.eye(4)
    pose[:3, :3], pose[:2, 3] = Rotation.from_euler('z', yaw).as_matrix(), (x, y)
    return pose


def camera_on(base, left=0.0):
    mount = np.eye(4)
    mount[:3, :3], mount[:3, 3] = _OPTICAL, (0, left, CAMERA_HEIGHT)
    return base @ mount


def render(cards, camera, optics=OPTICS):
    """BGR and metres."""
    v, u = np.mgrid[:optics.height, :optics.width]
    rays = np.dstack([(u - optics.cx) / optics.fx, (v - optics.cy) / optics.fy, np.ones_like(u)]) @ camera[:3, :3].T
    depth = (WALL_X - camera[0, 3]) / rays[..., 0]
    image = np.full((*u.shape, 3), (196, 200, 204), np.uint8)
    for card in sorted(cards, key=lambda card: -card.centre[0]):
        reach = (card.centre[0] - camera[0, 3]) / rays[..., 0]
        _, left, up = np.moveaxis(camera[:3, 3] + reach[..., None] * rays - card.centre, 2, 0)
        photo = cv2.resize(card.photo, None, fx=200 / card.photo.shape[1], fy=200 / card.photo.shape[1],
                           interpolation=cv2.INTER_AREA)
        column, row = 100 - left / card.width * 200, len(photo) / 2 - up / card.width * 200
        hit = (column >= 0) & (column < 199) & (row >= 0) & (row < len(photo) - 1)
        image[hit] = cv2.remap(photo, column.astype(np.float32), row.astype(np.float32), cv2.INTER_LINEAR)[hit]
        depth[hit] = reach[hit]
    return image, depth.astype(np.float32)


def observation(cards, x=0.0, y=0.0, yaw=0.0, stamp=0):
    base = base_pose(x, y, yaw)
    image, depth = render(cards, camera_on(base))
    return Observation(image, stamp, OPTICS, depth, camera_on(base), base)


def tour(memory, cards, **changes):
    """Show the memory these cards from three places. Returns the frames."""
    frames = [replace(observation(cards, *pose, stamp=number), **changes)
              for number, pose in enumerate([(-0.2, 0.25, -0.15), (0, 0, 0), (0.1, -0.2, 0.12)], 1)]
    for frame in frames:
        memory.observe(frame)
    return frames
