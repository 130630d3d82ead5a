"""What services and actions work with, and how their failures become replies."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.memory import Memory
from novelty_perception.ros.conversions import ros_text
from novelty_perception.ros.pipeline import Pipeline
from novelty_perception.ros.servers.work_queue import WorkQueue

# DDS drops requests past this depth before the node sees them, so they could not be answered BUSY. The default is 10.
REQUEST_QOS = QoSProfile(depth=1000)


@dataclass(frozen=True)
class Activation:
    """What exists while the node is active. `ended` is set when it is deactivated or stopped."""

    perception: Perception
    memory: Memory
    pipeline: Pipeline
    ended: Event = field(default_factory=Event)


async def reply(node: Node, activation: Callable[[], Activation], queue: WorkQueue, answer: Callable[[Activation], Any],
                on_failure: Any) -> Any:
    """Run `answer` on `queue` and return its reply. If it fails, return `on_failure` with an error code and message."""
    def answer_unless_ended(current: Activation) -> Any:
        if current.ended.is_set():
            raise NoveltyError(ErrorCode.CANCELLED, 'The node stopped before it came to the request.')
        return answer(current)

    response = on_failure
    try:
        current = activation()
        response = await queue.run(lambda: answer_unless_ended(current))
    except NoveltyError as error:
        response.error_code, response.message = int(error.code), str(error)
    except Exception as error:  # no request may stop the node
        node.get_logger().error(ros_text(traceback.format_exc()))
        response.error_code = int(ErrorCode.INTERNAL)
        response.message = f"An internal error occurred ({error!r}); the node's log has the details."
    response.message = ros_text(response.message)
    return response
