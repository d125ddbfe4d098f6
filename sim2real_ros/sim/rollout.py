"""One run in simulation, and the figures that say how it went."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.policy.goal import GoalKeeper
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.faults import MILD
from sim2real_ros.sim.lockstep import Lockstep

START_SCATTER = 0.05  # rad, or a tenth of it in m: how far a seed moves each joint from its start


@dataclass(frozen=True)
class Rollout:
    mode: str
    seconds: float  # for which the policy had the robot
    faults: list[str]  # that stopped the run or kept it from starting
    warnings: list[str]
    mean_base_velocity: list[float] | None  # m/s, body frame
    mean_yaw_rate: float | None
    final_base_position: list[float] | None
    final_goal_error: float | None  # m, for a reach task
    saturation: float  # share of steps on the worst joint
    peak_velocity: float
    peak_effort: float
    real_time_factor: float
    log: Path | None


def check_goal(deployment: Deployment, goal: Sequence[float] | None) -> None:
    settings = deployment.settings.policy.goal
    size = settings.size if settings else 0
    if goal is not None and len(goal) != size:
        raise InputError(
            f"The goal has {len(goal)} values, and the policy in {deployment.path} takes {size}."
        )


def goal_warnings(deployment: Deployment, goal: Sequence[float] | None) -> list[str]:
    """The policy is never given a goal outside its bounds, and errors are measured to the one that it is."""
    settings = deployment.settings.policy.goal
    if goal is None or settings is None:
        return []
    keeper, count = GoalKeeper(settings), len(settings.min or settings.max or ())
    used = keeper.current(0.0) if keeper.hear(goal, 0.0) else None
    if used is None or np.array_equal(used[:count], goal[:count]):
        return []
    return [f"The goal is outside policy.goal's bounds, so {','.join(f'{x:g}' for x in used)} was used."]


def scattered_start(deployment: Deployment, pose: Array, seed: int) -> Array:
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
) -> Rollout:
    """Run the policy behind the supervisor. A `seed` scatters the start pose."""
    check_goal(deployment, goal)
    loop = Lockstep(deployment, logged=log is not None)
    try:
        if seed is not None:
            loop.robot.start_pose = scattered_start(deployment, loop.robot.start_pose, seed)
        return run_once(loop, seconds, goal, mode, log)
    finally:
        loop.robot.close()


def run_once(
    loop: Lockstep, seconds: float, goal: Sequence[float] | None, mode: Mode, log: Path | None = None
) -> Rollout:
    deployment, state, wall = loop.deployment, loop.state, time.perf_counter()
    settings = deployment.settings.policy.goal
    loop.goal = (
        (0.0, 0.0, 0.0)
        if goal is None and settings and settings.type == "velocity" and not settings.initial
        else goal
    )
    first = loop.now()
    loop.start(mode, log)
    total, peak, limited, ticks = (
        np.zeros_like(state.values),
        np.abs(state.values),
        np.zeros_like(state.position),
        0,
    )
    while loop.armed and ticks < seconds / loop.robot.period - 1e-9:
        loop.tick()
        total += state.values
        np.maximum(peak, np.abs(state.values), out=peak)
        limited += loop.supervisor.shaper.flags != 0
        ticks += 1
    mean, peaks = state.layout.split(total / max(ticks, 1)), state.layout.split(peak)
    chain, floating, place = deployment.task_chain(), deployment.robot.floating, state.base_position.tolist()
    error = (
        float(np.linalg.norm(chain.point(state.position) - loop.policy.runner.inputs.goal[:3]))
        if chain
        else None
    )
    loop.finish()
    mild = [event["text"] for event in loop.events if event["kind"] == "fault" and event["response"] in MILD]
    return Rollout(
        mode=mode.label,
        seconds=round(ticks * loop.robot.period, 9),
        faults=loop.stops,
        warnings=goal_warnings(deployment, goal) + mild,
        mean_base_velocity=mean["linear_velocity"].tolist() if floating else None,
        mean_yaw_rate=float(mean["angular_velocity"][2]) if floating else None,
        final_base_position=place if floating else None,
        final_goal_error=error,
        saturation=float(limited.max() / max(ticks, 1)),
        peak_velocity=float(peaks["velocity"].max()),
        peak_effort=float(peaks["effort"].max()),
        real_time_factor=(loop.now() - first) / (time.perf_counter() - wall),
        log=log,
    )
