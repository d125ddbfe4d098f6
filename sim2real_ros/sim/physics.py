"""What a simulator must offer. Motors, sensors and the tether are modelled above it, once for all."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple, Protocol

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.flaws import Flaw, Resistance

GUI_VARIABLE = "SIM2REAL_GUI"  # 1 opens the simulator's window, in a stack
_MOST_TICKS = 20  # in a command period, by default
_INFERENCE_TICK = 0.005  # s: the most by which a played inference is rounded up, by default


class FrameMotion(NamedTuple):
    """The pose and velocity of a link's or site's origin, all in the world frame."""

    position: Array
    orientation: Array  # wxyz
    velocity: Array
    angular_velocity: Array


class Physics(Protocol):
    """A physics engine that holds one robot and steps it under joint efforts."""

    release: str  # the engine and its version, for the log
    step_size: float  # s
    mass: float  # kg
    has_terrain: bool  # the robot's base is free, and `ground_below` is not the same everywhere
    position: Array  # of the joints in use, kept up to date in place
    velocity: Array

    @property
    def least_inertia(self) -> Array:
        """Return the inertia that each joint's torque accelerates with the others free, armature included."""

    def calibrate(self, calibration: Calibration) -> None:
        """Set inertias, damping and contact in place of earlier ones. An engine starts with its deployment's."""

    def set_payload(self, name: str, mass: float) -> None:
        """Put a point mass, in kg, at a frame's origin, in place of the last one there."""

    def contact(self, name: str) -> Array:
        """Return the world-frame force on a link's own collision shapes, in N."""

    def reset(self, position: Array) -> None:
        """Put the robot at rest in this pose, with a floating base at its start."""

    def come_to_rest(self) -> None:
        """Take away the last of the speed of a robot that has settled, so that it reads as still."""

    def set_damping(self, kd: Array) -> None:
        """Declare the part of the coming efforts that is −kd·velocity, for an engine that can treat it implicitly."""

    def step(self, effort: Array) -> None:
        """Apply the joints' efforts for one step of `step_size`."""

    def frame(self, name: str) -> FrameMotion:
        """Return a link's or site's pose and velocity in the world frame."""

    def ground_below(self, point: Array) -> float:
        """Return the height of the ground straight under a point of the world, in m."""

    def set_wrench(self, name: str, force: Array, torque: Array) -> None:
        """Apply a world-frame force and torque at a frame's origin, until the next call for that frame."""

    def flaws(self) -> list[Flaw]:
        """Return how the robot differs from its description, and what is wrong with it. Call it at the start."""

    def sunken_links(self) -> dict[str, float]:
        """Return the depth, in m, of each link whose centre of mass is under the floor now."""

    def resistance(self, joint: int, effort: float) -> Resistance | None:
        """Return what takes up most of the effort of a joint that stands still. None if the engine cannot tell."""

    def close(self) -> None:
        """Release whatever the engine holds, such as a process."""


def state_period(deployment: Deployment) -> float:
    """Return the time between the simulated sensors' reports, in s. Lockstep needs a whole number per cycle."""
    limits = deployment.limits
    period = deployment.settings.simulation.state_period or _default_state_period(deployment)
    for name, longer in (("policy", limits.policy_period), ("command", limits.command_period)):
        ratio = longer / period
        if abs(ratio - max(round(ratio), 1)) > 1e-6:
            where = deployment.where / "simulation.state_period"
            raise where.error(f"{period:g} s must divide the {name} period, {longer:g} s")
    return period


def _default_state_period(deployment: Deployment) -> float:
    """Return the longest period that divides the command period and the policy's, such as 1/150 s at 30 Hz.

    A played inference ends on a tick, so the ticks are then finer if it would otherwise be rounded up by much.
    """
    limits = deployment.limits
    policy = deployment.settings.policy
    ratio = Fraction(limits.policy_period / limits.command_period).limit_denominator(_MOST_TICKS)
    period = limits.command_period / ratio.denominator
    plays_inference = policy.inference_time > 0 and not policy.action.chunk.background
    if plays_inference and deployment.settings.simulation.step is None:
        period /= math.ceil(period / _INFERENCE_TICK - 1e-6)
    return period


def fitted_step(deployment: Deployment, model_step: float) -> float:
    """Return the physics step, in s: the deployment's own, or the model's shortened to divide the state period."""
    period = state_period(deployment)
    step = deployment.settings.simulation.step
    count = math.ceil(period / (step or model_step) - 1e-6)
    fitted = period / count
    if step is not None and not math.isclose(step, fitted, rel_tol=1e-6):
        raise (deployment.where / "simulation.step").error(f"must divide the state period, {period:g} s")
    return fitted
