"""The drills themselves: that they cover the fault table, and that they can fail."""

from pathlib import Path

import numpy as np
import pytest
from support.command_line import go1_arguments

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.gates.verdict import judge
from sim2real_ros.lab.drill.catalogue import in_process
from sim2real_ros.record.reader import read_run
from sim2real_ros.safety import state_checks
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.rollout import run_once, scattered_start


def test_a_drill_fails_when_its_guard_is_taken_out(monkeypatch):
    monkeypatch.setattr(state_checks.StateChecks, "check", lambda *_: [])
    failed = next(
        result for result in in_process(load_deployment(ARM), (0.4, 0.2, 0.4)) if result.status == "FAIL"
    )
    assert failed.expected != failed.actual


@pytest.mark.parametrize("example", ["arm", "go1"])
def test_a_hundred_healthy_seeded_rollouts_trip_nothing(example, request):
    files = [ARM] if example == "arm" else map(Path, go1_arguments(request.getfixturevalue("data"))[::2])
    deployment = load_deployment(*files)
    loop = Lockstep(deployment)
    bounds = deployment.settings.policy.goal
    pose = loop.robot.start_pose
    faults = {}
    for seed in range(100):
        loop.robot.start_pose = scattered_start(deployment, pose, seed)
        goal = np.random.default_rng(seed).uniform(bounds.min, bounds.max).tolist()
        result = run_once(loop, 2.0, goal, (Mode.POWERED, Mode.TETHERED)[seed % 2])
        if result.faults or result.seconds != 2:
            faults[seed] = result.faults
    assert faults == {}


def test_a_walking_robot_is_at_rest_before_the_ramp_and_is_judged_on_its_walk(data, tmp_path):
    loop = Lockstep(load_deployment(*map(Path, go1_arguments(data)[::2])), logged=True)
    assert run_once(loop, 3.0, (0.8, 0.5, 0.0), Mode.POWERED, tmp_path / "run.mcap").faults == []
    log = read_run(tmp_path / "run.mcap")
    assert (log.policy["goal"][-49:] == 0).all() and (log.policy["goal"][:149] == (0.8, 0.5, 0.0)).all()
    assert np.abs(log.policy["state.linear_velocity"][-1]).max() < 0.1
    figures = {figure.name: figure for figure in judge(log).figures}
    assert figures["duration"].value == pytest.approx(3.0, abs=0.03)
    assert figures["velocity error"].passed
