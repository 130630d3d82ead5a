"""A small blocking client of the node, for scripts."""

import math
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from numpy.typing import NDArray
from rclpy.action import ActionClient
from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from std_msgs.msg import Header

from novelty_perception.action import WhereIs
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.msg import CategoryInfo, UnfamiliarObject
from novelty_perception.results import Identification
from novelty_perception.ros.conversions import image_message
from novelty_perception.srv import (
    ClearMemory,
    Forget,
    Identify,
    Learn,
    ListCategories,
    ListUnfamiliar,
    NameObject,
    Reject,
)


class NoveltyClient:
    """Each call spins `node` until the reply comes, so do not call from a callback. Failures raise NoveltyError.

    With no `node` it starts ROS and makes its own. `server` is the name of the novelty node, and `timeout` the seconds
    to wait for it and for each service's reply.
    """

    def __init__(self, node: Node | None = None, server: str = 'novelty', timeout: float = 300.0) -> None:
        if node is None and not rclpy.ok():
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # or Ctrl-C could not cancel a goal
        self._node = node = node or Node(f'novelty_client_{uuid.uuid4().hex[:8]}')
        self._server = server
        self._timeout = timeout
        try:
            self._learn = node.create_client(Learn, f'{server}/learn')
        except (NameValidationException, ValueError) as error:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'{server!r} is not a ROS node name.') from error
        self._identify = node.create_client(Identify, f'{server}/identify')
        self._list = node.create_client(ListCategories, f'{server}/list')
        self._forget = node.create_client(Forget, f'{server}/forget')
        self._unfamiliar = node.create_client(ListUnfamiliar, f'{server}/unfamiliar')
        self._name_object = node.create_client(NameObject, f'{server}/name_object')
        self._reject = node.create_client(Reject, f'{server}/reject')
        self._clear_memory = node.create_client(ClearMemory, f'{server}/clear_memory')
        self._where_is: ActionClient | None = None

    def wait_for_node(self, seconds: float) -> None:
        """Raises NOT_ACTIVE if it has not appeared by then."""
        if not self._list.wait_for_service(seconds):
            raise self._absent()

    def where_is(self, name: str, timeout: float = 10.0, *, no_learn: bool = False, careful: bool = False,
                 on_stage: Callable[[str, int, int], None] | None = None) -> WhereIs.Result:
        """The result's `instances` are best first, and empty if there is none. Ctrl-C cancels the search.

        `timeout` is the seconds to search for; `on_stage(stage, done, total)` hears of its progress.
        """
        action = self._where_is = self._where_is or ActionClient(self._node, WhereIs, f'{self._server}/where_is')
        if not action.wait_for_server(self._timeout):
            raise self._absent()

        def hear(message: Any) -> None:
            if on_stage:
                on_stage(message.feedback.stage, message.feedback.done, message.feedback.total)

        request = WhereIs.Goal(name=name, timeout=float(timeout), no_learn=no_learn, careful=careful)
        goal = self._await(action.send_goal_async(request, hear), self._timeout)
        try:
            result = self._await(goal.get_result_async()).result
        except KeyboardInterrupt:
            with suppress(Exception):  # ROS may have been shut down by the same signal
                rclpy.spin_until_future_complete(self._node, goal.cancel_goal_async(), timeout_sec=1)
            raise
        if result.error_code not in (ErrorCode.NONE, ErrorCode.NOT_FOUND) and not result.instances:
            raise NoveltyError(ErrorCode(result.error_code), result.message)
        return result

    def unfamiliar(self) -> list[UnfamiliarObject]:
        return list(self._call(self._unfamiliar, ListUnfamiliar.Request()).objects)

    def name_object(self, id: int, name: str, *, parent: str = '') -> CategoryInfo:
        return self._call(self._name_object, NameObject.Request(id=id, name=name, parent=parent)).category

    def reject(self, id: int, name: str = '') -> None:
        """This object is not `name`, or not what it is called now."""
        self._call(self._reject, Reject.Request(id=id, name=name))

    def clear_memory(self, *, rejections: bool = False) -> None:
        self._call(self._clear_memory, ClearMemory.Request(rejections=rejections))

    def learn(self, name: str, images: Sequence[NDArray[np.uint8]] = (), *, paths: Sequence[Path | str] = (),
              parent: str = '', aliases: Sequence[str] = (), query: str = '', mode: str = 'new',
              meaning: int = 0) -> CategoryInfo:
        """Teach from BGR (H, W, 3) images and from paths on the node's computer; with neither, from the web."""
        request = Learn.Request(
            name=name, images=[image_message(image, Header()) for image in images], paths=list(map(str, paths)),
            parent=parent, aliases=list(aliases), query=query, mode=mode, meaning=meaning)
        return self._call(self._learn, request).category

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

    def _absent(self) -> NoveltyError:
        return NoveltyError(ErrorCode.NOT_ACTIVE, f'No node {self._node.resolve_topic_name(self._server)} answers; '
                            'start novelty_node, and check its name and ROS_DOMAIN_ID.')

    def _server_ids(self) -> set[bytes]:
        """They tell a node from one that was started in its place, and knows nothing of our request."""
        publishers = self._node.get_publishers_info_by_topic(f'{self._server}/where_is/_action/status')
        return {bytes(publisher.endpoint_gid) for publisher in publishers}

    def _await(self, pending: Future, seconds: float = math.inf) -> Any:
        """The reply, unless the node goes away first. Learning and a simulation's clock may take any time."""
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
        pending = client.call_async(request)
        try:
            reply = self._await(pending, self._timeout)
        finally:
            client.remove_pending_request(pending)
        if reply.error_code:
            raise NoveltyError(ErrorCode(reply.error_code), reply.message)
        return reply
