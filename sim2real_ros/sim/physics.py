"""What a simulator must offer. Motors, sensors and the tether are modelled above it, once for all."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.quantities import Array

GUI_VARIABLE = "SIM2REAL_GUI"  # 1 opens Gazebo's window


class FrameMotion(NamedTuple):
    """Of a link's or site's origin, all in the world frame."""

    position: Array
    orientation: Array  # wxyz
    velocity: Array
    angular_velocity: Array


class Physics(Protocol):
    release: str  # the engine and its version, for the log
    step_size: float  # s
    mass: float  # kg
    position: Array  # of the joints in use, kept up to date in place
    velocity: Array

    @property
    def least_inertia(self) -> Array:
        """What each joint's torque accelerates with the other joints free, armature included."""

    def calibrate(self, calibration: Calibration) -> None:
        """Inertias, damping and contact, in place of earlier ones. It starts with its deployment's."""

    def set_payload(self, name: str, mass: float) -> None:
        """A point mass at a frame's origin, in place of the last one there."""

    def contact(self, name: str) -> Array:
        """The world-frame force on a link's own collision shapes, in N."""

    def reset(self, position: Array) -> None:
        """Put the robot at rest in this pose, with a floating base at its start."""

    def set_damping(self, kd: Array) -> None:
        """The part of the coming efforts that is −kd·velocity, for a simulator that can treat it implicitly."""

    def step(self, effort: Array) -> None: ...

    def frame(self, name: str) -> FrameMotion: ...

    def set_wrench(self, name: str, force: Array, torque: Array) -> None:
        """Act on a frame's origin, in the world frame, until told otherwise."""

    def close(self) -> None: ...


def state_period(deployment: Deployment) -> float:
    """How often the simulated sensors report. Lockstep needs a whole number of these per cycle."""
    limits = deployment.limits
    period = deployment.settings.simulation.state_period or limits.command_period
    for name, longer in (("policy", limits.policy_period), ("command", limits.command_period)):
        if abs(longer / period - max(round(longer / period), 1)) > 1e-6:
            where = deployment.where / "simulation.state_period"
            raise where.error(f"{period:g} s must divide the {name} period, {longer:g} s")
    return period


def fitted_step(deployment: Deployment, model_step: float) -> float:
    period = state_period(deployment)
    step = deployment.settings.simulation.step
    fitted = period / math.ceil(period / (step or model_step) - 1e-6)
    if step is not None and not math.isclose(step, fitted, rel_tol=1e-6):
        raise (deployment.where / "simulation.step").error(f"must divide the state period, {period:g} s")
    return fitted
