"""From a trainer's files to the text of a deployment that is known to load."""

from __future__ import annotations

import copy
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.deployment.settings import VERSION
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.draft_gates import (
    Measured,
    NoHealthyRun,
    allow_measured_speed,
    allow_measured_work,
    guess_saturation,
    note_estimate,
    set_gates,
)
from sim2real_ros.lab.importing.draft_limits import LimitAnswers, keep_trained_limits, set_limits
from sim2real_ros.lab.importing.draft_safety import set_safety
from sim2real_ros.lab.importing.draft_text import draft_text
from sim2real_ros.lab.importing.followed_goals import set_followed_range
from sim2real_ros.lab.importing.reading import read_source
from sim2real_ros.lab.importing.recovery import note_recovery, try_recovery
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.template import observation_size
from sim2real_ros.lab.importing.trial import Trial, try_out
from sim2real_ros.policy.actions import ActionMapper
from sim2real_ros.robot.command import KD, KP
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.authority import Mode

RANGE_MARGIN = 1.0
IN_SIMULATION = "In simulation: "  # begins the note of each of the trial's problems
# Simulates a few runs, or a whole motion of so many seconds. It raises InputError if it cannot.
Measure = Callable[[Deployment, Mode, float | None], Measured]


@dataclass(frozen=True)
class Imported:
    """The result of an import: the draft, its text, the loaded deployment, and its contract's numbers."""

    draft: Draft
    text: str
    deployment: Deployment | None  # None while the text has holes
    contract: dict[str, Any]
    trial: Trial | None = None  # None while the text has holes, or with no `measure`


def import_policy(
    source: TrainerFiles,
    path: Path,
    limits: LimitAnswers,
    name: str | None = None,
    samples: Path | None = None,
    measure: Measure | None = None,
) -> Imported:
    """Turn a trainer's files into the text of a deployment. With `measure`, simulate it too.

    `path` is where the text is meant to go, and its folder must exist. Only the draft's attachments are written.
    """
    draft = read_source(source)
    robot = source.robot
    draft.set("version", VERSION)
    robot_name = re.sub(r"[^\w.-]+", "_", robot.name).strip("_.-")[:64]
    draft.set("name", name or robot_name or "robot")
    # The file lists values in this order, and the model should come first.
    draft.values = {"policy.model": draft.values.pop("policy.model"), **draft.values}
    in_force = set_limits(draft, robot, limits)
    set_safety(draft, robot, in_force["velocity"])
    keep_trained_limits(draft, in_force)
    set_gates(draft, in_force["effort"])
    note_estimate(draft, robot)
    note_recovery(draft, source)
    idle = [joint for joint in robot.joints if joint not in draft.joints]
    if draft.joints and idle:
        draft.warnings.append(
            f"Nothing commands or watches {', '.join(idle)}. To hold them, add them to policy.joints, and "
            "list the others under policy.action.joints and in each joint term's params.joints."
        )
    if samples is not None:
        draft.set("policy.samples", samples, "`sim2real check` holds the contract against these.")
        note = "Our choice: a run stops once an observation stays outside three times the samples' range."
        if "policy.observation_range.min" not in draft.values:
            draft.set("policy.observation_range.margin", RANGE_MARGIN, note)
    for file, content in draft.attachments.items():
        (path.parent / file).parent.mkdir(exist_ok=True)
        (path.parent / file).write_bytes(content)  # its path holds a hash, so no other content is lost
    if draft.holes:
        _check_whole_contract(source, draft, path)
        return Imported(draft, _text(source, draft, path), None, _stated_contract(source, draft))
    load = functools.partial(_load, source, draft, path)
    trial = None
    if draft.untried:
        guess_saturation(draft, load(), draft.untried)
        trial = Trial(False, False, f"not simulated: {draft.untried}")
    elif measure is not None and draft.recovers:
        trial = try_recovery(draft, load)
    else:
        stops = _derive_bounds(draft, load, measure)
        if measure is not None:
            trial = try_out(load(), draft.motion_seconds, stops)
    if trial is not None:
        draft.warnings += [IN_SIMULATION + problem for problem in trial.problems]
    deployment = _load(source, draft, path)
    return Imported(draft, deployment.text, deployment, resolved_contract(deployment), trial)


def _check_whole_contract(source: TrainerFiles, draft: Draft, path: Path) -> None:
    """Raise InputError if a draft whose holes are all outside the contract would not load once they are filled."""
    if not any(key.startswith("policy.") for key in draft.holes):
        filled = copy.copy(draft)
        filled.values = draft.values | dict.fromkeys(draft.holes, 1.0)
        _load(source, filled, path)


def _text(source: TrainerFiles, draft: Draft, path: Path) -> str:
    heading = [f"Written by `sim2real import` from {source.model.path.name}, as {draft.kind}."]
    heading += [f"NOTE: {warning}" for warning in draft.warnings]
    return draft_text(draft, path.parent, heading)


def _load(source: TrainerFiles, draft: Draft, path: Path) -> Deployment:
    try:
        deployment = load_deployment(path, text=_text(source, draft, path))
        deployment.new_runner(RobotState(len(deployment.joints)))
    except InputError as error:
        cause = str(error).removeprefix(f"{path}: ")
        raise InputError(f"Read as {draft.kind}, the source gives no usable deployment. {cause}") from error
    return deployment


def _derive_bounds(draft: Draft, load: Callable[[], Deployment], measure: Measure | None) -> list[str]:
    """Set the gates' bounds from simulated runs, or guess them if there can be none.

    `load` gives the deployment as the draft then stands. Return why a run was stopped, once for each mode that had one.
    """
    deployment = load()
    try:
        if measure is None:
            raise InputError("no simulator was given.")
        powered = measure(deployment, Mode.POWERED, draft.motion_seconds)
        allow_measured_speed(draft, deployment, powered)
        tethered = measure(load(), Mode.TETHERED, draft.motion_seconds)
    except InputError as error:
        guess_saturation(draft, deployment, str(error))
        return [str(error)] if isinstance(error, NoHealthyRun) else []
    allow_measured_work(draft, deployment, {Mode.TETHERED: tethered, Mode.POWERED: powered})
    set_followed_range(draft, load())
    return powered.stops[:1] + tethered.stops[:1]


def resolved_contract(deployment: Deployment) -> dict[str, Any]:
    """Return the contract's numbers as plain data.

    Lists are in the order of `joints`, but for `action_scale`, which follows `action_joints`. It is None for
    a joint that an IK or binary action drives.
    """
    actions = ActionMapper(deployment.settings.policy, deployment.setup)
    scales = zip(actions.grouped, actions.scale, strict=True)
    return {
        "joints": list(deployment.joints),
        "period": deployment.settings.policy.period,
        "kp": actions.rest[KP].tolist(),
        "kd": actions.rest[KD].tolist(),
        "default_pose": deployment.setup.default_pose.tolist(),
        "action_scale": [None if grouped else float(scale) for grouped, scale in scales],
        "action_joints": list(actions.joints),
        "observation_size": deployment.builder.size,
    }


def _stated_contract(source: TrainerFiles, draft: Draft) -> dict[str, Any]:
    """Return as much of the contract as a draft with holes knows. The rest is None."""
    known = draft.values.keys() - set(draft.holes)
    if not draft.joints:
        known -= {"policy.kp", "policy.kd"}
    columns = {
        "kp": "policy.kp",
        "kd": "policy.kd",
        "default_pose": "policy.default_pose",
        "action_scale": "policy.action.scale",
    }
    return {
        "joints": draft.joints or None,
        "period": draft.values["policy.period"] if "policy.period" in known else None,
        **{
            name: list(draft.by_joint(key).values()) if key in known else None
            for name, key in columns.items()
        },
        "action_joints": None,
        "observation_size": observation_size(source.model),
    }
