"""Reaching a running node."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from novelty_perception.cli.command import Invocation
from novelty_perception.errors import ErrorCode, NoveltyError

if TYPE_CHECKING:
    from novelty_perception.ros.client import NoveltyClient

_DISCOVERY_SECONDS = 10


@contextmanager
def needing_ros() -> Iterator[None]:
    """Put imports of `novelty_perception.ros` in this block, so that a missing ROS is explained."""
    try:
        yield
    except ImportError as error:
        raise NoveltyError(ErrorCode.NOT_ACTIVE, 'This command talks to the node, so it needs ROS: source the '
                           'workspace in which the package was built, or use scripts/run.') from error


def connect(call: Invocation) -> NoveltyClient:
    """Raises NOT_ACTIVE if there is no ROS, or no such node."""
    with needing_ros():
        from novelty_perception.ros.client import NoveltyClient
    client = NoveltyClient(server=call.arguments.node)
    client.wait_for_node(_DISCOVERY_SECONDS)
    return client
