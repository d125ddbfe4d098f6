"""`robot.driver` and `robot.joint_calibration`: how a real robot is spoken to, and how its joints count."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from sim2real_ros.deployment.topics import check_name
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range
from sim2real_ros.robot.quantities import PerJoint, Positive, PositivePerJoint
from sim2real_ros.robot.unitree_models import GO, HG

FORWARD = "forward_controller"
JOINT_STATE = "joint_state"
UNITREE = (GO, HG)
BUILT_IN = (FORWARD, JOINT_STATE, *UNITREE)
_STATE_TOPICS = {
    FORWARD: "joint_states",
    JOINT_STATE: "robot_joint_states",
    **dict.fromkeys(UNITREE, "lowstate"),
}
Slot = Annotated[int, Range(0, 34)]  # one of Unitree's motor numbers


@dataclass(frozen=True)
class JointCalibrationSettings:
    """position = sign × reading / gear + offset"""

    sign: PerJoint | None = None
    offset: PerJoint | None = None  # rad or m: the joint's position where the hardware reads zero
    gear: PositivePerJoint | None = None  # the hardware's travel per unit of the joint's

    def validate(self, where: Where) -> None:
        if self.sign is not None and not set(self.sign.numbers()) <= {1, -1}:
            raise (where / "sign").error("must be 1 or -1. A ratio goes in gear.")


@dataclass(frozen=True)
class Output:
    """One topic that takes commands."""

    shorthand = "topic"
    topic: str
    interface: Literal["position", "velocity", "effort"] | None = None
    joints: tuple[str, ...] = ()  # in the hardware's order


@dataclass(frozen=True)
class HealthSource:
    """Where the motors' current or temperature is read. `{joint}` stands for the hardware's name of each."""

    shorthand = "source"
    source: Literal["dynamic_joint_states", "diagnostics", "temperature"]
    topic: str | None = None
    key: str | None = None  # the state interface, or the diagnostic key; default: current, or temperature
    name: str = "{joint}"  # of the diagnostic status
    scale: PerJoint | None = None  # to A or °C

    def topic_of(self, joint: str) -> str:
        usual = {"diagnostics": "/diagnostics", "temperature": "{joint}/temperature"}.get(
            self.source, self.source
        )
        return (self.topic or usual).replace("{joint}", joint)

    def validate(self, where: Where) -> None:
        check_name(self.topic_of("joint"), where / "topic")


@dataclass(frozen=True)
class HeldMotor:
    """A motor outside policy.joints that the driver keeps in place during a run, in the hardware's units."""

    position: Annotated[float, Range(-math.pi, math.pi)]
    kp: Positive
    kd: Positive
    stop_kd: Positive = 8.0  # outside a run; unitree_rl_gym's damping command
    slot: Slot | None = None  # default: the built-in number for its name


@dataclass(frozen=True)
class DriverSettings:
    shorthand = "type"
    type: str  # one of BUILT_IN, or the name of the user's own
    state_topic: str | None = None
    commands: Output | tuple[Output, ...] = ()
    period: Annotated[float, Range(5e-4, 0.1)] = 0.005  # s between repeats of the command in force
    names: dict[str, str] = field(default_factory=dict)  # the hardware's name of a joint, where it differs
    slots: dict[str, Slot] = field(default_factory=dict)
    remote_topic: str | None = None  # publish Unitree's handset here, as sensor_msgs/Joy
    current: HealthSource | None = None
    temperature: HealthSource | None = None
    options: dict[str, Any] = field(default_factory=dict)  # for the user's own driver
    model: str | None = None  # which of Unitree's robots; default: the one whose links the description has
    motor_mode: Annotated[int, Range(1, 255)] | None = None  # of a Unitree robot that is not recognized
    hold: dict[str, HeldMotor] = field(default_factory=dict)
    limp: tuple[str, ...] = ()  # names or patterns of the motors that may go without a command

    @property
    def outputs(self) -> tuple[Output, ...]:
        given = self.commands if isinstance(self.commands, tuple) else (self.commands,)
        return given or ((Output("lowcmd"),) if self.type in UNITREE else ())

    @property
    def states(self) -> str:
        """Empty for a user's driver that names none."""
        return self.state_topic or _STATE_TOPICS.get(self.type, "")

    @property
    def needs_backstop(self) -> bool:
        """The last command, held for ever, would not be a safe one."""
        return self.type in BUILT_IN and any(output.interface != "position" for output in self.outputs)

    def joints_of(self, output: Output, joints: Sequence[str]) -> tuple[str, ...]:
        return output.joints or tuple(joints)

    def validate(self, where: Where) -> None:
        topics = {"state_topic": self.state_topic, "remote_topic": self.remote_topic}
        for key, topic in [*topics.items(), *(("commands", output.topic) for output in self.outputs)]:
            if topic is not None:
                check_name(topic, where / key)
        unitree = self.type in UNITREE
        plain = self.type in (FORWARD, JOINT_STATE)
        rules = {
            "options: only a driver of your own takes them": self.options and self.type in BUILT_IN,
            "slots and remote_topic: only Unitree's drivers take them": (self.slots or self.remote_topic)
            and not unitree,
            "model, motor_mode, hold and limp: only Unitree's drivers take them": not unitree
            and (self.model or self.motor_mode or self.hold or self.limp),
            "commands: give a topic and its interface, which is position, velocity or effort": plain
            and not (self.outputs and all(output.interface for output in self.outputs)),
            "commands: give joints, in the order of the controller's own `joints` parameter": self.type
            == FORWARD
            and not all(output.joints for output in self.outputs),
            "commands: Unitree's drivers take one topic, and nothing else": unitree
            and self.outputs != (Output(self.outputs[0].topic),),
            "commands: two have the same topic": len({output.topic for output in self.outputs})
            < len(self.outputs),
            "current: a sensor_msgs/Temperature holds no current": self.current
            and self.current.source == "temperature",
        }
        for rule, broken in rules.items():
            if broken:
                raise where.error(rule)
