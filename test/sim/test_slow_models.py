"""Slow models in lockstep, in the foreground and the background, judged by what the robot did. A period is 20 ms."""

import contextlib
import json

import numpy as np
import pytest
from pytest import approx
from support.arm_demonstrations import Session
from support.chunk_policies import PERIOD, START, chunked, logged_run, ramp
from support.policies import deployment_of, linear, save_model

from sim2real_ros.cli import main
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.policies import load_policies
from sim2real_ros.examples import ARM
from sim2real_ros.gates.job import Job
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.drill.chunks import empty_queue
from sim2real_ros.lab.drill.rig import Stage
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay
from sim2real_ros.record.timings import timings
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.rollout import rollout

FOREGROUND = {"background": False, "execute": 10}


def figures(log):
    return {figure.name: figure for figure in judge(log).figures}


def cycles_with(log, mark):
    return np.flatnonzero(log.policy.column(mark)).tolist()


def to_the_goal(folder, **settings):
    """Every action of a chunk is the goal."""
    return chunked(folder, np.tile(np.eye(3), 20), observations=["goal"], goal={"type": "array"}, **settings)


def test_actions_whose_time_has_passed_are_skipped(tmp_path):
    # Action k of every chunk is for the time of its observation plus k periods: a ramp of 0.01 rad a step.
    clock = [{"term": "progress", "params": {"duration": 2.0}}]
    bias = START + 0.01 * np.arange(20)[:, None]
    deployment = chunked(tmp_path, np.ones((1, 60)), bias, observations=clock, inference_time=0.09)
    _, log = logged_run(deployment, 1.0)
    assert cycles_with(log, "chunk.asked")[:3] == [0, 10, 20]
    assert cycles_with(log, "chunk.taken")[:3] == [5, 15, 25]
    on_time = START + 0.01 * log.policy["cycle"]
    assert log.policy["requested.position"][15:] == approx(on_time[15:], abs=1e-6)


def test_a_slow_model_at_30_hz_misses_no_command_and_makes_no_step_at_an_edge(tmp_path):
    # A wave in time, which each chunk moves by a different offset of up to 0.15 rad.
    period = 1 / 30
    nodes = [
        ("Add", "time steps", "times"),
        ("Mul", "times pace", "angles"),
        ("Sin", "angles", "wave"),
        ("Mul", "time scatter", "noise_angle"),
        ("Sin", "noise_angle", "noise"),
        ("Mul", "noise half", "offset"),
        ("Add", "wave offset", "sum"),
        ("Mul", "sum size", "actions"),
    ]
    steps = np.repeat(np.arange(30) * period / 100, 3)[None]
    constants = {"steps": steps, "pace": 300.0, "scatter": 777.0, "half": 0.5, "size": 0.3}
    clock = [{"term": "progress", "params": {"duration": 100.0}}]
    deployment = chunked(tmp_path, np.zeros((1, 90)), 0, 30, clock, period=period, inference_time=0.15)
    save_model(tmp_path / "policy.onnx", nodes, {"time": [1, 1]}, {"actions": [1, 90]}, constants)
    loop, log = logged_run(deployment, 5.0)

    assert not loop.stops
    assert np.diff(log.policy.column("time")) == approx(period)
    assert log.policy.column("inferred")[5:].all()
    assert (timings(log).answers >= 0).all()
    assert np.abs(np.diff(log.policy["requested.position"][19:], axis=0)).max() <= 0.3 * 3 * period
    planned = 0.3 * np.sin(3 * period * np.arange(len(log.policy)))
    assert 0.1 < np.abs(log.policy["requested.position"][30:, 0] - planned[30:]).max() < 0.2
    verdict = judge(log)
    assert verdict.passed
    assert verdict.latency == approx(5 * period)
    assert timings(log).observation_age.max() == approx(19 * period)
    assert replay(log, deployment).identical


@pytest.mark.parametrize(("seconds", "stops"), [(0.2, False), (0.201, True)])
def test_the_queue_covers_half_a_chunk(tmp_path, seconds, stops):
    loop, _ = logged_run(ramp(tmp_path, inference_time=seconds), 1.5)
    assert list(loop.supervisor.latched) == (["empty_queue"] if stops else [])


def test_an_empty_queue_brings_the_robot_to_rest_and_the_verdict_says_why(tmp_path):
    deployment = ramp(tmp_path, slope=0.02, inference_time=0.24)
    loop, log = logged_run(deployment, 2.0)
    (fault,) = log.events_of("fault")
    assert (fault["fault"], fault["response"]) == ("empty_queue", "controlled stop")
    assert "queue of actions is empty" in judge(log).failures[0]
    assert "up to 0.2 s" in judge(log).failures[0]
    assert replay(log, deployment).identical
    last_target = log.policy["requested.position"][19]
    assert (last_target > START + 0.05).all()
    loop.wait(2)
    assert np.abs(loop.state.velocity).max() < 1e-3
    assert (loop.state.position <= last_target).all()


def test_a_first_chunk_that_comes_too_late_moves_nothing(tmp_path):
    result = rollout(ramp(tmp_path, inference_time=0.5), 2.0)
    assert "queue of actions is empty" in result.faults[0]
    assert (result.seconds, result.observation_age) == approx((0.4, 0.4))
    assert result.peak_velocity < 1e-6


def test_an_arm_keeps_its_load_until_the_first_chunk_and_is_blended_in_from_then(tmp_path):
    deployment = ramp(tmp_path, length=100, inference_time=0.8, safety={"blend_time": 0.3})
    loop = Lockstep(deployment)
    loop.stays = True
    loop.start(Mode.POWERED)
    loop.finish()
    loop.robot.push("tip", np.array([0, 0, -2.0]))  # 2 N·m, which bends the hold by 0.1 rad
    loop.wait(3)
    resting = loop.state.position.copy()
    assert resting[1] > 0.28
    loop.start(Mode.POWERED)
    loop.wait(0.75)
    assert loop.state.position == approx(resting, abs=2e-3)
    targets = []
    for _ in range(25):
        loop.tick()
        targets.append(loop.supervisor.applied[0, 1])
    assert 0 < np.abs(np.diff(targets)).max() < 0.03


def test_a_chunk_for_a_goal_that_has_expired_is_never_played(tmp_path):
    def steer(loop):
        cycle = loop.policy.runner.cycle
        if cycle == 2:
            loop.policy_loops.refuse_goal("withdrawn")
        loop.goal = START + 1 if cycle < 2 else None if cycle < 4 else START - 0.2

    loop = Lockstep(to_the_goal(tmp_path, inference_time=0.16), logged=True)
    _, log = logged_run(loop.deployment, 2.0, steer, loop=loop)
    assert (log.policy["requested.position"] <= START + 1e-6).all()
    assert loop.state.position == approx(START - 0.2, abs=0.01)
    assert not loop.stops
    assert replay(log, loop.deployment).identical


def test_a_new_goal_asks_for_a_chunk_at_once(tmp_path):
    def steer(loop):
        loop.goal = START + 0.1 * (loop.policy.runner.cycle >= 4)

    loop = Lockstep(to_the_goal(tmp_path, inference_time=0.04), logged=True)
    loop.goal = START
    _, log = logged_run(loop.deployment, 0.4, steer, loop=loop)
    assert cycles_with(log, "chunk.asked") == [0, 5, 15]


def test_a_nan_anywhere_in_a_chunk_stops_the_robot_before_it_moves(tmp_path):
    bias = np.ones(60)
    bias[-1] = np.nan
    deployment = chunked(tmp_path, np.zeros((3, 60)), bias, inference_time=0.05)
    loop, log = logged_run(deployment, 1.0)
    assert list(loop.supervisor.latched) == ["non_finite_command"]
    assert loop.state.position == approx(START, abs=1e-6)
    assert replay(log, deployment).identical


@pytest.mark.parametrize("background", [False, True])
def test_a_pause_of_the_process_lets_no_action_outlive_its_chunk(tmp_path, background):
    chunk = {"background": background, "execute": 10}
    loop = Lockstep(ramp(tmp_path, chunk=chunk), logged=True)
    decide = loop.decide
    ticks = iter(range(1000))
    loop.decide = lambda: None if next(ticks) in (9, 10, 11) else decide()
    _, log = logged_run(loop.deployment, 0.6, loop=loop)
    times = log.policy.column("time")[cycles_with(log, "chunk.asked")]
    assert times[1] - times[0] <= 11 * PERIOD + 1e-9
    assert not loop.stops
    assert replay(log, loop.deployment).identical
    if background:
        assert log.policy.column("chunk.missed").sum() == 3


def test_after_a_handover_the_policy_plans_from_where_the_operator_left_the_robot(tmp_path):
    path = ramp(tmp_path, slope=0.0, length=60, inference_time=0.2).path
    path.write_text(path.read_text() + "teleop: {speed: 1.0, handover: 0.1}\n")
    session = Session(path)
    session.goal = None
    session.start(Mode.POWERED, tmp_path / "run.mcap")
    session.wait(0.62)  # a chunk is being computed from the start pose
    teleop = session.policy.teleop
    session.act("take_over")
    for _ in range(25):
        teleop.hear(["a"], [], [1.0], session.now())
        session.tick()
    for _ in range(3):
        teleop.hear(["a"], [], [0.0], session.now())
        session.tick()
    left_at = session.state.position[0]
    assert left_at > 0.3
    session.act("hand_back")
    lowest = left_at
    for _ in range(50):
        session.tick()
        lowest = min(lowest, session.state.position[0])
    assert session.armed
    assert session.policy.runner.inferred
    assert lowest > left_at - 0.02


def test_a_slow_chunk_policy_in_the_foreground_plays_nothing_and_its_latency_is_its_inference(tmp_path):
    patient = {"timeouts": {"command": 1.0}}
    deployment = ramp(tmp_path, chunk=FOREGROUND, inference_time=0.12, safety=patient)
    loop, log = logged_run(deployment, 2.0)
    assert list(loop.supervisor.latched) == ["stale_command"]
    assert loop.state.position == approx(START, abs=1e-6)
    assert "took 120 ms, over the limit of 40 ms" in log.events_of("fault")[0]["text"]
    assert figures(log)["latency"].value == approx(0.12)
    assert replay(log, deployment).identical


def test_every_action_of_a_chunk_has_that_chunks_latency(tmp_path):
    loop, log = logged_run(
        ramp(tmp_path, chunk={"background": False, "execute": 20}, inference_time=0.03), 2.5
    )
    assert not loop.stops
    assert timings(log).latency == approx(0.03)
    assert timings(log).observation_age.max() == approx(19 * PERIOD)
    assert [name for name, figure in figures(log).items() if not figure.passed] == ["latency"]


def test_a_quick_chunk_policy_of_version_1_passes(tmp_path):
    result = rollout(ramp(tmp_path, chunk=FOREGROUND), 2.5)
    assert result.verdict.passed
    assert result.observation_age == approx(9 * PERIOD)


@pytest.mark.parametrize(
    ("seconds", "age", "passes"), [(0, 0, True), (0.012, 0.015, True), (0.12, 0.12, False)]
)
def test_rollout_plays_a_slow_model_and_gives_the_observations_age(tmp_path, capsys, seconds, age, passes):
    linear(tmp_path / "policy.onnx", np.zeros((3, 3)))
    path = deployment_of(tmp_path, observations=["joint_pos"]).path
    status = main(["rollout", str(path), "--seconds", "2.1", "--inference-time", str(seconds), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (status == 0, result["verdict"]["passed"]) == (passes, passes)
    assert result["observation_age"] == approx(age)


def test_rollout_warns_when_background_chunks_cost_nothing(tmp_path):
    assert "as if inference took no time" in " ".join(rollout(ramp(tmp_path), 0.2).warnings)


def test_the_background_needs_chunks(tmp_path):
    with pytest.raises(InputError, match=r"chunk\.background.*at least 2"):
        chunked(tmp_path, np.zeros((3, 3)), length=1)


def test_the_inference_time_is_in_the_fingerprint_only_once_it_is_set():
    arm = load_deployment(ARM)
    assert fingerprint(arm.with_inference_time(0.0)) == fingerprint(arm)
    assert fingerprint(arm.with_inference_time(0.01)).portable != fingerprint(arm).portable


def test_a_switch_to_a_slow_policy_holds_until_its_first_chunk_and_each_log_replays(tmp_path):
    (tmp_path / "slow").mkdir()
    slow = ramp(tmp_path / "slow", slope=-0.01, inference_time=0.1)
    path = ramp(tmp_path, inference_time=0.16).path
    path.write_text(f"{path.read_text()}policies: {{slow: {slow.path}}}\n")
    deployment = load_deployment(path)
    policies = load_policies(deployment)
    loop = Lockstep(deployment, logged=True, policies=policies)
    loop.start(Mode.POWERED, tmp_path / "main.mcap")
    loop.wait(0.5)
    assert loop.switch("slow", tmp_path / "slow.mcap") == []
    held = loop.supervisor.applied[0].copy()
    loop.wait(0.08)
    assert loop.supervisor.applied[0] == approx(held)
    loop.wait(1.0)
    assert (loop.state.position < held - 0.1).all()
    loop.finish()
    assert not loop.stops
    for name, policy in policies.items():
        assert replay(read_run(tmp_path / f"{name}.mcap"), policy.deployment).identical


def test_the_drills_stop_a_robot_whose_model_hangs(tmp_path):
    deployment = ramp(tmp_path, slope=0.005, inference_time=0.1)
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        results = list(empty_queue(Stage(deployment, robot, None)))
    assert [(result.status, result.actual) for result in results] == [
        ("pass", "controlled stop: empty_queue")
    ] * 2


def test_a_frames_exposure_counts_in_the_observations_age_and_chunks_from_frames_replay(tmp_path):
    camera = {"topic": "image", "size": [4, 4], "rate": 50, "health": False}
    settings = {"cameras": {"eye": camera}, "images": {"image": "eye"}, "inference_time": 0.1}
    deployment = chunked(tmp_path, np.zeros((3, 60)), **settings)
    nodes = [("Flatten", "image", "pixels"), ("MatMul", "pixels w", "actions")]
    weights = np.random.default_rng(0).uniform(0, 1e-4, (48, 60))
    save_model(
        tmp_path / "policy.onnx",
        nodes,
        {"obs": [1, 3], "image": [1, 3, 4, 4]},
        {"actions": [1, 60]},
        {"w": weights},
    )
    random = np.random.default_rng(0)
    loop = Lockstep(deployment, SimulatedRobot(ramp(tmp_path / "blind")), logged=True)

    def film():
        pixels = random.integers(0, 256, (4, 4, 3), dtype=np.uint8)
        loop.policy_loops.hear_frame("image", pixels, loop.stamp() - 0.06, loop.now())

    loop.watchers.append(film)
    _, log = logged_run(deployment, 1.0, loop=loop)
    assert timings(log).latency.max() == approx(0.1)
    assert timings(log).observation_age.max() == approx(0.06 + 14 * PERIOD)
    assert figures(log)["observation age"].passed
    assert replay(log, deployment).identical


def test_a_run_as_long_as_the_gates_suggest_passes_with_the_slowest_model_that_is_allowed(tmp_path):
    deployment = ramp(tmp_path, length=60, inference_time=0.6)
    seconds = Job.of(deployment).run_seconds(deployment.settings.gates, Mode.SHADOW)
    assert seconds == approx(2 + 0.6 + 0.25)
    assert rollout(deployment, seconds, mode=Mode.SHADOW).verdict.passed
