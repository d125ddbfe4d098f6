"""End-effector terms. The tool sits at `offset` on the link or site `frame`, turned by `rpy`.

Vectors are in the base frame, or in `axes`: the roll, pitch and yaw of training's frame in the base frame.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from transforms3d.euler import euler2mat
from transforms3d.quaternions import mat2quat, quat2mat

from sim2real_ros.policy.contract import POSE_SIZE, QuaternionOrder
from sim2real_ros.policy.standard_terms import ZERO, in_axes, in_order
from sim2real_ros.policy.terms import Reader, TermInputs, TermSetup, observation_term
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Array, Vector

_STEP = 1e-5  # s, of the central difference that gives a velocity to about 1e-10


def frame_chain(setup: TermSetup, frame: str) -> Chain:
    """Return the kinematic chain from the base to the link or site `frame`."""
    return Chain(setup.robot, frame, setup.joints, setup.where / "params.frame")


def _point(setup: TermSetup, frame: str, offset: Vector) -> Callable[[Array], Array]:
    """Return a function from joint positions to the tool's position in the base frame."""
    chain = frame_chain(setup, frame)
    if offset == ZERO:
        return chain.point
    tip = np.array([*offset, 1.0])
    return lambda position: chain.pose(position)[..., :3, :] @ tip


def _quaternion(rotation: Array) -> Array:
    """Return a rotation's quaternion with w ≥ 0. NaN is passed on, for the runner to detect."""
    return mat2quat(rotation) if np.isfinite(rotation).all() else np.full(4, math.nan)


@observation_term("frame_position", needs=["position"])
def frame_position(setup: TermSetup, frame: str, offset: Vector = ZERO, axes: Vector = ZERO) -> Reader:
    """Observe the tool's position, in m."""
    point = _point(setup, frame, offset)
    return in_axes(setup, None, axes, lambda inputs: point(inputs.state.position))


@observation_term("frame_orientation", needs=["position"])
def frame_orientation(
    setup: TermSetup, frame: str, rpy: Vector = ZERO, quaternion: QuaternionOrder = "wxyz"
) -> Reader:
    """Observe the tool's orientation as a quaternion with w ≥ 0."""
    chain = frame_chain(setup, frame)
    turn = euler2mat(*rpy)
    return in_order(quaternion, lambda inputs: _quaternion(chain.pose(inputs.state.position)[:3, :3] @ turn))


@observation_term("frame_lin_vel", needs=["position", "velocity"])
def frame_lin_vel(setup: TermSetup, frame: str, offset: Vector = ZERO, axes: Vector = ZERO) -> Reader:
    """Observe the tool's velocity relative to the base, in m/s."""
    point = _point(setup, frame, offset)
    steps = np.array([[-_STEP], [_STEP]])

    def read(inputs: TermInputs) -> Array:
        before, after = point(inputs.state.position + steps * inputs.state.velocity)
        return (after - before) / (2 * _STEP)

    return in_axes(setup, None, axes, read)


@observation_term("frame_ang_vel", needs=["position", "velocity"])
def frame_ang_vel(setup: TermSetup, frame: str, axes: Vector = ZERO) -> Reader:
    """Observe the tool's angular velocity relative to the base, in rad/s."""
    chain = frame_chain(setup, frame)
    return in_axes(setup, None, axes, lambda inputs: chain.angular_velocity(*inputs.state.motion))


@observation_term("goal_offset", needs=["position"])
def goal_offset(setup: TermSetup, frame: str, offset: Vector = ZERO, axes: Vector = ZERO) -> Reader:
    """Observe the vector from the tool to a point or pose goal, in m."""
    if setup.goal_size < 3:
        raise setup.where.error("goal_offset needs a policy.goal of the type point or pose")
    point = _point(setup, frame, offset)
    return in_axes(setup, None, axes, lambda inputs: inputs.goal[:3] - point(inputs.state.position))


@observation_term("goal_rotation", needs=["position"])
def goal_rotation(setup: TermSetup, frame: str, rpy: Vector = ZERO, axes: Vector = ZERO) -> Reader:
    """Observe the shortest rotation from the tool to a pose goal, as axis × angle, in rad."""
    if setup.goal_size != POSE_SIZE:
        raise setup.where.error("goal_rotation needs a policy.goal of the type pose")
    chain = frame_chain(setup, frame)
    turn = euler2mat(*rpy)

    def read(inputs: TermInputs) -> Array:
        tool = chain.pose(inputs.state.position)[:3, :3] @ turn
        error = _quaternion(quat2mat(inputs.goal[3:]) @ tool.T)
        vector = error[1:]  # the axis, times the sine of half the angle
        sine = math.hypot(*vector)
        if sine > 1e-12:
            angle = 2 * math.atan2(sine, error[0])
            return vector * (angle / sine)
        return vector * 2.0  # the limit of angle / sine

    return in_axes(setup, None, axes, read)
