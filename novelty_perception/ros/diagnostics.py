"""The node's health on /diagnostics."""

import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.ros.conversions import ros_text
from novelty_perception.ros.inputs.topics import SILENCE_SECONDS, steady_timer

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


@dataclass(frozen=True)
class Health:
    level: bytes
    message: str
    values: Mapping[str, str] = field(default_factory=dict)


class Failures:
    """Errors of work that goes on regardless. They are logged at most every 10 s."""

    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._last: tuple[NoveltyError | None, float] = (None, 0.0)  # and when
        self._logged_at = -float('inf')

    def report(self, what: str, error: Exception) -> None:
        """Call it while handling `error`."""
        now = time.monotonic()
        if isinstance(error, NoveltyError):
            failure, details = NoveltyError(error.code, f'{what}: {error}'), ''
        else:
            failure, details = NoveltyError(ErrorCode.INTERNAL, f'{what}: {error!r}'), f'\n{traceback.format_exc()}'
        self._last = failure, now
        if now - self._logged_at >= 10:
            self._logged_at = now
            self._logger.error(ros_text(f'{failure}{details}'))

    def recent(self) -> NoveltyError | None:
        failure, moment = self._last
        return failure if time.monotonic() - moment < SILENCE_SECONDS else None


def publish_diagnostics(node: Node, examine: Callable[[], Mapping[str, Health]]) -> None:
    """From now on, publish once a second what `examine` says of each part."""
    publisher = node.create_publisher(DiagnosticArray, '/diagnostics', 1)
    name = node.get_fully_qualified_name()

    def publish() -> None:
        message = DiagnosticArray(status=[
            DiagnosticStatus(
                level=health.level, name=f'{name}: {part}', message=ros_text(health.message), hardware_id=name,
                values=[KeyValue(key=key, value=ros_text(value)) for key, value in health.values.items()])
            for part, health in examine().items()])
        message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)

    steady_timer(node, 1.0, publish)
