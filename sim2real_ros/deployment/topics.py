"""The `topics` section of a deployment. Relative names follow the namespace."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from sim2real_ros.inputs.errors import Where
from sim2real_ros.policy.goal_frames import FixedFrame

_NAME = re.compile(r"/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*")
_TYPE = re.compile(r"[a-z][a-z0-9_]*/msg/[A-Z][A-Za-z0-9]*")


def check_name(name: str, where: Where) -> None:
    """Raise if `name` is not a valid ROS name."""
    if not _NAME.fullmatch(name) or len(name) > 200:
        raise where.error(f"'{name}' is not a ROS name: use letters, digits and _, with / between parts")


@dataclass(frozen=True)
class Topics:
    """The names of the topics that carry the robot's state, its goal, its commands and the e-stop."""

    joint_states: str = "joint_states"
    imu: str = "imu"
    odometry: str = "odom"
    currents: str = "joint_currents"
    temperatures: str = "joint_temperatures"
    battery: str = "battery_state"
    goal: str = "goal"
    commands: str = "joint_commands"
    estop: str | tuple[str, ...] = "estop"
    extra: dict[str, str] = field(default_factory=dict)  # more topics for the log, with their types
    foot_forces: str = "foot_forces"
    goal_stamped: bool = False  # a velocity goal is a TwistStamped, and not a Twist
    goal_frames: dict[str, FixedFrame] = field(default_factory=dict)  # besides the description's

    def goal_message(self, goal_type: str) -> str:
        """Return the key in `GOAL_TYPES` of the message that carries a goal of this type."""
        return "stamped_velocity" if self.goal_stamped and goal_type == "velocity" else goal_type

    @property
    def estops(self) -> tuple[str, ...]:
        """Return every e-stop topic, whether one or several were given."""
        return (self.estop,) if isinstance(self.estop, str) else self.estop

    def validate(self, where: Where) -> None:
        """Refuse bad or repeated names, bad message types, and an empty list of e-stops."""
        if not self.estops:
            raise (where / "estop").error("needs at least one topic")
        named = [
            (key, value) for key, value in vars(self).items() if key != "estop" and isinstance(value, str)
        ]
        named += [("estop", name) for name in self.estops]
        named += [("extra", name) for name in self.extra]
        seen: dict[str, str] = {}
        for key, name in named:
            check_name(name, where / key)
            if name in seen:
                raise (where / key).error(f"'{name}' is already the {seen[name]} topic")
            seen[name] = key
        for name, kind in self.extra.items():
            if not _TYPE.fullmatch(kind):
                raise (where / "extra" / name).error(
                    f"'{kind}' is not a type like geometry_msgs/msg/WrenchStamped"
                )
