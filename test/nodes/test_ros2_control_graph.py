"""The hardware stack on a live graph, against a simulated controller manager. Its servos are soft, so they sag."""

import time
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy")

from support.protocol_robots import ARM_JOINTS, CONTROLLER_ORDER, hardware, lenient
from support.ros2_control import ForwardController, GripperController, MujocoHardware, TrajectoryController
from support.ros2_control_bench import approve, arm_behind, control_bench, pass_the_gates, run
from support.sros2 import acts_of, allows

from sim2real_ros.doctor.diagnosis import diagnose
from sim2real_ros.nodes.clients import survey
from sim2real_ros.record.reader import read_run

GOAL = (0.45, -0.15, 0.3)
FORWARD = {"topic": "forward/commands", "interface": "position", "joints": CONTROLLER_ORDER}
TRAJECTORY_AND_GRIPPER = [
    {"topic": "streamed/joint_trajectory", "kind": "trajectory", "joints": ARM_JOINTS[:5]},
    {"topic": "hand/gripper_cmd", "kind": "gripper", "joints": ARM_JOINTS[5:], "max_effort": 4},
]


def as_ur_launches_it():
    return [
        TrajectoryController("planner", ARM_JOINTS, active=True),
        ForwardController("forward", CONTROLLER_ORDER),
    ]


def tool(arm):
    return arm.physics.frame("tool").position.copy()


def test_the_arm_behind_an_inactive_forward_controller_passes_the_gates_and_is_given_back(tmp_path):
    settings = arm_behind(FORWARD, activate=True, period=0.02)
    arm = MujocoHardware(hardware(settings))
    planner, forward = as_ur_launches_it()
    with control_bench(tmp_path, settings, arm, [planner, forward]) as bench, bench.stack() as box:
        manager = bench.manager
        operator = box.operator

        def given_back(mode):
            bench.until(lambda: manager.active() == ["planner"])
            assert len(manager.switches) == {"shadow": 0, "tethered": 2, "powered": 4}[mode]

        pass_the_gates(operator, GOAL, after_each=given_back)
        assert np.linalg.norm(tool(arm) - GOAL) < 0.01

        # The planner takes the arm 1 rad away. A run that is asked for meanwhile waits until it rests.
        bench.in_thread(planner.go_to, arm.physics.position + np.eye(6)[0], 0.8)
        pans = []  # the command of each tick at which our controller has the arm
        bench.also["watch"] = lambda: (
            forward.state == "active" and pans.append(manager.commands["position"][0])
        )
        parked = arm.physics.position[0] + 1
        assert operator.start("powered").ok
        bench.until(lambda: pans[-1] < parked - 0.2)
        assert pans[0] == pytest.approx(parked, abs=1e-3)
        assert (
            np.abs(np.diff(pans)).max() < 0.1
        )  # the policy's largest step is 0.25 rad, and the old hold is 1 rad off

        # Someone switches controllers during the run. Switched back, ours must find no target.
        assert bench.in_thread(manager.switch, ["planner"], ["forward"]) == ""
        assert "forward was deactivated during the run" in " ".join(operator.wait_for_verdict(4)["failures"])
        bench.in_thread(planner.go_to, arm.physics.position + 0.5 * np.eye(6)[0], 0.2)
        heard = forward.heard
        bench.wait(0.3)
        assert forward.heard == heard


def test_a_trajectory_controller_and_a_gripper_pass_the_gates_within_the_sros2_policy(tmp_path, monkeypatch):
    settings = arm_behind(TRAJECTORY_AND_GRIPPER, activate=True, period=0.02)
    deployment = hardware(settings)
    arm = MujocoHardware(deployment)
    tolerances = {f"constraints.{joint}.trajectory": 0.3 for joint in ARM_JOINTS[:5]}
    streamed = TrajectoryController("streamed", ARM_JOINTS[4::-1], **tolerances)
    hand = GripperController("hand", ARM_JOINTS[5], "ParallelGripperCommand")
    controllers = [TrajectoryController("planner", ARM_JOINTS, active=True), streamed, hand]
    doctors_acts = set()
    list_endpoints = survey._list_endpoints

    def note_the_doctors_acts(node, found):
        doctors_acts.update((*act, node.get_name()) for act in acts_of(node.get_name(), "/", node))
        list_endpoints(node, found)

    monkeypatch.setattr(survey, "_list_endpoints", note_the_doctors_acts)
    with control_bench(tmp_path, settings, arm, controllers) as bench:
        diagnosis = diagnose(deployment, survey.take_survey(deployment, "", 0.3, bench.domain))
        assert {finding.check for finding in diagnosis.findings} <= {"low rate", "gap", "stamp skew"}
        assert "Whether streamed can be activated" in " ".join(diagnosis.unchecked)
        with bench.stack() as box:
            pass_the_gates(box.operator, GOAL)
            assert np.linalg.norm(tool(arm) - GOAL) < 0.01
            drivers_acts = acts_of("driver", "/", box.operator.graph.node)
            assert box.operator.start("powered").ok
            bench.wait(0.4)
            held = tool(arm)
        assert bench.manager.active() == ["planner"]  # the stack was shut down in the middle of that run
        bench.wait(0.3)
    assert np.linalg.norm(tool(arm) - held) < 0.01
    assert (streamed.rejected, streamed.violations) == (0, 0)
    assert 3 <= len(hand.goals) < streamed.heard / 10
    assert {effort for _, effort in hand.goals} == {4}

    calls = (
        "controller_manager/switch_controller",
        "streamed/get_parameters",
        "hand/gripper_cmd/_action/send_goal",
    )
    assert {("request", f"/{name}") for name in calls} <= drivers_acts
    drivers_acts.remove(("publish", "/lockstep/done"))  # only this test runs hardware in lockstep
    assert [act for act in drivers_acts if not allows("/sim2real/robot", *act, "driver")] == []
    assert "/controller_manager/list_controllers" in {name for _, name, _ in doctors_acts}
    for enclave in ("/sim2real/operator", "/sim2real/observer"):
        assert [act for act in doctors_acts if not allows(enclave, *act)] == []
        assert not allows(enclave, "request", f"/{calls[0]}")
        assert not allows(enclave, "request", f"/{calls[2]}")


def test_in_version_1_and_on_a_slow_simulators_clock_an_inactive_controller_is_refused(tmp_path):
    settings = lenient(arm_behind(FORWARD, type="forward_controller", period=0.02))
    settings.update(version=1, runtime={"use_sim_time": True})
    arm = MujocoHardware(hardware(settings))
    planner, forward = as_ur_launches_it()
    with control_bench(tmp_path, settings, arm, [planner, forward], speed=0.5) as bench, bench.stack() as box:
        operator = box.operator
        operator.goal = GOAL
        began = time.monotonic()
        log = read_run(Path(run(operator, "shadow", 0.6)["log"]))
        assert time.monotonic() - began > 1.2
        assert np.median(np.diff(log.policy.column("time"))) == pytest.approx(0.02, abs=1e-6)
        assert 0 < log.policy.column("stamp_time").max() <= bench.manager.time
        approve(operator, "tethered")

        bench.speed = 2
        refusal = operator.start("tethered", 1, True).text
        assert (
            "The controller forward is inactive, and ignores forward/commands. planner has its joints."
            in refusal
        )
        assert "robot.driver.activate: true" in refusal
        assert "--activate forward --deactivate planner" in refusal
        assert (forward.heard, bench.manager.switches) == (0, [])

        # A pause of twice the longest timeout ends no run.
        bench.speed = 1
        assert bench.in_thread(bench.manager.switch, ["forward"], ["planner"]) == ""
        assert operator.start("tethered", 1, True).ok
        bench.until(lambda: forward.heard > 5)
        bench.speed = 0
        paused_at = time.monotonic()
        status = operator.wait_for(
            lambda _: time.monotonic() - paused_at > 2 * settings["safety"]["timeouts"]["lease"]
        )
        assert (status["phase"], status["problems"]) == ("run", {})
        bench.speed = 1
        assert operator.wait_for_verdict(status["run"])["failures"] == []

        # A process that dies during a pause is still missed.
        bench.speed = 0
        box.stack.children["logger"].kill()
        operator.wait_for(lambda status: "is silent" in status["problems"].get("logger", ""), limit=60)
        assert operator.host.now() == pytest.approx(bench.manager.time)
        bench.speed = 1
