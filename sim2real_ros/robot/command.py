"""A command to the motors. Each applies kp·(position − q) + kd·(velocity − dq) + effort."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from sim2real_ros.robot.quantities import Array

ROWS = ("position", "velocity", "effort", "kp", "kd")
POSITION, VELOCITY, EFFORT, KP, KD = range(len(ROWS))


class Queue(IntEnum):
    """What a policy that computes its chunks in the background has to play."""

    PLAYING = 0  # also for every other policy
    WAITING = 1  # for a first chunk
    EMPTY = 2  # the next chunk came too late


def new_command(joints: int) -> Array:
    """Return a limp command: zeros of the shape (5, joints), with the rows of `ROWS`."""
    return np.zeros((len(ROWS), joints))


def pd_effort(command: Array, position: Array, velocity: Array) -> Array:
    """Return the effort that `command` asks of motors in this state."""
    spring = command[KP] * (command[POSITION] - position)
    damper = command[KD] * (command[VELOCITY] - velocity)
    return spring + damper + command[EFFORT]


def nearest_turn(angle: Array, reference: Array) -> Array:
    """Return `angle` plus the whole turns that bring it closest to `reference`, in rad."""
    turns = np.round((reference - angle) / (2 * np.pi))
    return angle + 2 * np.pi * turns
