"""One campaign on real ROS 2 nodes, from a take-over to its archive."""

import json

import pytest
from support.arm_demonstrations import GOAL, arm_file

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from sim2real_ros.cli import main
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.record.interventions import read_interventions
from sim2real_ros.record.reader import read_run

SECTION = "teleop:\n  gamepad: {axes: {wrist_roll: 0}, buttons: {recovery_begin: 1}}\n"


def test_a_demonstration_is_logged_earns_no_clearance_and_replays_from_an_archive(
    tmp_path, monkeypatch, capsys
):
    from sensor_msgs.msg import Joy

    path = arm_file(tmp_path / "arm", SECTION)
    home = tmp_path / "home"
    with sandbox(Bringup(path, home=home, lockstep=True)) as box:
        monkeypatch.setenv("ROS_DOMAIN_ID", str(box.domain))
        operator = box.operator
        operator.goal = GOAL
        assert operator.start(None, 2.2).ok and operator.wait_for_verdict(1)["passed"]
        assert operator.status()["passes"] == 1
        assert not operator.call("teleop/success").ok

        assert operator.start().ok
        assert main(["teleop", "jog", "shoulder_pan=-0.2", "--seconds", "0.5"]) == 0
        joy = operator.in_thread(lambda: operator.graph.node.create_publisher(Joy, "joy", 10))
        operator.wait_for(lambda _: joy.get_subscription_count())
        for button in (0, 0, 1, 1):
            joy.publish(Joy(axes=[-1.0], buttons=[0, button]))
            operator.status()
        while not operator.call("teleop/recovery_end").ok:  # until the button has begun one
            operator.status()
        assert operator.call("teleop/hand_back").ok and operator.call("teleop/success").ok
        operator.call("gates/stop")
        result = operator.wait_for_verdict(2)
        assert any("driven by an operator" in failure for failure in result["failures"])
        assert operator.status()["passes"] == 0

    log = read_run(home / "arm/mujoco/logs/run-000002-shadow.mcap")
    found = read_interventions(log)
    velocity = log.policy["teleop.velocity"]
    assert (len(found.takeovers), len(found.recoveries), found.outcome) == (1, 1, "success")
    assert (velocity[:, 0] == -0.2).any() and (velocity[:, 5] == -1.0).any()
    assert main(["archive", "pack", str(path), "--home", str(home), "-o", str(tmp_path / "c.zip")]) == 0
    capsys.readouterr()
    assert main(["archive", "replay", str(tmp_path / "c.zip"), "--json"]) == 0
    assert [run["identical"] for run in json.loads(capsys.readouterr().out)["replays"]] == [True, True]
