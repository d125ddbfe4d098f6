"""Other people's policies, imported with no edits, from shadow to a passed powered run on the ROS graph.

One policy of each family runs by default. `SIM2REAL_EVERY_POLICY=1` runs them all, each with its whole drill.
"""

import os

import pytest

pytest.importorskip("rclpy")

from support.qualifying import qualify_and_approve
from support.trainers import GO1_WHOLE, REAL, import_real, imported

from sim2real_ros.cli import main
from sim2real_ros.lab.drill.catalogue import drill_goal, in_process, keep
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.policy.goal import plain_goal

EVERY_POLICY = bool(os.environ.get("SIM2REAL_EVERY_POLICY"))
GETUP = "unitree_bringup_go1_skills/go1_getup.onnx"
POLICIES = (*REAL, "g1_dance", "go1_getup")
# unitree_rl_lab and its kin, ONNX metadata, unitree_rl_gym, rl_sar, Isaac Lab and motion tracking.
# Playground's Go1 has a course of its own.
ONE_OF_EACH_FAMILY = (
    "rl_lab_g1",
    "bringup_go1",
    "lstm_g1",
    "rl_sar_go2",
    "ur10",
    "g1_dance",
)
QUICK = ("bringup_go1", "ur10")  # a walker and an arm
CASES = [name if name in QUICK else pytest.param(name, marks=pytest.mark.long) for name in POLICIES]


@pytest.mark.parametrize("name", CASES)
def test_an_imported_policy_passes_all_three_gates(data, tmp_path, name):
    if not EVERY_POLICY and name not in ONE_OF_EACH_FAMILY:
        pytest.skip("another policy of its family runs; set SIM2REAL_EVERY_POLICY=1 to run it too")
    if name == "go1_getup":
        policies = data / "policies"
        flags = ("--policy", policies / GETUP)
        deployment = imported(policies / "unitree_bringup/go1", data / GO1_WHOLE, tmp_path, *flags)
    else:
        deployment = import_real(data, name, tmp_path)
    assert main(["check", str(deployment.path), "--home", str(tmp_path)]) == 0
    if EVERY_POLICY:
        assert main(["drill", str(deployment.path), "--home", str(tmp_path)]) == 0
    else:  # the drills on the graph kill processes, whatever the policy, and the Go1's course runs those
        results = list(in_process(deployment, drill_goal(deployment, None)))
        assert [result for result in results if result.status == "FAIL"] == []
        keep(deployment, tmp_path, results)

    with sandbox(Bringup(deployment.path, home=tmp_path, lockstep=True)) as box:
        operator = box.operator
        operator.heartbeat = True
        qualify_and_approve(box, "tethered")
        briefly = {"seconds": 3} if name == "g1_dance" and not EVERY_POLICY else {}
        # A Go1's calf now and then swings past its trip level. Importing a walker has rehearsed its goals.
        attempts = 4 if name.endswith("_go1") else 1
        rehearse = EVERY_POLICY or name in ("ur10", "playground_go1", "bringup_go1")
        review = qualify_and_approve(box, "powered", attempts, rehearse=rehearse, **briefly)
        shown = review.runs[0].get("goal_high")
        if shown is not None:
            operator.goal = (*shown, *plain_goal(deployment.settings.policy.goal)[3:])
        reply = operator.start("powered", review.suggested_seconds)
        assert reply.ok, reply.text
        assert operator.wait_for_verdict(operator.status()["run"])["failures"] == []
        assert operator.status()["clearance"] == "powered"
