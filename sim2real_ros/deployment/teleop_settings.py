"""The `teleop` section of a deployment. Without it, nobody can take the robot from the policy."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal

from sim2real_ros.deployment.joystick_settings import Axis, Index
from sim2real_ros.deployment.topics import Topics, check_name
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.typed import Range
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.robot.quantities import PositivePerJoint

Act = Literal["take_over", "hand_back", "recovery_begin", "recovery_end", "success", "failure"]


@dataclass(frozen=True)
class GamepadSettings:
    """Which of a gamepad's axes move which joints, and what its buttons do."""

    topic: str = "joy"
    axes: dict[str, Axis] = field(default_factory=dict)  # by joint; full deflection is `speed`
    buttons: dict[Act, Index] = field(default_factory=dict)
    deadzone: Annotated[float, Range(0, 0.9)] = 0.1

    def validate(self, where: Where) -> None:
        """Refuse a bad topic name, and a button with two meanings."""
        check_name(self.topic, where / "topic")
        if len(set(self.buttons.values())) < len(self.buttons):
            raise (where / "buttons").error("gives one button two meanings")


@dataclass(frozen=True)
class TeleopSettings:
    """Where an operator's commands come from, how fast they may move the robot, and how control is handed over."""

    topic: str = "teleop/command"
    timeout: Annotated[float, Range(0, 2, above=True)] = 0.25  # s for which a message counts
    follow: Literal["relative", "absolute"] = "relative"  # a leader's motion, or its very position
    speed: PositivePerJoint | None = None  # default: 1 rad/s or 0.1 m/s, within the tethered slew limit
    handover: Annotated[float, Range(0.05, 10)] = 0.3  # s, the shortest fade from one driver to the other
    gamepad: GamepadSettings | None = None

    def check(self, policy: PolicySettings, topics: Topics, where: Where) -> None:
        """Raise if these settings conflict with the policy's joints and actions, or with the topics."""
        check_name(self.topic, where / "topic")
        if self.topic in vars(topics).values():
            raise (where / "topic").error(f"'{self.topic}' is already one of the deployment's topics")
        if "effort" in (policy.action.type, *policy.action.types.values()):
            raise where.error("cannot take over from effort actions: nothing would carry the robot's weight")
        if self.speed is not None:
            self.speed.resolve(policy.joints, 1.0)  # raises if it does not fit the joints
        if self.gamepad is None:
            return
        for joint in self.gamepad.axes:
            if joint not in policy.joints:
                raise (where / "gamepad.axes" / joint).error(
                    f"is not among the policy's joints. {suggest(joint, policy.joints)}"
                )
