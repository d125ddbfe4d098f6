"""Undo the gear ratios of a starting calibration, since a fit works on the joints' true motion."""

from __future__ import annotations

import dataclasses

import numpy as np

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.calibration import Calibration

# The power of the ratio that turns each of the driver's channels into the joint's own.
_POWERS = {
    "position": -1,
    "velocity": -1,
    "command": -1,
    "command_velocity": -1,
    "effort": 1,
    "command_effort": 1,
    "kp": 2,
    "kd": 2,
}


def log_in_true_units(log: Recording, calibration: Calibration | None) -> Recording:
    """Return the log as a driver with the right gear ratios would have written it."""
    columns = dict(log.columns)
    for joint, ratio in _ratios(calibration).items():
        for channel, power in _POWERS.items():
            if series := log.get(joint, channel):
                columns[f"{joint}.{channel}"] = Series(series.time, series.values * ratio**power)
    return dataclasses.replace(log, columns=columns) if _ratios(calibration) else log


def bench_in_true_units(bench: Bench) -> Bench:
    """Return the bench for logs in true units: its gains scaled to match, and every ratio 1."""
    ratios = _ratios(bench.calibration)
    squares = np.array([ratios.get(name, 1.0) for name in bench.joints]) ** 2
    return dataclasses.replace(
        bench,
        calibration=_with_ratios(bench.calibration, dict.fromkeys(ratios, 1.0)),
        given_gains=bench.given_gains * squares,
        usual_gains=bench.usual_gains * squares,
    )


def with_ratios_of(start: Calibration, fitted: Calibration) -> Calibration:
    """Return the fitted calibration with the gear ratios of `start` put back."""
    return _with_ratios(fitted, _ratios(start))


def _ratios(calibration: Calibration | None) -> dict[str, float]:
    twins = calibration.joints if calibration else {}
    return {name: twin.gear_ratio for name, twin in twins.items() if twin.gear_ratio != 1}


def _with_ratios(calibration: Calibration, ratios: dict[str, float]) -> Calibration:
    changed = {
        name: dataclasses.replace(calibration.joints[name], gear_ratio=r) for name, r in ratios.items()
    }
    return dataclasses.replace(calibration, joints=calibration.joints | changed)
