"""Fit the twin to logs, and score it on data that the fit never saw."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.lab.identify.bench import Bench, Drive, is_commanded, make_bench
from sim2real_ros.lab.identify.commands import RAMPED_NOTE, suggests_ramps, typical_gains
from sim2real_ros.lab.identify.contact import contact_times
from sim2real_ros.lab.identify.fitted_twin import as_calibration
from sim2real_ros.lab.identify.intervals import Estimate, estimates, with_bias_or_center
from sim2real_ros.lab.identify.least_squares import Fit, improve
from sim2real_ros.lab.identify.mechanisms import CORE, NAMES
from sim2real_ros.lab.identify.model_problem import ModelProblem
from sim2real_ros.lab.identify.preparation import checked, make_problem
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, LEAST_FREE_DELAY, rms
from sim2real_ros.lab.identify.replay import replay
from sim2real_ros.lab.identify.selection import select
from sim2real_ros.lab.identify.spans import Part, interleaved, tail
from sim2real_ros.lab.identify.validation import Validation, validate_positions, validate_torques
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array

FIT_SECONDS = 240.0  # of longer logs, only this much is fitted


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

    def as_json(self) -> dict[str, Any]:
        """Return the result as `identify --json` prints it."""

        def plain(owners: dict[str, dict[str, Estimate]]) -> dict[str, Any]:
            return {
                owner: {name: dataclasses.asdict(estimate) for name, estimate in each.items()}
                for owner, each in owners.items()
            }

        return {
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
        if name not in NAMES:
            raise InputError(f"'{name}' is not a mechanism that can be fitted. {suggest(name, NAMES)}")
    logs = [checked(log, robot) for log in logs]
    validation_logs = [checked(log, robot) for log in validation_logs]
    bench = make_bench(robot, [*logs, *validation_logs], drive, start)
    if holdout is None and not validation_logs:
        parts = [interleaved(log) for log in logs]
    else:
        parts = [tail(log, holdout or 0.0) for log in logs]
        parts += [tail(log, 1.0) for log in validation_logs]
    parts = [_without_contact(bench, part) for part in parts]
    problem = make_problem(bench, parts, FIT_SECONDS, held_out=False)
    problem.restrict(only)
    if max(problem.fitted) < FEWEST_FITTED or not problem.parameters:
        raise Where(logs[0].source).error(
            "has nothing to fit. That takes joints that move while the base is still and nothing is touched, "
            "and mechanisms that the log can show."
        )
    fit = select(problem, progress)
    remarks = bench.notes
    if (drive is None or drive.commands is None) and _leads_by_half_a_period(problem, fit, logs[0]):
        progress("fitting again, with commands that ramp")
        bench = dataclasses.replace(bench, ramped=True)
        remarks = (*remarks, RAMPED_NOTE)
        problem = make_problem(bench, parts, FIT_SECONDS, held_out=False)
        problem.restrict(only)
        fit = select(problem, progress)
    progress("finding intervals")
    found = with_bias_or_center(problem, fit, estimates(problem, fit))
    seconds = sum(span.end - span.start for span in problem.spans)
    calibration = as_calibration(problem, fit, found)
    progress("validating")
    if is_commanded(logs[0]):
        validation = validate_positions(bench, calibration, parts)
    else:
        validation = validate_torques(make_problem(bench, parts, FIT_SECONDS, held_out=True), fit.vector)
    joints: dict[str, dict[str, Estimate]] = {name: {} for name in bench.joints}
    bodies: dict[str, dict[str, Estimate]] = {}
    for p, estimate in found.items():
        if p.body is None:
            joints[bench.joints[p.joint]][p.mechanism.name] = estimate
        else:
            bodies.setdefault(problem.links.name(p.body), {})[p.mechanism.field] = estimate
    for name, each in joints.items():
        _add_unfitted(each, calibration, name, only)
    source = f"Fitted to {', '.join(log.source.name for log in logs)} on {robot.path.name}."
    calibration = dataclasses.replace(calibration, notes=(source, validation.summary))
    gains = {}
    if is_commanded(logs[0]):
        gains = {name: typical_gains(bench, logs[0], joint) for joint, name in enumerate(bench.joints)}
    notes = (*remarks, *_notes(problem, fit, parts))
    return Identification(bench, calibration, joints, bodies, validation, gains, seconds, notes)


def _leads_by_half_a_period(problem: ModelProblem, fit: Fit, log: Recording) -> bool:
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
    needs = None if step else "raw, unfiltered positions of a joint that moves"
    each["quantization"] = Estimate(
        step, step, step, identifiable=bool(step), changed=False, unit="rad", advice=needs
    )


def _notes(problem: ModelProblem, fit: Fit, parts: Sequence[Part]) -> list[str]:
    notes = []
    if any(len(part.excluded) for part in parts):
        notes.append("Times of contact are left out of the fit and of its score.")
    if not is_commanded(parts[0].log):
        return [*notes, "The logs have no position commands, so torques were fitted instead of positions."]
    if {"gain", "mass"} <= {p.mechanism.name for p in fit.active}:
        notes.append(
            "Positions fix only the ratios of gains, masses and torques. Their values and intervals take the "
            "other links' masses as described. Weigh a changed link to be sure."
        )
    early = []
    for p in problem.parameters:
        if p.mechanism.name == "delay" and fit.vector[p.index] <= 0 and problem.fitted[p.joint]:
            ahead = fit.vector.copy()
            ahead[p.index] -= 0.002
            if rms(problem.residual(p.joint, ahead)) < 0.9 * rms(fit.residuals[p.joint]):
                early.append(problem.joints[p.joint])
    if early:
        notes.append(
            f"These joints respond before they are commanded: {', '.join(early)}. The commands' clock is "
            "late, or the motors followed a smoother command than the log holds (--commands ramped). Other "
            "values may be making up for it."
        )
    return notes
