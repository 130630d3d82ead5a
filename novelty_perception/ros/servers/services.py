"""The node's services."""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.ros_images import decode_image_message
from novelty_perception.progress import Progress
from novelty_perception.ros.conversions import category_message, point_message
from novelty_perception.ros.memory_messages import thing_message, unfamiliar_message
from novelty_perception.ros.servers.activation import REQUEST_QOS, Activation, reply
from novelty_perception.ros.servers.learn import learn
from novelty_perception.ros.servers.learn_queue import LearnQueue
from novelty_perception.ros.servers.work_queue import WorkQueue
from novelty_perception.ros.shape_messages import segmented_message
from novelty_perception.srv import (
    ClearMemory,
    Forget,
    Identify,
    Inventory,
    Learn,
    ListCategories,
    ListUnfamiliar,
    NameObject,
    Reject,
    Segment,
)

MAX_REQUESTS = 16


class Services:
    """The services exist in every lifecycle state, so a caller gets a reason instead of waiting for ever.

    `activation` returns the current Activation, or raises NOT_ACTIVE.
    """

    def __init__(self, node: Node, activation: Callable[[], Activation], learning: LearnQueue) -> None:
        self.queue = WorkQueue(node, 'service', MAX_REQUESTS)
        self._node, self._activation, self._learning = node, activation, learning
        self._serve(Learn, '~/learn', learning.queue, self._learn)
        self._serve(NameObject, '~/name_object', learning.queue, self._name_object)
        self._serve(Identify, '~/identify', self.queue, _identify)
        self._serve(Segment, '~/segment', self.queue, _segment)
        self._serve(ListCategories, '~/list', self.queue, _list)
        self._serve(Forget, '~/forget', self.queue, _forget)
        self._serve(ListUnfamiliar, '~/unfamiliar', self.queue, _unfamiliar)
        self._serve(Inventory, '~/inventory', self.queue, _inventory)
        self._serve(Reject, '~/reject', self.queue, _reject)
        self._serve(ClearMemory, '~/clear_memory', self.queue, _clear_memory)

    def _serve(self, service_type: Any, name: str, queue: WorkQueue, answer: Callable[[Activation, Any], Any]) -> None:
        async def respond(request: Any, response: Any) -> Any:
            return await reply(self._node, self._activation, queue, lambda current: answer(current, request), response)

        self._node.create_service(service_type, name, respond, qos_profile=REQUEST_QOS,
                                  callback_group=ReentrantCallbackGroup())

    def _learn(self, activation: Activation, request: Learn.Request) -> Learn.Response:
        progress = Progress(cancel=activation.ended)
        return Learn.Response(**learn(self._learning, activation, request, progress))

    def _name_object(self, activation: Activation, request: NameObject.Request) -> NameObject.Response:
        learned, report = self._learning.run(request.name, lambda progress: activation.memory.name_object(
            request.id, request.name, parent=request.parent or None, instance=request.instance, progress=progress,
            share_threads=True), Progress(cancel=activation.ended))
        return NameObject.Response(message=report, category=category_message(learned.category))


def _identify(activation: Activation, request: Identify.Request) -> Identify.Response:
    camera = activation.pipeline.camera
    frame = request.image if request.image.data or request.image.width else camera.newest()
    if frame is None:
        raise NoveltyError(ErrorCode.NO_FRAME, camera.silence())
    perception, image = activation.perception, decode_image_message(frame)
    image = image if frame is request.image else perception.upright(image, activation.pipeline.turns)
    answer = perception.identify(request.name, image)
    return Identify.Response(
        message=f'This is {"" if answer.accepted else "not "}{answer.category}.', header=frame.header,
        category=answer.category, accepted=bool(answer.accepted), score=float(answer.score))


def _segment(activation: Activation, request: Segment.Request) -> Segment.Response:
    perception, turns, (header, seen) = activation.perception, activation.pipeline.turns, activation.pipeline.newest()
    found = (perception.where(request.name, seen.image, turns=turns, masks=True) if request.name
             else perception.detect(seen.image, turns=turns, masks=True))
    if request.name and not found:
        raise NoveltyError(ErrorCode.NOT_FOUND, f'Nothing in the newest frame answers {request.name!r}.')
    problem = '' if seen.is_placed else f' They have no shapes. {activation.pipeline.projector.health().message}'
    return Segment.Response(message=f'Objects: {len(found)}.{problem}', header=header, objects=[
        segmented_message(one, seen, header, perception.settings.map_frame) for one in found])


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


def _unfamiliar(activation: Activation, _: ListUnfamiliar.Request) -> ListUnfamiliar.Response:
    map_frame = activation.perception.settings.map_frame
    objects = [unfamiliar_message(one, map_frame) for one in activation.memory.unfamiliar()]
    return ListUnfamiliar.Response(message=f'Unfamiliar objects: {len(objects)}.', objects=objects)


def _inventory(activation: Activation, request: Inventory.Request) -> Inventory.Response:
    memory, map_frame = activation.memory, activation.perception.settings.map_frame
    things = memory.inventory((request.near.x, request.near.y) if request.radius else None, request.radius,
                              pictures=request.pictures)
    with memory.held(writes=False):
        route = memory.survey.route
    return Inventory.Response(message=f'Things: {len(things)}.',
                              objects=[thing_message(one, map_frame) for one in things],
                              route=list(map(point_message, route)))


def _reject(activation: Activation, request: Reject.Request) -> Reject.Response:
    category = activation.memory.reject(request.id, request.name or None)
    return Reject.Response(message=f'Object {request.id} will not be given as {category} again.')


def _clear_memory(activation: Activation, request: ClearMemory.Request) -> ClearMemory.Response:
    return ClearMemory.Response(message=f'Things forgotten: {activation.memory.clear(rejections=request.rejections)}.')
