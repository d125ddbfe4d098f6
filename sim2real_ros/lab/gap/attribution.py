"""The gap between a log and a model, or another log: its figures, its causes and its onset."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.gap.alignment import align
from sim2real_ros.lab.gap.causes import Attribution, Cause, attribute, choose_causes
from sim2real_ros.lab.gap.data_causes import with_data_faults
from sim2real_ros.lab.gap.figures import GapFigures, GapTargets, gap_figures
from sim2real_ros.lab.gap.layers import Layers, split_gap
from sim2real_ros.lab.gap.onset import Onset, find_onset
from sim2real_ros.lab.gap.signal_problem import SignalProblem
from sim2real_ros.lab.gap.walking import walking_gap
from sim2real_ros.lab.identify.bench import Bench, Drive, is_commanded, make_bench
from sim2real_ros.lab.identify.commands import RAMPED_NOTE, gains, suggests_ramps
from sim2real_ros.lab.identify.contact import contact_times
from sim2real_ros.lab.identify.data_faults.fault import WIRING, DataFault
from sim2real_ros.lab.identify.data_faults.inspection import Inspection, inspect_log
from sim2real_ros.lab.identify.fitted_twin import as_calibration
from sim2real_ros.lab.identify.mechanisms import RATIO_ERRORS
from sim2real_ros.lab.identify.preparation import checked, make_problem
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Problem
from sim2real_ros.lab.identify.provenance import check_start
from sim2real_ros.lab.identify.replay import replay
from sim2real_ros.lab.identify.search import search
from sim2real_ros.lab.identify.selection import select
from sim2real_ros.lab.identify.spans import Part, choose_spans, interleaved, stretches, tail
from sim2real_ros.lab.identify.true_units import bench_in_true_units, log_in_true_units
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array

FIT_SECONDS = 90.0  # of a longer log, only this much is searched for causes
_TRACE = 600  # samples kept for a plot
_NO_MODEL_NOTE = (
    "With no model of a fixed-base robot, only delay, lag, backlash and encoder bias can be named, "
    "and friction or inertia will look like one of them."
)


@dataclass(frozen=True)
class Gap:
    """Everything that `sim2real gap` found. `layers` is the split over all joints, and then for each."""

    figures: GapFigures
    attribution: Attribution
    onsets: dict[str, Onset]  # the joint with the largest error comes first
    traces: dict[str, Array]  # (3, samples): time, measured and simulated, from the worst joint's onset
    layers: tuple[Layers, dict[str, Layers]] | None
    notes: tuple[str, ...]
    data_faults: tuple[DataFault, ...] = ()  # of the log's samples and clocks, which are no causes

    @property
    def miswired(self) -> bool:
        """Return whether a joint is reversed, swapped or in another ratio. No figure can pass such a robot."""
        return any(fault.kind in WIRING for fault in self.data_faults)

    def as_json(self) -> dict[str, Any]:
        """Return the result as `gap --json` prints it."""
        onsets = {joint: {"kind": onset.kind, "time": onset.time} for joint, onset in self.onsets.items()}
        worst = next(iter(onsets), None)
        first = {"kind": "none", "time": None} if worst is None else onsets[worst]
        result = {
            "diagnosis": self.attribution.diagnosis,
            "data_faults": [asdict(fault) for fault in self.data_faults],
            "causes": [cause.as_json() for cause in self.attribution.causes],
            "candidates": [candidate.as_json() for candidate in self.attribution.candidates],
            "remainders": {joint: each.as_json() for joint, each in self.attribution.remainders.items()},
            "unexplained": self.attribution.unexplained,
            "noise": self.attribution.noise,
            "onset": {**first, "joint": worst, "joints": onsets},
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
    if walking := walking_gap(log, robot, drive, calibration, simulated, targets or GapTargets(), progress):
        layers = None if training is None or simulated is None else split_gap(log, simulated, training)
        return Gap(**walking, layers=layers)
    if robot is not None:
        log = checked(log, robot)
    progress("looking at the data")
    inspection = inspect_log(log_in_true_units(log, calibration), robot, drive, calibration)
    rest = (inspection, calibration, simulated, training, end_effector, targets, progress)
    gap = _measure(log, robot, drive, *rest)
    if simulated is not None or drive.commands:
        return gap
    named = (*gap.attribution.causes, *gap.attribution.candidates)
    delays = [cause for cause in named if cause.mechanism == "delay"]
    leading = sum(suggests_ramps(log, cause.joint, cause.value) for cause in delays if cause.joint)
    # One joint of many may lead for another reason.
    if leading and 2 * leading >= len(gap.attribution.remainders):
        gap = _measure(log, robot, dataclasses.replace(drive, commands="ramped"), *rest)
        return dataclasses.replace(gap, notes=(*gap.notes, RAMPED_NOTE))
    return gap


def _measure(
    log: Recording,
    robot: Robot | None,
    drive: Drive,
    inspection: Inspection,
    calibration: Calibration | None,
    simulated: Recording | None,
    training: Recording | None,
    end_effector: Sequence[str] | None,
    targets: GapTargets | None,
    progress: Callable[[str], None],
) -> Gap:
    """Return the figures of the log as it is, and the causes that are left in the mended log of `inspection`."""
    notes: list[str] = []
    bench = None
    mended = inspection.log
    if simulated is not None:
        if robot is not None:
            simulated = checked(simulated, robot)
        other = align(log, simulated)
        true_run = log_in_true_units(simulated, calibration)
        mended_other = other if mended is log else align(mended, true_run)
        if robot is not None:
            bench = _twin_of(true_run, mended, robot, drive, calibration, notes)
    elif robot is None:
        raise InputError("A gap needs something to compare with: --robot, --deployment or a second log.")
    else:
        bench = make_bench(robot, [log], drive, calibration)
        if not is_commanded(log):
            raise Where(log.source).error(
                "has no position commands to replay. `identify` can fit its torques."
            )
        check_start(bench, [log])
        progress("replaying the commands")
        simulated = replay(bench, bench.calibration, log)
        other = simulated
        bench = bench_in_true_units(bench)
        mended_other = other if mended is log else replay(bench, bench.calibration, mended)
    figures = gap_figures(log, simulated, robot, end_effector, targets, deployment=drive.deployment)
    shared = tuple(j for j in log.joints if log.get(j, "position") and other.get(j, "position"))
    joints = shared if bench is None else bench.joints
    if not joints:
        raise Where(other.source).error(f"shares no joint position with {log.source}")
    notes += [_NO_MODEL_NOTE] if bench is None else bench.notes
    floating = bench is not None and bench.robot.floating
    onsets = _onsets(log, other, joints, floating)
    mended_onsets = onsets if mended is log else _onsets(mended, mended_other, joints, floating)
    attribution = Attribution((), 1.0, 0.0)
    if inspection.mendable:
        progress("looking for causes")
        attribution = _attribution(bench, inspection, mended_other, mended_onsets, notes, progress)
    before, after = (sum(onset.rmse**2 for onset in each.values()) for each in (onsets, mended_onsets))
    attribution, faults = with_data_faults(attribution, inspection, max(1 - after / (before or 1.0), 0.0))
    onsets = dict(sorted(onsets.items(), key=lambda item: -item[1].rmse))
    worst = next(iter(onsets.values()))
    since = max((worst.time or 0.0) - 0.5, 0.0)
    compared = log.between(other.start, other.end)
    return Gap(
        figures,
        _with_onsets(attribution, onsets),
        onsets,
        {joint: _trace(compared, other, joint, since) for joint in joints},
        None if training is None else split_gap(log, simulated, training),
        tuple(notes),
        faults,
    )


def _attribution(
    bench: Bench | None,
    inspection: Inspection,
    other: Recording,
    onsets: dict[str, Onset],
    notes: list[str],
    progress: Callable[[str], None],
) -> Attribution:
    """Search the times without recorded contact for causes. Anything that limits the search is added to `notes`."""
    log = inspection.log
    part = interleaved(log.between(other.start, other.end))
    if bench is not None:
        part = part.excluding(contact_times(log, other, floating=bench.robot.floating))
    build = functools.partial(_problem, bench, other, tuple(onsets), inspection.faults)
    problem = build([part])
    if len(part.excluded) and max(problem.fitted) < 3 * FEWEST_FITTED:
        notes.append(
            "The robot touches something nearly throughout, which a replay cannot follow, so no cause is named. "
            "Record a motion in which it is free."
        )
        return Attribution((), 1.0, 0.0)
    if len(part.excluded):
        notes.append("Causes are sought only where nothing is touched, and shares are of the error there.")
    finding = search(problem, [part], build, functools.partial(choose_causes, progress=progress), progress)
    return attribute(finding, [onset.excess for onset in onsets.values()])


def _with_onsets(attribution: Attribution, onsets: dict[str, Onset]) -> Attribution:
    """Return the attribution with each cause's onset. `onsets` has the joint with the largest error first."""

    def kind(cause: Cause) -> str:
        own = onsets.get(cause.joint or "")
        # A load on a light link, or a tilt, may show only at other joints.
        return own.kind if own and own.kind != "none" else next(iter(onsets.values())).kind

    def with_onset(causes: Sequence[Cause]) -> tuple[Cause, ...]:
        return tuple(dataclasses.replace(cause, onset=kind(cause)) for cause in causes)

    return dataclasses.replace(
        attribution, causes=with_onset(attribution.causes), candidates=with_onset(attribution.candidates)
    )


def _onsets(log: Recording, other: Recording, joints: Sequence[str], floating: bool) -> dict[str, Onset]:
    contact = contact_times(log, other, floating=floating)
    compared = log.between(other.start, other.end)
    return {joint: _onset(compared, other, joint, contact) for joint in joints}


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
        bench = bench_in_true_units(make_bench(robot, [log, simulated], drive, calibration))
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
    bench: Bench | None,
    other: Recording,
    joints: Sequence[str],
    faults: Sequence[DataFault],
    parts: Sequence[Part],
) -> Problem:
    if bench is None:
        return SignalProblem(choose_spans(parts, joints, FIT_SECONDS, held_out=True), other, joints)
    problem = make_problem(bench, parts, FIT_SECONDS, held_out=True)
    for fault in faults:
        if fault.kind == "gear_ratio" and fault.side != "both" and fault.joint in problem.joints:
            side = "command" if fault.side == "command" else "reading"
            problem.allow(RATIO_ERRORS[side], problem.joints.index(fault.joint))
    return problem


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
