"""The gap of a robot that walks: its causes, from a fit to its onboard sensors, and its figures."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.deployment.gap_targets import GapTargets
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.files import sha256
from sim2real_ros.lab.gap.causes import Attribution
from sim2real_ros.lab.gap.onset import Onset, find_onset
from sim2real_ros.lab.gap.walking_causes import attribute_walk
from sim2real_ros.lab.gap.walking_figures import unmeasured, walking_figures
from sim2real_ros.lab.gap.walking_run import simulate_walk
from sim2real_ros.lab.identify.bench import Bench, Drive, make_bench
from sim2real_ros.lab.identify.preparation import checked
from sim2real_ros.lab.identify.provenance import check_start
from sim2real_ros.lab.identify.walking.onboard import is_jolted
from sim2real_ros.lab.identify.walking.study import Study, every_fourth_block, study_walk
from sim2real_ros.lab.identify.walking.twin import walker_calibration
from sim2real_ros.lab.identify.walking.walk import Walk, find_walk
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.loading import load_robot

_NEEDS_MODEL = (
    "seems to be of a robot that walks, and to name its causes takes a model: give --deployment or --robot."
)


def walking_gap(
    log: Recording,
    robot: Robot | None,
    drive: Drive,
    calibration: Calibration | None,
    simulated: Recording | None,
    targets: GapTargets,
    progress: Callable[[str], None],
) -> dict[str, Any] | None:
    """Return the fields of a walking log's `Gap`, or None if the log is not of a robot on its legs.

    The causes are what sets the log apart from the `simulated` run, or without one from the model.
    """
    notes = []
    if robot is None and simulated is not None:
        robot = _recorded_robot(log) or _recorded_robot(simulated)
        if robot is not None:
            notes.append(f"The model is {robot.path}, which the run was made with.")
    try:
        bench = None if robot is None else make_bench(robot, [checked(log, robot)], drive, calibration)
        walk = None if bench is None else find_walk(bench, [log], drive)
    except InputError:
        if simulated is None:
            raise
        bench = None  # two logs can be compared without it
    if bench is None:
        is_walker = simulated is not None and (log.metadata.get("floating") or is_jolted(log))
        return _nothing_found(log, _NEEDS_MODEL, targets) if is_walker else None
    if walk is None:
        return None
    check_start(bench, [log])
    if walk.obstacle:
        return _nothing_found(log, walk.obstacle, targets)
    if simulated is None:
        progress("simulating the same goals")
        reference = _simulated_walk(bench, walk, drive)
    else:
        progress("fitting the simulated walk")
        reference = _study_of(bench, simulated, drive)
        if isinstance(reference, str):
            return _nothing_found(simulated, reference, targets)
        twin = dataclasses.replace(bench, calibration=walker_calibration(reference))
        walk = find_walk(twin, [log], drive)
        if walk is None or walk.obstacle or reference.diagnosis != "explained":
            return _nothing_found(
                simulated, "is not a walk that the model explains. Give its own model.", targets
            )
    progress("looking for causes")
    study = study_walk(walk, every_fourth_block(walk))
    onsets = _onsets(study)
    return {
        "figures": walking_figures(study, reference, targets),
        "attribution": attribute_walk(study, onsets),
        "onsets": onsets,
        "traces": {},
        "data_faults": walk.faults,
        "notes": (*notes, *study.notes()),
    }


def _nothing_found(log: Recording, obstacle: str, targets: GapTargets) -> dict[str, Any]:
    return {
        "figures": unmeasured(targets),
        "attribution": Attribution((), 1.0, 0.0),
        "onsets": {},
        "traces": {},
        "notes": (f"{log.source.name} {obstacle}",),
    }


def _recorded_robot(log: Recording) -> Robot | None:
    """Return the description that a free-standing robot's run log names, if that file is still the same."""
    if log.format != "run" or not log.metadata.get("floating"):
        return None
    path = Path(log.metadata["files"]["robot"])
    try:
        if path.is_file() and sha256(path) == log.metadata["sha256"]["robot"]:
            return load_robot(path)
    except (InputError, OSError):
        pass  # it may need arguments that only its deployment has
    return None


def _study_of(bench: Bench, log: Recording, drive: Drive) -> Study | str:
    """Return the study of another log's walk, or why it has none."""
    walk = find_walk(bench, [log], drive)
    if walk is None:
        return "is not of a robot that walks."
    return walk.obstacle or study_walk(walk, every_fourth_block(walk))


def _simulated_walk(bench: Bench, walk: Walk, drive: Drive) -> Study | str:
    """Return the study of the deployment's policy in MuJoCo under the walk's goals, or why there is none."""
    if drive.deployment is None:
        return "needs --deployment or a second log"
    run = simulate_walk(drive.deployment, bench.calibration, walk)
    if isinstance(run, str):
        return run
    study = _study_of(bench, run, Drive(deployment=drive.deployment))
    return "the policy hardly walks in simulation" if isinstance(study, str) else study


def _onsets(study: Study) -> dict[str, Onset]:
    """Return how each joint's error begins, the largest first. The error is the missing torque over kp."""
    if study.diagnosis == "explained" and not study.findings:
        return {}  # there is no error to begin
    balance = study.walk.balance
    bench = balance.body.bench
    windows = balance.windows
    errors = np.nan_to_num(study.errors(()))
    onsets = {}
    for joint, name in enumerate(bench.joints):
        error = errors[:, joint] / max(balance.gains[0, joint], 1.0)
        onsets[name] = find_onset(windows.start, windows.position[:, joint], error, None, np.zeros(0))
    return dict(sorted(onsets.items(), key=lambda item: -item[1].rmse))
