"""The benchmark's end of the graph. It is the robot, the gate manager and the e-stop, on one clock."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sim2real_ros.control.lease import Lease
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.variants import PATIENCE
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph, message_class, reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.simulation import bare
from sim2real_ros.nodes.simulation.camera_topics import CameraTopics
from sim2real_ros.nodes.simulation.sensor_topics import SensorTopics
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.sensors import Readings
from sim2real_ros.wire.commands import CommandDecoder, Tag
from sim2real_ros.wire.plain import GOAL_TYPES, decode_json, encode_bool, encode_goal, encode_json

clock = time.monotonic
STAMP_ROUNDING = 1e-6  # s by which a stamp may change on its way through the messages
_RENEWAL_PERIOD = 0.05  # s between leases


class ReceivedCommand(NamedTuple):
    """When a command reached the probe, by `clock`, with its stamp and its tag."""

    received: float
    stamp: float
    tag: Tag


class Probe:
    """Sends states, leases and e-stops, and notes when the answers arrive.

    It has one thread, so it receives messages only while it waits.
    """

    def __init__(self, graph: Graph, deployment: Deployment, goal: Sequence[float] | None) -> None:
        host = Host(graph)
        topics = deployment.settings.topics
        wanted = deployment.settings.policy.goal
        self.graph = graph
        self.period = deployment.limits.policy_period
        self._goal = goal
        self.robot = SimulatedRobot(deployment)
        self._sensors = SensorTopics(host, deployment)
        self._cameras = CameraTopics(host, self.robot.cameras)
        self.watchdog: Callable[[], object] = lambda: None
        self.statuses: dict[str, dict[str, Any]] = {}
        self.commands: list[ReceivedCommand] = []
        self.states: list[tuple[float, float]] = []  # when each left, and its stamp
        self.events: list[dict[str, Any]] = []
        self.echoes: list[float] = []  # when each of the baseline's answers came
        self.lease = Lease(mode=Mode.TETHERED, fingerprint=fingerprint(deployment).value, issuer="bench")
        self._command: Array | None = None
        self._due = 0.0
        self._renewed = 0.0
        self._decode = CommandDecoder(deployment.joints).decode
        self._send_lease, _ = host.publisher(names.LEASE, names.STRING)
        self._send_estop, _ = host.publisher(topics.estops[0], names.BOOL)
        if wanted is not None and goal is not None:
            message = topics.goal_message(wanted.type)
            send_goal, _ = host.publisher(topics.goal, GOAL_TYPES[message])
            self._send_goal = lambda: send_goal(encode_goal(message, goal))
        host.subscribe(topics.commands, names.COMMAND, self._on_command)
        host.subscribe(names.STATUS, names.STRING, self._on_status, reliable(50))
        host.subscribe(names.EVENTS, names.STRING, lambda data: self.events.append(decode_json(data)))
        state = message_class(names.JOINT_STATE)
        zeros = [0.0] * len(deployment.joints)
        self._bare_state = state(name=deployment.joints, position=zeros, velocity=zeros, effort=zeros)
        self._bare_press = message_class(names.BOOL)(data=True)
        self._send_bare_state = graph.advertise(bare.STATE, names.JOINT_STATE, reliable()).publish
        self._send_bare_estop = graph.advertise(bare.ESTOP, names.BOOL, reliable()).publish
        graph.node.create_subscription(state, bare.COMMAND, lambda _: self.echoes.append(clock()), reliable())

    def close(self) -> None:
        """Close the simulator."""
        self._cameras.close()
        self.robot.close()

    def listen(self, until: float, condition: Callable[[], object] = lambda: False) -> None:
        """Handle messages until the time `until` on `clock`, or until `condition` holds."""
        while (left := until - clock()) > 0 and not condition():
            self.graph.executor.spin_once(left)

    def tick(self, midway: Callable[[], object] | None = None) -> None:
        """Run one policy period. The joint state leaves at its start, and all else happens after its middle."""
        self._due = max(self._due + self.period, clock() + self.period / 4)
        if self._command is not None:
            self.robot.command(self._command)
        for _ in range(round(self.period / self.robot.period)):
            self.robot.advance()
        self._cameras.publish(self.robot.time, time.time())
        readings = self.robot.read()
        self._sensors.publish(dataclasses.replace(readings, joints=None), time.time())
        if clock() - self._renewed > _RENEWAL_PERIOD:
            self.renew()
        self.listen(self._due)
        joints = Readings(readings.names, readings.joints)
        sent = clock()
        stamp = time.time()
        self.states.append((sent, stamp))
        self._sensors.publish(joints, stamp)
        if midway is not None:
            self._cameras.publish(self.robot.time, time.time())  # so that a frame is taken in meanwhile
            midway()
        self.listen(sent + self.period / 2)

    def tick_until(self, condition: Callable[[], object], what: str) -> None:
        """Tick until `condition` holds. Raise Spoiled, naming `what`, if that takes too long."""
        deadline = clock() + 2 * PATIENCE
        while not condition():
            self.watchdog()
            if clock() > deadline:
                obstacles = " ".join(self.statuses.get("supervisor", {}).get("obstacles", []))
                raise Spoiled(f"Waited in vain for {what}. {obstacles}")
            self.tick()

    def tick_until_answered(self, stamp: float) -> None:
        """Tick until a command answers the state of `stamp` or a later one, or the supervisor stops the run.

        Only a request names its state. The probe reads them no longer than it must, since a reader slows the loop.
        """
        answering: list[int] = []  # the cycles that used such a state

        def on_request(data: bytes) -> None:
            used, tag, _ = self._decode(data)
            if tag.run == self.lease.run and used >= stamp - STAMP_ROUNDING:
                answering.append(tag.cycle)

        def is_over() -> bool:
            is_answered = bool(answering) and self.commands[-1].tag.cycle >= answering[0]
            return is_answered or bool(self.statuses["supervisor"]["latched"])

        requests = self.graph.subscribe(names.REQUEST, names.COMMAND, on_request, reliable())
        try:
            self.tick_until(is_over, "the policy to answer")
        finally:
            self.graph.node.destroy_subscription(requests)

    def enter(self, phase: Phase) -> None:
        """Send a lease for `phase`. PREPARE begins a new run, and resets the robot."""
        if phase == Phase.PREPARE:
            self.lease = dataclasses.replace(self.lease, run=self.lease.run + 1)
            self._command = None
            self.robot.reset(tethered=True)
        self.lease = dataclasses.replace(self.lease, phase=phase)
        self.renew()

    def renew(self) -> None:
        """Send the next lease, and the goal."""
        self.lease = dataclasses.replace(self.lease, serial=self.lease.serial + 1)
        self._renewed = clock()
        self._send_lease(encode_json(self.lease.as_json()))
        if self._goal is not None:
            self._send_goal()

    def set_estop(self, pressed: bool) -> None:
        """Publish the e-stop's state."""
        self._send_estop(encode_bool(pressed))

    def echo(self, estop: bool, patience: float = PATIENCE) -> float | None:
        """Return the time of one round trip through the baseline's processes, or None after `patience` seconds."""
        self.echoes.clear()
        start = clock()
        if estop:
            self._send_bare_estop(self._bare_press)
        else:
            self._send_bare_state(self._bare_state)
        self.listen(start + patience, lambda: self.echoes)
        return self.echoes[0] - start if self.echoes else None

    def _on_command(self, data: bytes) -> None:
        stamp, tag, command = self._decode(data)
        self.commands.append(ReceivedCommand(clock(), stamp, tag))
        if tag.run == self.lease.run:
            self._command = command.copy()

    def _on_status(self, data: bytes) -> None:
        status = decode_json(data)
        self.statuses[status["node"]] = status
