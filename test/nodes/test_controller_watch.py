"""The driver's node and the simulated controller manager, on one live node and in simulated time.

The test speaks for the gate manager and the supervisor.
"""

import contextlib

import numpy as np
import pytest

pytest.importorskip("rclpy")

from support.protocol_robots import ARM_JOINTS, hardware
from support.ros2_control import ForwardController, GripperController, MujocoHardware, TrajectoryController
from support.ros2_control_bench import arm_behind, control_bench

from sim2real_ros.control.lease import Lease
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.doctor.diagnosis import diagnose
from sim2real_ros.doctor.survey import Survey
from sim2real_ros.nodes.driver import DriverNode
from sim2real_ros.nodes.process import controllers, names
from sim2real_ros.nodes.process.member import Setting
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.wire.commands import CommandEncoder, Tag
from sim2real_ros.wire.plain import encode_json

TRAJECTORY = {"topic": "ours/joint_trajectory", "kind": "trajectory"}
FORWARD = {"topic": "ours/commands", "interface": "position", "joints": ARM_JOINTS}


class Peers:
    def __init__(self, bench, deployment):
        self.bench = bench
        self.deployment = deployment
        self.mark = fingerprint(deployment)
        self.run = 0
        self.phase = Phase.IDLE
        self.supervisor = {"activity": "off", "attempted": 0, "latched_faults": []}
        self.target = None
        self._serial = 0
        bench.in_thread(self._connect)

    def _connect(self):
        host = self.bench.host
        self.driver = DriverNode(Setting("driver", host, self.deployment, self.mark, None))
        self._lease, _ = host.publisher(names.LEASE, names.STRING)
        self._status, _ = host.publisher(names.STATUS, names.STRING)
        self._command, _ = host.publisher("joint_commands", names.COMMAND)
        self.bench.also["peers"] = self._speak

    def _speak(self):
        self._serial += 1
        lease = Lease(self.run, Mode.POWERED, self.phase, fingerprint=self.mark.value, serial=self._serial)
        self._lease(encode_json(lease.as_json()))
        self._status(encode_json({"fingerprint": self.mark.value, **self.supervisor}))
        if self.target is not None:
            command = self.deployment.limits.safe_command(self.target, np.zeros(6))
            encoder = CommandEncoder(ARM_JOINTS, self.mark.value)
            self._command(encoder.encode(0, Tag(self.supervisor["attempted"]), command))

    def enter(self, phase):
        self.run += phase == Phase.PREPARE
        self.phase = phase
        self.bench.until(lambda: self.driver.leases.lease.phase == phase)

    def until_problem(self, text):
        self.bench.until(lambda: text in self.driver.problem() if text else not self.driver.problem())

    def begin_run(self):
        self.enter(Phase.PREPARE)
        self.until_problem("")
        self.enter(Phase.RUN)
        self.bench.in_thread(self._arm)

    def _arm(self):
        self.target = self.bench.hardware.read()[0].copy()
        self.supervisor.update(activity="armed", attempted=self.run)

    def end_run(self, *latched):
        self.supervisor.update(activity="off", latched_faults=list(latched))
        self.bench.wait(0.05)
        self.enter(Phase.IDLE)


@contextlib.contextmanager
def cell(folder, commands, *ours, **driver):
    settings = arm_behind(commands, period=0.02, **{"activate": True, **driver})
    deployment = hardware(settings)
    planner = TrajectoryController("planner", ARM_JOINTS, active=True)
    with control_bench(folder, settings, MujocoHardware(deployment), [planner, *ours]) as bench:
        yield bench, Peers(bench, deployment)


def test_a_latched_estop_keeps_the_robot_and_a_run_that_fails_to_arm_does_not_send_the_old_hold(tmp_path):
    ours = ForwardController("ours", ARM_JOINTS)
    with cell(tmp_path, FORWARD, ours) as (bench, peers):
        manager = bench.manager
        peers.begin_run()
        bench.until(lambda: ours.heard)
        peers.end_run("estop")
        bench.until(lambda: "the e-stop is latched" in " ".join(peers.driver.warnings()))
        assert manager.active() == ["ours"]
        peers.end_run("zone")  # after any other trip, the operator needs the planner to move the arm clear
        bench.until(lambda: manager.active() == ["planner"])

        bench.in_thread(manager.controllers["planner"].go_to, peers.target + np.eye(6)[0], 0.3)
        peers.enter(Phase.PREPARE)
        peers.until_problem("")
        peers.enter(Phase.RUN)
        peers.supervisor["attempted"] = peers.run
        bench.hardware.top_speed = 0
        bench.wait(0.5)
        assert manager.active() == ["ours"]
        assert bench.hardware.top_speed < 0.02


class Turntables:
    """Stiff joints that move at 1 rad/s, stay put with no command, and reset nothing at a switch."""

    joints = ARM_JOINTS

    def __init__(self):
        self.position = np.zeros(6)

    def read(self):
        return self.position, np.zeros(6), np.zeros(6)

    def write(self, dt, interface, values):
        self.position = self.position + np.clip(np.nan_to_num(values - self.position), -dt, dt)


@pytest.mark.parametrize(
    ("commands", "kind"), [(FORWARD, ForwardController), (TRAJECTORY, TrajectoryController)]
)
def test_an_old_target_in_the_hardware_is_overwritten_at_activation(tmp_path, commands, kind):
    settings = arm_behind(commands, period=0.01, activate=True)
    robot = Turntables()
    with control_bench(tmp_path, settings, robot, [kind("ours", ARM_JOINTS)]) as bench:
        bench.manager.commands["position"][:] = 1.0
        peers = Peers(bench, hardware(settings))
        peers.enter(Phase.PREPARE)
        bench.until(lambda: bench.manager.active())
        travel = []
        bench.also["watch"] = lambda: travel.append(robot.position.max())
        bench.wait(0.3)
    assert max(travel) < 0.03  # the old target is in force for a period or two, where it would give 0.3


def test_the_run_after_a_deactivation_starts_from_the_robot_and_not_from_the_targets_that_it_ignored(
    tmp_path,
):
    settings = arm_behind(FORWARD, period=0.02, activate=True)
    robot = Turntables()
    with control_bench(tmp_path, settings, robot, [ForwardController("ours", ARM_JOINTS)]) as bench:
        manager = bench.manager
        peers = Peers(bench, hardware(settings))
        peers.begin_run()
        bench.wait(0.1)
        bench.in_thread(manager.switch, [], ["ours"])
        peers.target = np.eye(6)[0] * 0.1
        peers.until_problem("ours was deactivated during the run")
        bench.wait(0.4)
        peers.end_run()
        bench.wait(0.1)
        commands = []
        bench.also["watch"] = lambda: commands.append(manager.commands["position"][0])
        peers.begin_run()
        bench.wait(0.2)
    assert np.abs(commands).max() < 1e-6


def test_a_refused_switch_a_broken_tolerance_and_a_lost_manager_are_each_named(tmp_path):
    ours = TrajectoryController(
        "ours", ARM_JOINTS, cmd_timeout=0.5, **{"constraints.shoulder_pan.trajectory": 0.02}
    )
    with cell(tmp_path, TRAJECTORY, ours) as (bench, peers):
        bench.manager.refusal = "The hardware rejects this mode."
        peers.enter(Phase.PREPARE)
        peers.until_problem("controller_manager did not activate ours. The hardware rejects this mode.")
        assert "has a cmd_timeout" in peers.driver.warnings()[0]
        peers.end_run()
        bench.manager.refusal = ""

        peers.begin_run()
        bench.until(lambda: ours.heard)
        peers.target = peers.target + 0.5 * np.eye(6)[0]
        peers.until_problem("stops following at 0.02 (its constraints.shoulder_pan.trajectory)")
        bench.until(lambda: ours.violations)
        peers.end_run()
        bench.until(lambda: bench.manager.active() == ["planner"])

        peers.begin_run()
        node = bench.host.node
        (service,) = [service for service in node.services if service.srv_name.endswith("list_controllers")]
        bench.in_thread(node.destroy_service, service)
        peers.until_problem("nothing serves controller_manager/list_controllers")


def test_a_gripper_command_action_is_found_and_a_wrong_name_is_not(tmp_path):
    arm = {**TRAJECTORY, "joints": ARM_JOINTS[:4]}
    hands = [
        {"topic": f"{name}/gripper_cmd", "kind": "gripper", "joints": [joint]}
        for name, joint in (("hand", ARM_JOINTS[4]), ("absent", ARM_JOINTS[5]))
    ]
    hand = GripperController("hand", ARM_JOINTS[4])
    with cell(tmp_path, [arm, *hands], TrajectoryController("ours", ARM_JOINTS[:4]), hand) as (bench, peers):
        peers.enter(Phase.PREPARE)
        peers.until_problem("No gripper action is served at absent/gripper_cmd.")
        action = peers.driver._controllers._controllers.grippers["hand/gripper_cmd"]
        bench.until(lambda: not action.unreachable)
        assert bench.in_thread(action.send, 0.25, 7.0)
        bench.until(lambda: hand.goals == [(0.25, 7.0)])
        assert bench.manager.switches == []


@pytest.mark.parametrize("installed", [True, False])
def test_the_doctor_names_an_inactive_controller_or_says_that_it_cannot_tell(
    tmp_path, monkeypatch, installed
):
    if not installed:
        monkeypatch.setattr(controllers, "_installed", lambda *_: None)
    ours = ForwardController("ours", ARM_JOINTS, "velocity")
    with cell(tmp_path, FORWARD, ours, type="forward_controller", activate=False) as (bench, peers):
        asker = peers.driver._controllers._controllers
        bench.until(lambda: asker.facts.parameters and (asker.facts.listed or not installed))
        peers.enter(Phase.PREPARE)
        peers.until_problem("has the interface velocity, and would be sent each joint's position.")
        bench.until(lambda: asker.facts.listed or not installed)
    diagnosis = diagnose(peers.deployment, Survey(seconds=1, controllers=asker.facts))
    checks = {finding.check for finding in diagnosis.findings}
    assert "controller interface" in checks
    assert ("inactive controller" in checks) == installed
    assert ("controller_manager_msgs is not installed" in " ".join(diagnosis.unchecked)) != installed
