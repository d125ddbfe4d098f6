"""A log's commands as a simulator takes them: averaged over each physics step."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array

_CHANNELS = {POSITION: "command", VELOCITY: "command_velocity", EFFORT: "command_effort"}
RAMPED_NOTE = (
    "The response leads the logged commands by half their period, so they are taken to ramp from one to the "
    "next, as when a faster loop is logged. `--commands held` overrules this."
)
_LEAST_LEAD = 6e-4  # s: two sound simulators differ by this much


def step_commands(bench: Bench, log: Recording, joint: int, start: float, steps: int, dt: float) -> Array:
    """Return one joint's (5, steps) commands for steps of `dt` seconds from the time `start`.

    Each logged command holds until the next, or ramps to it. The first one also holds before the log begins.
    """
    name = bench.joints[joint]
    rows = np.zeros((5, steps))
    step_mean = ramped_mean if bench.ramped else held_mean
    for row, channel in _CHANNELS.items():
        if series := log.get(name, channel):
            rows[row] = step_mean(series, start, steps, dt)
    for row, gain in zip((KP, KD), gains(bench, log, joint), strict=True):
        rows[row] = held_mean(gain, start, steps, dt) if isinstance(gain, Series) else gain
    if enabled := log.get(name, "enabled"):
        powered = held_mean(enabled, start, steps, dt) > 0.5
        rows[[EFFORT, KP, KD]] *= powered
    return rows


def gains(bench: Bench, log: Recording, joint: int) -> list[Series | float]:
    """Return a joint's kp and kd: as given, or else as logged, or else the deployment's or the model's."""
    name = bench.joints[joint]
    found = []
    for k, channel in enumerate(("kp", "kd")):
        given = float(bench.given_gains[k, joint])
        usual = float(bench.usual_gains[k, joint])
        gain = given if math.isfinite(given) else log.get(name, channel) or usual
        if not isinstance(gain, Series) and math.isnan(gain):
            raise Where(log.source, name).error(
                f"has no {channel}: the log has no column '{name}.{channel}', and {bench.robot.path.name} "
                f"has no position actuator for it. Give the gain that the robot ran with, as --{channel}."
            )
        found.append(gain)
    return found


def typical_gains(bench: Bench, log: Recording, joint: int) -> Array:
    """Return a joint's kp and kd as numbers: the median, where the log varies them."""
    return np.array([np.median(g.values) if isinstance(g, Series) else g for g in gains(bench, log, joint)])


def suggests_ramps(log: Recording, joint: str, delay: float) -> bool:
    """Return whether a fitted `delay`, in s, is about minus half the period of the joint's commands.

    Holding the samples of a smooth command makes it half a period late, and so the response seems early.
    """
    half = log.series(joint, "command").period / 2
    return -delay > _LEAST_LEAD and abs(delay + half) < max(_LEAST_LEAD / 2, 0.3 * half)


def ramped_mean(series: Series, start: float, steps: int, dt: float) -> Array:
    """Return the value in the middle of each step, on straight lines between the samples."""
    first, last = np.searchsorted(series.time, (start, start + steps * dt))
    near = slice(max(first - 1, 0), last + 1)
    return np.interp((np.arange(steps) + 0.5) * dt, series.time[near] - start, series.values[near])


def held_mean(series: Series, start: float, steps: int, dt: float) -> Array:
    """Return the exact mean over each step of a held signal, so that timing finer than a step is kept."""
    first = max(int(np.searchsorted(series.time, start, "right")) - 1, 0)
    last = max(int(np.searchsorted(series.time, start + steps * dt)), first + 1)
    values = series.values[first:last]
    if values.min() == values.max():
        return np.full(steps, values[0])
    stamps = np.append(0.0, series.time[first + 1 : last] - start)
    stamps = np.append(stamps, max(steps * dt, stamps[-1]))
    integral = np.append(0.0, np.cumsum(values * np.diff(stamps)))
    return np.diff(np.interp(np.arange(steps + 1) * dt, stamps, integral)) / dt
