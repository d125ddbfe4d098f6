"""Record in a calibration what it was fitted with, and hold a starting one against a log."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from sim2real_ros.lab.identify.bench import Bench, is_commanded
from sim2real_ros.lab.identify.commands import gains
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.fitted_with import FittedGains, FittedWith, Span
from sim2real_ros.sim.calibration_match import refuse_mismatch
from sim2real_ros.sim.mujoco.identity import model_identity

_BRIEF = 0.1  # of a log's driven samples. Gains that last no longer, as in a blend, were not fitted with.


def logged_gains(bench: Bench, logs: Sequence[Recording]) -> dict[str, FittedGains]:
    """Return the span of each joint's gains while it was driven in these logs. It is empty without commands."""
    commanded = [log for log in logs if is_commanded(log)]
    if not commanded:
        return {}
    found = {}
    for joint, name in enumerate(bench.joints):
        kp, kd = zip(*(_usual(*gains(bench, log, joint)) for log in commanded), strict=True)
        found[name] = FittedGains(_hull(kp), _hull(kd))
    return found


def with_provenance(
    calibration: Calibration, robot: Robot, joints: Sequence[str], used: Mapping[str, FittedGains]
) -> Calibration:
    """Return the calibration with a record that `joints` were fitted on this model, with the gains `used`.

    What it already records of other joints is kept.
    """
    earlier = calibration.fitted_with or FittedWith()
    recorded = list(dict.fromkeys([*earlier.dynamics, *joints]))
    identity = model_identity(robot, recorded, calibration.bodies)
    fitted = dataclasses.replace(identity, gains={**earlier.gains, **used}, any_gains=earlier.any_gains)
    return dataclasses.replace(calibration, fitted_with=fitted)


def check_start(bench: Bench, logs: Sequence[Recording]) -> None:
    """Refuse a bench whose calibration was fitted on another model, or with other gains than these logs have."""
    if bench.calibration.fitted_with is not None:
        name = f"The calibration given for {logs[0].source}"
        refuse_mismatch(bench.calibration, name, bench.robot, logged_gains(bench, logs))


def _usual(kp: Series | float, kd: Series | float) -> list[Span]:
    """Return the spans of one log's kp and kd, without the times of no stiffness and without brief values."""
    spans = []
    for gain in (kp, kd):
        values = np.atleast_1d(gain.values if isinstance(gain, Series) else gain)
        if isinstance(gain, Series) and isinstance(kp, Series):
            driven = kp.held(gain.time) > 0
            values = values[driven] if driven.any() else values
        low, high = np.quantile(values, (_BRIEF, 1 - _BRIEF), method="nearest")
        spans.append((float(f"{low:.6g}"), float(f"{high:.6g}")))
    return spans


def _hull(spans: Sequence[Span]) -> Span:
    return min(low for low, _ in spans), max(high for _, high in spans)
