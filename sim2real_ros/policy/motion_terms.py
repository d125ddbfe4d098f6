"""Terms that read an earlier model of the chain: its plain outputs, and a reference motion."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from transforms3d.euler import euler2mat
from transforms3d.quaternions import quat2mat

from sim2real_ros.inputs.errors import suggest
from sim2real_ros.policy.contract import QuaternionOrder
from sim2real_ros.policy.frame_terms import frame_chain
from sim2real_ros.policy.standard_terms import Index
from sim2real_ros.policy.terms import Reader, TermInputs, TermSetup, observation_term
from sim2real_ros.robot.quantities import Array


def _output(setup: TermSetup, stage: str, output: str | None) -> str:
    """Return the name of a stage's output, after checking that it exists. None stands for its only one."""
    if stage not in setup.outputs:
        raise (setup.where / "params.stage").error(
            f"'{stage}' is not a stage that runs before this term. {suggest(stage, setup.outputs)}"
        )
    known = setup.outputs[stage]
    if output is None and len(known) == 1:
        return next(iter(known))
    if output is None or output not in known:
        raise (setup.where / "params.output").error(
            f"must be one of the `outputs` of {stage}. {suggest(output, known)}"
        )
    return output


@observation_term("stage_output")
def stage_output(setup: TermSetup, stage: str, output: str | tuple[str, ...] | None = None) -> Reader:
    """Observe the output of an earlier stage. Several outputs are concatenated."""
    wanted = output if isinstance(output, tuple) else (output,)
    names = [_output(setup, stage, name) for name in wanted]
    return lambda inputs: np.concatenate([inputs.outputs[stage][name] for name in names])


def _body(setup: TermSetup, stage: str, output: str, body: int, width: int) -> Callable[[TermInputs], Array]:
    """Return a reader of one body's `width` values in a stage's output."""
    _output(setup, stage, output)  # raises for an unknown stage or output
    bodies = setup.outputs[stage][output] // width
    if body >= bodies:
        raise (setup.where / "params.body").error(f"is {body}, and {output} holds {bodies} bodies")
    part = slice(width * body, width * (body + 1))
    return lambda inputs: inputs.outputs[stage][output][part].astype(float)


def _body_axes(
    setup: TermSetup, stage: str, output: str, body: int, order: QuaternionOrder
) -> Callable[[TermInputs], Array]:
    """Return a reader of one body's rotation matrix, from a stage's quaternions in this `order`."""
    quaternion = _body(setup, stage, output, body, 4)
    places = [order.index(part) for part in "wxyz"]
    return lambda inputs: quat2mat(quaternion(inputs)[places])


def _heading_between(robot: Array, reference: Array) -> Array:
    """Return the rotation about the vertical that makes the reference face as the robot does."""
    robot_yaw = math.atan2(robot[1, 0], robot[0, 0])
    reference_yaw = math.atan2(reference[1, 0], reference[0, 0])
    return euler2mat(0, 0, robot_yaw - reference_yaw)


@observation_term("motion_anchor_orientation", needs=["position", "orientation"])
def motion_anchor_orientation(
    setup: TermSetup,
    stage: str,
    frame: str,
    body: Index,
    quaternion: QuaternionOrder = "wxyz",
    output: str = "body_quat_w",
) -> Reader:
    """Observe the reference body's axes from the robot's `frame`: the first two columns, row by row.

    The motion is turned to the robot's heading at the first step. `quaternion` is the order in the stage's `output`.
    """
    chain = frame_chain(setup, frame)
    reference_axes = _body_axes(setup, stage, output, body, quaternion)
    heading = np.eye(3)

    def read(inputs: TermInputs) -> Array:
        robot = quat2mat(inputs.state.orientation) @ chain.pose(inputs.state.position)[:3, :3]
        reference = reference_axes(inputs)
        if inputs.tick == 0 and not inputs.in_trainer:
            heading[...] = _heading_between(robot, reference)
        return (robot.T @ heading @ reference)[:, :2].ravel()

    return read


@observation_term("motion_anchor_position", needs=["position", "base_position", "base_orientation"])
def motion_anchor_position(
    setup: TermSetup, stage: str, frame: str, body: Index, quaternion: QuaternionOrder = "wxyz"
) -> Reader:
    """Observe the reference body's origin in the robot's `frame`. The motion starts where the robot stands."""
    chain = frame_chain(setup, frame)
    reference_axes = _body_axes(setup, stage, "body_quat_w", body, quaternion)
    position = _body(setup, stage, "body_pos_w", body, 3)
    heading = np.eye(3)
    shift = np.zeros(3)

    def read(inputs: TermInputs) -> Array:
        base = quat2mat(inputs.state.base_orientation)
        pose = chain.pose(inputs.state.position)
        axes = base @ pose[:3, :3]
        origin = inputs.state.base_position + base @ pose[:3, 3]
        if inputs.tick == 0 and not inputs.in_trainer:
            heading[...] = _heading_between(axes, reference_axes(inputs))
            shift[...] = origin - heading @ position(inputs)
        return axes.T @ (heading @ position(inputs) + shift - origin)

    return read
