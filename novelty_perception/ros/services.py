"""~/learn, ~/identify, ~/list and ~/forget."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.learning.examples import ImageSource
from novelty_perception.media.ros_images import decode_image_message
from novelty_perception.progress import Progress
from novelty_perception.ros.conversions import category_message, ros_text
from novelty_perception.ros.pipeline import Pipeline
from novelty_perception.ros.work_queue import WorkQueue
from novelty_perception.srv import Forget, Identify, Learn, ListCategories

MAX_LESSONS = 4
MAX_QUESTIONS = 16
LEARNING_NICENESS = 10
_MODES = (Learn.Request.NEW, Learn.Request.ADD, Learn.Request.REPLACE)


@dataclass(frozen=True)
class Activation:
    """What requests work with, from one activation of the node until its end sets `ended`."""

    perception: Perception
    pipeline: Pipeline
    ended: Event = field(default_factory=Event)


class Services:
    """They exist in every lifecycle state, so a caller gets a reason instead of waiting for ever.

    `activation` gives the current one, or raises NOT_ACTIVE.
    """

    def __init__(self, node: Node, activation: Callable[[], Activation]) -> None:
        self._node = node
        self._activation = activation
        self._lessons = WorkQueue(node, 'learning', MAX_LESSONS, LEARNING_NICENESS)
        self._questions = WorkQueue(node, 'identify, list and forget', MAX_QUESTIONS)
        self.learning = ''  # what is being learned, and how far it has got
        self._serve(Learn, '~/learn', self._lessons, self._learn)
        self._serve(Identify, '~/identify', self._questions, _identify)
        self._serve(ListCategories, '~/list', self._questions, _list)
        self._serve(Forget, '~/forget', self._questions, _forget)

    @property
    def unanswered(self) -> int:
        return len(self._lessons) + len(self._questions)

    def _serve(self, service_type: Any, name: str, queue: WorkQueue, answer: Callable[[Activation, Any], Any]) -> None:
        def answer_unless_ended(activation: Activation, request: Any) -> Any:
            if activation.ended.is_set():
                raise NoveltyError(ErrorCode.CANCELLED, 'The node stopped before it came to the request.')
            return answer(activation, request)

        async def reply(request: Any, response: Any) -> Any:
            try:
                activation = self._activation()
                response = await queue.run(lambda: answer_unless_ended(activation, request))
            except NoveltyError as error:
                response.error_code, response.message = int(error.code), str(error)
            except Exception as error:  # no request may stop the node
                self._node.get_logger().error(ros_text(traceback.format_exc()))
                response.error_code = int(ErrorCode.INTERNAL)
                response.message = f"An internal error occurred ({error!r}); the node's log has the details."
            response.message = ros_text(response.message)
            return response

        self._node.create_service(service_type, name, reply, callback_group=ReentrantCallbackGroup())

    def _learn(self, activation: Activation, request: Learn.Request) -> Learn.Response:
        mode = request.mode or Learn.Request.NEW
        if mode not in _MODES:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The mode must be new, add or replace, not {mode!r}.')
        examples: list[ImageSource] = [_absolute_path(path) for path in request.paths]
        examples += map(decode_image_message, request.images)

        def note(stage: str, done: int, total: int) -> None:
            self.learning = f'{request.name}: {stage} {done}/{total}'

        self.learning = request.name
        try:
            lesson = activation.perception.learn(
                request.name, examples, parent=request.parent or None, aliases=request.aliases,
                query=request.query or None, mode=mode, meaning=request.meaning or None,
                progress=Progress(note, activation.ended), share_threads=True)
        finally:
            self.learning = ''
        message = ' '.join([f'Learned {lesson.category.name} from {lesson.kept} of {lesson.kept + lesson.dropped} '
                            f'images in {lesson.seconds:.1f} s.', *lesson.notes])
        self._node.get_logger().info(ros_text(message))
        return Learn.Response(message=message, category=category_message(lesson.category))


def _absolute_path(text: str) -> Path:
    # The caller cannot know the node's working directory, and an empty path would mean all of it.
    if not Path(text).is_absolute():
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f"The path {text!r} must be absolute, on the node's computer.")
    return Path(text)


def _identify(activation: Activation, request: Identify.Request) -> Identify.Response:
    camera = activation.pipeline.camera
    frame = request.image if request.image.data or request.image.width else camera.newest()
    if frame is None:
        raise NoveltyError(ErrorCode.NO_FRAME, camera.silence())
    answer = activation.perception.identify(request.name, decode_image_message(frame))
    return Identify.Response(
        message=f'This is {"" if answer.accepted else "not "}{answer.category}.', header=frame.header,
        category=answer.category, accepted=bool(answer.accepted), score=float(answer.score))


def _list(activation: Activation, _: ListCategories.Request) -> ListCategories.Response:
    categories = [category_message(category) for category in activation.perception.categories()]
    message = ' '.join([f'Categories in the store: {len(categories)}.', *activation.perception.problems()])
    return ListCategories.Response(message=message, categories=categories)


def _forget(activation: Activation, request: Forget.Request) -> Forget.Response:
    if not request.undo:
        activation.perception.forget(request.name)
        return Forget.Response(message=f'Forgot {request.name}.')
    if request.name:
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'Undo takes back the last forget or replace, so give no name.')
    return Forget.Response(message=f'Restored {activation.perception.undo()}.')
