"""The action ~/where_is."""

import time

from rclpy.clock import Clock

from novelty_perception.action import WhereIs
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.memory import Answer
from novelty_perception.memory.answers import describe
from novelty_perception.names import clean_name
from novelty_perception.recognition.questions import Question
from novelty_perception.ros.inputs.topics import SILENCE_SECONDS
from novelty_perception.ros.memory_messages import instance_message
from novelty_perception.ros.servers.actions import Goal
from novelty_perception.ros.servers.learn_queue import LearnQueue

MAX_SEARCHES = 16
_POSITION_WAIT_SECONDS = 3.0  # how long an object in view may wait for its position


class Search:
    """One goal of ~/where_is: ask the memory, learn the noun if it is new, then examine live frames."""

    def __init__(self, goal: Goal, clock: Clock) -> None:
        self._goal, self._clock, self._activation = goal, clock, goal.activation
        self._request, self._result, self._pipeline = goal.request, goal.result, goal.activation.pipeline
        self._demands = {key: getattr(goal.request, key) for key in ('live', 'max_age', 'distance')}

    def answer(self, learning: LearnQueue) -> WhereIs.Result:
        request, perception = self._request, self._activation.perception
        if not request.timeout >= 0:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The timeout must be 0 or more, not {request.timeout}.')
        name, memory = request.name, self._activation.memory
        question = perception.question(name)
        found, report = memory.where(name, **self._demands) if question.wanted else [], ''
        if question.is_new and not request.no_learn and (perception.settings.web.enabled or not question.wanted):
            report = self._learn(question, learning, waits=not self._is_final(found))
        if self._result.learned_from_web or not question.wanted or not found:
            found = memory.where(name, **self._demands)
        insists = (request.live or request.careful or request.all_instances) and self._pipeline.camera.newest()
        if request.timeout and (insists or not self._is_final(found)):
            with self._pipeline.mapper.searching(careful=request.careful):
                found = self._search(name, found)
        camera = self._pipeline.projector.camera_frame()
        self._result.instances, self._result.near_misses = (
            [instance_message(one, perception.settings.map_frame, *camera) for one in each]
            for each in (found, [] if found else memory.near_misses(name, **self._demands)))
        remarks = ''.join(f' {remark}' for remark in (question.note, question.doubt(len(found)), report) if remark)
        try:
            self._result.message = self._outcome(clean_name(name), found) + remarks
        except NoveltyError as error:
            raise NoveltyError(error.code, f'{error}{remarks}') from error
        return self._result

    def _learn(self, question: Question, learning: LearnQueue, *, waits: bool) -> str:
        """A sentence on how it went. A noun that can be sought by its name alone does not fail with its lesson."""
        try:
            with learning.from_the_web(question.subject, self._activation.perception) as job:
                if not waits:
                    job.outlasts_waiters = True
                    return f'{question.subject} is being learned from the web.'
                self._goal.follow(job)
                report = job.outcome.result()
        except NoveltyError as error:
            if error.code == ErrorCode.CANCELLED or not question.wanted:
                raise
            return f'{error} It was sought by its name alone.'
        self._result.learned_from_web = bool(report)
        return report

    def _search(self, name: str, found: list[Answer]) -> list[Answer]:
        mapper, started = self._pipeline.mapper, time.monotonic()
        first_frame = examined = mapper.frames
        first_careful_frame = mapper.careful_frames
        elapsed, before, unplaced_since = 0.0, self._clock.now().nanoseconds, None
        while elapsed < self._request.timeout:
            self._goal.report('looking', self._result.frames_examined, 0)
            self._goal.pause()
            now = self._clock.now().nanoseconds
            # Summed in steps, because a bag may loop, and a simulation's clock reads zero until it is first heard.
            elapsed, before = elapsed + (max(0, now - before) / 1e9 if before else 0), now
            if not now and time.monotonic() - started > SILENCE_SECONDS:
                raise NoveltyError(ErrorCode.NO_FRAME, 'use_sim_time is set, but nothing has come on /clock.')
            if mapper.frames != examined:
                examined = mapper.frames
                self._result.frames_examined = examined - first_frame
                found = self._activation.memory.where(name, **self._demands)
                unplaced_since = (unplaced_since or time.monotonic()) if found else None
                waited = time.monotonic() - unplaced_since if unplaced_since else 0
                # One keyframe can make an answer, but a search should not end on a first glimpse.
                has_looked = (mapper.careful_frames > first_careful_frame if self._request.careful
                              else self._result.frames_examined > 1)
                goes_on = self._request.all_instances or not has_looked
                if not goes_on and (self._is_final(found) or waited > _POSITION_WAIT_SECONDS):
                    break
        return found

    def _is_final(self, found: list[Answer]) -> bool:
        """Whether the search can stop: the best instance has a position, or there is no depth camera to give one."""
        return bool(found) and (found[0].extent is not None or not self._pipeline.projector.depth.is_published)

    def _outcome(self, name: str, found: list[Answer]) -> str:
        """The result's message if the goal succeeds. Otherwise raises the reason."""
        if found and found[0].extent:
            return describe(found, self._activation.perception.settings.map_frame)
        camera, projector, frames = self._pipeline.camera, self._pipeline.projector, self._result.frames_examined
        if not found and not self._request.timeout:
            raise NoveltyError(ErrorCode.NOT_FOUND,
                               f'Nothing in the memory answers {name!r}; no live frame was examined.')
        if not found and (camera.last is None or camera.silent_for() > (SILENCE_SECONDS if frames else 1)):
            raise NoveltyError(ErrorCode.NO_FRAME, camera.silence())
        if not found and not frames and (
                failure := self._pipeline.failures.recent() or self._pipeline.mapper.failures.recent()):
            raise NoveltyError(failure.code, str(failure))
        problem = projector.problem if projector.depth.is_published else None
        if problem and problem.code == ErrorCode.NO_TRANSFORM:
            raise NoveltyError(problem.code, f'{found[0].category} is in view. {problem}' if found else str(problem))
        if not found:
            raise NoveltyError(ErrorCode.NOT_FOUND,
                               f'Nothing in the memory, or in the {frames} frames examined, answers {name!r}.')
        why = problem or ('It gives no depth reading.' if projector.depth.is_published else projector.depth.silence())
        return f'{found[0].category} is in view, but has no position. {why}'
