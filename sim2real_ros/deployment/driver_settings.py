"""`robot.driver` and `robot.joint_calibration`: a real robot's interface, and how its readings map to joints."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from sim2real_ros.deployment.feetech_settings import FeetechSettings
from sim2real_ros.deployment.smoothing_settings import SmoothingSettings
from sim2real_ros.deployment.topics import check_name
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range
from sim2real_ros.robot.quantities import PerJoint, Positive, PositivePerJoint
from sim2real_ros.robot.unitree_models import GO, HG

FORWARD = "forward_controller"
ROS2_CONTROL = "ros2_control"
JOINT_STATE = "joint_state"
UNITREE = (GO, HG)
CONTROLLERS = (FORWARD, ROS2_CONTROL)  # those that command a controller manager's controllers
SINGLE_INTERFACE = (*CONTROLLERS, JOINT_STATE)  # those that send one number per joint
BUILT_IN = (*SINGLE_INTERFACE, *UNITREE)  # those that speak on topics
FEETECH = "feetech"  # also built in, but on a serial port
_STATE_TOPICS = {
    **dict.fromkeys(CONTROLLERS, "joint_states"),
    JOINT_STATE: "robot_joint_states",
    **dict.fromkeys(UNITREE, "lowstate"),
}
_MANAGER = "controller_manager"
_USUAL_ENDINGS = {"forward": "commands", "trajectory": "joint_trajectory"}  # of a controller's topic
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
    """One topic that takes commands, or a gripper's action."""

    shorthand = "topic"
    topic: str
    interface: Literal["position", "velocity", "effort"] | None = None
    joints: tuple[str, ...] = ()  # in the hardware's order
    kind: Literal["forward", "trajectory", "gripper"] = "forward"  # of ros2_control's controller
    controller: str | None = None  # its node; default: `topic` without its last part
    state_topic: str | None = None  # where its joints are reported, if not with the others
    max_effort: Positive | None = None  # of a gripper, in its action's unit; default: the effort limit
    goal_period: Annotated[float, Range(0.02, 5)] = 0.25  # s between a gripper's goals, at least

    @property
    def node(self) -> str:
        """Return the name of the controller's node, or '' if a remapped topic does not tell it."""
        if self.controller is not None:
            return self.controller
        parent, _, ending = self.topic.rpartition("/")
        return parent if ending == _USUAL_ENDINGS.get(self.kind, ending) else ""

    def validate(self, where: Where) -> None:
        """Refuse bad names, and keys that this kind of controller does not take."""
        for key, name in (("controller", self.controller), ("state_topic", self.state_topic)):
            if name is not None:
                check_name(name, where / key)
        if self.kind != "forward" and self.interface not in (None, "position"):
            raise (where / "interface").error(f"must be position: a {self.kind} controller is sent positions")
        if self.kind == "gripper" and len(self.joints) != 1:
            raise (where / "joints").error("must name the one joint that the gripper's action moves")
        if self.kind != "gripper" and (self.max_effort or self.goal_period != Output.goal_period):
            raise where.error("max_effort and goal_period: only a gripper takes them")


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
    profile: bool | str = True  # the name of an arm's, or whether a Unitree robot's is used
    winding_trip: Positive | None = None  # °C. With it, safety.temperature judges the casings alone.
    tolerated_errors: Annotated[int, Range(0, 0xFFFFFFFF)] = 0  # bits of an error word that stop nothing
    feetech: FeetechSettings | None = None
    activate: bool = False  # switch the controllers in for a run with motors, and give the robot back after
    controller_manager: str = _MANAGER  # its node
    smoothing: SmoothingSettings | bool | None = None  # of position targets; default: on from version 2
    stiff: bool | tuple[str, ...] = False  # the position servos that keep their target whatever the load
    effort_is: Literal["torque", "current"] | None = None  # of the hardware; default: torque

    @property
    def outputs(self) -> tuple[Output, ...]:
        """Return the topics that take commands. Unitree's drivers default to `lowcmd`."""
        given = self.commands if isinstance(self.commands, tuple) else (self.commands,)
        if not given and self.type in UNITREE:
            return (Output("lowcmd"),)
        return tuple(
            output if output.kind == "forward" else replace(output, interface="position") for output in given
        )

    @property
    def topic_outputs(self) -> tuple[Output, ...]:
        """Return the outputs that a built-in driver publishes on. A gripper's is an action, and not among them."""
        if self.type not in BUILT_IN:
            return ()
        return tuple(output for output in self.outputs if output.kind != "gripper")

    @property
    def state_topics(self) -> tuple[str, ...]:
        """Return `states`, and then the other topics on which an output's joints are reported."""
        others = [output.state_topic for output in self.outputs if output.state_topic]
        return tuple(dict.fromkeys([self.states, *others]))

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
        self._check_controller_keys(where)
        if self.current and self.current.source == "temperature":
            raise where.error("current: a sensor_msgs/Temperature holds no current")

    def _check_unitree_keys(self, where: Where) -> None:
        given = self.interface is not None or self.tolerated_errors or not self.profile
        if given and self.type not in UNITREE:
            raise where.error(
                "interface, `profile: false` and tolerated_errors: only Unitree's drivers take them"
            )
        if self.domain and self.interface is None:
            raise (where / "domain").error("needs interface. On the ROS graph, ROS_DOMAIN_ID is the domain.")
        if self.winding_trip is not None and self.type != HG:
            raise (where / "winding_trip").error(f"needs {HG}, whose motors report their windings apart")

    def _check_controller_keys(self, where: Where) -> None:
        check_name(self.controller_manager, where / "controller_manager")
        if self.type not in CONTROLLERS and (self.activate or self.controller_manager != _MANAGER):
            raise where.error(f"activate and controller_manager: only {' and '.join(CONTROLLERS)} take them")
        for output in self.outputs:
            if self.type != ROS2_CONTROL and output != Output(output.topic, output.interface, output.joints):
                raise (where / "commands").error(
                    f"kind, controller and state_topic need `type: {ROS2_CONTROL}`"
                )
            if (self.type == ROS2_CONTROL or self.activate) and not output.node:
                raise (where / "commands").error(
                    f"'{output.topic}' does not tell its controller. Give the topic as "
                    f"<controller>/{_USUAL_ENDINGS.get(output.kind, 'gripper_cmd')}, "
                    f"or with `type: {ROS2_CONTROL}` name the node in `controller`."
                )
            if self.activate and output.interface == "effort":
                raise (where / "activate").error(
                    "cannot switch to an effort interface: nothing would carry the arm until the run's first "
                    "command. Support the arm, and activate the controller yourself."
                )

    def _check_outputs(self, where: Where) -> None:
        outputs = self.outputs
        has_interfaces = bool(outputs) and all(output.interface for output in outputs)
        if self.type in SINGLE_INTERFACE and not has_interfaces:
            raise where.error(
                "commands: give a topic and its interface, which is position, velocity or effort"
            )
        lacks_order = any(output.kind == "forward" and not output.joints for output in outputs)
        if self.type in CONTROLLERS and lacks_order:
            raise where.error(
                "commands: give joints, in the order of the controller's own `joints` parameter"
            )
        if self.type in UNITREE and outputs != (Output(outputs[0].topic),):
            raise where.error("commands: Unitree's drivers take one topic, and nothing else")
        if len({output.topic for output in outputs}) < len(outputs):
            raise where.error("commands: two have the same topic")
