"""The `simulation` section of a deployment."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.robot.quantities import NonNegative, NonNegativePerJoint, Period, PerJoint, Positive


@dataclass(frozen=True)
class TetherSettings:
    """A rope from an overhead rail. It is slack until its frame sinks by `slack`."""

    frame: str | None = None  # default: a floating robot's base; an arm has no tether without it
    slack: NonNegative = 0.08  # m
    hook_height: NonNegative = 0.15  # m above the frame, which rights a robot that hangs


@dataclass(frozen=True)
class SimulationSettings:
    step: Period | None = None  # s; default: the model's, shortened to fit the state period
    state_period: Period | None = None  # s between sensor messages; default: the command period
    start_pose: PerJoint | None = None  # default: the policy's default pose
    start_height: Positive | None = None  # m, of a floating base; default: just touching the floor
    joint_damping: NonNegativePerJoint | None = None  # passive; default: the model's
    armature: NonNegativePerJoint | None = None  # kg·m²; default: the model's
    gravity_compensation: bool = False  # as the controllers of industrial arms do
    battery: Positive = 24.0  # V with no load
    battery_resistance: NonNegative = 0.02  # Ω
    tether: TetherSettings = TetherSettings()
