"""What a real robot adds to Gazebo's perfect senses: noisy depth, and localisation that drifts and jumps."""

import math

import numpy as np

_DEPTH_NOISE = 0.003  # metres at 1 m; it grows with the square of the distance, as a stereo camera's does
_HOLES = 2.05  # standard deviations, past which a reading is lost: 2% of them, besides those at edges
_EDGE = 0.05  # metres between neighbours
_GRAIN = 4  # pixels over which the noise is alike
_DRIFT = (0.025, 0.025, math.radians(0.5))  # x, y and yaw: the spread after one metre or one radian of travel
_CORRECTION = 25.0  # seconds between two jumps back to the truth, on average


class Faults:
    def __init__(self, seed: int) -> None:
        self._depth_random, self._random = np.random.default_rng(seed).spawn(2)
        self._error, self._last = np.zeros(3), None

    def depth(self, metres: np.ndarray) -> np.ndarray:
        coarse = self._depth_random.standard_normal((2, *np.floor_divide(metres.shape, _GRAIN)), np.float32)
        noise, luck = coarse.repeat(_GRAIN, axis=1).repeat(_GRAIN, axis=2)
        with np.errstate(invalid='ignore'):
            is_edge = np.abs(np.diff(metres, axis=1, prepend=metres[:, :1])) > _EDGE
            is_lost = is_edge | (luck > _HOLES)
            return np.where(is_lost, np.nan, metres + _DEPTH_NOISE * metres**2 * noise).astype(np.float32)

    def map_to_odom(self, x: float, y: float, yaw: float, seconds: float) -> tuple[float, float, float]:
        """x, y and yaw of the odometry's frame on the map, given the robot's true pose."""
        if self._last:
            travel = math.dist((x, y), self._last[:2]) + abs(math.remainder(yaw - self._last[2], math.tau))
            self._error += self._random.normal(0, _DRIFT) * math.sqrt(travel)
            self._error *= self._random.random() > (seconds - self._last[3]) / _CORRECTION
        self._last = x, y, yaw, seconds
        # The error in yaw turns the map about the robot.
        shift = complex(*self._error[:2]) + complex(x, y) * (1 - np.exp(1j * self._error[2]))
        return shift.real, shift.imag, float(self._error[2])
