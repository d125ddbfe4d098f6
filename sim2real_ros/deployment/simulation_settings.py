"""The `simulation` section of a deployment."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sim2real_ros.deployment.simulated_cameras import SimulatedCameraSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.calibration import Calibration, load_calibration
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import NonNegative, NonNegativePerJoint, Period, PerJoint, Positive

Start = Literal["standing", "lying", "hanging"]


@dataclass(frozen=True)
class TetherSettings:
    """A rope from an overhead rail. It is slack until its frame sinks by `slack`."""

    frame: str | None = None  # default: a floating robot's base; an arm has no tether without it
    slack: NonNegative = 0.08  # m
    hook_height: NonNegative = 0.15  # m above the frame, which rights a robot that hangs


@dataclass(frozen=True)
class SimulationSettings:
    """How the robot is simulated: its time steps, starting pose, battery, tether, loads and twin."""

    step: Period | None = None  # s; default: the model's, shortened to fit the state period
    state_period: Period | None = None  # s between sensor messages; default: the command period
    start_pose: PerJoint | None = None  # default: the policy's default pose
    start_height: Positive | None = None  # m, of a floating base; default: just touching the floor
    start_place: tuple[float, float, float] | None = None  # of a floating base: x and y in m, heading in rad
    joint_damping: NonNegativePerJoint | None = None  # passive; default: the model's
    armature: NonNegativePerJoint | None = None  # kg·m²; default: the model's
    gravity_compensation: bool = False  # as the controllers of industrial arms do
    battery: Positive = 24.0  # V with no load
    battery_resistance: NonNegative = 0.02  # Ω
    tether: TetherSettings = TetherSettings()
    world: Path | None = None  # an SDF world, for Gazebo; default: a level floor
    contacts: tuple[str, ...] = ()  # links whose contact force is published
    payloads: dict[str, NonNegative] = field(default_factory=dict)  # kg, a point mass at each frame's origin
    calibration: Calibration | Path | None = None  # the twin; where it gives a value, it beats the other keys
    joint_friction: NonNegativePerJoint | None = None  # dry, in N·m; default: the model's
    self_collision: bool | None = None  # default: as the model has it
    floor_friction: NonNegative | None = (
        None  # sliding, between the robot and the floor; default: the model's
    )
    hard_stops: bool | None = None  # at the ends of the joints' ranges; default: on terrain, from version 2
    keyframe: str | None = None  # for what the policy does not drive; default: the nearest to the start pose
    start: Start = "standing"  # lying and hanging need `postures`
    stays: bool | None = None  # where a run ended, for the next; default: unless it starts standing
    cameras: dict[str, SimulatedCameraSettings] = field(default_factory=dict)  # by the name in policy.cameras

    def twin(self, robot: Robot, where: Where) -> Calibration | None:
        """Return the twin's calibration, checked against the robot, or None.

        It is read only when a simulator starts, so that hardware and replay do not need the file.
        """
        if isinstance(self.calibration, Path):
            return load_calibration(self.calibration, robot)
        if self.calibration is not None:
            self.calibration.check(robot, where / "simulation.calibration")
        return self.calibration
