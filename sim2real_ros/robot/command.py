"""What a motor is told. It applies kp·(position − q) + kd·(velocity − dq) + effort."""

from __future__ import annotations

import numpy as np

from sim2real_ros.robot.quantities import Array

ROWS = ("position", "velocity", "effort", "kp", "kd")
POSITION, VELOCITY, EFFORT, KP, KD = range(len(ROWS))


def new_command(joints: int) -> Array:
    """A command is a (5, joints) array with the rows above. This one is limp."""
    return np.zeros((len(ROWS), joints))


def pd_effort(command: Array, position: Array, velocity: Array) -> Array:
    """The effort that `command` asks of motors in this state."""
    spring = command[KP] * (command[POSITION] - position)
    return spring + command[KD] * (command[VELOCITY] - velocity) + command[EFFORT]


def nearest_turn(angle: Array, reference: Array) -> Array:
    """`angle` plus the whole turns that bring it closest to `reference`."""
    return angle + 2 * np.pi * np.round((reference - angle) / (2 * np.pi))
