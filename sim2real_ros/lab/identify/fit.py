"""Fit the twin to logs, and score it on data that the fit never saw."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.lab.identify.bench import Bench, Drive, is_commanded, make_bench
from sim2real_ros.lab.identify.commands import RAMPED_NOTE, suggests_ramps, typical_gains
from sim2real_ros.lab.identify.contact import contact_times
from sim2real_ros.lab.identify.data_faults.fault import DataFault
from sim2real_ros.lab.identify.fit_notes import fit_notes
from sim2real_ros.lab.identify.fitted_twin import as_calibration
from sim2real_ros.lab.identify.intervals import Estimate, estimates, with_bias_or_center, without_delays
from sim2real_ros.lab.identify.least_squares import Fit, improve
from sim2real_ros.lab.identify.mechanisms import CORE, NAMES
from sim2real_ros.lab.identify.model_problem import ModelProblem
from sim2real_ros.lab.identify.noise_split import diagnosis_of
from sim2real_ros.lab.identify.payloads import payload_times
from sim2real_ros.lab.identify.preparation import checked, make_problem
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, LEAST_FREE_DELAY, Problem
from sim2real_ros.lab.identify.provenance import check_start, logged_gains, with_provenance
from sim2real_ros.lab.identify.remainder import Diagnosis, Remainder
from sim2real_ros.lab.identify.replay import replay
from sim2real_ros.lab.identify.search import Finding, search, select_plausible
from sim2real_ros.lab.identify.sound_logs import distinct_faults, inspected, refusal_for
from sim2real_ros.lab.identify.spans import Part, interleaved, tail, without_times
from sim2real_ros.lab.identify.true_units import bench_in_true_units, with_ratios_of
from sim2real_ros.lab.identify.validation import RUN_UP, Validation, validate_positions, validate_torques
from sim2real_ros.lab.identify.walking.floor import FLOOR_FRICTION
from sim2real_ros.lab.identify.walking.twin import identify_walk
from sim2real_ros.lab.identify.walking.walk import find_walk
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array

FIT_SECONDS = 240.0  # of longer logs, only this much is fitted
_STEP_ERROR = 0.005  # of an encoder's step, which is measured on positions that a file has rounded


@dataclass(frozen=True)
class Identification:
    """A fitted twin: its calibration, the estimates by joint and by link, and its score on held-out data."""

    bench: Bench
    calibration: Calibration
    joints: dict[str, dict[str, Estimate]]
    bodies: dict[str, dict[str, Estimate]]
    validation: Validation
    gains: dict[str, Array]  # kp and kd, as the first log mostly had them
    fitted_seconds: float
    notes: tuple[str, ...]
    diagnosis: Diagnosis = "unexplained"
    remainders: dict[str, Remainder] = field(default_factory=dict)  # by joint, the largest first
    data_faults: tuple[DataFault, ...] = ()
    refusal: str = ""  # why the twin must not be used, if it must not

    def as_json(self) -> dict[str, Any]:
        """Return the result as `identify --json` prints it."""

        def plain(owners: dict[str, dict[str, Estimate]]) -> dict[str, Any]:
            return {
                owner: {name: dataclasses.asdict(estimate) for name, estimate in each.items()}
                for owner, each in owners.items()
            }

        return {
            "diagnosis": self.diagnosis,
            "refusal": self.refusal,
            "data_faults": [dataclasses.asdict(fault) for fault in self.data_faults],
            "remainders": {joint: each.as_json() for joint, each in self.remainders.items()},
            "joints": plain(self.joints),
            "bodies": plain(self.bodies),
            "validation": self.validation.as_json(),
            "fitted_seconds": self.fitted_seconds,
            "notes": self.notes,
        }


def identify(
    logs: Sequence[Recording],
    robot: Robot,
    drive: Drive | None = None,
    *,
    validation_logs: Sequence[Recording] = (),
    holdout: float | None = None,
    only: Collection[str] = NAMES,
    start: Calibration | None = None,
    progress: Callable[[str], None] = lambda text: None,
) -> Identification:
    """Fit a twin of `robot` to `logs`, and validate it on held-out data.

    `validation_logs` and the last `holdout` share of each log are held out. With neither, every third block
    is. `only` names the mechanisms that may be fitted, and `start` is the calibration to begin from.
    `progress` is called with a line at each stage.
    """
    for name in only:
        if name not in (*NAMES, FLOOR_FRICTION):
            raise InputError(f"'{name}' is not a mechanism that can be fitted. {suggest(name, NAMES)}")
    logs = [checked(log, robot) for log in logs]
    validation_logs = [checked(log, robot) for log in validation_logs]
    bench = make_bench(robot, [*logs, *validation_logs], drive, start)
    check_start(bench, logs)
    if walk := find_walk(bench, [*logs, *validation_logs], drive):
        progress("fitting the walk")
        is_split = holdout is not None or validation_logs
        return Identification(
            **identify_walk(walk, _parts(logs, validation_logs, holdout) if is_split else None, only)
        )
    progress("looking at the data")
    inspections = [inspected(log, robot, drive, start) for log in (*logs, *validation_logs)]
    mended = [inspection.log for inspection in inspections]
    parts = _parts(mended[: len(logs)], mended[len(logs) :], holdout)
    may_ramp = drive is None or drive.commands is None
    hides_delay = any(inspection.hides_delay for inspection in inspections[: len(logs)])
    result = _fitted(bench_in_true_units(bench), parts, only, may_ramp, hides_delay, progress)
    source = f"Fitted to {', '.join(log.source.name for log in logs)} on {robot.path.name}."
    calibration = with_ratios_of(bench.calibration, result.calibration)
    calibration = dataclasses.replace(calibration, notes=(source, result.validation.summary))
    calibration = with_provenance(calibration, robot, bench.joints, logged_gains(bench, logs))
    gains = {}
    if is_commanded(logs[0]):
        gains = {name: typical_gains(bench, logs[0], joint) for joint, name in enumerate(bench.joints)}
    faults = distinct_faults([fault for inspection in inspections for fault in inspection.faults])
    refusal = refusal_for(faults)
    return dataclasses.replace(
        result,
        bench=dataclasses.replace(bench, ramped=result.bench.ramped),
        calibration=bench.calibration if refusal else calibration,
        gains=gains,
        data_faults=faults,
        refusal=refusal,
    )


def _parts(
    logs: Sequence[Recording], validation_logs: Sequence[Recording], holdout: float | None
) -> list[Part]:
    if holdout is None and not validation_logs:
        return [interleaved(log) for log in logs]
    return [*(tail(log, holdout or 0.0) for log in logs), *(tail(log, 1.0) for log in validation_logs)]


def _fitted(
    bench: Bench,
    parts: Sequence[Part],
    only: Collection[str],
    may_ramp: bool,
    hides_delay: bool,
    progress: Callable[[str], None],
) -> Identification:
    """Fit and validate a fixed-base twin on sound logs. If `hides_delay`, their clocks were set by the motion."""
    parts = [_without_contact(bench, part) for part in parts]
    finding = _search(bench, parts, only, progress)
    remarks = bench.notes
    if may_ramp and _leads_by_half_a_period(finding.problem, finding.fit, parts[0].log):
        progress("fitting again, with commands that ramp")
        bench = dataclasses.replace(bench, ramped=True)
        remarks = (*remarks, RAMPED_NOTE)
        finding = _search(bench, parts, only, progress)
    problem = finding.problem
    assert isinstance(problem, ModelProblem)
    fit = finding.fit
    progress("finding intervals")
    found = with_bias_or_center(problem, fit, estimates(problem, fit, finding.remainders))
    if hides_delay:
        found = without_delays(found)
    seconds = sum(span.end - span.start for span in problem.spans)
    calibration = as_calibration(problem, fit, found)
    progress("validating")
    if is_commanded(parts[0].log):
        validation = validate_positions(bench, calibration, _unloaded(problem, fit, finding.parts))
    else:
        validation = validate_torques(make_problem(bench, parts, FIT_SECONDS, held_out=True), fit.vector)
    joints: dict[str, dict[str, Estimate]] = {name: {} for name in bench.joints}
    bodies: dict[str, dict[str, Estimate]] = {}
    for p, estimate in found.items():
        if p.body is None:
            joints[bench.joints[p.joint]][p.mechanism.stored_as] = estimate
        else:
            bodies.setdefault(problem.links.name(p.body), {})[p.mechanism.field] = estimate
    for name, each in joints.items():
        _add_unfitted(each, calibration, name, only)
    notes = (*remarks, *fit_notes(finding))
    diagnosis = diagnosis_of(finding.remainders)
    return Identification(
        bench, calibration, joints, bodies, validation, {}, seconds, notes, diagnosis, finding.remainders
    )


def _search(
    bench: Bench, parts: Sequence[Part], only: Collection[str], progress: Callable[[str], None]
) -> Finding:
    def build(parts: Sequence[Part]) -> Problem:
        problem = make_problem(bench, parts, FIT_SECONDS, held_out=False)
        problem.restrict(only)
        return problem

    problem = build(parts)
    if max(problem.fitted) < FEWEST_FITTED or not problem.parameters:
        raise Where(parts[0].log.source).error(
            "has nothing to fit. That takes joints that move while the base is still and nothing is touched, "
            "and mechanisms that the log can show."
        )
    return search(problem, parts, build, functools.partial(select_plausible, progress=progress), progress)


def _unloaded(problem: ModelProblem, fit: Fit, parts: Sequence[Part]) -> list[Part]:
    """Return the parts without the times at which a payload is held, since the twin is of the robot without it."""
    windows = [payload_times(p, fit.vector) for p in fit.active if p.mechanism.name == "payload_change"]
    edges = np.ravel([(since, until + RUN_UP / 2) for since, until in windows])
    return without_times(parts, problem.spans, edges)


def _leads_by_half_a_period(problem: Problem, fit: Fit, log: Recording) -> bool:
    """Return whether at least half of the joints respond half a command period early, as with ramps.

    Each delay that came out below zero is refitted with a wider bound. One joint of many may lead by chance.
    """
    early = [p for p in fit.active if p.mechanism.name == "delay" and fit.vector[p.index] < 0]
    widened = copy.copy(problem)
    widened.least_delay = LEAST_FREE_DELAY
    leading = 0
    for p in early:
        own = [other for other in fit.active if other.body is None and other.joint == p.joint]
        delay = improve(widened, fit, own, rounds=12).vector[p.index]
        if suggests_ramps(log, problem.joints[p.joint], delay):
            leading += 1
    fitted_joints = sum(count >= FEWEST_FITTED for count in problem.fitted)
    return 2 * leading >= fitted_joints


def _without_contact(bench: Bench, part: Part) -> Part:
    """Return the part with its times of contact excluded, as the log or a replay in the model's scene shows them."""
    logs = [part.log]
    if bench.has_scene and is_commanded(part.log):
        logs.append(replay(bench, bench.calibration, part.log))
    return dataclasses.replace(part, excluded=contact_times(*logs, floating=bench.robot.floating))


def _add_unfitted(
    each: dict[str, Estimate], calibration: Calibration, joint: str, only: Collection[str]
) -> None:
    """Add estimates to `each` for the common mechanisms that were not fitted, and for quantization.

    Every report names the common mechanisms, even where the log or the user ruled them out.
    """
    twin = calibration.joints[joint]
    for mechanism in CORE:
        advice = "a log with position commands" if mechanism.name in only else "fitting it: it was left out"
        value = getattr(twin, mechanism.name)
        unknown = Estimate(
            value=math.nan if value is None else value,
            low=mechanism.low,
            high=mechanism.high,
            identifiable=False,
            changed=False,
            unit=mechanism.unit,
            advice=advice,
        )
        each.setdefault(mechanism.name, unknown)
    step = twin.quantization
    # A file that was written with five digits or more shows their step, and not the encoder's.
    is_rounding = step < 5e-5 and math.isclose(step, 10 ** round(math.log10(step or 1.0)), rel_tol=0.02)
    known = bool(step) and not is_rounding
    each["quantization"] = Estimate(
        value=step,
        low=step * (1 - _STEP_ERROR),
        high=step * (1 + _STEP_ERROR),
        identifiable=known,
        changed=False,
        unit="rad",
        advice=None if known else "raw, unfiltered positions of a joint that moves",
    )
