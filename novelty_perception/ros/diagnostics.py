"""The node's health on /diagnostics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from novelty_perception.ros.conversions import ros_text

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


@dataclass(frozen=True)
class Health:
    level: bytes
    message: str
    values: Mapping[str, str] = field(default_factory=dict)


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

    # On the steady clock, so that a paused simulation is reported too.
    node.create_timer(1.0, publish, clock=Clock(clock_type=ClockType.STEADY_TIME))
