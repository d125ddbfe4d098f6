"""What a robot physically does when a camera fails, and that the drills fail when that is wrong."""

import contextlib

import numpy as np
import pytest
from support.policies import save_model
from support.quadruped_files import quadruped_file, quadruped_settings, written
from support.watchers import ABOVE, COLOR, DEPTH, needs_opengl, watcher

from sim2real_ros.control.camera_stop import CameraStop
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.policies import load_policies
from sim2real_ros.gates.verdict import judge
from sim2real_ros.lab.drill import cameras
from sim2real_ros.lab.drill.catalogue import in_process
from sim2real_ros.lab.drill.rig import Rig, Stage
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.robot import SimulatedRobot

WALK = (0.5, 0.0, 0.0)
SEEING = {"cameras": {"eye": {**DEPTH, "size": [16, 12], "vertical_fov": 60}}}
MOUNTED = {"cameras": {"eye": {"frame": "trunk", "position": [0.3, 0, 0], "rpy": [0, 0.7, 0]}}}


def drilled(deployment, goal=None):
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        return {result.name: result for result in cameras.camera_faults(Stage(deployment, robot, goal))}


def walker(folder, **sections):
    simulation = MOUNTED | sections.pop("simulation", {})
    return load_deployment(quadruped_file(folder, policy=SEEING, simulation=simulation, **sections))


@pytest.mark.parametrize("camera", [DEPTH, pytest.param(COLOR, marks=needs_opengl)])
def test_an_arm_is_held_for_each_fault_of_its_camera(tmp_path, camera):
    results = drilled(watcher(tmp_path, camera, {"latency": 0.05}))
    assert {name: (result.status, result.actual) for name, result in results.items()} == {
        "the camera eye stops": ("pass", "controlled stop: stale_camera"),
        "the camera eye freezes": ("pass", "controlled stop: frozen_camera"),
        "the camera eye goes black": ("pass", "controlled stop: black_camera"),
        "the camera eye is covered": ("pass", "controlled stop: covered_camera"),
        "the camera eye is covered before a start": ("pass", "refuse to arm: covered_camera"),
    }


def test_every_drill_runs_on_a_policy_of_images_alone(tmp_path):
    path = watcher(tmp_path, DEPTH, policy={"observations": []}).path
    nodes = [
        ("ReduceMean", "pixels", "mean", {"axes": [2, 3], "keepdims": 0}.items()),
        ("Mul", "mean k", "actions"),
    ]
    save_model(tmp_path / "policy.onnx", nodes, {"pixels": [1, 1, 24, 32]}, {"actions": [1, 1]}, {"k": 0.1})
    results = list(in_process(load_deployment(path), None))
    assert [(result.name, result.actual) for result in results if result.status == "FAIL"] == []
    assert sum("camera" in result.name and result.status == "pass" for result in results) == 5


def test_a_check_that_is_off_or_cannot_tell_is_no_pass(tmp_path):
    results = drilled(watcher(tmp_path, {**DEPTH, "health": False}))
    assert [result.status for result in results.values()] == ["pass", "n/a", "n/a", "n/a", "pass"]
    sky = drilled(watcher(tmp_path, {**DEPTH, "missing": 2}, {**ABOVE, "rpy": [0, -1.5, 0]}))
    assert sky["the camera eye freezes"].status == "n/a"
    assert "can freeze unnoticed" in sky["the camera eye freezes"].warning


def test_the_drills_fail_if_the_policy_takes_no_notice(tmp_path, monkeypatch):
    monkeypatch.setattr(CameraStop, "in_run", lambda *_: None)
    results = list(drilled(watcher(tmp_path, DEPTH)).values())
    assert [(result.status, result.actual) for result in results[:4]] == [("FAIL", "no stop")] * 4


def test_a_quadruped_comes_to_rest_and_lies_down_for_each_fault(tmp_path):
    results = drilled(walker(tmp_path), (0.0, 0.0, 0.0)).values()
    assert [(result.status, result.warning) for result in results] == [("pass", "")] * 5
    assert all(0.1 < result.travel < 0.8 for result in list(results)[:4])  # it was walking


def test_a_robot_that_needs_a_gantry_balances_until_it_hangs_on_it(tmp_path):
    deployment = walker(tmp_path, postures={"lying": None, "gantry": True}, simulation={"start": "hanging"})
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        result = next(cameras.camera_faults(Stage(deployment, robot, WALK)))
    assert (result.status, result.actual) == ("pass", "it balances until it is supported: stale_camera")


def test_a_robot_that_waits_for_its_gantry_sees_its_first_frame_and_is_let_go_if_it_walks_on(tmp_path):
    deployment = walker(tmp_path, postures={"lying": None, "gantry": True}, simulation={"start": "hanging"})
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        rig = Stage(deployment, robot, WALK).fresh(logged=True)
        assert rig.start(Mode.POWERED, tmp_path / "run.mcap")
        feed = rig.policy.runner.inputs.cameras["eye"]
        first = feed.newest
        rig.wait(1)
        robot.cameras.set_fault("eye", "silent")
        rig.wait(5)
        assert rig.armed
        assert feed.newest.pixels is first.pixels

        rig.finish()
        assert list(rig.supervisor.latched) == ["stale_camera"]

        robot.cameras.set_fault("eye", "none")
        rig = Stage(deployment, robot, WALK).running()
        step = rig.policy.runner.step
        rig.policy.runner.step = lambda goal: step(np.array(WALK))  # it takes no notice of a goal of zero
        robot.cameras.set_fault("eye", "silent")
        rig.wait(4)  # the timeout, the halt and the blind time come to 4.2 s
        assert rig.armed
        rig.wait(0.5)
        assert not rig.armed
        assert next(iter(rig.supervisor.latched)) == "stale_camera"
    assert replay(read_run(tmp_path / "run.mcap"), deployment).identical


def test_a_walker_halts_though_the_picture_comes_back_and_its_log_names_the_fault_and_replays(tmp_path):
    deployment = walker(tmp_path)
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        rig = Rig(deployment, robot, WALK, logged=True)
        assert rig.start(Mode.POWERED, tmp_path / "run.mcap")
        rig.wait(2)
        assert rig.witness.latest.speed > 0.3
        robot.cameras.set_fault("eye", "covered")
        rig.wait(0.3)
        robot.cameras.set_fault("eye", "none")
        rig.tick_while(Activity.ARMED, seconds=1.0)
        assert not rig.armed
        assert rig.witness.latest.speed < 0.15
        rig.finish()
        assert not rig.start(Mode.POWERED)
    log = read_run(tmp_path / "run.mcap")
    assert judge(log).trips == ["The camera eye is covered: something blocks its view."]
    assert "of its picture is holes" in log.events_of("fault")[0]["text"]
    assert replay(log, deployment).identical


def test_only_the_policy_that_needs_a_camera_is_kept_from_the_robot(tmp_path):
    written(tmp_path / "seeing.yaml", quadruped_settings(policy=SEEING))
    path = quadruped_file(tmp_path, policies={"seeing": {"file": "seeing.yaml"}}, simulation=MOUNTED)
    deployment = load_deployment(path)
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        rig = Rig(deployment, robot, (0.0, 0.0, 0.0), policies=load_policies(deployment))
        robot.cameras.set_fault("eye", "black")
        rig.warm_up()
        assert "The camera eye is black" in rig.switch("seeing")[0]
        robot.cameras.set_fault("eye", "none")
        assert rig.switch("seeing") == []
        rig.wait(0.5)
        assert rig.armed
        robot.cameras.set_fault("eye", "silent")
        rig.wait(1.5)
        assert list(rig.supervisor.latched) == ["stale_camera"]


def test_an_operator_drives_a_robot_with_a_camera_and_is_stopped_with_it(tmp_path):
    deployment = watcher(tmp_path, DEPTH, teleop={})
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        rig = Rig(deployment, robot, None).warm_up()
        teleop = rig.policy.teleop
        teleop.act("take_over", rig.now())
        rig.watchers.append(lambda: teleop.hear(["pan"], [], [-0.2], rig.now()))
        start = robot.physics.position[0]
        rig.wait(1)
        assert robot.physics.position[0] < start - 0.1
        robot.cameras.set_fault("eye", "black")
        rig.wait(1)
        assert list(rig.supervisor.latched) == ["black_camera"]
        rig.wait(1)
        assert abs(robot.physics.velocity[0]) < 0.01
