"""A small blocking client of the node's services, for scripts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from numpy.typing import NDArray
from rclpy.node import Node
from std_msgs.msg import Header

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.msg import CategoryInfo
from novelty_perception.results import Identification
from novelty_perception.ros.conversions import image_message
from novelty_perception.srv import Forget, Identify, Learn, ListCategories


class NoveltyClient:
    """Each call spins `node` until the reply comes, so do not call from a callback. Failures raise NoveltyError.

    `server` is the name of the novelty node, and `timeout` the seconds to wait for it and for each reply.
    """

    def __init__(self, node: Node, server: str = 'novelty', timeout: float = 300.0) -> None:
        self._node = node
        self._timeout = timeout
        self._learn = node.create_client(Learn, f'{server}/learn')
        self._identify = node.create_client(Identify, f'{server}/identify')
        self._list = node.create_client(ListCategories, f'{server}/list')
        self._forget = node.create_client(Forget, f'{server}/forget')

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

    def _call(self, client: Any, request: Any) -> Any:
        if not client.wait_for_service(self._timeout):
            raise NoveltyError(ErrorCode.NOT_ACTIVE, f'No node offers {client.service_name}; start novelty_node.')
        pending = client.call_async(request)
        rclpy.spin_until_future_complete(self._node, pending, timeout_sec=self._timeout)
        if not pending.done():
            client.remove_pending_request(pending)
            raise NoveltyError(ErrorCode.BUSY, f'{client.service_name} did not reply in {self._timeout:g} s.')
        reply = pending.result()
        if reply.error_code:
            raise NoveltyError(ErrorCode(reply.error_code), reply.message)
        return reply
