"""Recognize a policy that gets a fallen robot up, and take its bounds and its trial from simulated falls."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import yaml

from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.yaml_file import parse_yaml
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.draft_gates import (
    Measured,
    allow_measured_speed,
    allow_measured_work,
    guess_saturation,
)
from sim2real_ros.lab.importing.healthy_runs import joint_figures, logged_run
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.trial import SECONDS, Trial, check_can_simulate
from sim2real_ros.record.reader import Table
from sim2real_ros.robot.rotations import tilt
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.fallen_robot import FallenRobot
from sim2real_ros.sim.lockstep import Lockstep

_NAMES = re.compile(r"(get|stand)[-_]?up|recover", re.IGNORECASE)
_ROLLS = (1.2, -1.6, 2.2, -2.8)  # rad, from which the robot is dropped
_TOLERANCE = "safety.position_tolerance"
_USUAL_TOLERANCE = 0.1  # rad, the default
_WIDEST_TOLERANCE = 0.3  # rad
_TOLERANCE_MARGIN = 1.5  # times what was measured
_UPRIGHT = 0.3  # rad of tilt, within which another policy may take over by default
_NEAR_STANDING = 0.5  # rad of any joint from the standing pose


@dataclass(frozen=True)
class _Falls:
    """The runs of one mode, each from another fall."""

    recovered: list[Table]  # the supervisor's armed steps
    failures: list[str]


def note_recovery(draft: Draft, source: TrainerFiles) -> None:
    """Take a legged robot's policy for a recovery policy if its file is named so, and it has no goal or motion."""
    name = source.model.path.name
    has_other_work = "policy.goal" in draft.values or draft.motion_seconds
    if has_other_work or "postures.lying" not in draft.values or not _NAMES.search(name):
        return
    draft.recovers = True
    draft.set("gates.run_seconds", SECONDS, "Our choice: the time that it has to get the robot up.")
    draft.warnings.append(
        f"Assumed from its name: {name} gets a fallen robot up. List this file in your walking deployment, as in "
        "`policies: {getup: {file: getup/deployment.yaml, recovery: true}}`, which turns its tilt limit off. "
        "Run by itself, it keeps that limit, and so cannot start from a fall."
    )


def try_recovery(draft: Draft, load: Callable[[], Deployment]) -> Trial:
    """Set the draft's bounds from runs that start from falls, and return how the policy does within them.

    `load` gives the deployment as the draft then stands.
    """
    deployment = load()
    try:
        check_can_simulate(deployment)
        powered = _simulate(deployment, Mode.POWERED, _WIDEST_TOLERANCE)
    except InputError as error:
        guess_saturation(draft, deployment, str(error))
        return Trial(False, False, f"not simulated: {error}")
    tethered = powered
    if powered.recovered:
        allow_measured_speed(draft, deployment, _measured(powered))
        tethered = _simulate(load(), Mode.TETHERED, _WIDEST_TOLERANCE)
    if tethered.recovered:
        _allow_for_stops(draft, deployment, powered.recovered + tethered.recovered)
        measured = {Mode.TETHERED: _measured(tethered), Mode.POWERED: _measured(powered)}
        allow_measured_work(draft, deployment, measured)
    else:
        guess_saturation(draft, deployment, "the robot never got up.")

    failures = [text for mode in (Mode.POWERED, Mode.TETHERED) for text in _simulate(load(), mode).failures]
    runs = 2 * len(_ROLLS)
    outcome = f"as a recovery policy, it got the robot up from {runs - len(failures)} of {runs} falls"
    if failures:
        return Trial(True, False, f"FAILED in simulation: {outcome}", list(dict.fromkeys(failures)))
    return Trial(True, True, f"in simulation, {outcome}")


def _simulate(deployment: Deployment, mode: Mode, tolerance: float | None = None) -> _Falls:
    """Run the policy as `recovery: true` would, once from each fall. `tolerance` replaces its own, in rad."""
    settings = parse_yaml(deployment.text, deployment.path)
    settings["safety"] |= {"tilt": None, "start": {"recovery": True}}
    if tolerance is not None:
        settings["safety"]["position_tolerance"] = tolerance
    recovering = load_deployment(deployment.path, text=yaml.safe_dump(settings, sort_keys=False))
    falls = _Falls([], [])
    for roll in _ROLLS:
        robot = FallenRobot(recovering)  # a new one, so that no run's fault bars the next
        robot.roll = roll
        try:
            steps, faults = logged_run(Lockstep(recovering, robot, logged=True), SECONDS, None, mode)
        finally:
            robot.close()
        if faults:
            falls.failures.append(f"A {mode.label} run from a fall stopped. {faults[0]}")
        elif not _ends_standing(recovering, steps):
            falls.failures.append(
                f"The robot is not on its feet {SECONDS:g} s into a {mode.label} run from a fall."
            )
        else:
            falls.recovered.append(steps)
    return falls


def _ends_standing(deployment: Deployment, steps: Table) -> bool:
    error = np.abs(steps["state.position"][-1] - deployment.setup.default_pose)
    is_upright = tilt(*steps["state.orientation"][-1]) <= _UPRIGHT
    return bool(is_upright and np.where(deployment.limits.continuous, 0.0, error).max() <= _NEAR_STANDING)


def _measured(falls: _Falls) -> Measured:
    """Return the worst figures of any joint for every joint, since it depends on the fall which leg does the work."""
    figures = np.array([joint_figures(steps, 1.0) for steps in falls.recovered])
    worst = figures.max(axis=(0, 2))
    saturation, tracking_error, speed = np.outer(worst, np.ones(figures.shape[2]))
    return Measured(len(falls.recovered), falls.failures, saturation, tracking_error, speed)


def _allow_for_stops(draft: Draft, deployment: Deployment, runs: list[Table]) -> None:
    """Widen the position tolerance of a policy that pushes its joints into their stops, which yield in simulation."""
    position = np.vstack([steps["state.position"] for steps in runs])
    past = max((position - deployment.limits.upper).max(), (deployment.limits.lower - position).max())
    needed = min(math.ceil(100 * _TOLERANCE_MARGIN * past) / 100, _WIDEST_TOLERANCE)
    if needed <= _USUAL_TOLERANCE:
        return
    note = f"From simulation: getting up presses a joint {past:.2f} rad into its stop, times {_TOLERANCE_MARGIN:g}."
    draft.set(_TOLERANCE, needed, note)
    draft.warnings.append(
        f"This policy drives joints against their stops, so {_TOLERANCE} is {needed:g} rad, not {_USUAL_TOLERANCE:g}."
    )
