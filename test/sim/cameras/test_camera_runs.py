"""Frames reach the policy in the single-process loop, and in a trial."""

import contextlib

import pytest
from support.watchers import ABOVE, COLOR, DEPTH, frames_of, needs_opengl, watcher, write_watcher

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.lab.trials.cases import Case, CaseRunner, Study
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.rollout import rollout


@pytest.mark.parametrize("latency", [0, 0.15])
def test_the_robot_goes_where_its_picture_says(tmp_path, latency):
    loop = Lockstep(watcher(tmp_path, {**DEPTH, "timeout": 0.3}, {**ABOVE, "latency": latency}))
    assert loop.start(Mode.POWERED)
    loop.wait(3)
    assert loop.stops == []
    assert loop.robot.physics.position == pytest.approx([0.2], abs=1e-3)


@pytest.mark.parametrize(("pitch", "is_blank"), [(-1.5, True), (0.5, False)])
def test_a_rollout_warns_of_a_camera_that_faces_the_sky(tmp_path, pitch, is_blank):
    result = rollout(watcher(tmp_path, DEPTH, {**ABOVE, "rpy": [0, pitch, 0]}), 0.3)
    assert any("saw nothing but one depth" in warning for warning in result.warnings) == is_blank


@pytest.mark.parametrize(("latency", "is_late"), [(0.16, False), (0.17, True)])
def test_a_camera_that_is_on_time_only_in_step_with_the_policy_is_too_late(tmp_path, latency, is_late):
    """A frame is used for 0.04 s after it arrives, and the policy steps every 0.02 s."""
    deployment = watcher(tmp_path, {**DEPTH, "timeout": 0.205}, {**ABOVE, "latency": latency})
    result = rollout(deployment, 0.5)
    assert result.faults == []
    assert any("is too late: a frame is 0.21 s old" in warning for warning in result.warnings) == is_late
    assert CaseRunner(Study(deployment, Randomization(1), seconds=0.5)).run(Case(0)).passed != is_late


def test_a_trial_sees_too(tmp_path):
    runner = CaseRunner(Study(watcher(tmp_path, DEPTH, ABOVE), Randomization(1), seconds=3))
    for seed in (0, 1):
        loop = runner.episode(Case(seed))
        loop.wait(3)
        assert loop.robot.physics.position == pytest.approx([0.2], abs=1e-3)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("camera", [DEPTH, pytest.param(COLOR, marks=needs_opengl)])
def test_a_healthy_camera_on_a_still_scene_is_never_faulted_and_each_injected_fault_is(
    tmp_path, camera, compressed
):
    """The camera is fixed to the room, and does not see the robot that moves."""
    beside = {"frame": "world", "position": [0.7, 0, 1], "vertical_fov": 90}
    loop = Lockstep(watcher(tmp_path, {**camera, "compressed": compressed}, beside))
    with contextlib.closing(loop.robot):
        for fault, label in {"silent": "stale", "black": "black", "covered": "covered"}.items():
            loop.robot.cameras.set_fault("eye", "none")
            loop = Lockstep(loop.deployment, loop.robot)
            assert loop.start(Mode.POWERED), loop.stops
            loop.wait(1.5)
            assert loop.stops == []
            assert loop.robot.physics.position[0] > 0.11
            loop.robot.cameras.set_fault("eye", fault)
            loop.wait(1.5)
            assert not loop.armed
            assert f"{label}_camera" in [event.get("fault") for event in loop.events]


@needs_opengl
def test_a_plain_dim_wall_is_not_taken_for_a_cover(tmp_path):
    plain = """</worldbody><asset><material name="matt" specular="0" rgba=".18 .18 .18 1"/></asset>
        <worldbody><geom type="box" pos="-3 0 0.5" size="2 2 .1" material="matt"/>"""
    loop = Lockstep(watcher(tmp_path, COLOR, ABOVE, outside=plain))
    with contextlib.closing(loop.robot):
        loop.start(Mode.POWERED)
        loop.wait(1.5)
    assert loop.stops == []
    assert 30 < loop.policy.runner.inputs.cameras["eye"].newest.pixels.mean() < 60


def test_a_further_policys_camera_is_simulated_with_the_main_files_settings(tmp_path):
    (tmp_path / "further").mkdir()
    write_watcher(tmp_path / "further", DEPTH | {"topic": "other"})
    further = tmp_path / "further/deployment.yaml"
    further.write_text(further.read_text().replace("eye", "top"))
    sections = {
        "policies": {"look": {"file": "further/deployment.yaml"}},
        "simulation": {"cameras": {"top": ABOVE}},
    }
    main = watcher(tmp_path, **sections)
    assert {frame.plan.contract.topic for _, frame in frames_of(main)} == {"eye/depth", "other"}
    [(_, frame)] = frames_of(load_deployment(f"{main.path}:look"))
    assert frame.pixels.mean() == pytest.approx(2)
