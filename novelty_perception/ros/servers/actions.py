"""What the node's actions share: each goal runs on a thread of its own, with feedback and cancel."""

from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.ros.servers.activation import REQUEST_QOS, Activation, reply
from novelty_perception.ros.servers.learn_queue import QueuedJob
from novelty_perception.ros.servers.work_queue import WorkQueue

_POLL_SECONDS = 0.05


class Goal:
    """A running goal. Whatever has been put in `result` is sent even if the goal then fails."""

    def __init__(self, action_type: Any, handle: ServerGoalHandle, activation: Activation, result: Any) -> None:
        self.request, self.result, self.activation = handle.request, result, activation
        self._feedback_type, self._handle = action_type.Feedback, handle
        self._reported: dict[str, tuple[int, int]] = {}

    def report(self, stage: str, done: int, total: int) -> None:
        """Publish feedback, unless it repeats the last of this stage."""
        if self._reported.get(stage) != (done, total):
            self._reported[stage] = done, total
            self._handle.publish_feedback(self._feedback_type(stage=stage, done=done, total=total))

    def pause(self) -> None:
        """Sleep briefly. Raises CANCELLED if the caller has cancelled the goal or the node has stopped."""
        if self.activation.ended.wait(_POLL_SECONDS):
            raise NoveltyError(ErrorCode.CANCELLED, 'The node stopped before it had an answer.')
        if self._handle.is_cancel_requested:
            raise NoveltyError(ErrorCode.CANCELLED, 'The request was cancelled.')

    def follow(self, job: QueuedJob) -> None:
        """Publish the job's progress as feedback until it ends. Raises like `pause`."""
        while True:
            finished = job.outcome.done()
            for step in job.steps:
                self.report(*step)
            if finished:
                return
            self.pause()


def serve_action(node: Node, action_type: Any, name: str, limit: int, activation: Callable[[], Activation],
                 answer: Callable[[Goal], Any]) -> WorkQueue:
    """Serve `~/name` with `answer`, which returns the result. Returns the queue of at most `limit` running goals.

    Every goal is accepted, because a rejection cannot carry a reason.
    """
    queue = WorkQueue(node, name, limit, threads=limit)

    async def execute(handle: ServerGoalHandle) -> Any:
        partial = action_type.Result()
        result = await reply(node, activation, queue,
                             lambda current: answer(Goal(action_type, handle, current, partial)), partial)
        if not result.error_code:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return result

    ActionServer(node, action_type, f'~/{name}', execute, callback_group=ReentrantCallbackGroup(),
                 cancel_callback=lambda _: CancelResponse.ACCEPT, goal_service_qos_profile=REQUEST_QOS,
                 result_service_qos_profile=REQUEST_QOS, cancel_service_qos_profile=REQUEST_QOS)
    return queue
