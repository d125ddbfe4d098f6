"""The energy that a run drew, and the work that it did."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim2real_ros.robot.command import pd_effort
from sim2real_ros.robot.quantities import Array

_SUBSTEPS = 5


@dataclass(frozen=True)
class Energy:
    """A run's energy and work in J, summed over the joints. One joint's braking offsets no other's work."""

    electrical_energy: float  # into the motors: shaft power and copper loss, with nothing won back
    mechanical_work: float
    absorbed_work: float


def energy(
    time: Array,
    state: tuple[Array, Array, Array, Array],
    command: Array,
    resistance: Array,
    torque_constant: Array,
) -> Energy:
    """Integrate electrical and mechanical power over a run.

    `state` is position, velocity, effort and current, each (steps, joints). `command` is (5, steps, joints).
    `resistance` (Ω) and `torque_constant` (N·m/A) are per joint, and NaN where unknown.

    Each sample is taken just before a new command makes the effort jump, so the samples alone miss much of a
    gait's work. Between them, the path is taken as a cubic, and the effort as the command's PD law on that
    path, corrected to meet the measured efforts.
    """
    last = np.append(np.diff(time) > 0, True)  # of the steps that saw the same reading
    position, velocity, effort, current = np.array(state)[:, last]
    held = command[:, last][:, :-1]
    step = np.diff(time[last])[:, None]
    moved = np.diff(position, axis=0)
    # A cubic Hermite path: position + leaving·x + square·x² + cube·x³, with x from 0 to 1 over a step.
    leaving = velocity[:-1] * step
    arriving = velocity[1:] * step
    square = 3 * moved - 2 * leaving - arriving
    cube = leaving + arriving - 2 * moved
    unexplained = effort[1:] - pd_effort(held, position[1:], velocity[1:])
    unexplained = np.concatenate([unexplained[:1], unexplained])
    totals = np.zeros(3)
    for x in (np.arange(_SUBSTEPS) + 0.5) / _SUBSTEPS:
        speed = (leaving + 2 * square * x + 3 * cube * x**2) / step
        path_position = position[:-1] + leaving * x + square * x**2 + cube * x**3
        torque = pd_effort(held, path_position, speed) + _between(unexplained, x)
        extra_current = np.nan_to_num((np.abs(torque) - _between(np.abs(effort), x)) / torque_constant)
        power = torque * speed
        heat = resistance * (_between(np.abs(current), x) + extra_current) ** 2
        totals += [np.sum(watts.clip(min=0) * step) / _SUBSTEPS for watts in (power + heat, power, -power)]
    return Energy(*totals.tolist())


def _between(values: Array, share: float) -> Array:
    return values[:-1] * (1 - share) + values[1:] * share
