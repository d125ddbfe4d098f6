"""The observation terms of joints, base, goal and clocks. Vectors of the base are in the base frame."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from transforms3d.euler import euler2mat

from sim2real_ros.inputs.errors import suggest
from sim2real_ros.policy.contract import POSE_SIZE, Numbers
from sim2real_ros.policy.terms import Reader, TermInputs, TermSetup, observation_term
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Array, NonNegative, Positive, Vector
from sim2real_ros.robot.rotations import gravity_direction, rotate

Joints = tuple[str, ...] | None  # default: all of the policy's, in their order
ZERO = (0.0, 0.0, 0.0)


def _of_joints(setup: TermSetup, joints: Joints, read: Reader) -> Reader:
    if joints is None:
        return read
    columns = np.array(setup.columns(joints), dtype=int)
    return lambda inputs: np.take(read(inputs), columns)


def in_axes(setup: TermSetup, frame: str | None, rpy: Vector, read: Reader) -> Reader:
    """Wrap a reader of a base-frame vector, to give it in the axes of a sensor turned by `rpy` on `frame`."""
    turn = euler2mat(*rpy)
    if frame is None and rpy == ZERO:
        return read
    if frame is None:
        return lambda inputs: np.asarray(read(inputs)) @ turn
    chain = Chain(setup.robot, frame, setup.joints, setup.where / "params.frame")
    return lambda inputs: np.asarray(read(inputs)) @ chain.pose(inputs.state.position)[:3, :3] @ turn


@observation_term("joint_pos", needs=["position"])
def joint_pos(setup: TermSetup, joints: Joints = None) -> Reader:
    """Observe the joints' positions, in rad or m."""
    return _of_joints(setup, joints, lambda inputs: inputs.state.position)


@observation_term("joint_pos_rel", needs=["position"])
def joint_pos_rel(setup: TermSetup, joints: Joints = None) -> Reader:
    """Observe the joints' positions relative to the default pose, in rad or m."""
    default = setup.default_pose
    return _of_joints(setup, joints, lambda inputs: inputs.state.position - default)


@observation_term("joint_pos_normalized", needs=["position"])
def joint_pos_normalized(
    setup: TermSetup, joints: Joints = None, lower: Numbers | None = None, upper: Numbers | None = None
) -> Reader:
    """Observe the joints' positions, scaled from −1 at `lower` to 1 at `upper`.

    Those are the ranges of training, and default to the robot's.
    """
    names = joints or setup.joints
    columns = np.array(setup.columns(names))
    low = np.array(lower or [setup.robot.joints[name].lower for name in names])
    high = np.array(upper or [setup.robot.joints[name].upper for name in names])
    sizes_match = len(low) == len(high) == len(names)
    if not sizes_match or not (np.isfinite(high - low) & (low < high)).all():
        raise (setup.where / "params").error(f"needs a finite `lower` under `upper` for {len(names)} joints")
    return lambda inputs: 2 * (inputs.state.position[columns] - low) / (high - low) - 1


@observation_term("joint_vel", needs=["velocity"])
def joint_vel(setup: TermSetup, joints: Joints = None) -> Reader:
    """Observe the joints' velocities, in rad/s or m/s."""
    return _of_joints(setup, joints, lambda inputs: inputs.state.velocity)


@observation_term("joint_effort", needs=["effort"])
def joint_effort(setup: TermSetup, joints: Joints = None) -> Reader:
    """Observe the joints' measured efforts, in N·m or N."""
    return _of_joints(setup, joints, lambda inputs: inputs.state.effort)


@observation_term("base_ang_vel", needs=["angular_velocity"])
def base_ang_vel(setup: TermSetup, frame: str | None = None, rpy: Vector = ZERO) -> Reader:
    """Observe the base's angular velocity, in rad/s. With a `frame`, it is what a gyro on that link reads."""
    if frame is None:
        return in_axes(setup, None, rpy, lambda inputs: inputs.state.angular_velocity)
    chain = Chain(setup.robot, frame, setup.joints, setup.where / "params.frame")

    def read(inputs: TermInputs) -> Array:
        return inputs.state.angular_velocity + chain.angular_velocity(*inputs.state.motion)

    return in_axes(setup, frame, rpy, read)


@observation_term("base_lin_acc", needs=["linear_acceleration"])
def base_lin_acc(setup: TermSetup, rpy: Vector = ZERO) -> Reader:
    """Observe what the accelerometer reads, in m/s²."""
    return in_axes(setup, None, rpy, lambda inputs: inputs.state.linear_acceleration)


@observation_term("base_lin_vel", needs=["linear_velocity", "angular_velocity"])
def base_lin_vel(setup: TermSetup, offset: Vector = ZERO, rpy: Vector = ZERO) -> Reader:
    """Observe the velocity of the point at `offset` on the base, v + ω × offset, in m/s."""
    x, y, z = offset

    def read(inputs: TermInputs) -> Vector:
        vx, vy, vz = inputs.state.linear_velocity.tolist()
        p, q, r = inputs.state.angular_velocity.tolist()
        return vx + q * z - r * y, vy + r * x - p * z, vz + p * y - q * x

    return in_axes(setup, None, rpy, read)


@observation_term("projected_gravity", needs=["orientation"])
def projected_gravity(setup: TermSetup, frame: str | None = None, rpy: Vector = ZERO) -> Reader:
    """Observe the direction of gravity as a unit vector, which is (0, 0, −1) when level."""
    return in_axes(setup, frame, rpy, lambda inputs: gravity_direction(*inputs.state.orientation.tolist()))


@observation_term("base_orientation", needs=["orientation"])
def base_orientation(setup: TermSetup) -> Reader:
    """Observe the base's orientation as the quaternion w, x, y, z, with w ≥ 0."""
    return lambda inputs: inputs.state.orientation * math.copysign(1, inputs.state.orientation[0])


@observation_term("base_height", needs=["base_position"])
def base_height(setup: TermSetup) -> Reader:
    """Observe the base's height in the odometry's frame, in m."""
    return lambda inputs: inputs.state.base_position[2:]


@observation_term("world_lin_vel", needs=["linear_velocity", "orientation"])
def world_lin_vel(setup: TermSetup) -> Reader:
    """Observe the base's velocity in the world frame, in m/s."""
    return lambda inputs: rotate(inputs.state.orientation.tolist(), inputs.state.linear_velocity.tolist())


@observation_term("world_ang_vel", needs=["angular_velocity", "orientation"])
def world_ang_vel(setup: TermSetup) -> Reader:
    """Observe the base's angular velocity in the world frame, in rad/s."""
    return lambda inputs: rotate(inputs.state.orientation.tolist(), inputs.state.angular_velocity.tolist())


@observation_term("last_action")
def last_action(setup: TermSetup) -> Reader:
    """Observe the previous action, raw or clipped as `action.feed_back` says."""
    return lambda inputs: inputs.last_action


@observation_term("goal")
def goal(setup: TermSetup, positive_w: bool = False) -> Reader:
    """Observe the goal. `positive_w` picks, of the two quaternions of a pose, the one with w ≥ 0."""
    if not positive_w:
        return lambda inputs: inputs.goal
    if setup.goal_size != POSE_SIZE:
        raise (setup.where / "params.positive_w").error("needs a policy.goal of the type pose")
    flip = np.array([1.0, 1, 1, -1, -1, -1, -1])
    return lambda inputs: inputs.goal * flip if inputs.goal[3] < 0 else inputs.goal


@observation_term("constant")
def constant(setup: TermSetup, values: Numbers) -> Reader:
    """Observe fixed values."""
    return lambda inputs: values


@observation_term("gait_phase")
def gait_phase(
    setup: TermSetup,
    period: Positive,
    offsets: Numbers = (0.0,),
    order: Literal["sin_cos", "cos_sin"] = "sin_cos",
    start: float = 0.0,
    still_below: NonNegative = 0.0,
) -> Reader:
    """Observe a gait clock: the sine of every leg's phase and then the cosine, or the reverse.

    `offsets` are in cycles, and `period` and `start` in s. It is all zero while the goal's length is under
    `still_below`.
    """
    functions = (math.sin, math.cos) if order == "sin_cos" else (math.cos, math.sin)

    def read(inputs: TermInputs) -> list[float]:
        if still_below and math.hypot(*inputs.goal) < still_below:
            return [0.0] * (2 * len(offsets))
        elapsed = start + inputs.tick * setup.period
        cycles = (elapsed / period) % 1
        return [function(math.tau * (cycles + offset)) for function in functions for offset in offsets]

    return read


@observation_term("progress")
def progress(setup: TermSetup, duration: Positive, start: float = 0.0) -> Reader:
    """Observe the share of `duration` that has passed, which stops at 1."""
    return lambda inputs: (min((start + inputs.tick * setup.period) / duration, 1.0),)


@observation_term("array")
def array(setup: TermSetup, topic: str) -> Reader:
    """Observe the newest array on one of the topics under `policy.arrays`."""
    if topic not in setup.arrays:
        raise (setup.where / "params.topic").error(
            f"'{topic}' is not under policy.arrays. {suggest(topic, setup.arrays)}"
        )
    return lambda inputs: inputs.arrays[topic]
