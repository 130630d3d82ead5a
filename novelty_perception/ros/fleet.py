"""Shares the store and the memory with a fleet: a latched topic says what each robot has, and a service fetches it."""

import os
import time
import uuid
from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from threading import Event, Thread
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future

from novelty_perception.api import Perception
from novelty_perception.errors import NoveltyError
from novelty_perception.fleet.remembered import Instances
from novelty_perception.fleet.replica import MAX_ITEMS, Collection, Replica
from novelty_perception.fleet.stored import Categories, RejectedViews
from novelty_perception.fleet.versions import Version
from novelty_perception.memory import Memory
from novelty_perception.msg import FleetItem, FleetState
from novelty_perception.ros.diagnostics import ERROR, OK, WARN, Failures, Health
from novelty_perception.ros.inputs.transport import small_datagrams
from novelty_perception.srv import FleetFetch
from novelty_perception.threads import serial_libraries


@dataclass(frozen=True)
class FleetConfig:
    period: float = 0.25  # seconds between two rounds
    instance_rounds: int = 8  # between two looks at the instances, which change all the time
    repeat: float = 10.0  # seconds after which an unchanged state is sent again
    patience: float = 60.0  # seconds for a reply, and without a word from a robot
    reply_bytes: int = 2**18  # past which a reply takes no further item
    most_robots: int = 64


CONFIG = FleetConfig()
_LATCHED = QoSProfile(depth=CONFIG.most_robots, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@dataclass
class _Offer:
    """One robot's state of one scope."""

    versions: Mapping[str, Version]
    heard_at: float
    fetching: tuple[Future, float] | None = None  # and since when


class Fleet:
    """It has a DDS participant and a thread of its own, so it may be on another domain and never holds a frame up."""

    def __init__(self, owner: Node, perception: Perception, memory: Memory) -> None:
        self._perception, self._settings = perception, perception.settings.fleet
        self._failures, self._stopped = Failures(owner), Event()
        self._collections: list[Collection] = [Categories(perception), RejectedViews(perception),
                                               Instances(perception, memory)]
        self._replicas: dict[str, Replica] = {}
        self._offers: dict[tuple[str, str], _Offer] = {}  # by robot and scope
        self._sent: dict[str, tuple[Mapping[str, Version], float]] = {}
        self._robot, self._context, self._rounds = f'robot_{uuid.uuid4().hex[:12]}', rclpy.Context(), 0
        self._context.init(domain_id=None if self._settings.domain < 0 else self._settings.domain,
                           initialize_logging=False)
        with small_datagrams():
            self._node = Node(self._robot, context=self._context, namespace=f'/novelty_fleet/{self._settings.name}',
                              use_global_arguments=False, enable_rosout=False, start_parameter_services=False)
        self._publishers = [self._node.create_publisher(FleetState, 'state', QoSProfile(
            depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)) for _ in self._collections]
        self._clients: dict[str, Any] = {}
        self._node.create_subscription(FleetState, 'state', self._on_state, _LATCHED)
        self._node.create_service(FleetFetch, f'fetch/{self._robot}', self._on_fetch)
        self._node.create_timer(CONFIG.period, self._round)
        self._thread = Thread(target=self._run, name='fleet', daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    def health(self) -> Health:
        robots = len({robot for robot, _ in list(self._offers)})
        if failure := self._failures.recent():
            return Health(ERROR, str(failure), {'other robots': str(robots)})
        problems = [one for replica in list(self._replicas.values()) for one in list(replica.problems.values())]
        return Health(WARN if problems else OK, ' '.join(problems[:5]) or f'In the fleet {self._settings.name}.',
                      {'other robots': str(robots)})

    def _run(self) -> None:
        os.nice(5)
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self._node)
        while not self._stopped.is_set():
            try:
                with serial_libraries():
                    executor.spin_once(CONFIG.period)
            except Exception as error:  # no peer may stop the node
                self._failures.report('Sharing with the fleet failed', error)
        executor.shutdown()
        self._node.destroy_node()
        self._context.shutdown()

    def _round(self) -> None:
        self._rounds, now = self._rounds + 1, time.monotonic()
        self._offers = {key: one for key, one in self._offers.items() if now - one.heard_at < CONFIG.patience}
        for robot in self._clients.keys() - {robot for robot, _ in self._offers}:
            self._node.destroy_client(self._clients.pop(robot))
        scopes = [collection.scope for collection in self._collections]
        self._replicas = {scope: replica for scope, replica in self._replicas.items() if scope in scopes}
        for collection, scope, publisher in zip(self._collections, scopes, self._publishers, strict=True):
            if isinstance(collection, Instances) and (self._rounds % CONFIG.instance_rounds
                                                      or not self._perception.settings.map_id):
                continue
            if scope not in self._replicas:
                self._perception.store.folder.mkdir(parents=True, exist_ok=True)
                self._replicas[scope] = Replica(collection, self._perception.store.folder, self._settings.name)
            for robot in [robot for robot, own in self._offers if own == scope]:
                self._catch_up(robot, self._replicas[scope])
            versions, (sent, sent_at) = self._replicas[scope].versions(), self._sent.get(scope, (None, 0))
            if versions != sent or now - sent_at > CONFIG.repeat:
                self._sent[scope] = versions, now
                publisher.publish(FleetState(robot=self._robot, scope=scope, items=_items(versions)))

    def _on_state(self, state: FleetState) -> None:
        key = state.robot, state.scope
        if state.robot == self._robot or (key not in self._offers and len(self._offers) >= 3 * CONFIG.most_robots):
            return
        if state.robot not in self._clients:
            self._clients[state.robot] = self._node.create_client(FleetFetch, f'fetch/{state.robot}')
        fetching = self._offers[key].fetching if key in self._offers else None
        self._offers[key] = _Offer(_versions(state.items), time.monotonic(), fetching)

    def _catch_up(self, robot: str, replica: Replica) -> None:
        offer, client = self._offers[robot, replica.scope], self._clients[robot]
        if offer.fetching:
            if time.monotonic() - offer.fetching[1] < CONFIG.patience:
                return
            client.remove_pending_request(offer.fetching[0])
            offer.fetching = None
        if (keys := replica.wanted(offer.versions)) and client.service_is_ready():
            future = client.call_async(FleetFetch.Request(scope=replica.scope, keys=keys))
            offer.fetching = future, time.monotonic()
            future.add_done_callback(lambda _: self._on_reply(robot, replica, future.result()))

    def _on_reply(self, robot: str, replica: Replica, reply: FleetFetch.Response) -> None:
        if (offer := self._offers.get((robot, replica.scope))) is None or replica.scope != replica.collection.scope:
            return
        offer.fetching, content = None, reply.content.tobytes()
        replica.receive({key: (version, content[start:end]) for (key, version), (start, end) in zip(
            _versions(reply.items).items(), pairwise(accumulate(reply.sizes, initial=0)), strict=False)})
        if reply.items and len(content) >= CONFIG.reply_bytes:
            self._catch_up(robot, replica)

    def _on_fetch(self, request: FleetFetch.Request, reply: FleetFetch.Response) -> FleetFetch.Response:
        replica, sent, content = self._replicas.get(request.scope), {}, bytearray()
        versions = replica.versions() if replica and replica.scope == replica.collection.scope else {}
        for key in dict.fromkeys(request.keys):
            if replica and key in versions and not versions[key].forgotten and len(content) < CONFIG.reply_bytes:
                try:
                    own = replica.collection.read(key)
                except NoveltyError:  # it has just changed, and the next state will say how
                    continue
                sent[key], content = versions[key], content + own
                reply.sizes.append(len(own))
        reply.items, reply.content = _items(sent), array('B', content)
        return reply


def _items(versions: Mapping[str, Version]) -> list[FleetItem]:
    return [FleetItem(key=key, digest=one.digest, forgotten=one.forgotten, writers=list(one.changes),
                      changes=list(one.changes.values())) for key, one in versions.items()]


def _versions(items: list[FleetItem]) -> dict[str, Version]:
    return {one.key: Version(one.digest, one.forgotten, dict(zip(one.writers, one.changes, strict=False)))
            for one in items[:MAX_ITEMS]}
