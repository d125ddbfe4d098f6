"""What a servo's integrator already held when a log began."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.commands import step_commands
from sim2real_ros.lab.identify.motion import derivatives, smoothed
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.calibration import JointTwin
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.model import mujoco

_NODES = 201
_SLIDING = 0.01  # rad/s, over which friction surely opposes the motion


def wound_integral(
    bench: Bench,
    model: Any,
    twins: Sequence[JointTwin | None],
    weight: Callable[[Array], Array],
    log: Recording,
    span: tuple[float, float],
) -> Array:
    """Return the torque that each joint's integrator asked for at the start of `span`, in N·m.

    It is the constant that balances the torques on average over `span`, which is in the log's seconds: what the
    calibrated `model` needs for the measured motion, less all else that the controller asked for.
    """
    start, end = span
    given = [twin or JointTwin() for twin in twins]
    nodes = np.linspace(0, end - start, _NODES)
    dt = nodes[1]
    ratio = np.array([twin.gear_ratio for twin in given])
    readings = np.transpose([smoothed(log.series(name, "position"), start, nodes) for name in bench.joints])
    position, velocity, acceleration = derivatives(nodes, readings / ratio - [t.encoder_bias for t in given])
    seen = position + [twin.encoder_bias * twin.encoder_in_loop for twin in given]
    needed = _needed_torque(model, position, velocity, acceleration)
    weights = np.array([weight(pose) for pose in seen])
    wound = np.zeros(len(given))
    for joint, twin in enumerate(given):
        if twin.integral_gain == 0:
            continue
        q = position[:, joint]
        v = velocity[:, joint]
        r = twin.gear_ratio
        command = step_commands(bench, log, joint, start - twin.delay - twin.lag - dt / 2, _NODES, dt)
        error = command[POSITION] / r - seen[:, joint]
        asked = r * r * (command[KP] * error + command[KD] * (command[VELOCITY] / r - v))
        asked += r * command[EFFORT] + twin.gravity_compensation * weights[:, joint]
        asked += twin.integral_gain * dt * (np.cumsum(error) - (error + error[0]) / 2)
        delivered = needed[:, joint] + twin.back_emf * v + twin.spring * q - twin.spring_preload
        delivered -= twin.cogging * np.sin(twin.cogging_cycles * q + twin.cogging_phase)
        friction = (twin.coulomb_friction or 0.0) + model.dof_frictionloss[joint]
        friction += twin.static_friction * np.exp(-((v / twin.stribeck_speed) ** 2))
        delivered += (friction + twin.load_friction * np.abs(delivered)) * np.clip(v / _SLIDING, -1, 1)
        wound[joint] = np.mean(delivered / twin.gain - asked)
    return wound


def _needed_torque(model: Any, position: Array, velocity: Array, acceleration: Array) -> Array:
    """Return the torques that the links, the rotors and the passive damping need, as (nodes, joints)."""
    data = mujoco.MjData(model)
    needed = np.empty_like(position)
    for node in range(len(position)):
        data.qpos[:] = position[node]
        data.qvel[:] = velocity[node]
        data.qacc[:] = acceleration[node]
        mujoco.mj_inverse(model, data)
        needed[node] = data.qfrc_inverse + data.qfrc_constraint  # as if nothing touched or rubbed
    return needed
