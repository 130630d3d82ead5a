"""A small blocking client of the node, for scripts."""

import math
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import rclpy
from lifecycle_msgs.srv import GetState
from numpy.typing import NDArray
from rclpy.action import ActionClient
from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from std_msgs.msg import Header

from novelty_perception.action import LearnCategory, WhereIs
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.memory import Thing
from novelty_perception.msg import CategoryInfo, SegmentedObject, UnfamiliarObject
from novelty_perception.results import Box, Identification
from novelty_perception.ros.conversions import box_message, image_message
from novelty_perception.ros.memory_messages import thing_of, xyz
from novelty_perception.srv import (
    ClearMemory,
    Forget,
    Identify,
    Inventory,
    ListCategories,
    ListUnfamiliar,
    NameObject,
    Reject,
    Segment,
)

OnStage = Callable[[str, int, int], None]

_REPEAT_SECONDS = 1.0


class NoveltyClient:
    """Each call spins `node` until the reply comes, so do not call from a callback. Failures raise NoveltyError.

    With no `node` it starts ROS and makes its own. `server` is the name of the novelty node, and `timeout` the seconds
    to wait for it and for each service's reply.
    """

    def __init__(self, node: Node | None = None, server: str = 'novelty', timeout: float = 300.0) -> None:
        if node is None and not rclpy.ok():
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # or Ctrl-C could not cancel a goal
        self._server, self._timeout = server, timeout
        self._resources = ExitStack()
        self._node = node or Node(f'novelty_client_{uuid.uuid4().hex[:8]}')
        if node is None:
            self._resources.callback(self._node.destroy_node)
        try:
            self._identify = self._service(Identify, 'identify')
        except (NameValidationException, ValueError) as error:
            self.close()
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'{server!r} is not a ROS node name.') from error
        self._list = self._service(ListCategories, 'list')
        self._forget = self._service(Forget, 'forget')
        self._unfamiliar = self._service(ListUnfamiliar, 'unfamiliar')
        self._name_object = self._service(NameObject, 'name_object')
        self._reject = self._service(Reject, 'reject')
        self._clear_memory = self._service(ClearMemory, 'clear_memory')
        self._segment = self._service(Segment, 'segment')
        self._inventory = self._service(Inventory, 'inventory')
        self._actions: dict[str, ActionClient] = {}
        self._discovered_by: tuple[set[bytes], int] | None = None  # the node's ids, and how many actions it knows of

    def close(self) -> None:
        """Release the client's connections, and its node if it made one. ROS stays up for other clients."""
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait_for_node(self, seconds: float) -> None:
        """Raises NOT_ACTIVE if it has not appeared by then."""
        if not self._list.wait_for_service(seconds):
            raise self._absent()

    def where_is(self, name: str, timeout: float = 10.0, *, no_learn: bool = False, careful: bool = False,
                 live: bool = False, max_age: float = 0.0, all_instances: bool = False, distance: float = 0.0,
                 on_stage: OnStage | None = None) -> WhereIs.Result:
        """The result's `instances` are best first, and empty if there is none. Ctrl-C cancels the search.

        `timeout` is the seconds to search for; `on_stage(stage, done, total)` is called with its progress.
        """
        request = WhereIs.Goal(name=name, timeout=float(timeout), no_learn=no_learn, careful=careful, live=live,
                               max_age=float(max_age), all_instances=all_instances, distance=float(distance))
        result = self._send_goal(WhereIs, 'where_is', request, on_stage)
        if result.error_code not in (ErrorCode.NONE, ErrorCode.NOT_FOUND) and not result.instances:
            raise NoveltyError(ErrorCode(result.error_code), result.message)
        return result

    def inventory(self, near: Sequence[float] | None = None, radius: float = 1.5, *,
                  pictures: bool = False) -> tuple[list[Thing], NDArray[np.float64]]:
        """As `Memory.inventory`, and the robot's route (n, 3)."""
        request = Inventory.Request(pictures=pictures)
        if near is not None:
            request.near.x, request.near.y, request.radius = float(near[0]), float(near[1]), float(radius)
        reply = self._call(self._inventory, request)
        return list(map(thing_of, reply.objects)), np.array(list(map(xyz, reply.route))).reshape(-1, 3)

    def unfamiliar(self) -> list[UnfamiliarObject]:
        return list(self._call(self._unfamiliar, ListUnfamiliar.Request()).objects)

    def name_object(self, id: int, name: str, *, parent: str = '', instance: bool = False) -> CategoryInfo:
        request = NameObject.Request(id=id, name=name, parent=parent, instance=instance)
        return self._call(self._name_object, request).category

    def segment(self, name: str = '') -> list[SegmentedObject]:
        """The masks and shapes of what answers `name` in the newest frame, or of every object in it."""
        return list(self._call(self._segment, Segment.Request(name=name)).objects)

    def reject(self, id: int, name: str = '') -> None:
        """Tell the node that this object is not `name`; with no name, that its present category is wrong."""
        self._call(self._reject, Reject.Request(id=id, name=name))

    def clear_memory(self, *, rejections: bool = False) -> None:
        self._call(self._clear_memory, ClearMemory.Request(rejections=rejections))

    def learn(self, name: str, images: Sequence[NDArray[np.uint8]] = (), *, paths: Sequence[Path | str] = (),
              parent: str = '', aliases: Sequence[str] = (), query: str = '', mode: str = 'new',
              meaning: int = 0, force: bool = False, instance: bool = False, boxes: Sequence[Box] = (),
              counter_examples: Sequence[NDArray[np.uint8]] = (), on_stage: OnStage | None = None) -> CategoryInfo:
        """Learn from BGR (H, W, 3) images and from paths on the node's computer; with neither, from the web.

        `boxes` lie in the first images, or else in the camera's newest frame.
        Ctrl-C cancels the learning, and `on_stage(stage, done, total)` is called with its progress.
        """
        request = LearnCategory.Goal(
            name=name, images=[image_message(image, Header()) for image in images], paths=list(map(str, paths)),
            parent=parent, aliases=list(aliases), query=query, mode=mode, meaning=meaning, force=force,
            instance=instance, boxes=list(map(box_message, boxes)),
            counter_examples=[image_message(image, Header()) for image in counter_examples])
        return _checked(self._send_goal(LearnCategory, 'learn_category', request, on_stage)).category

    def identify(self, name: str, image: NDArray[np.uint8] | None = None) -> Identification:
        """Whether a BGR (H, W, 3) image, or else the camera's newest frame, shows `name`."""
        request = Identify.Request(name=name)
        if image is not None:
            request.image = image_message(image, Header())
        reply = self._call(self._identify, request)
        return Identification(reply.category, reply.accepted, reply.score)

    def categories(self) -> list[CategoryInfo]:
        return list(self._call(self._list, ListCategories.Request()).categories)

    def forget(self, name: str) -> None:
        self._call(self._forget, Forget.Request(name=name))

    def undo(self) -> None:
        """Take back the last forget or replace."""
        self._call(self._forget, Forget.Request(undo=True))

    def _service(self, service_type: Any, name: str) -> Any:
        client = self._node.create_client(service_type, f'{self._server}/{name}')
        self._resources.callback(self._node.destroy_client, client)
        return client

    def _absent(self) -> NoveltyError:
        return NoveltyError(ErrorCode.NOT_ACTIVE, f'No node {self._node.resolve_topic_name(self._server)} answers; '
                            'start novelty_node, and check its name and ROS_DOMAIN_ID.')

    def _server_ids(self) -> set[bytes]:
        """The node's DDS endpoint ids. They change when it is restarted, which loses our request."""
        publishers = self._node.get_publishers_info_by_topic(f'{self._server}/where_is/_action/status')
        return {bytes(publisher.endpoint_gid) for publisher in publishers}

    def _be_discovered(self) -> None:
        if (state := (self._server_ids(), len(self._actions))) != self._discovered_by:
            if not await_discovery(self._node, self._server, self._timeout):
                raise NoveltyError(ErrorCode.BUSY, f'The node {self._server} did not reply in {self._timeout:g} s.')
            self._discovered_by = state

    def _await(self, pending: Future, seconds: float = math.inf) -> Any:
        """Spin until the reply comes. Raises NOT_ACTIVE if the node ends first, and BUSY after `seconds`."""
        deadline, asked = time.monotonic() + seconds, self._server_ids()
        while True:
            rclpy.spin_until_future_complete(self._node, pending, timeout_sec=0.2)
            if pending.done():
                return pending.result()
            present = self._server_ids()
            asked = asked or present  # discovery may lag
            if asked and asked.isdisjoint(present):
                raise NoveltyError(ErrorCode.NOT_ACTIVE, f'The node {self._server} ended before it answered.')
            if time.monotonic() > deadline:
                raise NoveltyError(ErrorCode.BUSY, f'The node {self._server} did not reply in {seconds:g} s.')

    def _call(self, client: Any, request: Any) -> Any:
        if not client.wait_for_service(self._timeout):
            raise self._absent()
        self._be_discovered()
        pending = client.call_async(request)
        try:
            return _checked(self._await(pending, self._timeout))
        finally:
            client.remove_pending_request(pending)

    def _send_goal(self, action_type: Any, name: str, request: Any, on_stage: OnStage | None) -> Any:
        """Wait for the goal's result, and cancel the goal if the wait ends any other way."""
        if name not in self._actions:
            self._actions[name] = ActionClient(self._node, action_type, f'{self._server}/{name}')
            self._resources.callback(self._actions[name].destroy)
        if not self._actions[name].wait_for_server(self._timeout):
            raise self._absent()
        self._be_discovered()

        def on_feedback(message: Any) -> None:
            if on_stage:
                on_stage(message.feedback.stage, message.feedback.done, message.feedback.total)

        goal = self._await(self._actions[name].send_goal_async(request, on_feedback), self._timeout)
        try:
            return self._await(goal.get_result_async()).result
        except BaseException:
            with suppress(Exception):  # after Ctrl-C, ROS may have been shut down by the same signal
                rclpy.spin_until_future_complete(self._node, goal.cancel_goal_async(), timeout_sec=1)
            raise


def await_discovery(node: Node, server: str, seconds: float) -> bool:
    """Spin until the lifecycle node `server` knows of all the clients that `node` has made; False if it takes longer.

    DDS drops the reply to a client that the server has not yet discovered. Endpoints are announced in order, so a
    harmless request from a new client is repeated until it is answered.
    """
    client, deadline = node.create_client(GetState, f'{server}/get_state'), time.monotonic() + seconds
    asked: list[Future] = []
    try:
        while not any(one.done() for one in asked) and time.monotonic() < deadline:
            if client.wait_for_service(_REPEAT_SECONDS):
                asked.append(client.call_async(GetState.Request()))
                rclpy.spin_until_future_complete(node, asked[-1], timeout_sec=_REPEAT_SECONDS)
    finally:
        node.destroy_client(client)
    return any(one.done() for one in asked)


def _checked(reply: Any) -> Any:
    if reply.error_code:
        raise NoveltyError(ErrorCode(reply.error_code), reply.message)
    return reply
