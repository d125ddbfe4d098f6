"""The `joystick` section of a deployment. Buttons and axes count from 0, as in sensor_msgs/Joy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from sim2real_ros.deployment.topics import check_name
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range
from sim2real_ros.robot.quantities import Positive

Index = Annotated[int, Range(0, 255)]


@dataclass(frozen=True)
class Axis:
    """One axis of a joystick, which may be inverted."""

    shorthand = "axis"
    axis: Index
    invert: bool = False


@dataclass(frozen=True)
class JoystickSettings:
    """Which of a joystick's buttons and axes stop the robot and set its goal."""

    estop_button: Index
    topic: str = "joy"
    estop_topic: str | None = None  # default: the first of topics.estop
    enable_button: Index | None = None  # the sticks count only while it is held
    axes: tuple[Axis | None, ...] = ()  # one for each value of the goal
    deadzone: Annotated[float, Range(0, 0.9)] = 0.1
    speed: Positive = 0.1  # per second: how fast a full stick moves a goal that is not a velocity

    def validate(self, where: Where) -> None:
        """Refuse a bad topic name, and one button for both the e-stop and enabling."""
        check_name(self.topic, where / "topic")
        if self.enable_button == self.estop_button:
            raise (where / "enable_button").error("is already the estop_button")
