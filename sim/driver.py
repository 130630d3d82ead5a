"""Drives the simulated robot along straight lines, by its odometry."""

import math
import time
from collections.abc import Callable, Sequence

import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.node import Node

TOUR = ((1.8, -1.2), (1.8, 1.2), (-1.7, 1.2), (-1.7, -1.2))  # around the coffee table, and back to the start
SPEED, TURN_RATE = 0.35, 0.6  # m/s, rad/s
_PATIENCE = 90  # seconds on the wall clock without odometry


class Driver:
    """Each call spins `node` until it is done. `check` is called all the while, and may raise."""

    def __init__(self, node: Node, check: Callable[[], None]) -> None:
        self.x = self.y = self.yaw = self.seconds = math.nan
        self.path: list[tuple[float, float]] = []
        self._node, self._check = node, check
        self._wheels = node.create_publisher(Twist, '/cmd_vel', 1)
        node.create_subscription(Odometry, '/odom', self._on_odometry, 1)
        self._command(0, 0)

    def tour(self, corners: Sequence[tuple[float, float]] = TOUR) -> None:
        """Turn once around at each corner. The route does not depend on where the objects are."""
        for corner in corners:
            self.go_to(*corner)
            self.turn(-2 * math.pi)

    def go_to(self, x: float, y: float) -> None:
        if math.hypot(x - self.x, y - self.y) > 0.1:
            self.face(x, y)
        deadline = self.seconds + 10 + 2 * math.hypot(x - self.x, y - self.y) / SPEED
        while (distance := math.hypot(x - self.x, y - self.y)) > 0.08:
            if self.seconds > deadline:
                raise RuntimeError(f'Something blocks the way to ({x:.2f}, {y:.2f}).')
            self._command(min(SPEED, distance), 1.5 * self._bearing(x, y))
        self._command(0, 0)

    def face(self, x: float, y: float) -> None:
        self.turn(self._bearing(x, y))

    def turn(self, angle: float) -> None:
        while abs(angle) > 0.03:
            before = self.yaw
            self._command(0, math.copysign(min(TURN_RATE, 3 * abs(angle)), angle))
            angle -= math.remainder(self.yaw - before, math.tau)
        self._command(0, 0)

    def wait(self, seconds: float) -> None:
        """In simulated time."""
        end = self.seconds + seconds
        while self.seconds < end:
            self._command(0, 0)

    def _bearing(self, x: float, y: float) -> float:
        return math.remainder(math.atan2(y - self.y, x - self.x) - self.yaw, math.tau)

    def _command(self, forward: float, turning: float) -> None:
        """Returns with the next odometry."""
        twist, readings, deadline = Twist(), len(self.path), time.monotonic() + _PATIENCE
        twist.linear.x, twist.angular.z = float(forward), float(turning)
        self._wheels.publish(twist)
        while len(self.path) == readings:
            self._check()
            if time.monotonic() > deadline:
                raise RuntimeError(f'The simulation has sent no odometry for {_PATIENCE} s.')
            rclpy.spin_once(self._node, timeout_sec=0.1)

    def _on_odometry(self, odometry: Odometry) -> None:
        pose, stamp = odometry.pose.pose, odometry.header.stamp
        self.x, self.y = pose.position.x, pose.position.y
        self.yaw, self.seconds = 2 * math.atan2(pose.orientation.z, pose.orientation.w), stamp.sec + stamp.nanosec / 1e9
        self.path.append((self.x, self.y))
