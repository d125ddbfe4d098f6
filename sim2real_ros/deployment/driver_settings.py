"""`robot.driver` and `robot.joint_calibration`: a real robot's interface, and how its readings map to joints."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from sim2real_ros.deployment.feetech_settings import FeetechSettings
from sim2real_ros.deployment.topics import check_name
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range
from sim2real_ros.robot.quantities import PerJoint, Positive, PositivePerJoint
from sim2real_ros.robot.unitree_models import GO, HG

FORWARD = "forward_controller"
JOINT_STATE = "joint_state"
UNITREE = (GO, HG)
BUILT_IN = (FORWARD, JOINT_STATE, *UNITREE)  # those that speak on topics
FEETECH = "feetech"  # also built in, but on a serial port
_STATE_TOPICS = {
    FORWARD: "joint_states",
    JOINT_STATE: "robot_joint_states",
    **dict.fromkeys(UNITREE, "lowstate"),
}
Slot = Annotated[int, Range(0, 34)]  # one of Unitree's motor numbers


@dataclass(frozen=True)
class JointCalibrationSettings:
    """How the hardware's readings map to joint positions: position = sign × reading / gear + offset."""

    sign: PerJoint | None = None
    offset: PerJoint | None = None  # rad or m: the joint's position where the hardware reads zero
    gear: PositivePerJoint | None = None  # the hardware's travel per unit of the joint's

    def validate(self, where: Where) -> None:
        """Refuse a sign other than 1 or −1."""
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
        """Return the topic that carries the reading of `joint`, which is the hardware's name for it."""
        usual = {"diagnostics": "/diagnostics", "temperature": "{joint}/temperature"}
        topic = self.topic or usual.get(self.source, self.source)
        return topic.replace("{joint}", joint)

    def validate(self, where: Where) -> None:
        """Refuse a topic that is not a ROS name."""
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
    """Which driver connects to the robot, and the topics and names that it uses."""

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
    interface: str | None = None  # the network interface to a Unitree robot; default: through the ROS graph
    domain: Annotated[int, Range(0, 232)] = 0  # of DDS on that interface; unitree_mujoco's is 1
    profile: bool = True  # whether a Unitree robot's profile fills in what the file leaves out
    winding_trip: Positive | None = None  # °C. With it, safety.temperature judges the casings alone.
    tolerated_errors: Annotated[int, Range(0, 0xFFFFFFFF)] = 0  # bits of an error word that stop nothing
    feetech: FeetechSettings | None = None

    @property
    def outputs(self) -> tuple[Output, ...]:
        """Return the topics that take commands. Unitree's drivers default to `lowcmd`."""
        if not isinstance(self.commands, tuple):
            return (self.commands,)
        if not self.commands and self.type in UNITREE:
            return (Output("lowcmd"),)
        return self.commands

    @property
    def states(self) -> str:
        """Return the topic of the hardware's state, or '' for a user's driver that names none."""
        return self.state_topic or _STATE_TOPICS.get(self.type, "")

    @property
    def needs_backstop(self) -> bool:
        """Return whether the last command would be unsafe if the hardware held it for ever."""
        return self.type in BUILT_IN and any(output.interface != "position" for output in self.outputs)

    def joints_of(self, output: Output, joints: Sequence[str]) -> tuple[str, ...]:
        """Return the joints that an output commands, which are all of `joints` unless it lists its own."""
        return output.joints or tuple(joints)

    def validate(self, where: Where) -> None:
        """Refuse bad topic names, and settings that this type of driver lacks or does not take."""
        if self.state_topic is not None:
            check_name(self.state_topic, where / "state_topic")
        if self.remote_topic is not None:
            check_name(self.remote_topic, where / "remote_topic")
        for output in self.outputs:
            check_name(output.topic, where / "commands")
        if (self.feetech is None) == (self.type == FEETECH):
            raise (where / "feetech").error(f"is required by the type {FEETECH}, and no other takes it")
        if self.options and self.type in (*BUILT_IN, FEETECH):
            raise where.error("options: only a driver of your own takes them")
        if self.type not in UNITREE:
            if self.slots or self.remote_topic:
                raise where.error("slots and remote_topic: only Unitree's drivers take them")
            if self.model or self.motor_mode or self.hold or self.limp:
                raise where.error("model, motor_mode, hold and limp: only Unitree's drivers take them")
        self._check_unitree_keys(where)
        self._check_outputs(where)
        if self.current and self.current.source == "temperature":
            raise where.error("current: a sensor_msgs/Temperature holds no current")

    def _check_unitree_keys(self, where: Where) -> None:
        given = self.interface is not None or self.tolerated_errors or not self.profile
        if given and self.type not in UNITREE:
            raise where.error("interface, profile and tolerated_errors: only Unitree's drivers take them")
        if self.domain and self.interface is None:
            raise (where / "domain").error("needs interface. On the ROS graph, ROS_DOMAIN_ID is the domain.")
        if self.winding_trip is not None and self.type != HG:
            raise (where / "winding_trip").error(f"needs {HG}, whose motors report their windings apart")

    def _check_outputs(self, where: Where) -> None:
        outputs = self.outputs
        has_interfaces = bool(outputs) and all(output.interface for output in outputs)
        if self.type in (FORWARD, JOINT_STATE) and not has_interfaces:
            raise where.error(
                "commands: give a topic and its interface, which is position, velocity or effort"
            )
        if self.type == FORWARD and not all(output.joints for output in outputs):
            raise where.error(
                "commands: give joints, in the order of the controller's own `joints` parameter"
            )
        if self.type in UNITREE and outputs != (Output(outputs[0].topic),):
            raise where.error("commands: Unitree's drivers take one topic, and nothing else")
        if len({output.topic for output in outputs}) < len(outputs):
            raise where.error("commands: two have the same topic")
