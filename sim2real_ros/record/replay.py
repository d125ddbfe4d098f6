"""Feed a log's inputs through the core again, and compare what comes out, bit for bit."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.deployment.collision_model import resolve_collisions, saved_shapes
from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.inputs.files import sha256
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.record.cycles import SIGNALS
from sim2real_ros.record.frame_replay import AlterFrame, CameraReplay
from sim2real_ros.record.memory import restore_memory, restore_part
from sim2real_ros.record.reader import RunLog, Table
from sim2real_ros.record.version_1 import Version1Shaper, migrated_memory
from sim2real_ros.robot.estimator import VelocityEstimator
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.supervisor import Supervisor
from sim2real_ros.teleop.handover import Handover

# m/s. The estimator of earlier releases rounded differently. Their logs lack this signal.
_EARLIER_ESTIMATE_TOLERANCE = 1e-9
_LATER_SIGNAL = "signal.overspeed_time"


@dataclass
class Comparison:
    """A count of the values that a replay gave differently from its log."""

    compared: int = 0
    different: int = 0
    first: int | None = None  # the cycle or step
    largest: float = 0.0

    def add(self, number: float, logged: Array, replayed: Array) -> None:
        """Compare the values of the cycle or step `number`."""
        logged = logged.ravel()
        replayed = replayed.astype(np.float64).ravel()
        self.compared += 1
        if logged.shape != replayed.shape:
            gap = np.array([np.inf])
        elif _identical(logged, replayed):
            return
        else:
            gap = np.nan_to_num(np.abs(logged - replayed), nan=np.inf)
        self._differ(number)
        self.largest = max(self.largest, float(gap.max()))

    def count(self, number: float, same: bool) -> None:
        """Count a cycle whose difference, if it has one, has no size."""
        self.compared += 1
        if not same:
            self._differ(number)

    def _differ(self, number: float) -> None:
        self.different += 1
        if self.first is None:
            self.first = int(number)


def _identical(logged: Array, replayed: Array) -> bool:
    same_bits = logged.view(np.int64) == replayed.view(np.int64)
    both_nan = np.isnan(logged) & np.isnan(replayed)
    return bool((same_bits | both_nan).all())


@dataclass
class Replay:
    """A comparison for each stage, from the observation to the applied command."""

    estimate: Comparison = field(default_factory=Comparison)  # of the base's velocity, where it is estimated
    observation: Comparison = field(default_factory=Comparison)
    action: Comparison = field(default_factory=Comparison)
    requested: Comparison = field(default_factory=Comparison)
    received: Comparison = field(default_factory=Comparison)  # the supervisor's request is the policy's
    applied: Comparison = field(default_factory=Comparison)
    frames: Comparison = field(default_factory=Comparison)  # the log holds the frames that the networks read

    @property
    def identical(self) -> bool:
        """Whether the supervisor was replayed, and no stage differed."""
        return self.applied.compared > 0 and not any(stage.different for stage in vars(self).values())


def logged_deployment(log: RunLog, policy: Path | None = None, robot: Path | None = None) -> Deployment:
    """Load the deployment that a log embeds. Its policy and robot come from where they were, unless given."""
    files = {name: Path(text) for name, text in log.header["files"].items()}
    deployment = load_deployment(
        files["deployment"],
        policy or files["policy"],
        robot or files["robot"],
        log.header["backend"],
        log.deployment_text,
        no_odometry=log.header.get("velocity_source") == "estimate",
    )
    is_other_robot = robot is not None and sha256(robot) != log.header["sha256"]["robot"]
    return deployment if is_other_robot else with_logged_capsules(deployment, log)


def with_logged_capsules(deployment: Deployment, log: RunLog) -> Deployment:
    """Return `deployment` with the capsules that guarded the run, so that its meshes need not be at hand."""
    known = log.header.get("link_shapes", saved_shapes(None))
    collisions = resolve_collisions(deployment.settings, deployment.robot, deployment.where / "safety", known)
    return dataclasses.replace(
        deployment, limits=dataclasses.replace(deployment.limits, collisions=collisions)
    )


def replay(log: RunLog, deployment: Deployment, alter: AlterFrame | None = None) -> Replay:
    """Run the policy and the supervisor of `deployment` on the inputs in `log`, and compare their outputs.

    `alter` changes each logged frame before the policy sees it.
    """
    result = Replay()
    requests = _replay_policy(log, deployment, result, alter) if len(log.policy) else {}
    begins = log.events_of("begin")
    if begins and len(log.supervisor):
        supervisor = _restored_supervisor(log, deployment, begins[0]["memory"])
        _replay_supervisor(log, supervisor, requests, result)
    return result


def _restored_supervisor(log: RunLog, deployment: Deployment, memory: dict[str, Any]) -> Supervisor:
    shaper = None
    if log.header["version"] == 1:
        shaper = Version1Shaper(deployment.limits)
        memory = migrated_memory(memory)
    supervisor = Supervisor(deployment.limits, deployment.new_state(), shaper)
    no_floors: dict[str, Any] = {"collisions": {"floors": {}}}  # for a run that had no collision guard
    restore_memory(supervisor, no_floors | memory)
    return supervisor


def _restored_estimator(log: RunLog, deployment: Deployment) -> VelocityEstimator | None:
    saved = log.events_of("estimator")
    if deployment.limits.estimator is None or not saved:
        return None
    estimator = VelocityEstimator(deployment.limits.estimator)
    restore_part(estimator, saved[0]["memory"])
    return estimator


def _states(table: Table, state: RobotState) -> Array:
    return np.hstack([table[f"state.{name}"] for name in state.layout.sizes])


def _replay_policy(
    log: RunLog, deployment: Deployment, result: Replay, alter: AlterFrame | None
) -> dict[int, Array]:
    """Return the command that each cycle asks for, by the cycle's number."""
    table = log.policy
    state = deployment.new_state()
    estimator = _restored_estimator(log, deployment)
    is_earlier_estimate = _LATER_SIGNAL not in log.supervisor.layout.sizes
    runner = deployment.new_runner(state)
    requests = {}
    states = _states(table, state)
    logged = table.command("requested")
    controller: PolicyRunner | Handover = runner
    inputs = {f"array.{topic}": values for topic, values in runner.inputs.arrays.items()}
    if deployment.settings.teleop is not None and "teleop.driving" in table.layout.sizes:
        controller = Handover(deployment, runner)
        inputs |= controller.inputs
    if runner.marks is not None:  # an earlier release logged none
        inputs |= {name: mark for name, mark in runner.marks.inputs.items() if name in table.layout.sizes}
    output_names = ["action", *(f"part.{part}" for part in runner.parts)]
    cameras = [CameraReplay(log, name, feed, alter) for name, feed in runner.inputs.cameras.items()]
    for row, cycle in enumerate(table.column("cycle")):
        if not all(camera.show(row) for camera in cameras):
            break
        state.values[:] = states[row]
        for name, values in inputs.items():
            values[:] = table[name][row]
        if estimator is not None:
            logged_estimate = state.linear_velocity.copy()
            estimator.update(float(table["time"][row, 0]), state)
            error = np.abs(state.linear_velocity - logged_estimate).max()
            if is_earlier_estimate and error <= _EARLIER_ESTIMATE_TOLERANCE:
                state.linear_velocity[:] = logged_estimate
            result.estimate.add(cycle, logged_estimate, state.linear_velocity)
        goal = table["goal"][row] if table["has_goal"][row, 0] else None
        controller.step(goal)
        if cameras:
            lacking = [camera for camera in cameras if camera.read_a_stand_in()]
            result.frames.count(cycle, same=not lacking)
        result.observation.add(cycle, table["observation"][row], runner.observation)
        outputs = [table[name][row] for name in output_names]
        result.action.add(cycle, np.hstack(outputs), np.hstack([runner.action, *runner.parts.values()]))
        result.requested.add(cycle, logged[:, row], runner.request)
        requests[int(cycle)] = runner.request.copy()
    return requests


def _replay_supervisor(
    log: RunLog, supervisor: Supervisor, requests: dict[int, Array], result: Replay
) -> None:
    table = log.supervisor
    signals = supervisor.signals
    states = _states(table, supervisor.state)
    requested = table.command("requested")
    applied = table.command("applied")
    resets = {event["step"] for event in log.events_of("reset")}
    logged_signals = [
        name for name in SIGNALS if f"signal.{name}" in table.layout.sizes
    ]  # older logs have fewer
    kinds = {name: float if name.endswith("_time") else int for name in logged_signals}
    for row, step in enumerate(table.column("step")):
        if step in resets:
            supervisor.reset()
        supervisor.state.values[:] = states[row]
        for name, kind in kinds.items():
            setattr(signals, name, kind(table[f"signal.{name}"][row, 0]))
        supervisor.request[...] = requested[:, row]
        if signals.request_run == log.header["run"] and signals.cycle in requests:
            result.received.add(step, requested[:, row], requests[signals.cycle])
            supervisor.request[...] = requests[signals.cycle]
        supervisor.step(float(table["time"][row, 0]))
        result.applied.add(step, applied[:, row], supervisor.applied)
