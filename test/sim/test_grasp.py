"""A firm grasp: the stop keeps it, and the gates can allow it."""

import pytest
from support.gripper import grasp

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.lab.drill.catalogue import in_process
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.rollout import rollout


def lifted_and_stopped(path, stop):
    """The cube's height and the grip's effort, before the stop and after the deadman has followed it."""
    loop = Lockstep(load_deployment(path))
    loop.start(Mode.POWERED)
    loop.wait(4)
    before = loop.robot.physics.frame("cube").position[2], loop.robot.actuators.effort[1]
    if stop == "e-stop":
        loop.guard.estops.press(loop.now())
    if stop != "deadman alone":
        loop.finish()
    for _ in range(100):
        loop.advance()
    assert before == pytest.approx((0.113, -3), abs=0.005)
    return before, (loop.robot.physics.frame("cube").position[2], loop.robot.actuators.effort[1])


@pytest.mark.parametrize("stop", ["ordinary", "e-stop", "deadman alone"])
@pytest.mark.parametrize(("version", "name"), [(1, "gripper"), (2, "gripper"), (1, "axis_2")])
def test_the_cube_stays_held(tmp_path, version, name, stop):
    before, after = lifted_and_stopped(grasp(tmp_path, version, name), stop)
    assert after[0] == pytest.approx(before[0], abs=0.002)
    assert after[1] == pytest.approx(before[1], rel=0.02)


def test_a_joint_that_is_declared_no_grip_lets_go(tmp_path):
    path = grasp(tmp_path, safety={"safe_state": {"kind": "hold", "grip": []}})
    assert abs(lifted_and_stopped(path, "e-stop")[1][1]) < 1


@pytest.mark.parametrize(
    ("version", "gates", "passed"),
    [(2, {}, True), (1, {}, False), (1, {"gripper": 1}, True), (2, {"gripper": 0.5}, False), (2, 0.3, False)],
)
def test_the_gates_allow_a_grip_to_saturate_by_default_or_by_its_own_bound(tmp_path, version, gates, passed):
    path = grasp(tmp_path, version, gates={"powered": {"max_saturation": gates} if gates else {}})
    verdict = rollout(load_deployment(path), 4).verdict
    assert verdict.passed == passed
    assert all(text.startswith("saturation") and text.endswith("(gripper)") for text in verdict.failures)


def test_a_scripted_grasp_passes_its_drills(tmp_path):
    results = list(in_process(load_deployment(grasp(tmp_path)), None))
    assert [result for result in results if result.status == "FAIL"] == []
    assert sum("keeps its grip" in result.actual for result in results) == 3
