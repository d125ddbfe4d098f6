"""Measure what simulating one joint at a time costs in accuracy, on a log's own commands."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.least_squares import evaluate, polish
from sim2real_ros.lab.identify.position_problem import PositionProblem
from sim2real_ros.lab.identify.problem import as_records, rms
from sim2real_ros.lab.identify.replay import replay
from sim2real_ros.lab.identify.spans import Span
from sim2real_ros.robot.calibration import JointTwin
from sim2real_ros.robot.quantities import Array

_SPANS = 2  # of a long log, only so many are tried
_TAKEN_UP = ("delay", "viscous_damping", "armature", "coulomb_friction")
_RUN_UP = 0.5  # s of commands before a span
_LARGEST = 0.002  # rad: a model that is so hard to simulate is no excuse for a remainder


def shortcut_errors(problem: PositionProblem, vector: Array) -> Array:
    """Return each joint's RMS error on a whole-robot replay in which nothing is wrong.

    The replay is of the starting twin with the Coulomb friction of `vector`, which MuJoCo makes softer.
    """
    start = problem.bench.calibration
    joints = dict(start.joints)
    for joint, name in enumerate(problem.joints):
        found, described = as_records(np.array([vector, problem.start]), joint)
        if found["coulomb_friction"] > described["coulomb_friction"]:
            friction = float(found["coulomb_friction"])
            joints[name] = dataclasses.replace(joints.get(name, JointTwin()), coulomb_friction=friction)
    bench = dataclasses.replace(problem.bench, calibration=dataclasses.replace(start, joints=joints))
    chosen = problem.spans[:: math.ceil(len(problem.spans) / _SPANS)]
    exact = PositionProblem(bench, [_replayed(bench, span) for span in chosen])
    exact.refine(exact.start)
    exact = exact.on_all_samples()
    # The replay's own step acts as a little timing and friction, which any fit would take up.
    taken_up = [p for p in exact.parameters if p.mechanism.name in _TAKEN_UP]
    fit = polish(exact, evaluate(exact, exact.start, taken_up), tolerance=0.05)
    return np.minimum(np.nan_to_num([rms(residual) for residual in fit.residuals]), _LARGEST)


def _replayed(bench: Bench, span: Span) -> Span:
    log = span.part.log.between(span.start - _RUN_UP, span.end + _RUN_UP)
    run = replay(bench, bench.calibration, log)
    positions = {f"{joint}.position": run.series(joint, "position") for joint in bench.joints}
    part = dataclasses.replace(span.part, log=dataclasses.replace(log, columns=log.columns | positions))
    return Span(part, max(span.start, run.start), min(span.end, run.end))
