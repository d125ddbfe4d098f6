import dataclasses

import numpy as np
import pytest
from support.injected_faults import Rig, real, with_columns
from support.paths import ROOT
from support.spoilt_logs import changed, named

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.lab.identify.data_faults.inspection import inspect_log
from sim2real_ros.logs import load_map, read_recording
from sim2real_ros.logs.recording import Series
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.sim.rollout import rollout


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, seconds=6)


@pytest.mark.parametrize(
    "fault",
    [
        {"gain": 0.05},
        {"lag": 0.5},
        {"backlash": 0.15},
        {"coulomb_friction": 3.0},
        {"effort_limit": 0.8},
        {"armature": 0.6},
        {"mass": 2.5},
    ],
    ids=str,
)
def test_severe_mechanics_is_no_fault_of_the_data(rig, fault):
    gait = 0.4 + 0.3 * np.sin(12 * np.arange(300)[:, None] * 0.02 + [0, np.pi])
    for commands in (rig.commands, gait):
        assert not inspect_log(rig.log(1, commands=commands, **fault), rig.robot, rig.drive).faults


@pytest.mark.filterwarnings("error")
def test_a_log_with_little_in_it_is_returned_as_it_is(rig):
    log = rig.log()
    one_command = Series(np.zeros(1), np.full(1, 0.5))
    for each in (
        rig.log(commands=np.zeros((300, 2)), noise=0.0),
        log.between(0, 0.5),
        log.between(0, 1.2),
        with_columns(log, {"elbow.command": one_command, "shoulder.command": one_command}),
        dataclasses.replace(log, columns={"elbow.position": log.series("elbow", "position")}),
        changed(
            log, "", time=lambda time: 1000 * time
        ),  # the fit refuses milliseconds, and names --time-unit
    ):
        assert inspect_log(each, rig.robot, rig.drive).log is each


def test_the_real_go2_and_xl330_have_no_fault(data):
    assert not inspect_log(real.go2_log(data, "FL_"), load_robot(data / "robots/go2_mujoco/go2.xml")).faults
    for path in sorted((data / "logs/bam_xl330/raw").glob("*.json")):
        assert not inspect_log(read_recording(path)).faults, path.name


def test_the_real_so101_has_only_its_grippers_velocity_in_another_unit(data):
    log = read_recording(data / "logs/so101_sage/pick_place", load_map(real.MAPS / "so101.yaml"))
    found = inspect_log(log, load_robot(data / "robots/so101/so101_new_calib.xml"))
    assert named(found) == [("velocity_scale", "gripper")]
    position = log.series("gripper", "position")
    travelled = np.abs(log.series("gripper", "velocity").values[1:]) @ np.diff(position.time)
    assert found.faults[0].value == pytest.approx(travelled / np.abs(np.diff(position.values)).sum(), rel=0.1)


@pytest.mark.parametrize("speed", [0.0, 0.5])
def test_a_policy_that_stands_or_trots_shows_no_sign_or_swap(data, tmp_path, speed):
    robot = data / "robots/go1_playground/scene_mjx_feetonly_flat_terrain.xml"
    policy = next((data / "policies/playground").glob("go1*.onnx"))
    rollout(
        load_deployment(ROOT / "config/go1.yaml", policy, robot),
        4.0,
        [speed, 0, 0],
        log=tmp_path / "run.mcap",
    )
    assert not inspect_log(read_recording(tmp_path / "run.mcap")).faults
