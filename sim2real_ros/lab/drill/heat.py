"""Drills of current and heat. The readings are scripted, so minutes of heating take seconds."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from sim2real_ros.lab.drill.result import DrillResult, judge_condition, not_applicable
from sim2real_ros.lab.drill.rig import Rig, Stage
from sim2real_ros.lab.drill.sensing import set_joint
from sim2real_ros.robot.command import EFFORT
from sim2real_ros.safety import heat
from sim2real_ros.safety.faults import Fault
from sim2real_ros.sim.sensors import Readings

HEATING_RATE = 10.0  # K/s


def _set_current(rig: Rig, joint: int, amperes: float, readings: Readings) -> None:
    if readings.current is None:
        set_joint(EFFORT, joint, amperes * rig.limits.motors.torque_constant[joint], readings)
    else:
        readings.current[joint] = amperes


def _in_order(rig: Rig, name: str, faults: list[Fault], derated: bool) -> DrillResult:
    """Judge whether `faults` were first seen in this order, and the effort was `derated`."""
    times = [rig.seen.get(fault, np.nan) for fault in faults]
    seen = ", ".join(fault.label for fault in rig.seen)
    return judge_condition(
        name,
        ", then ".join(fault.label for fault in faults),
        np.all(np.diff(times) >= 0) and derated,
        seen or "nothing",
    )


def current(stage: Stage) -> Iterator[DrillResult]:
    """Check that a current spike stops the run, and that a lasting overload derates and then stops it."""
    motors = stage.deployment.limits.motors
    if np.isnan(motors.peak_current).all():
        yield not_applicable("a current spike", "robot.motors.peak_current is not set")
    else:
        rig = stage.still()
        joint = int(np.nanargmin(motors.peak_current))
        rig.alter_readings = functools.partial(_set_current, rig, joint, -1.01 * motors.peak_current[joint])
        yield rig.expect_stop("a current spike", Fault.PEAK_CURRENT)
    if np.isnan(motors.rated_current).all():
        yield not_applicable("a lasting overload", "robot.motors.rated_current is not set")
        return
    rig = stage.still()
    joint = int(np.nanargmin(motors.rated_current))
    peak = motors.peak_current[joint]
    rated = motors.rated_current[joint]
    # Half the excess heating of the peak current, so the budget lasts twice the peak time.
    rig.alter_readings = functools.partial(_set_current, rig, joint, np.sqrt((peak**2 + rated**2) / 2))
    yield rig.expect_stop("a lasting overload", Fault.OVERLOAD, 2 * motors.peak_time[joint] + 2 * heat.PERIOD)
    yield _in_order(rig, "the same, on its way", [Fault.OVERLOAD_DERATING, Fault.OVERLOAD], True)


def temperature(stage: Stage) -> Iterator[DrillResult]:
    """Check that a heating motor warns, derates and then stops the run, and that a hot one bars arming."""
    levels = stage.deployment.limits.temperature
    if levels is None:
        yield not_applicable("a motor overheats", "safety.temperature is not set")
        return
    rig = stage.still()
    scales = []
    start = rig.now()
    first = levels.warn[0] - 5

    def heat_up(readings: Readings) -> None:
        scales.append(rig.supervisor.heat.effort_scale[0])
        _set_temperature(rig, min(first + HEATING_RATE * (rig.now() - start), levels.trip[0] + 1), readings)

    rig.alter_readings = heat_up
    detection = (levels.trip[0] - first) / HEATING_RATE + 2 * heat.PERIOD
    yield rig.expect_stop("a motor heats under a holding torque", Fault.OVERHEAT, detection)
    order = [Fault.HEAT_DERATING, Fault.OVERHEAT]
    if levels.derate[0] - levels.warn[0] > 2:  # K; a closer warning may be passed between two checks
        order.insert(0, Fault.WARM)
    yield _in_order(rig, "the same, on its way", order, min(scales, default=1) < 1)

    rig = stage.fresh()
    rig.alter_readings = functools.partial(_set_temperature, rig, (levels.reset[0] + levels.trip[0]) / 2)
    yield rig.expect_refusal("a motor is under its limit, and has not cooled", Fault.COOLING)


def forecast(stage: Stage) -> Iterator[DrillResult]:
    """Check that the winding model warns of a coming trip."""
    limits = stage.deployment.limits
    name = "the winding model sees a trip coming"
    levels = limits.temperature
    motors = limits.motors
    if levels is None or not levels.model:
        yield not_applicable(name, "safety.temperature has no model as its source")
        return
    amperes = np.nan_to_num(0.9 * motors.peak_current, nan=100.0)
    headroom = motors.settling_temperature(amperes**2) - levels.trip
    joint = int(headroom.argmax())
    if headroom[joint] <= 0:
        yield not_applicable(name, "no allowed current heats a winding to its limit")
        return
    rig = stage.still()
    # Half the horizon from the trip, at this current.
    gap = headroom[joint] * np.expm1(levels.horizon / 2 / motors.thermal_time_constant[joint])
    rig.supervisor.heat.winding[joint] = max(levels.trip[joint] - gap, motors.ambient)
    rig.alter_readings = functools.partial(_set_current, rig, joint, amperes[joint])
    yield rig.expect_to_go_on(name, 3 * heat.PERIOD, Fault.HEATING)


def hot_hold(stage: Stage) -> Iterator[DrillResult]:
    """Check that a motor that overheats while it holds after a stop raises an alarm."""
    limits = stage.deployment.limits
    name = "a motor overheats while it holds after a stop"
    if limits.temperature is None or limits.settings.safe_state.kind != "hold":
        yield not_applicable(name, "it needs the safe state `hold`, and safety.temperature")
        return
    rig = stage.still()
    rig.guard.estops.press(rig.now())
    rig.alter_readings = functools.partial(_set_temperature, rig, limits.temperature.trip[0] + 1)
    rig.wait(3 * heat.PERIOD)
    alarmed = any(finding.fault is Fault.HOT_HOLD for finding in rig.supervisor.findings)
    yield judge_condition(name, "an alarm", alarmed, "no alarm")


def _set_temperature(rig: Rig, value: float, readings: Readings) -> None:
    assert rig.limits.temperature is not None
    if not rig.limits.temperature.sensor:
        rig.supervisor.heat.winding[0] = value
    elif readings.temperature is not None:
        readings.temperature[0] = value


DRILLS = (current, temperature, forecast, hot_hold)
