"""The control step's own cost, with no ROS: against bare inference, and against the number of joints."""

from __future__ import annotations

import dataclasses
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.bench.figure import Measurement, Spoiled
from sim2real_ros.policy.network import open_session
from sim2real_ros.record.reader import read_run
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.safety.supervisor import Supervisor
from sim2real_ros.sim.rollout import rollout

SECONDS = 5.0  # of the run that is played again and again
MOVING = 0.05  # rad/s or m/s of the fastest joint
ROUNDS = 12  # each times the step and then its baseline, so that changes in the machine's load affect both


def healthy_log(deployment: Deployment, seconds: float, goal: Sequence[float] | None, path: Path) -> Path:
    """Simulate a run into a log at `path`, and return the path. Raise Spoiled if the run trips."""
    if faults := rollout(deployment, seconds, goal, log=path).faults:
        raise Spoiled(f"The policy does not last {seconds:g} s in simulation: {faults[0]}")
    return path


def bare_inference(deployment: Deployment) -> Callable[[], object]:
    """Return a call of `InferenceSession.run` on the deployment's own providers and threads, with its inputs ready."""
    runner = deployment.new_runner(RobotState(len(deployment.joints)))
    settings = deployment.settings
    session = open_session(settings.policy.model, settings.runtime.inference, deployment.where)
    feed = runner.network.feed
    outputs = runner.network.outputs
    return lambda: session.run(outputs, feed)


def whole_step(deployment: Deployment, goal: Sequence[float] | None) -> Measurement:
    """Time the policy's and the supervisor's step against bare inference.

    It runs on the states of a healthy run, so the policy and the limits act just as they did in it.
    """
    with tempfile.TemporaryDirectory() as folder:
        cycles = read_run(healthy_log(deployment, SECONDS, goal, Path(folder) / "run.mcap")).policy
    state = RobotState(len(deployment.joints))
    states = np.hstack([cycles[f"state.{name}"] for name in state.layout.sizes])
    goals = [goal if known else None for goal, known in zip(cycles["goal"], cycles["has_goal"], strict=True)]
    times = cycles.column("time").tolist()
    runner = deployment.new_runner(state)
    bare = bare_inference(deployment)
    ours = []
    theirs = []
    clock = time.perf_counter
    for _ in range(ROUNDS):
        runner.reset()
        state.values[:] = states[0]
        supervisor = _armed(deployment, state, times[0])
        for now, values, wanted in zip(times, states, goals, strict=True):
            state.values[:] = values
            _renew(supervisor, now)
            start = clock()
            runner.step(wanted)
            supervisor.request[...] = runner.request
            supervisor.step(now)
            ours.append(clock() - start)
        _require_armed(supervisor)
        for _ in times:
            start = clock()
            bare()
            theirs.append(clock() - start)
    what = "observation, inference, saturation and interlocks, median"
    return Measurement(
        "step", what, _median(ours), "InferenceSession.run", _median(theirs), target=2.0, samples=len(ours)
    )


def collision_guard(deployment: Deployment, goal: Sequence[float] | None) -> Measurement:
    """Time the supervisor's step with the collision guard against the same step without it.

    The guard does little while the robot stands, so this is the mean over the steps of a healthy run in which it moves.
    """
    with tempfile.TemporaryDirectory() as folder:
        cycles = read_run(healthy_log(deployment, SECONDS, goal, Path(folder) / "run.mcap")).policy
    state = deployment.new_state()
    states = np.hstack([cycles[f"state.{name}"] for name in state.layout.sizes])
    requests = cycles.command("requested")
    times = cycles.column("time").tolist()
    unguarded = dataclasses.replace(
        deployment, limits=dataclasses.replace(deployment.limits, collisions=None)
    )
    seconds = np.zeros((2, ROUNDS, len(times)))
    for turn in range(ROUNDS):
        for side, each in enumerate((deployment, unguarded)):
            state.values[:] = states[0]
            supervisor = _armed(each, state, times[0])
            for step, now in enumerate(times):
                state.values[:] = states[step]
                supervisor.request[...] = requests[:, step]
                _renew(supervisor, now)
                start = time.perf_counter()
                supervisor.step(now)
                seconds[side, turn, step] = time.perf_counter() - start
            _require_armed(supervisor)
    speeds = np.abs(cycles["state.velocity"]).max(axis=1)
    moving = speeds >= min(MOVING, speeds.max())
    # Each step's median over the rounds leaves out the machine's hiccups, and keeps the guard's slow steps.
    guarded, bare = np.median(seconds, axis=1)[:, moving].mean(axis=1).tolist()
    what = "supervisor step with the collision guard, mean while moving"
    return Measurement(
        "collisions", what, guarded, "without it", bare, target=2.0, samples=ROUNDS * int(moving.sum())
    )


def joint_scaling(few: int = 12, many: int = 29) -> Measurement:
    """Time the supervisor's step with `many` joints against `few`.

    The two made-up robots differ only in their number of joints, and have every per-joint interlock on.
    """
    with tempfile.TemporaryDirectory() as folder:
        small = _chain_robot(few, Path(folder))
        large = _chain_robot(many, Path(folder))
    small_times = []
    large_times = []
    for _ in range(ROUNDS):
        small_times += _time_supervisor(small)
        large_times += _time_supervisor(large)
    what = f"supervisor step with {many} joints, median"
    return Measurement(
        "joints",
        what,
        _median(large_times),
        f"with {few}",
        _median(small_times),
        target=1.3,
        samples=len(large_times),
    )


def _chain_robot(joints: int, folder: Path) -> Deployment:
    links = "".join(
        f'<link name="l{i + 1}"/><joint name="j{i}" type="revolute"><parent link="l{i}"/>'
        f'<child link="l{i + 1}"/><limit lower="-2" upper="2" effort="40" velocity="10"/></joint>'
        for i in range(joints)
    )
    robot = folder / f"snake{joints}.urdf"
    robot.write_text(f'<robot name="snake"><link name="l0"/>{links}</robot>')
    text = _CHAIN_DEPLOYMENT.format(joints=[f"j{i}" for i in range(joints)])
    # Only the supervisor is built from it, so any model will do.
    return load_deployment(folder / "snake.yaml", ARM.with_name("policy.onnx"), robot, text=text)


def _time_supervisor(deployment: Deployment, steps: int = 250) -> list[float]:
    """Return the time of each supervisor step, in s, while the joints follow a slow sine."""
    state = RobotState(len(deployment.joints))
    limits = deployment.limits
    found = []
    state.values[:] = 0
    state.temperature[:] = 30
    state.voltage[:] = 24
    state.orientation[0] = 1
    supervisor = _armed(deployment, state, 0.0)
    phases = np.arange(len(deployment.joints)) * 0.1
    for step in range(1, steps + 1):
        now = step * limits.policy_period
        state.position[:] = 0.3 * np.sin(now + phases)
        state.velocity[:] = 0.3 * np.cos(now + phases)
        state.current[:] = state.position
        state.received[:] = now
        state.orientation[:2] = math.cos(now / 100), math.sin(now / 100)
        supervisor.request[...] = limits.safe_command(state.position)
        _renew(supervisor, now)
        start = time.perf_counter()
        supervisor.step(now)
        found.append(time.perf_counter() - start)
    _require_armed(supervisor)
    return found


def _armed(deployment: Deployment, state: RobotState, now: float) -> Supervisor:
    supervisor = Supervisor(deployment.limits, state)
    signals = supervisor.signals
    signals.run = 1
    signals.mode = Mode.POWERED
    signals.request_run = 1
    for phase in (Phase.PREPARE, Phase.RUN):
        signals.phase = phase
        _renew(supervisor, now)
        supervisor.step(now)
    return supervisor


def _renew(supervisor: Supervisor, now: float) -> None:
    signals = supervisor.signals
    signals.lease_time = now
    signals.policy_time = now
    signals.heartbeat_time = now


def _require_armed(supervisor: Supervisor) -> None:
    if supervisor.arming.activity != Activity.ARMED:
        raise Spoiled(f"The supervisor stopped: {' '.join(supervisor.obstacles())}")


def _median(values: Any) -> float:
    return float(np.median(values))


_CHAIN_DEPLOYMENT = """
version: 2
name: snake
robot:
  description: given.urdf
  motors: {{peak_current: 10, rated_current: 4, resistance: 1, thermal_resistance: 2, thermal_time_constant: 100}}
policy:
  model: given.onnx
  period: 0.02
  joints: {joints}
  default_pose: 0
  kp: 30
  kd: 1
  observations: [joint_pos, joint_vel]
  action: {{type: position}}
safety:
  safe_state: hold
  tilt: 0.8
  temperature: {{trip: 80, source: both}}
  voltage: {{min: 20, max: 28}}
  tracking: {{error: 1.0}}
  oscillation: {{velocity: 1.0}}
"""
