"""One run in simulation, and the figures that say how it went."""

from __future__ import annotations

import contextlib
import dataclasses
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.simulation_settings import Start
from sim2real_ros.gates.task_error import reach_error
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.record.estimate_error import estimate_error
from sim2real_ros.record.reader import RunLog, read_run
from sim2real_ros.record.timings import timings
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.faults import MILD
from sim2real_ros.sim.cameras.blank import blank_camera_warnings
from sim2real_ros.sim.findings import MotionWatch
from sim2real_ros.sim.goals import check_goal, goal_to_give, goal_warnings, stands_still
from sim2real_ros.sim.lockstep import LONGEST_REST, Lockstep
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.stages import Stage, StageWatch

START_SCATTER = 0.05  # rad, or a tenth of it in m: how far a seed moves each joint from its start
AFTERMATH = 1.0  # s for which a spectator sees what becomes of the robot, after a run has been measured
UNFAITHFUL = "The simulation does not stand for the robot, so this run shows nothing: see its findings."


@dataclass(frozen=True)
class GateVerdict:
    """What the gate of the run's mode would say of it."""

    passed: bool
    failures: list[str]


@dataclass(frozen=True)
class Rollout:
    """The figures of one simulated run."""

    mode: str
    seconds: float  # for which the policy had the robot
    faults: list[str]  # that stopped the run or kept it from starting
    warnings: list[str]
    mean_base_velocity: list[float] | None  # m/s, body frame, while the policy had the robot
    mean_yaw_rate: float | None
    final_base_position: list[float] | None
    final_goal_error: float | None  # m, for a reach task
    saturation: float  # share of steps on the worst joint
    peak_velocity: float
    peak_effort: float
    real_time_factor: float
    log: Path | None
    verdict: GateVerdict | None = None  # None for a run that kept no log
    findings: list[str] = field(default_factory=list)  # what the simulated robot physically did wrong
    faithful: bool = True  # False if a finding shows that the simulation does not stand for the robot
    stages: list[Stage] = field(default_factory=list)
    estimate_error: list[float] | None = None  # m/s RMS on each axis, where the base's velocity is estimated
    # s: the worst age at a request of the observation that made it, from its oldest state or camera exposure.
    observation_age: float | None = None  # None if the policy made no request


class _Stopwatch:
    """Real time, less what a spectator takes."""

    def __init__(self) -> None:
        self._paused = 0.0  # s

    def read(self) -> float:
        return time.perf_counter() - self._paused

    def pause_for(self, spectator: Callable[[Lockstep], None], loop: Lockstep) -> None:
        began = time.perf_counter()
        spectator(loop)
        self._paused += time.perf_counter() - began


def scattered_start(deployment: Deployment, pose: Array, seed: int) -> Array:
    """Return `pose` with each joint moved at random by up to START_SCATTER, within its limits."""
    slides = np.array([deployment.robot.joints[name].kind == "prismatic" for name in deployment.joints])
    scatter = np.random.default_rng(seed).uniform(-1, 1, len(pose)) * START_SCATTER * np.where(slides, 0.1, 1)
    return np.clip(pose + scatter, deployment.limits.lower, deployment.limits.upper)


def rollout(
    deployment: Deployment,
    seconds: float,
    goal: Sequence[float] | None = None,
    mode: Mode = Mode.POWERED,
    log: Path | None = None,
    seed: int | None = None,
    start: Start | None = None,
    spectator: Callable[[Lockstep], None] | None = None,
) -> Rollout:
    """Run the policy behind the supervisor, and judge the run. A `seed` scatters the start pose.

    A `log` goes on until the robot is at rest. `start` replaces `simulation.start`. A `spectator` is called
    after every tick, and for AFTERMATH seconds after the run. The time that it takes is in no figure.
    """
    check_goal(deployment, goal)
    loop = Lockstep(deployment, SimulatedRobot(deployment, seed=seed or 0), logged=True)
    try:
        flaws = loop.robot.flaws()
        loop.robot.start = start or deployment.settings.simulation.start
        if seed is not None:
            loop.robot.start_pose = scattered_start(deployment, loop.robot.start_pose, seed)
        stopwatch = _Stopwatch()
        if spectator is not None:
            loop.watchers.append(lambda: stopwatch.pause_for(spectator, loop))
        with tempfile.TemporaryDirectory() as scratch:
            kept = log or Path(scratch) / "run.mcap"
            result = run_once(
                loop,
                seconds,
                goal,
                mode,
                kept,
                until_rest=log is not None,
                watched=True,
                clock=stopwatch.read,
            )
            run = read_run(kept)
            verdict = judge(run)
            blank_cameras = blank_camera_warnings(run)
        if spectator is not None:
            with contextlib.suppress(
                InputError
            ):  # a simulation that diverges only now has not spoiled the run
                loop.wait(AFTERMATH)
        warnings = result.warnings + _short_run_warnings(deployment, seconds)
        warnings += _free_inference_warnings(deployment) + blank_cameras
        if verdict.passed and "no_motion" in verdict.shown:
            warnings.append(f"The gate would not count this run: {verdict.shown['no_motion']}.")
        grave = [flaw.text for flaw in flaws if flaw.disqualifies]
        faithful = result.faithful and not grave
        failures = verdict.failures if faithful else [UNFAITHFUL, *verdict.failures]
        return dataclasses.replace(
            result,
            log=log,
            warnings=[flaw.text for flaw in flaws if not flaw.disqualifies] + warnings,
            findings=grave + result.findings,
            faithful=faithful,
            estimate_error=estimate_error(run),
            observation_age=_worst_observation_age(run),
            verdict=GateVerdict(verdict.passed and faithful, failures),
        )
    finally:
        loop.robot.close()


def run_once(
    loop: Lockstep,
    seconds: float,
    goal: Sequence[float] | None,
    mode: Mode,
    log: Path | None = None,
    until_rest: bool = False,
    watched: bool = False,
    clock: Callable[[], float] = time.perf_counter,
) -> Rollout:
    """Run `loop` for `seconds`, or until the supervisor stops it, and return the run's figures.

    Only a `watched` run has findings. They need the simulator's true state. `clock` gives real time, in s.
    """
    deployment = loop.deployment
    state = loop.state
    wall_start = clock()
    loop.goal = (0.0, 0.0, 0.0) if stands_still(deployment, goal) else goal
    simulated_start = loop.now()
    stages = StageWatch(loop)
    loop.start(mode, log)
    watch = MotionWatch(loop) if watched and loop.armed and mode != Mode.SHADOW else None
    total = np.zeros_like(state.values)
    travelled = np.zeros(3)
    peak = np.abs(state.values)
    limited = np.zeros_like(state.position)
    ticks = 0
    while loop.armed and not loop.policy.halts_for and ticks < seconds / loop.robot.period - 1e-9:
        loop.tick()
        total += state.values
        travelled += state.reference_velocity
        np.maximum(peak, np.abs(state.values), out=peak)
        limited += loop.supervisor.shaper.flags != 0
        ticks += 1
        if watch is not None:
            watch.sample()
    findings = watch.findings() if watch is not None else []
    mean = state.layout.split(total / max(ticks, 1))
    peaks = state.layout.split(peak)
    floating = deployment.robot.floating
    place = loop.robot.physics.frame(deployment.robot.base).position.tolist()
    chain = deployment.task_chain()
    error = reach_error(chain, state.position, loop.policy.runner.inputs.goal) if chain else None
    rested = loop.finish(until_rest)
    stages.stop()
    return Rollout(
        mode=mode.label,
        seconds=round(ticks * loop.robot.period, 9),
        faults=loop.stops,
        warnings=_warnings(loop, goal, rested),
        mean_base_velocity=(travelled / max(ticks, 1)).tolist() if floating else None,
        mean_yaw_rate=float(mean["angular_velocity"][2]) if floating else None,
        final_base_position=place if floating else None,
        final_goal_error=error,
        saturation=float(limited.max() / max(ticks, 1)),
        peak_velocity=float(peaks["velocity"].max()),
        peak_effort=float(peaks["effort"].max()),
        real_time_factor=(loop.now() - simulated_start) / (clock() - wall_start),
        log=log,
        findings=[finding.text for finding in findings],
        faithful=not any(finding.disqualifies for finding in findings),
        stages=stages.stages,
    )


def _worst_observation_age(run: RunLog) -> float | None:
    ages = timings(run).observation_age
    return float(ages.max()) if len(ages) else None


def _free_inference_warnings(deployment: Deployment) -> list[str]:
    policy = deployment.settings.policy
    if not policy.action.chunk.background or policy.inference_time:
        return []
    return [
        "Each chunk came at the next cycle, as if inference took no time. Set policy.inference_time to what "
        "`sim2real check` measures, or pass --inference-time."
    ]


def _short_run_warnings(deployment: Deployment, seconds: float) -> list[str]:
    whole = deployment.settings.gates.run_seconds
    if whole is None or seconds >= whole:
        return []
    return [f"This covers {seconds:g} s of a run of {whole:g} s. To try all of it, pass --seconds {whole:g}."]


def _warnings(loop: Lockstep, goal: Sequence[float] | None, rested: bool) -> list[str]:
    warnings = goal_warnings(loop.deployment, goal)
    faults = [event for event in loop.events if event["kind"] == "fault"]
    warnings += [fault["text"] for fault in faults if fault["response"] in MILD]
    example = goal_to_give(loop.deployment) if goal is None else None
    if example:
        warnings.append(f"No goal was given, so the policy never ran. Give one, such as {example}.")
    if not rested:
        warnings.append(f"The robot still moved {LONGEST_REST:g} s after the stop, where the log ends.")
    return warnings
