"""Velocities and efforts whose sign or unit disagrees with the positions."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.identify.data_faults.columns import with_columns
from sim2real_ros.lab.identify.data_faults.fault import DataFault
from sim2real_ros.lab.identify.data_faults.tracking import STEP, is_logged, is_powered, smooth
from sim2real_ros.lab.identify.data_faults.wiring import unit_of
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.quantities import Array

_LOOKS = 5  # at each step, so that little of a fast signal is aliased
_PIECES = 8
_PIECE = 500  # steps
_EDGE = 20  # steps at each end of a piece that the smoothing spoils
_MATCH = 0.95
_GROSS_RATIO = 1.6  # sparse samples of a jerky motion can misjudge its speed by nearly this
_ROUGH_MATCH = 0.1  # the share of the velocity's variance that may be unexplained, for a gross ratio
_CLOSE_MATCH = 0.003  # and for any other
_LEAST_SPEED = 0.01  # rad/s RMS
_ALIKE = 0.02
_RPM = 60 / math.tau
_EFFORT_MATCH = 0.85
_LEAST_EFFORT_RATIO = 3.0  # less may be a motor's gain, which is the fit's to find
_REMEDY = "Correct its sign or unit in the driver, or its scale in the log's column map."


def velocity_ratios(log: Recording) -> dict[str, float]:
    """Return each joint's logged velocity over the rate of change of its position, where they are in proportion."""
    ratios = {}
    for joint in log.joints:
        position = log.get(joint, "position")
        velocity = log.get(joint, "velocity")
        if position is None or velocity is None:
            continue
        time = _times(position)
        rate = np.gradient(_means(position, time), STEP, axis=0)
        usable = _usable(time, position, velocity)
        # The next two derivatives allow for a velocity that was filtered, and so is late and smaller.
        acceleration = np.gradient(rate, axis=0)
        terms = np.transpose(
            [each[usable] for each in (rate, acceleration, np.gradient(acceleration, axis=0))]
        )
        logged = _means(velocity, time)[usable]
        if len(logged) > 2 * _EDGE and logged.std() > 0 and terms[:, 0].std() > 0:
            values = np.linalg.lstsq(terms, logged)[0]
            moves = max(logged.std(), terms[:, 0].std()) > _LEAST_SPEED
            unexplained = np.var(logged - terms @ values) / logged.var()
            is_gross = not 1 / _GROSS_RATIO < values[0] < _GROSS_RATIO
            if (
                moves
                and unexplained < (_ROUGH_MATCH if is_gross else _CLOSE_MATCH)
                and abs(np.corrcoef(terms[:, 0], logged)[0, 1]) > _MATCH
            ):
                ratios[joint] = float(values[0])
    return ratios


def common_stretch(ratios: dict[str, float]) -> float | None:
    """Return the seconds that the readings' stamps count in a true one, if several joints' velocities agree on it."""
    sizes = np.abs(list(ratios.values()))
    if len(sizes) < 2 or np.ptp(np.log(sizes)) > 2 * _ALIKE:
        return None
    ratio = float(np.median(sizes))
    is_unit = any(unit_of(each) or abs(each / _RPM - 1) < _ALIKE for each in (ratio, 1 / ratio))
    return None if is_unit else ratio


def with_true_velocities(log: Recording, ratios: dict[str, float]) -> tuple[Recording, list[DataFault]]:
    """Return the log with each velocity at the scale of its position, and a fault for each that was not."""
    faults = []
    for joint, ratio in ratios.items():
        if 1 / _GROSS_RATIO < abs(ratio) < _GROSS_RATIO:
            ratio = math.copysign(1.0, ratio)
        if ratio != 1:
            unit = " It may be in rpm." if abs(abs(ratio) / _RPM - 1) < _ALIKE else ""
            unit += f" It may be in {unit_of(abs(ratio))} a second." if unit_of(abs(ratio)) else ""
            seen = f"{joint}'s velocity is {ratio:.4g} times the rate at which its position changes.{unit}"
            faults.append(DataFault("velocity_scale", joint, ratio, "", seen, _REMEDY))
            log = _rescaled(log, f"{joint}.velocity", ratio)
    return log, faults


def with_true_efforts(log: Recording, stiffness: dict[str, float]) -> tuple[Recording, list[DataFault]]:
    """Return the log with each effort that opposes its servo's error mended, and a fault for each.

    `stiffness` has the N·m/rad of the joints at which both the gains and the model's loads give it. There, an
    effort of quite another size is a fault too.
    """
    faults = []
    for joint in log.joints:
        slope = _effort_slope(log, joint)
        ratio = math.copysign(1.0, slope)
        if slope and joint in stiffness and not log.effort_doubt:
            size = abs(slope) / stiffness[joint]
            ratio *= 1.0 if 1 / _LEAST_EFFORT_RATIO < size < _LEAST_EFFORT_RATIO else size
        if ratio != 1:
            what = "the opposite of" if ratio == -1 else f"about {ratio:.3g} times"
            seen = f"{joint}'s effort is {what} what its servo's error asks for."
            faults.append(DataFault("effort_scale", joint, ratio, "", seen, _REMEDY))
            log = _rescaled(log, f"{joint}.effort", ratio)
    return log, faults


def _effort_slope(log: Recording, joint: str) -> float:
    """Return the effort for each radian of a servo's error, or zero if the two are not clearly in proportion."""
    position, command, effort = (log.get(joint, channel) for channel in ("position", "command", "effort"))
    feedforward = log.get(joint, "command_effort")
    if position is None or command is None or effort is None or (feedforward and feedforward.values.any()):
        return 0.0
    if effort.values.min() >= 0:  # some servos report only its size
        return 0.0
    time = _times(position)
    usable = _usable(time, position, effort) & is_powered(log, joint, time.ravel()).reshape(time.shape)
    logged = _means(effort, time)
    reading = _means(position, time)
    target = smooth(np.mean([command.held(time + shift) for shift in _shifts()], axis=0))
    if usable.sum() < 2 * _EDGE or not logged[usable].std() or not reading[usable].std():
        return 0.0
    # A delay and the servo's damping add terms in the derivatives of the command and of the position.
    rate = np.gradient(target, axis=0)
    others = [np.ones_like(rate), rate, np.gradient(rate, axis=0), np.gradient(reading, axis=0)]
    terms = np.transpose([each[usable] for each in others])
    both = np.transpose([logged[usable], (target - reading)[usable]])
    left = both - terms @ np.linalg.lstsq(terms, both)[0]
    spread = left.T @ left
    if spread[0, 1] ** 2 <= _EFFORT_MATCH**2 * spread[0, 0] * spread[1, 1] or left[:, 1].std() < 1e-3:
        return 0.0
    return float(spread[0, 1] / spread[1, 1])


def _times(position: Series) -> Array:
    """Return (steps, pieces) times, in pieces that are spread over the log."""
    first = float(position.time[0])
    steps = math.floor((position.time[-1] - first) / STEP)
    length = steps if steps < _PIECES * _PIECE else _PIECE
    starts = np.linspace(0, steps - length, 1 if length == steps else _PIECES)
    return first + STEP * (np.arange(length)[:, None] + starts)


def _shifts() -> Array:
    return STEP * ((np.arange(_LOOKS) + 0.5) / _LOOKS - 0.5)


def _means(series: Series, time: Array) -> Array:
    return smooth(np.mean([series.at(time + shift) for shift in _shifts()], axis=0))


def _usable(time: Array, *signals: Series) -> NDArray[np.bool_]:
    """Return where every signal was logged, over the whole width of the smoothing."""
    logged = np.all([is_logged(series, time) for series in signals], axis=0)
    logged[:_EDGE] = False
    logged[-_EDGE:] = False
    return smooth(logged.astype(float)) > 0.999


def _rescaled(log: Recording, name: str, ratio: float) -> Recording:
    series = log.columns[name]
    return with_columns(log, {name: Series(series.time, series.values / ratio)})
