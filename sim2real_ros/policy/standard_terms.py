"""The observation terms of joints, base, goal and clocks. Vectors of the base are in the base frame."""

from __future__ import annotations

import itertools
import math
from typing import Annotated, Literal

import numpy as np
from transforms3d.euler import euler2mat

from sim2real_ros.camera.feed import image_values
from sim2real_ros.inputs.errors import suggest
from sim2real_ros.inputs.typed import Range
from sim2real_ros.policy.contract import POSE_SIZE, QUATERNION_PLACES, Numbers, QuaternionOrder, Values
from sim2real_ros.policy.terms import Reader, TermInputs, TermSetup, observation_term
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Array, NonNegative, Positive, Vector
from sim2real_ros.robot.rotations import gravity_direction, rotate

Joints = tuple[str, ...] | None  # default: all of the policy's, in their order
Index = Annotated[int, Range(0, 10_000)]
ZERO = (0.0, 0.0, 0.0)


def _of_joints(setup: TermSetup, joints: Joints, read: Reader) -> Reader:
    if joints is None:
        return read
    columns = np.array(setup.columns(joints), dtype=int)
    return lambda inputs: np.asarray(read(inputs))[columns]


def in_order(quaternion: QuaternionOrder, read: Reader) -> Reader:
    """Wrap a reader of a quaternion w, x, y, z, to give it in the order that training used."""
    if quaternion == "wxyz":
        return read
    return lambda inputs: np.take(read(inputs), QUATERNION_PLACES[quaternion])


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
def base_orientation(setup: TermSetup, quaternion: QuaternionOrder = "wxyz") -> Reader:
    """Observe the base's orientation as a quaternion with w ≥ 0."""

    def read(inputs: TermInputs) -> Array:
        return inputs.state.orientation * math.copysign(1, inputs.state.orientation[0])

    return in_order(quaternion, read)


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
def last_action(setup: TermSetup, values: tuple[Index, ...] | None = None) -> Reader:
    """Observe the previous action, raw or clipped as `action.feed_back` says. `values` picks some by index."""
    if values is None:
        return lambda inputs: inputs.last_action
    if not values or max(values) >= setup.action_size:
        raise (setup.where / "params.values").error(f"needs indices from 0 to {setup.action_size - 1}")
    places = list(values)
    return lambda inputs: inputs.last_action[places]


@observation_term("goal")
def goal(
    setup: TermSetup,
    positive_w: bool = False,
    quaternion: QuaternionOrder = "wxyz",
    values: tuple[Index, ...] | None = None,
) -> Reader:
    """Observe the goal. `positive_w` picks, of the two quaternions of a pose, the one with w ≥ 0.

    `values` picks some of the values by their index, after `quaternion` has ordered them.
    """
    if not positive_w and quaternion == "wxyz" and values is None:
        return lambda inputs: inputs.goal
    places = _goal_places(setup, quaternion, values)
    if not positive_w:
        return lambda inputs: inputs.goal[places]
    if setup.goal_size != POSE_SIZE:
        raise (setup.where / "params.positive_w").error("needs a policy.goal of the type pose")
    flip = np.array([1.0, 1, 1, -1, -1, -1, -1])
    return lambda inputs: (inputs.goal * flip if inputs.goal[3] < 0 else inputs.goal)[places]


def _goal_places(setup: TermSetup, quaternion: QuaternionOrder, values: tuple[int, ...] | None) -> list[int]:
    """Return the index in the goal of each value that the term shows."""
    places = list(range(setup.goal_size))
    if quaternion != "wxyz":
        if setup.goal_size != POSE_SIZE:
            raise (setup.where / "params.quaternion").error("needs a policy.goal of the type pose")
        places[3:] = [3 + place for place in QUATERNION_PLACES[quaternion]]
    if values is None:
        return places
    if not values:
        raise (setup.where / "params.values").error("needs at least one index")
    if max(values) >= setup.goal_size:
        raise (setup.where / "params.values").error(
            f"has the index {max(values)}, and policy.goal has {setup.goal_size} values, counted from 0"
        )
    return [places[index] for index in values]


@observation_term("constant")
def constant(setup: TermSetup, values: Values) -> Reader:
    """Observe fixed values. True is 1, and false is 0."""
    return lambda inputs: values


@observation_term("first_step")
def first_step(setup: TermSetup) -> Reader:
    """Observe 1 at the model's first step of a run, and 0 after it."""
    flags = itertools.chain([(1.0,)], itertools.repeat((0.0,)))  # a residual never sees a tick of 0
    return lambda inputs: next(flags)


@observation_term("gait_phase")
def gait_phase(
    setup: TermSetup,
    period: Positive,
    offsets: Numbers = (0.0,),
    order: Literal["sin_cos", "cos_sin", "sin", "cos"] = "sin_cos",
    start: float = 0.0,
    still_below: NonNegative = 0.0,
    still_test: Literal["length", "speed_and_yaw"] = "length",
    still_phase: float | None = None,
    restart: bool = False,
) -> Reader:
    """Observe a gait clock: the sine of every leg's phase and then the cosine, the reverse, or one of them.

    `offsets` and `still_phase` are in cycles, and `period` and `start` in s. While the goal is under
    `still_below`, every leg is at `still_phase`, or the term is all zero if there is none. With `restart`, the clock
    reads 0 s at the first step after that. Otherwise it has run on.
    """
    if not still_below and (still_test != "length" or still_phase is not None or restart):
        raise (setup.where / "params.still_below").error(
            "must be above 0, or `still_test`, `still_phase` and `restart` have no effect"
        )
    if still_test == "speed_and_yaw" and setup.goal_size != 3:
        raise (setup.where / "params.still_test").error("needs a policy.goal of the type velocity")
    functions = [{"sin": math.sin, "cos": math.cos}[name] for name in order.split("_")]
    if still_phase is None:
        still = [0.0] * (len(functions) * len(offsets))
    else:
        still = [function(math.tau * still_phase) for function in functions for _ in offsets]
    first_tick = 0  # the clock read `first_time` at this tick
    first_time = start

    def read(inputs: TermInputs) -> list[float]:
        nonlocal first_tick, first_time
        if still_below and _goal_magnitude(inputs.goal, still_test) < still_below:
            if restart:
                first_tick = inputs.tick + 1
                first_time = 0.0
            return still
        elapsed = first_time + (inputs.tick - first_tick) * setup.period
        cycles = (elapsed / period) % 1
        return [function(math.tau * (cycles + offset)) for function in functions for offset in offsets]

    return read


def _goal_magnitude(goal: Array, test: str) -> float:
    """Return the goal's length, or the larger of a velocity goal's speed and yaw rate."""
    if test == "length":
        return math.hypot(*goal)
    return max(math.hypot(goal[0], goal[1]), abs(goal[2]))


@observation_term("progress")
def progress(setup: TermSetup, duration: Positive, start: float = 0.0) -> Reader:
    """Observe the share of `duration` that has passed, which stops at 1."""
    return lambda inputs: (min((start + inputs.tick * setup.period) / duration, 1.0),)


@observation_term("array")
def array(setup: TermSetup, topic: str, subtract: Numbers | None = None) -> Reader:
    """Observe the newest array on one of the topics under `policy.arrays`, less any values in `subtract`."""
    if topic not in setup.arrays:
        raise (setup.where / "params.topic").error(
            f"'{topic}' is not under policy.arrays. {suggest(topic, setup.arrays)}"
        )
    if subtract is None:
        return lambda inputs: inputs.arrays[topic]
    if len(subtract) != setup.arrays[topic]:
        raise (setup.where / "params.subtract").error(
            f"has {len(subtract)} values, and the array has {setup.arrays[topic]}"
        )
    centre = np.array(subtract)
    return lambda inputs: inputs.arrays[topic] - centre


@observation_term("image")
def image(setup: TermSetup, camera: str) -> Reader:
    """Observe a camera's frames as a flat list, for a network that takes a small image among its other terms."""
    if camera not in setup.cameras:
        raise (setup.where / "params.camera").error(
            f"'{camera}' is not under policy.cameras. {suggest(camera, setup.cameras)}"
        )

    def read(inputs: TermInputs) -> Array:
        feed = inputs.cameras[camera]
        return image_values(feed.settings, feed.view()).reshape(-1)

    return read
