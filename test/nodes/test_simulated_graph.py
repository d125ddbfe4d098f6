"""Gazebo through the gates, disturbances, and two robots on one graph. All in lockstep."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy")

from mcap.reader import make_reader
from support.gazebo import needs_gazebo
from support.vendor_messages import decode

from sim2real_ros.examples import ARM
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import private_domain, sandbox
from sim2real_ros.nodes.simulation.disturbances import PAYLOAD, PUSH
from sim2real_ros.record.reader import read_run

WRENCH = "geometry_msgs/msg/WrenchStamped"
FEET = ["FR_foot", "FL_foot", "RR_foot", "RL_foot"]
BRIEF = {
    "shadow": {"min_duration": 0.3},
    "tethered": {"min_duration": 0.3},
}  # where the gates are not the subject
GAZEBO = pytest.param("gazebo", marks=needs_gazebo())


def short_course(source, folder, **sections):
    """The deployment with one run per gate, and no drill."""
    settings = yaml.safe_load(source.read_text())
    settings["gates"].update(runs=1, evidence=False, checks={"tethered": []})
    for name, values in sections.items():
        settings[name].update(values)
    (folder / "robot.yaml").write_text(json.dumps(settings))
    return folder / "robot.yaml"


def arm(folder, backend="mujoco", namespace="", **sections):
    files = ARM.with_name("policy.onnx"), ARM.with_name("arm.urdf")
    return Bringup(short_course(ARM, folder, **sections), backend, *files, folder, namespace, lockstep=True)


def go1(folder, data, request, backend, **sections):
    files = data / "policies/playground/go1_policy.onnx", data / "robots/example_robot_data/go1.urdf"
    path = short_course(request.config.rootpath / "config/go1.yaml", folder, **sections)
    return Bringup(path, backend, *files, folder, lockstep=True)


def finish(operator, mode, seconds=2.5):
    reply = operator.start(mode, seconds, support_confirmed=True)
    assert reply.ok, reply.text
    return operator.wait_for_verdict(operator.status()["run"])


def clear_for_powered(operator, goal, seconds):
    operator.goal = goal
    operator.heartbeat = True
    for mode, following in (("shadow", "tethered"), ("tethered", "powered")):
        assert finish(operator, mode, seconds)["failures"] == []
        assert operator.approve(following, "a tester", operator.review()["evidence"]).ok


def pass_the_gates(operator, goal, seconds):
    clear_for_powered(operator, goal, 2.1)
    verdict = finish(operator, "powered", seconds)
    assert (verdict["passed"], verdict["failures"]) == (True, [])
    return verdict["log"]


def logged(path, topic, kind):
    with Path(path).open("rb") as stream:
        return [decode(kind, message.data) for _, _, message in make_reader(stream).iter_messages([topic])]


@pytest.mark.parametrize("backend", [GAZEBO])
def test_the_arm_passes_every_gate_in_gazebo_and_that_clears_no_other_back_end(tmp_path, backend):
    with sandbox(arm(tmp_path, backend)) as box:
        pass_the_gates(box.operator, (0.4, -0.2, 0.3), 2.5)
        assert box.operator.status()["clearance"] == "powered"
    (tmp_path / "arm/gazebo").rename(tmp_path / "arm/mujoco")  # not even with its ledger in the other's place
    with sandbox(arm(tmp_path, "mujoco")) as box:
        status = box.operator.status()
        assert (status["clearance"], status["reason"]) == ("shadow", "the fingerprint changed: backend")
        assert not box.operator.start("powered").ok


@pytest.mark.parametrize("backend", [GAZEBO])
@pytest.mark.long
def test_the_go1_passes_every_gate_in_gazebo_at_the_speed_it_is_told(tmp_path, data, request, backend):
    with sandbox(go1(tmp_path, data, request, backend)) as box:
        log = pass_the_gates(box.operator, (0.5, 0, 0), 5.0)
    speeds = [message.twist.twist.linear.x for message in logged(log, "/odom", "nav_msgs/msg/Odometry")]
    assert np.mean(speeds[15:250]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("backend", ["mujoco", GAZEBO])
def test_the_feet_carry_a_payload_and_a_push_and_the_log_tells_of_both(tmp_path, data, request, backend):
    extra = {f"contacts/{foot}": WRENCH for foot in FEET}
    sections = {"simulation": {"contacts": FEET}, "topics": {"extra": extra}, "gates": BRIEF}
    with sandbox(go1(tmp_path, data, request, backend, **sections)) as box:
        operator = box.operator
        operator.goal = (0, 0, 0)
        finish(operator, "shadow", 0.4)
        assert operator.approve("tethered", "a tester", operator.review()["evidence"]).ok
        assert "Did you mean 'trunk'" in operator.call(PUSH, {"frame": "trunc"}).text
        assert "at least 0" in operator.call(PAYLOAD, {"mass": -1.0}).text
        assert operator.call(PAYLOAD, {"mass": 1.5, "frame": "trunk"}).ok
        assert operator.start("tethered", support_confirmed=True).ok
        assert operator.call(PUSH, {"z": -15.0, "seconds": 100.0}).ok
        pushed = operator.status()["time"]
        operator.wait_for(lambda status: status["time"] > pushed + 2.5)
        operator.call("gates/stop")
        log = operator.wait_for_verdict(2)["log"]
    events = {event["kind"]: event for event in read_run(Path(log)).events}
    assert events["payload"]["text"] == "trunk carries 1.5 kg."
    messages = [message for topic in extra for message in logged(log, f"/{topic}", WRENCH)]
    during = [
        message.wrench.force.z
        for message in messages
        if 1 < message.header.stamp.sec + message.header.stamp.nanosec * 1e-9 - events["push"]["time"] < 2.2
    ]
    assert 4 * np.mean(during) == pytest.approx((13.1 + 1.5) * 9.81 + 15, rel=0.04)


def test_two_robots_share_a_graph_without_crosstalk_and_the_doctor_finds_nothing(tmp_path):
    goals = {"left": (0.4, 0.25, 0.3), "right": (0.5, -0.2, 0.2)}
    with (
        private_domain() as domain,
        sandbox(arm(tmp_path, namespace="left", gates=BRIEF), domain) as left,
        sandbox(arm(tmp_path, namespace="right", gates=BRIEF), domain) as right,
    ):
        right.operator.goal = goals["right"]
        right.operator.heartbeat = True
        clear_for_powered(left.operator, goals["left"], 0.6)
        status = right.operator.status()
        assert (status["run"], status["clearance"], status["supervisor"]["engaged"]) == (0, "shadow", False)
        clear_for_powered(right.operator, goals["right"], 0.6)

        assert left.operator.start("powered").ok
        assert right.operator.start("powered").ok
        assert left.operator.call("supervisor/estop").ok
        assert not left.operator.wait_for_verdict(3)["passed"]
        now = right.operator.status()["time"]
        status = right.operator.wait_for(lambda status: status["time"] > now + 2.5)
        assert status["supervisor"]["activity"] == "armed"
        right.operator.call("gates/stop")
        assert right.operator.wait_for_verdict(3)["failures"] == []  # which includes reaching its own goal

        topics = [topic for topic, _ in left.operator.graph.node.get_topic_names_and_types()]
        shared = {topic for topic in topics if not topic.startswith(("/left/", "/right/"))}
        assert shared <= {"/diagnostics", "/parameter_events"}
        words = ["doctor", right.stack.bringup.deployment, "--backend=mujoco", "--namespace=right", "--json"]
        words += [
            "--policy",
            ARM.with_name("policy.onnx"),
            "--robot",
            ARM.with_name("arm.urdf"),
            "--seconds=1",
        ]
        environment = {**os.environ, "ROS_DOMAIN_ID": str(domain)}
        found = json.loads(
            subprocess.run(
                [sys.executable, "-m", "sim2real_ros", *words], env=environment, capture_output=True
            ).stdout
        )
        assert "/right/joint_states" in found["rates"]
        # Idle, a lockstep graph keeps to real time only as well as the machine lets it.
        assert [finding for finding in found["findings"] if finding["check"] not in ("low rate", "gap")] == []
