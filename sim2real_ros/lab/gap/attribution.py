"""The gap between a log and a model, or another log: its figures, its causes and its onset."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.gap.alignment import align
from sim2real_ros.lab.gap.causes import Attribution, attribute
from sim2real_ros.lab.gap.figures import GapFigures, GapTargets, gap_figures
from sim2real_ros.lab.gap.layers import Layers, split_gap
from sim2real_ros.lab.gap.onset import Onset, find_onset
from sim2real_ros.lab.gap.signal_problem import SignalProblem
from sim2real_ros.lab.identify.bench import Bench, Drive, is_commanded, make_bench
from sim2real_ros.lab.identify.commands import RAMPED_NOTE, gains, suggests_ramps
from sim2real_ros.lab.identify.contact import contact_times
from sim2real_ros.lab.identify.fitted_twin import as_calibration
from sim2real_ros.lab.identify.preparation import checked, make_problem
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Problem
from sim2real_ros.lab.identify.replay import replay
from sim2real_ros.lab.identify.selection import select
from sim2real_ros.lab.identify.spans import Part, choose_spans, interleaved, stretches, tail
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array

FIT_SECONDS = 90.0  # of a longer log, only this much is searched for causes
_TRACE = 600  # samples kept for a plot


@dataclass(frozen=True)
class Gap:
    """Everything that `sim2real gap` found. `layers` is the split over all joints, and then for each."""

    figures: GapFigures
    attribution: Attribution
    onsets: dict[str, Onset]  # the joint with the largest error comes first
    traces: dict[str, Array]  # (3, samples): time, measured and simulated, from the worst joint's onset
    layers: tuple[Layers, dict[str, Layers]] | None
    notes: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        """Return the result as `gap --json` prints it."""
        onsets = {joint: {"kind": onset.kind, "time": onset.time} for joint, onset in self.onsets.items()}
        worst = next(iter(onsets))
        result = {
            "causes": [asdict(cause) for cause in self.attribution.causes],
            "unexplained": self.attribution.unexplained,
            "noise": self.attribution.noise,
            "onset": {**onsets[worst], "joint": worst, "joints": onsets},
            **self.figures.as_json(),
            "notes": self.notes,
        }
        if self.layers:
            overall, by_joint = self.layers
            joints = {joint: asdict(each) for joint, each in by_joint.items()}
            result["layers"] = {**asdict(overall), "joints": joints}
        return result


def measure_gap(
    log: Recording,
    robot: Robot | None = None,
    drive: Drive | None = None,
    *,
    calibration: Calibration | None = None,
    simulated: Recording | None = None,
    training: Recording | None = None,
    end_effector: Sequence[str] | None = None,
    targets: GapTargets | None = None,
    progress: Callable[[str], None] = lambda text: None,
) -> Gap:
    """Measure the gap between `log` and a simulation, and rank its causes.

    The simulation is the `simulated` run. Without one, the log's commands are replayed on `robot` with
    `calibration` and the gains of `drive`. A `training` run splits the gap into layers. `end_effector` names
    the frames to compare, and `progress` is called with a line at each stage.
    """
    drive = drive or Drive()
    rest = (calibration, simulated, training, end_effector, targets, progress)
    gap = _measure(log, robot, drive, *rest)
    if simulated is not None or drive.commands:
        return gap
    delays = [cause for cause in gap.attribution.causes if cause.mechanism == "delay"]
    if any(suggests_ramps(log, cause.joint, cause.value) for cause in delays):
        gap = _measure(log, robot, dataclasses.replace(drive, commands="ramped"), *rest)
        return dataclasses.replace(gap, notes=(*gap.notes, RAMPED_NOTE))
    return gap


def _measure(
    log: Recording,
    robot: Robot | None,
    drive: Drive,
    calibration: Calibration | None,
    simulated: Recording | None,
    training: Recording | None,
    end_effector: Sequence[str] | None,
    targets: GapTargets | None,
    progress: Callable[[str], None],
) -> Gap:
    notes: list[str] = []
    bench = None
    if robot is not None:
        log = checked(log, robot)
        if simulated is not None:
            simulated = checked(simulated, robot)
    if simulated is not None:
        other = align(log, simulated)
    elif robot is None:
        raise InputError("A gap needs something to compare with: --robot, --deployment or a second log.")
    else:
        bench = make_bench(robot, [log], drive, calibration)
        if not is_commanded(log):
            raise Where(log.source).error(
                "has no position commands to replay. `identify` can fit its torques."
            )
        progress("replaying the commands")
        simulated = replay(bench, bench.calibration, log)
        other = simulated
    figures = gap_figures(log, simulated, robot, end_effector, targets)
    if bench is None and robot is not None:
        bench = _twin_of(simulated, log, robot, drive, calibration, notes)
    contact = contact_times(log, other, floating=bench is not None and bench.robot.floating)
    part = interleaved(log.between(other.start, other.end))
    if bench is None:
        joints = tuple(j for j in log.joints if log.get(j, "position") and other.get(j, "position"))
    else:
        joints = bench.joints
        part = dataclasses.replace(part, excluded=contact)
    if not joints:
        raise Where(other.source).error(f"shares no joint position with {log.source}")
    progress("looking for causes")
    problem = _problem(bench, part, other, joints, notes)
    onsets = {joint: _onset(part.log, other, joint, contact) for joint in joints}
    if len(part.excluded) and max(problem.fitted) < 3 * FEWEST_FITTED:
        attribution = Attribution((), 1.0, 0.0)
        notes.append(
            "The robot walks or touches something nearly throughout, which a replay cannot follow, so no cause "
            "is named. Compare it with a simulated run instead: `rollout --log`, then `gap LOG SIMULATED`."
        )
    else:
        attribution = attribute(problem, [onset.excess for onset in onsets.values()], progress)
        if len(part.excluded):
            notes.append(
                "Causes are sought only where nothing is touched, and shares are of the error there."
            )
    onsets = dict(sorted(onsets.items(), key=lambda item: -item[1].rmse))
    causes = (dataclasses.replace(cause, onset=onsets[cause.joint].kind) for cause in attribution.causes)
    worst = next(iter(onsets.values()))
    since = max((worst.time or 0.0) - 0.5, 0.0)
    return Gap(
        figures,
        dataclasses.replace(attribution, causes=tuple(causes)),
        onsets,
        {joint: _trace(part.log, other, joint, since) for joint in joints},
        None if training is None else split_gap(log, simulated, training),
        tuple(notes),
    )


def _twin_of(
    simulated: Recording,
    log: Recording,
    robot: Robot,
    drive: Drive | None,
    calibration: Calibration | None,
    notes: list[str],
) -> Bench | None:
    """Return a bench calibrated to the simulated run, or None if the model cannot be used.

    The causes found on it are then what sets the log apart from that run.
    """
    if robot.floating or not (is_commanded(log) and is_commanded(simulated)):
        return None
    try:
        bench = make_bench(robot, [log, simulated], drive, calibration)
        for run in (log, simulated):
            for joint in range(len(bench.joints)):
                gains(bench, run, joint)  # raises if a gain is unknown
    except InputError as error:
        notes.append(f"The model cannot be used to find causes: {error}")
        return None
    part = dataclasses.replace(tail(simulated, 0.0), excluded=contact_times(simulated))
    problem = make_problem(bench, [part], FIT_SECONDS, held_out=False)
    return dataclasses.replace(bench, calibration=as_calibration(problem, select(problem)))


def _problem(
    bench: Bench | None, part: Part, other: Recording, joints: Sequence[str], notes: list[str]
) -> Problem:
    if bench is not None:
        notes += bench.notes
        return make_problem(bench, [part], FIT_SECONDS, held_out=True)
    notes.append(
        "With no model of a fixed-base robot, only delay, lag, backlash and encoder bias can be named, "
        "and friction or inertia will look like one of them."
    )
    return SignalProblem(choose_spans([part], joints, FIT_SECONDS, held_out=True), other, joints)


def _onset(log: Recording, other: Recording, joint: str, contact: Array) -> Onset:
    measured = log.series(joint, "position")
    edges = np.ravel(stretches(log, [joint]))
    used = np.searchsorted(edges, measured.time) % 2 == 1
    time = measured.time[used]
    values = measured.values[used]
    effort = log.get(joint, "effort") or log.get(joint, "current") or other.get(joint, "effort")
    error = other.series(joint, "position").at(time) - values
    return find_onset(
        time - log.start, values, error, effort.at(time) if effort else None, contact - log.start
    )


def _trace(log: Recording, other: Recording, joint: str, since: float) -> Array:
    measured = log.series(joint, "position")
    first = min(int(np.searchsorted(measured.time, log.start + since)), len(measured) - 1)
    stride = max(1, round(0.005 / measured.period))
    time = measured.time[first::stride][:_TRACE]
    values = measured.values[first::stride][:_TRACE]
    return np.array([time - log.start, values, other.series(joint, "position").at(time)])
