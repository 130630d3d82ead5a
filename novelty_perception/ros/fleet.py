"""Shares the store and the memory with a fleet: a latched topic says what each robot has, and a service fetches it."""

import os
import re
import time
import uuid
from array import array
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, islice, pairwise
from threading import Event, Thread
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future

from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.fleet.announcer import PAGE, Announcer
from novelty_perception.fleet.categories import Categories
from novelty_perception.fleet.rejections import SharedRejections
from novelty_perception.fleet.remembered import Instances
from novelty_perception.fleet.replica import MAX_ITEMS, MOST_FETCHED, Replica
from novelty_perception.fleet.versions import Version
from novelty_perception.memory import Memory
from novelty_perception.msg import FleetItem, FleetState
from novelty_perception.ros.diagnostics import ERROR, OK, WARN, Failures, Health
from novelty_perception.ros.inputs.transport import discovery_limit, send_small_datagrams
from novelty_perception.srv import FleetFetch
from novelty_perception.threads import serial_libraries


@dataclass(frozen=True)
class FleetConfig:
    period: float = 0.25  # seconds between two rounds
    instance_rounds: int = 8  # between two looks at the instances, which change all the time
    patience: float = 60.0  # seconds for a reply, and without a word from a robot
    reply_bytes: int = 2**18  # past which a reply takes no further item
    most_robots: int = 64
    kept_pages: int = 4  # that a slow link may still deliver after a newer one was sent


CONFIG = FleetConfig()
_ROBOT = re.compile(r'[A-Za-z](_?[A-Za-z0-9]){0,31}')


@dataclass
class _Offer:
    """What one robot has announced in one scope, and this one has not yet dealt with."""

    versions: dict[str, Version] = field(default_factory=dict)
    fetching: tuple[Future, float] | None = None  # and since when


@dataclass
class _Peer:
    client: Any
    heard_at: float = 0.0
    offers: dict[str, _Offer] = field(default_factory=dict)  # by scope


class Fleet:
    """It has a DDS participant and a thread of its own, so it may be on another domain and never holds a frame up."""

    def __init__(self, owner: Node, perception: Perception, memory: Memory) -> None:
        self._perception, self._settings = perception, perception.settings.fleet
        self._failures, self._stopped = Failures(owner), Event()
        self._makers: dict[type[Replica], Callable[[], Replica]] = {
            Categories: partial(Categories, perception), SharedRejections: partial(SharedRejections, perception),
            Instances: partial(Instances, perception, memory)}
        self._replicas: dict[type[Replica], Replica] = {}
        self._announcers = {kind: Announcer() for kind in self._makers}
        self._peers: dict[str, _Peer] = {}  # by robot
        self._robot, self._context, self._rounds = f'robot_{uuid.uuid4().hex[:12]}', rclpy.Context(), 0
        self._context.init(domain_id=None if self._settings.domain < 0 else self._settings.domain,
                           initialize_logging=False)
        self._namespace = f'/novelty_fleet/{self._settings.name}'
        self._node = Node(self._robot, context=self._context, namespace=self._namespace, use_global_arguments=False,
                          enable_rosout=False, start_parameter_services=False,
                          parameter_overrides=[Parameter('start_type_description_service', value=False)])
        send_small_datagrams(f'{self._namespace}/state')
        send_small_datagrams(f'rr{self._namespace}/fetch/{self._robot}Reply')
        self._publishers = {kind: self._node.create_publisher(FleetState, 'state', _latched(CONFIG.kept_pages))
                            for kind in self._makers}
        self._node.create_subscription(FleetState, 'state', self._on_state,
                                       _latched(CONFIG.most_robots * len(self._makers)))
        self._node.create_service(FleetFetch, f'fetch/{self._robot}', self._on_fetch)
        self._node.create_timer(CONFIG.period, self._round)
        self._thread = Thread(target=self._run, name='fleet', daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    def health(self) -> Health:
        values = {'other robots': str(len(self._peers))}
        if failure := self._failures.recent():
            return Health(ERROR, str(failure), values)
        if problems := [one for replica in list(self._replicas.values()) for one in list(replica.problems.values())]:
            return Health(WARN, ' '.join(problems[:5]), values)
        if not self._peers:
            alone = f'No other robot of the fleet {self._settings.name} is heard. {discovery_limit()}'
            return Health(WARN, alone.strip(), values)
        return Health(OK, f'In the fleet {self._settings.name}.', values)

    def _run(self) -> None:
        os.nice(5)
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self._node)
        while not self._stopped.is_set():
            with self._reporting(), serial_libraries():
                executor.spin_once(CONFIG.period)
        executor.shutdown()
        self._node.destroy_node()
        self._context.shutdown()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """No peer may stop the node, and no damaged file may keep the other kinds from being shared."""
        try:
            yield
        except Exception as error:
            if not (isinstance(error, NoveltyError) and error.code == ErrorCode.BUSY):  # the next round tries again
                self._failures.report('Sharing with the fleet failed', error)

    def _round(self) -> None:
        self._rounds, now = self._rounds + 1, time.monotonic()
        for robot in [robot for robot, peer in self._peers.items() if now - peer.heard_at > CONFIG.patience]:
            self._node.destroy_client(self._peers.pop(robot).client)
            for one in self._replicas.values():  # a robot that is still there will pass the limit again
                one.problems.pop('', None)
        for kind in self._makers:
            with self._reporting():
                replica = self._replica(kind)
                if replica and (kind is not Instances or self._rounds % CONFIG.instance_rounds == 0):
                    replica.refresh()
                    for peer in self._peers.values():
                        self._catch_up(peer, replica)
                    if (page := self._announcers[kind].next_page(replica.versions, now)) is not None:
                        self._publishers[kind].publish(
                            FleetState(robot=self._robot, scope=replica.scope, items=_items(page)))

    def _replica(self, kind: type[Replica]) -> Replica | None:
        """The one for the settings of this moment."""
        if kind in self._replicas and self._replicas[kind].scope != kind.scope_of(self._perception):
            old = self._replicas.pop(kind)
            for peer in self._peers.values():
                peer.offers.pop(old.scope, None)
        if kind not in self._replicas and (kind is not Instances or self._perception.settings.map_id):
            self._replicas[kind] = self._makers[kind]()
        return self._replicas.get(kind)

    def _in_scope(self, scope: str) -> Replica | None:
        return next((one for one in map(self._replica, list(self._replicas)) if one and one.scope == scope), None)

    def _on_state(self, state: FleetState) -> None:
        if state.robot == self._robot or not _ROBOT.fullmatch(state.robot):
            return
        if state.robot not in self._peers:
            if len(self._peers) >= CONFIG.most_robots:
                return
            send_small_datagrams(f'rq{self._namespace}/fetch/{state.robot}Request')
            self._peers[state.robot] = _Peer(self._node.create_client(FleetFetch, f'fetch/{state.robot}'))
        peer = self._peers[state.robot]
        peer.heard_at = time.monotonic()
        if replica := self._in_scope(state.scope):
            if state.scope not in peer.offers:
                self._announcers[type(replica)].start_again()
            offered = peer.offers.setdefault(state.scope, _Offer()).versions
            offered |= replica.accepted(_versions(state.items[:min(PAGE, MAX_ITEMS - len(offered))]))

    def _catch_up(self, peer: _Peer, replica: Replica) -> None:
        if (offer := peer.offers.get(replica.scope)) is None:
            return
        if offer.fetching:
            if time.monotonic() - offer.fetching[1] < CONFIG.patience:
                return
            peer.client.remove_pending_request(offer.fetching[0])
            offer.fetching = None
        if (keys := replica.wanted(offer.versions)) and peer.client.service_is_ready():
            future = peer.client.call_async(FleetFetch.Request(scope=replica.scope, keys=keys))
            offer.fetching = future, time.monotonic()
            future.add_done_callback(partial(self._on_reply, peer, replica, {key: offer.versions[key] for key in keys}))

    def _on_reply(self, peer: _Peer, replica: Replica, asked: Mapping[str, Version], future: Future) -> None:
        if (offer := peer.offers.get(replica.scope)) is None or replica is not self._in_scope(replica.scope):
            return
        reply = future.result()
        offer.fetching, content = None, reply.content.tobytes()
        items = {key: (version, content[start:end]) for (key, version), (start, end) in zip(
            _versions(reply.items[:MOST_FETCHED]).items(), pairwise(accumulate(reply.sizes, initial=0)), strict=False)
            if key in asked}
        # What fails here, or is no longer held there, waits until it is announced again.
        for key in items if items and len(content) >= CONFIG.reply_bytes else asked:
            if offer.versions.get(key) == asked[key]:
                del offer.versions[key]
        with self._reporting():
            replica.receive(items)
            self._catch_up(peer, replica)

    def _on_fetch(self, request: FleetFetch.Request, reply: FleetFetch.Response) -> FleetFetch.Response:
        with self._reporting():  # an empty reply is better than a minute's wait
            if replica := self._in_scope(request.scope):
                items = replica.read(islice(request.keys, MOST_FETCHED), CONFIG.reply_bytes)
                reply.items = _items({key: version for key, (version, _) in items.items()})
                reply.sizes = [len(content) for _, content in items.values()]
                reply.content = array('B', b''.join(content for _, content in items.values()))
        return reply


def _latched(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def _items(versions: Mapping[str, Version]) -> list[FleetItem]:
    return [FleetItem(key=key, digest=one.digest, forgotten=one.forgotten, writers=list(one.changes),
                      changes=list(one.changes.values())) for key, one in versions.items()]


def _versions(items: list[FleetItem]) -> dict[str, Version]:
    return {one.key: Version(one.digest, one.forgotten, dict(zip(one.writers, one.changes, strict=False)))
            for one in items}
