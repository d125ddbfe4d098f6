"""What the motors' effort costs in heat and in power, as machine code. `Actuators` has the same laws in NumPy."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.motors import Motors
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.twin import law

_TORQUE_CONSTANT, _RESISTANCE, _THERMAL_RESISTANCE, _TIME_CONSTANT = range(4)  # the rows of the figures


def motor_figures(motors: Motors) -> Array:
    """Return the motors' figures as one array, since each argument adds to the cost of a call."""
    return np.array(
        [motors.torque_constant, motors.resistance, motors.thermal_resistance, motors.thermal_time_constant]
    )


@law.compiled_as_written
def heat_windings(
    figures: Array, ratio: Array, ambient: float, squares: Array, steps: int, duration: float, winding: Array
) -> None:
    """Advance the temperatures in `winding` by `duration` seconds. A motor that lacks a figure keeps its own.

    `squares` is each effort's square, summed over `steps` physics steps.
    """
    for j in range(len(ratio)):
        current_squared = squares[j] / steps / (ratio[j] * figures[_TORQUE_CONSTANT, j]) ** 2
        settling = ambient + figures[_THERMAL_RESISTANCE, j] * figures[_RESISTANCE, j] * current_squared
        heated = settling + (winding[j] - settling) * math.exp(-duration / figures[_TIME_CONSTANT, j])
        if not math.isnan(heated):
            winding[j] = heated


@law.compiled_as_written
def net_power(figures: Array, ratio: Array, effort: Array, velocity: Array) -> float:
    """Return the power that goes into motion and heat, in W. A motor that lacks a figure loses none."""
    mechanical = 0.0
    losses = 0.0
    for j in range(len(ratio)):
        mechanical += effort[j] * velocity[j]
        current = effort[j] / (ratio[j] * figures[_TORQUE_CONSTANT, j])
        loss = figures[_RESISTANCE, j] * current**2
        if not math.isnan(loss):
            losses += loss
    return mechanical + losses
