"""The action ~/where_is."""

import time
from collections.abc import Callable

from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile

from novelty_perception.action import WhereIs
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.memory import Instance
from novelty_perception.names import clean_name
from novelty_perception.ros.conversions import frame_id_of
from novelty_perception.ros.inputs.topics import SILENCE_SECONDS
from novelty_perception.ros.memory_messages import instance_message
from novelty_perception.ros.servers.activation import Activation, reply
from novelty_perception.ros.servers.learn_queue import LearnQueue
from novelty_perception.ros.servers.work_queue import WorkQueue

MAX_SEARCHES = 16
_POLL = 0.05  # seconds
_WAIT_FOR_A_PLACE = 3.0  # seconds for which an object that is seen but not placed is held back


class WhereIsServer:
    """Every goal is accepted, so that a caller gets a reason and not a bare refusal."""

    def __init__(self, node: Node, activation: Callable[[], Activation], lessons: LearnQueue) -> None:
        self.queue = WorkQueue(node, 'where_is', MAX_SEARCHES, threads=MAX_SEARCHES)
        self._node, self._activation, self._lessons = node, activation, lessons
        self._server = ActionServer(node, WhereIs, '~/where_is', self._execute, callback_group=ReentrantCallbackGroup(),
                                    cancel_callback=lambda _: CancelResponse.ACCEPT,
                                    result_service_qos_profile=QoSProfile(depth=2 * MAX_SEARCHES))

    async def _execute(self, goal: ServerGoalHandle) -> WhereIs.Result:
        result = WhereIs.Result()
        await reply(self._node, self._activation, self.queue,
                    lambda activation: _Question(self._node, activation, goal, result).answer(self._lessons), result)
        if not result.error_code:
            goal.succeed()
        elif goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.abort()
        return result


class _Question:
    """One goal, on a thread of its own. It fills in `result` as it goes, so a failure keeps what is known by then."""

    def __init__(self, node: Node, activation: Activation, goal: ServerGoalHandle, result: WhereIs.Result) -> None:
        self._clock, self._activation, self._goal, self._result = node.get_clock(), activation, goal, result
        self._request, self._pipeline = goal.request, activation.pipeline
        self._reported: dict[str, tuple[int, int]] = {}

    def answer(self, lessons: LearnQueue) -> WhereIs.Result:
        request, perception = self._request, self._activation.perception
        if not request.timeout >= 0:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The timeout must be 0 or more, not {request.timeout}.')
        name = clean_name(request.name)
        report = '' if request.no_learn or perception.knows(name) else self._learn(name, lessons)
        self._result.learned_from_web = bool(report)
        found = self._activation.memory.where(name)
        if request.timeout and not self._is_final(found):
            with self._pipeline.mapper.searching(careful=request.careful):
                found = self._search(name)
        frame = self._pipeline.camera.last
        camera_frame = frame_id_of(frame) if frame else ''
        self._result.instances = [instance_message(one, perception.settings.map_frame, camera_frame) for one in found]
        self._result.message = ' '.join(filter(None, (self._outcome(name, found), report)))
        return self._result

    def _learn(self, name: str, lessons: LearnQueue) -> str:
        with lessons.from_the_web(name, self._activation.perception) as lesson:
            while True:
                finished = lesson.outcome.done()
                for step in lesson.steps:
                    self._report(*step)
                if finished:
                    return lesson.outcome.result()
                self._pause()

    def _search(self, name: str) -> list[Instance]:
        mapper, started = self._pipeline.mapper, time.monotonic()
        first_frame = examined = mapper.frames
        elapsed, before, unplaced_since = 0.0, self._clock.now().nanoseconds, None
        found: list[Instance] = []
        while elapsed < self._request.timeout:
            self._report('looking', self._result.frames_examined, 0)
            self._pause()
            now = self._clock.now().nanoseconds
            # Summed in steps, because a bag may loop, and a simulation's clock reads zero until it is first heard.
            elapsed, before = elapsed + (max(0, now - before) / 1e9 if before else 0), now
            if not now and time.monotonic() - started > SILENCE_SECONDS:
                raise NoveltyError(ErrorCode.NO_FRAME, 'use_sim_time is set, but nothing has come on /clock.')
            if mapper.frames != examined:
                examined = mapper.frames
                self._result.frames_examined = examined - first_frame
                found = self._activation.memory.where(name)
                unplaced_since = (unplaced_since or time.monotonic()) if found else None
                if self._is_final(found) or (unplaced_since and time.monotonic() - unplaced_since > _WAIT_FOR_A_PLACE):
                    break
        return found

    def _is_final(self, found: list[Instance]) -> bool:
        """Where there is a depth camera, a position is worth a short wait."""
        return bool(found) and (found[0].extent is not None or not self._pipeline.projector.depth.is_published)

    def _outcome(self, name: str, found: list[Instance]) -> str:
        """Raises unless it is a success."""
        if found and found[0].extent:
            x, y, z = found[0].extent.centre
            others = sum(one.extent is not None for one in found[1:])
            more = f', and at {others} more' if others else ''
            return (f'{found[0].category} {"is" if found[0].seen_now else "was last seen"} at '
                    f'({x:.2f}, {y:.2f}, {z:.2f}) in {self._activation.perception.settings.map_frame}{more}.')
        camera, projector, frames = self._pipeline.camera, self._pipeline.projector, self._result.frames_examined
        if not found and not self._request.timeout:
            raise NoveltyError(ErrorCode.NOT_FOUND, f'No {name} is in the memory; no live frame was examined.')
        if not found and (camera.last is None or camera.silent_for() > (SILENCE_SECONDS if frames else 1)):
            raise NoveltyError(ErrorCode.NO_FRAME, camera.silence())
        if not found and not frames and (
                failure := self._pipeline.failures.recent() or self._pipeline.mapper.failures.recent()):
            raise NoveltyError(failure.code, str(failure))
        problem = projector.problem if projector.depth.is_published else None
        if problem and problem.code == ErrorCode.NO_TRANSFORM:
            raise NoveltyError(problem.code, f'{found[0].category} is in view. {problem}' if found else str(problem))
        if not found:
            raise NoveltyError(ErrorCode.NOT_FOUND, f'No {name} is in the memory, or in the {frames} frames examined.')
        why = problem or ('It gives no depth reading.' if projector.depth.is_published else projector.depth.silence())
        return f'{found[0].category} is in view, but has no position. {why}'

    def _report(self, stage: str, done: int, total: int) -> None:
        if self._reported.get(stage) != (done, total):
            self._reported[stage] = done, total
            self._goal.publish_feedback(WhereIs.Feedback(stage=stage, done=done, total=total))

    def _pause(self) -> None:
        if self._activation.ended.wait(_POLL):
            raise NoveltyError(ErrorCode.CANCELLED, 'The node stopped before it had an answer.')
        if self._goal.is_cancel_requested:
            raise NoveltyError(ErrorCode.CANCELLED, 'The request was cancelled.')
