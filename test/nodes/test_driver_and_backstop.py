"""The driver's and the backstop's processes, with their topics in memory and on an injected clock."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from support.protocol_robots import JointRobot, arm_settings, hardware

from sim2real_ros.control.lease import Lease
from sim2real_ros.control.status import BackstopStatus, DriverStatus
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.nodes.backstop import BEAT, BackstopNode
from sim2real_ros.nodes.bringup.sandbox import private_domain
from sim2real_ros.nodes.driver import DriverNode
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.member import Setting
from sim2real_ros.robot.command import KD, KP, POSITION, new_command
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.wire.commands import CommandEncoder, Tag
from sim2real_ros.wire.plain import decode_json, encode_json

STEP = 0.005
ZERO = np.zeros(6)
LOAD = [2, 3, 2, 0.6, 0.4, 0.2]  # the arm's kp, times 0.01 rad


class Process:
    """A `Host` whose timers run when it is told to. Once it is not `alive`, it hears and does nothing."""

    def __init__(self, bus):
        self.node = bus.node
        self.now = bus.now
        self.stamp_now = bus.stamp_now
        self.publisher = bus.publisher
        self.alive = True
        self._bus = bus
        self._timers = []

    def subscribe(self, topic, kind, receiver, qos=None):
        self._bus.subscribe_sensor(topic, kind, lambda data: self.alive and receiver(data))

    subscribe_sensor = subscribe

    def every(self, period, callback):
        self._timers.append((round(period / STEP), callback))

    def keep_time_for(self, deployment):
        assert not deployment.uses_sim_time

    def problem(self):
        return ""

    def run_timers(self, step):
        for steps, callback in self._timers:
            if self.alive and step % steps == 0:
                callback()


class Stack:
    """An arm that stands at zero, under a command whose target is 0.01 rad away."""

    def __init__(self, node, interface):
        settings = arm_settings("joint_state", interface)
        del settings["robot"]["joint_calibration"]
        deployment = hardware(settings)
        self.mark = fingerprint(deployment)
        self.bus = MemoryBus(node)
        self.robot = JointRobot(self.bus, "joint_state", interface)
        self.driver = Process(self.bus)
        self.backstop = Process(self.bus)
        DriverNode(Setting("driver", self.driver, deployment, self.mark, None))
        if deployment.settings.robot.driver.needs_backstop:
            BackstopNode(Setting("backstop", self.backstop, deployment, self.mark, None))
        self.command = new_command(6)
        self.command[POSITION] = 0.01
        self.command[KP] = deployment.limits.safe_kp
        self.command[KD] = deployment.limits.safe_kd
        self._encode = CommandEncoder(deployment.joints, self.mark.value).encode
        self._send_command, _ = self.bus.publisher(deployment.settings.topics.commands, names.COMMAND)
        self._send_lease, _ = self.bus.publisher(names.LEASE, names.STRING)
        self._step = 0

    def wait(self, seconds, phase, run=1):
        """The supervisor goes on commanding. With no `phase`, the gate manager is dead."""
        for _ in range(round(seconds / STEP)):
            self._step += 1
            self.bus.time += STEP
            if self._step % 4 == 1:
                self.robot.measure(ZERO, ZERO, ZERO)
                if phase is not None:
                    lease = Lease(run, Mode.TETHERED, phase, self.mark.value, serial=self._step)
                    self._send_lease(encode_json(lease.as_json()))
                self._send_command(self._encode(self.bus.time, Tag(run), self.command))
            self.driver.run_timers(self._step)
            self.backstop.run_timers(self._step)

    def told_within(self, seconds, phase, run=1):
        self.robot.told = None
        self.wait(seconds, phase, run)
        return self.robot.told


@pytest.fixture(scope="module")
def node():
    """The driver asks a real one who listens on its topics."""
    with private_domain() as domain:
        graph = Graph("driver", domain=domain)
        yield graph.node
        graph.close()


def test_the_drivers_beat_carries_the_load_and_the_backstop_holds_with_it(node):
    stack = Stack(node, "effort")
    beats = []
    stack.bus.subscribe_sensor(BEAT, names.STRING, lambda data: beats.append(decode_json(data)))
    stack.wait(0.1, Phase.RUN)
    assert (beats[-1]["node"], beats[-1]["engaged"], beats[-1]["load"]) == (
        "driver",
        True,
        pytest.approx(LOAD),
    )
    stack.driver.alive = False
    assert stack.told_within(0.09, Phase.RUN) is None
    assert stack.told_within(0.04, Phase.RUN) == pytest.approx(LOAD)
    assert beats[-1]["node"] == "backstop"


def test_their_statuses_have_the_fields_of_their_records_in_order(node):
    stack = Stack(node, "effort")
    statuses = []
    stack.bus.subscribe_sensor(names.STATUS, names.STRING, lambda data: statuses.append(decode_json(data)))
    stack.wait(0.1, Phase.RUN)
    assert {status["node"]: list(status) for status in statuses} == {
        "driver": list(DriverStatus.__annotations__),
        "backstop": list(BackstopStatus.__annotations__),
    }


def test_a_position_interface_falls_silent_between_runs_and_speaks_in_the_next(node):
    stack = Stack(node, "position")
    stack.wait(0.2, Phase.RUN)
    assert stack.told_within(0.02, Phase.STOP) == pytest.approx(ZERO + 0.01)
    stack.wait(0.02, Phase.IDLE)
    assert stack.told_within(0.2, Phase.IDLE) is None
    assert stack.told_within(0.02, Phase.RUN, run=2) is None  # as when it is refused at arming
    stack.command[POSITION] = 0.02
    assert stack.told_within(0.06, Phase.RUN, run=2) == pytest.approx(ZERO + 0.02)


@pytest.mark.parametrize(("interface", "told"), [("position", None), ("effort", pytest.approx(LOAD))])
def test_with_the_gate_manager_dead_a_position_interface_falls_silent_after_the_ramp(node, interface, told):
    stack = Stack(node, interface)
    stack.wait(0.1, Phase.RUN)
    stack.wait(1.2, None)  # two timeouts of the lease and the ramp make 1.3 s
    assert stack.told_within(0.06, None) is not None
    stack.wait(0.3, None)
    assert stack.told_within(0.1, None) == told
