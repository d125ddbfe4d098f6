"""The drill's place on a lockstep graph: it relays, injects and watches, between the policy and the supervisor."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any, cast

from sim2real_ros.control.status import AnyStatus, GateStatus
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.nodes.clients.operator import Operator, Unreachable
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph, best_effort, reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.lockstep_host import RELAY, ROBOT, LockstepHost
from sim2real_ros.nodes.simulation.conductor import Conductor
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.witness import Sight, Witness
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.commands import CommandDecoder, Tag
from sim2real_ros.wire.plain import decode_json, encode_bool, encode_json

RELAYED = {names.REQUEST: ("drill/request", names.COMMAND), names.LEASE: ("drill/lease", names.STRING)}
REMAPS = ["--ros-args", *(word for topic, (to, _) in RELAYED.items() for word in ("-r", f"{topic}:={to}"))]
Link = Callable[[list[bytes], float], list[bytes]]  # this tick's messages and time, to what gets through


class Relay(Operator):
    """An operator through which the requests and leases pass on their way to the supervisor."""

    stage = RELAY
    waits = False  # the quicker executor, since it takes a turn in every tick
    deployment: Deployment

    def on_join(self, host: Host, status: GateStatus) -> None:
        """Subscribe to the relayed topics and to all that the drills watch."""
        topics = self.deployment.settings.topics
        self.links: dict[str, Link] = {}
        self.absent: set[str] = set()  # processes that the lockstep must not wait for
        self.statuses: dict[str, AnyStatus] = {}
        self.commands: list[tuple[Tag, Array]] = []
        self.second_button: bool | None = None
        self._waits: list[tuple[Callable[[], object], threading.Event]] = []
        self._incoming: dict[str, list[bytes]] = {topic: [] for topic in RELAYED}
        self._forward = {}
        for topic, (relayed_topic, kind) in RELAYED.items():
            self._forward[topic], _ = host.publisher(relayed_topic, kind)
        for topic, (_, kind) in RELAYED.items():
            host.subscribe(topic, kind, self._incoming[topic].append)
        self._decode = CommandDecoder(self.deployment.joints).decode
        host.subscribe(topics.commands, names.COMMAND, self._on_command)
        host.subscribe(names.STATUS, names.STRING, self._on_status)
        self.witness = Witness(self.deployment)
        host.subscribe(
            names.TRUTH, names.STRING, lambda data: self.witness.add(Sight.from_json(decode_json(data)))
        )
        self._heartbeats = [host.publisher(topic, names.BOOL)[0] for topic in topics.estops[1:]]
        self._button, _ = host.publisher(topics.estops[0], names.BOOL, best_effort())
        self._done = self.graph.advertise(names.DONE, names.STRING, reliable(100))
        self.graph.repeat(0.05, self.announce_absent)
        host.every(0, self._turn)

    @property
    def time(self) -> float:
        """The lockstep's time, in s."""
        assert self.host is not None
        return self.host.now()

    def announce_absent(self) -> None:
        """Tell the lockstep not to wait for the processes in `absent`."""
        for role in list(self.absent):
            self._done.publish(encode_json({"node": role, "left": True}))

    def watch(self, condition: Callable[[], object], seconds: float, times: list[float]) -> threading.Event:
        """Append to `times` the time now, and later that of the turn at which the wait ends.

        It ends when `condition` holds or `seconds` have passed, and the returned event is then set.
        """
        done = threading.Event()
        times.append(self.time)

        def check() -> bool:
            if condition() or self.time - times[0] >= seconds - 1e-9:
                times.append(self.time)
            return len(times) == 2

        self._waits.append((check, done))
        return done

    def until(self, condition: Callable[[], object], seconds: float = math.inf) -> None:
        """Block until `condition` holds or `seconds` of lockstep time pass. Raise Unreachable if time stalls."""
        done = self.watch(condition, seconds, [])
        reached = self.time
        stuck = 0  # s of real time in which the lockstep's has stood still
        while not done.wait(1.0):
            self.watchdog()
            if self.time == reached:
                stuck += 1
            else:
                stuck = 0
            reached = self.time
            if stuck > self.timeout:
                raise Unreachable("The lockstep has stalled.")

    def pass_time(self, seconds: float) -> None:
        """Block for `seconds` of lockstep time."""
        self.until(lambda: False, seconds)

    @contextlib.contextmanager
    def hurrying(self) -> Iterator[None]:
        """Let even an idle stack run as fast as it can. It is not for a wait on a process's start or on discovery."""
        host = self.host
        assert isinstance(host, LockstepHost)
        host.hurries = True
        try:
            yield
        finally:
            host.hurries = False

    @contextlib.contextmanager
    def conducting(self, graph: Graph, roles: set[str]) -> Iterator[None]:
        """Keep time running for `roles` while the simulator, which normally does, is down. Closes `graph`."""
        host = LockstepHost(graph, ROBOT)
        period = self.deployment.limits.command_period
        time = 0.0
        conductor = Conductor(host, lambda: time, period, lambda: False)
        everyone = roles | {self.graph.node.get_name()}

        def advance() -> None:
            nonlocal time
            if everyone <= conductor.members:
                time += period

        host.every(0, advance)
        over = threading.Event()
        thread = threading.Thread(target=functools.partial(_spin, graph, over))
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
            graph.close()

    def _on_command(self, data: bytes) -> None:
        _, tag, command = self._decode(data)
        self.commands.append((tag, command.copy()))

    @decoder
    def _on_status(self, data: bytes) -> None:
        status = cast(AnyStatus, decode_json(data))
        self.statuses[status["node"]] = status

    def _turn(self) -> None:
        for check, done in list(self._waits):
            if check():
                self._waits.remove((check, done))
                done.set()
        for topic, messages in self._incoming.items():
            passed = messages
            if topic in self.links:
                passed = self.links[topic](list(messages), self.time)
            for data in passed:
                self._forward[topic](data)
            messages.clear()
        for send_heartbeat in self._heartbeats:
            send_heartbeat(encode_bool(False))
        if self.second_button is not None:
            self._button(encode_bool(self.second_button))


def _spin(graph: Any, over: threading.Event) -> None:
    while not over.is_set():
        graph.executor.spin_once(0.05)
