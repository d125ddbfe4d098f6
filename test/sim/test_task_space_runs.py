"""Imported IK and gripper policies on a simulated Panda, behind the supervisor."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.isaac_ik import IsaacIk, ik_term, panda_model, reacher

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.lab.drill import training
from sim2real_ros.lab.drill.rig import Stage
from sim2real_ros.lab.train.environment import TwinEnv
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.rollout import rollout

TILTED = Rotation.from_euler("xyz", [np.pi, 0.2, 0.3])
GOAL = (0.5, 0.15, 0.35, *np.roll(TILTED.as_quat(), 1))


@pytest.fixture(scope="module")
def urdf(data):
    return data / "robots/example_robot_data/panda.urdf"


@pytest.mark.parametrize(
    ("kind", "version"),
    [("absolute pose", 3), ("absolute position", 2), ("relative pose", 2), ("relative position", 3)],
)
def test_the_tool_reaches_its_goal_the_gripper_closes_and_the_run_replays(tmp_path, urdf, kind, version):
    deployment = reacher(tmp_path, urdf, kind, version).deployment
    result = rollout(deployment, 2.0, GOAL, log=tmp_path / "run.mcap")
    assert not result.faults
    assert not result.findings
    log = read_run(result.log)
    position = log.policy["state.position"][-1]
    point, rotation = IsaacIk(panda_model(urdf), ik_term(), 3).pose(position)
    assert np.linalg.norm(point - GOAL[:3]) < 1e-3
    assert position[7:] == pytest.approx([0, 0], abs=1e-3)
    if kind == "absolute pose":
        assert (rotation * TILTED.inv()).magnitude() < 0.01
    assert replay(log, deployment).identical


def test_an_undamped_reach_for_a_point_out_of_range_is_stopped_within_the_speed_limits(tmp_path, urdf):
    text = reacher(tmp_path, urdf, "absolute position").text
    text = text.replace("method: dls,", "method: pinv,").replace("damping: 0.03", "gain: 1")
    deployment = load_deployment(tmp_path / "deployment.yaml", text=text.replace("[0.55, 0.2,", "[2, 0.2,"))
    result = rollout(deployment, 3.0, (1.2, 0, 0.5, 0, 1, 0, 0))
    assert result.faults
    assert result.peak_velocity < 2.175  # the slowest joint's limit


def test_the_samples_drill_and_the_training_environment_take_the_actions_width(tmp_path, urdf):
    deployment = reacher(tmp_path, urdf, "relative pose").deployment
    robot = SimulatedRobot(deployment)
    results = list(training.samples(Stage(deployment, robot, GOAL)))
    assert [result.status for result in results] == ["pass"] * 3
    environment = TwinEnv(deployment, seconds=0.2, goal=GOAL)
    environment.reset(seed=0)
    observation, *_ = environment.step([0, 0, 0.125, 0, 0, 0, -1])
    assert observation[-7:].tolist() == [0, 0, 0.125, 0, 0, 0, -1]


def test_a_gripper_that_is_held_open_against_its_stop_passes_the_tethered_gate(tmp_path, urdf):
    deployment = reacher(tmp_path, urdf, "relative position").deployment
    assert deployment.criteria(Mode.TETHERED)["max_saturation"] == [0.5] * 7 + [1, 1]
    result = rollout(deployment, 3.0, (0.45, 0, 0.5, 0, 1, 0, 0), Mode.TETHERED)
    assert result.verdict.failures == []
