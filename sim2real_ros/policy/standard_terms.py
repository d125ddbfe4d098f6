"""The observation terms that come with the package. Vectors of the base are in the base frame."""

from __future__ import annotations

from sim2real_ros.policy.terms import Reader, TermInputs, TermSetup, observation_term
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Vector
from sim2real_ros.robot.rotations import gravity_direction


@observation_term("joint_pos", needs=["position"])
def joint_pos(setup: TermSetup) -> Reader:
    return lambda inputs: inputs.state.position


@observation_term("joint_pos_rel", needs=["position"])
def joint_pos_rel(setup: TermSetup) -> Reader:
    return lambda inputs: inputs.state.position - setup.default_pose


@observation_term("joint_vel", needs=["velocity"])
def joint_vel(setup: TermSetup) -> Reader:
    return lambda inputs: inputs.state.velocity


@observation_term("joint_effort", needs=["effort"])
def joint_effort(setup: TermSetup) -> Reader:
    return lambda inputs: inputs.state.effort


@observation_term("base_ang_vel", needs=["angular_velocity"])
def base_ang_vel(setup: TermSetup) -> Reader:
    return lambda inputs: inputs.state.angular_velocity


@observation_term("base_lin_acc", needs=["linear_acceleration"])
def base_lin_acc(setup: TermSetup) -> Reader:
    return lambda inputs: inputs.state.linear_acceleration


@observation_term("base_lin_vel", needs=["linear_velocity", "angular_velocity"])
def base_lin_vel(setup: TermSetup, offset: Vector = (0.0, 0.0, 0.0)) -> Reader:
    """The velocity of the point at `offset` on the base: v + ω × offset."""
    x, y, z = offset

    def read(inputs: TermInputs) -> Vector:
        vx, vy, vz = inputs.state.linear_velocity.tolist()
        p, q, r = inputs.state.angular_velocity.tolist()
        return vx + q * z - r * y, vy + r * x - p * z, vz + p * y - q * x

    return read


@observation_term("projected_gravity", needs=["orientation"])
def projected_gravity(setup: TermSetup) -> Reader:
    """A unit vector: (0, 0, −1) when level."""
    return lambda inputs: gravity_direction(*inputs.state.orientation.tolist())


@observation_term("last_action")
def last_action(setup: TermSetup) -> Reader:
    return lambda inputs: inputs.last_action


@observation_term("goal")
def goal(setup: TermSetup) -> Reader:
    return lambda inputs: inputs.goal


@observation_term("goal_offset", needs=["position"])
def goal_offset(setup: TermSetup, frame: str) -> Reader:
    """From a link or site to a point goal, in m."""
    chain = Chain(setup.robot, frame, setup.joints, setup.where / "params.frame")
    return lambda inputs: inputs.goal[:3] - chain.point(inputs.state.position)
