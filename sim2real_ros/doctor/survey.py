"""What was seen on the graph, and the findings that come of it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.doctor.camera_sighting import CameraSighting
from sim2real_ros.drivers.controller_checks import ControllerFacts
from sim2real_ros.robot.state import SOURCE_OF, SOURCES

JOINT_STATE = "sensor_msgs/msg/JointState"
# For each source of the state: its key under `topics`, and its type.
SENSORS = {
    "joints": ("joint_states", JOINT_STATE),
    "imu": ("imu", "sensor_msgs/msg/Imu"),
    "odometry": ("odometry", "nav_msgs/msg/Odometry"),
    "current": ("currents", JOINT_STATE),
    "temperature": ("temperatures", JOINT_STATE),
    "voltage": ("battery", "sensor_msgs/msg/BatteryState"),
}
_MAX_LISTED = 6


@dataclass(frozen=True)
class Endpoint:
    """A publisher or a subscriber, with its message type and QoS."""

    node: str  # with its namespace
    kind: str
    reliable: bool = True
    durable: bool = False  # transient local


@dataclass
class Survey:
    """The endpoints and messages that were seen on the graph, by the topics' full names."""

    namespace: str = ""
    seconds: float = 0.0  # for which it listened
    publishers: dict[str, list[Endpoint]] = field(default_factory=lambda: defaultdict(list))
    subscribers: dict[str, list[Endpoint]] = field(default_factory=lambda: defaultdict(list))
    # When each came, in s from the start, and its bytes.
    messages: dict[str, list[tuple[float, bytes]]] = field(default_factory=lambda: defaultdict(list))
    cameras: dict[str, CameraSighting] = field(default_factory=dict)  # by name; their frames are not kept
    started: float = 0.0  # the time of day
    controllers: ControllerFacts = field(default_factory=ControllerFacts)
    unanswered: str = ""  # which question to ros2_control had no answer
    service_mode: str | None = None  # of Unitree's motion service: '' if it is released, None if unknown
    remaps: dict[str, str] = field(default_factory=dict)  # the names that ROS's rules give, by full name

    def resolve(self, name: str) -> str:
        """Return a topic's or node's full name, as remapped. A relative name is put under the namespace."""
        if not name.startswith("/"):
            name = "/" + "/".join(filter(None, (self.namespace, name)))
        return self.remaps.get(name, name)


@dataclass(frozen=True)
class DoctorFinding:
    """One problem, with the name of the check that found it and its fix."""

    check: str
    problem: str
    fix: str


@dataclass
class Diagnosis:
    """The doctor's findings, what it could not check, and the rates that it measured."""

    findings: list[DoctorFinding] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    rates: dict[str, float] = field(default_factory=dict)  # Hz, by topic

    def add(self, check: str, problem: str, fix: str) -> None:
        """Append a finding."""
        self.findings.append(DoctorFinding(check, problem, fix))


def needed_sources(deployment: Deployment) -> list[str]:
    """Return the sources of the state that must be published for this deployment."""
    limits = deployment.limits
    needed = {SOURCES[SOURCE_OF[name]] for name in limits.needs | limits.task_needs}
    if deployment.settings.robot.motors.current_from == "effort":
        needed.discard("current")
    return [source for source in SOURCES if source in needed]


def listed(names: list[str]) -> str:
    """Return the first few names as text, with a count of the rest."""
    text = ", ".join(names[:_MAX_LISTED])
    if len(names) > _MAX_LISTED:
        text += f" and {len(names) - _MAX_LISTED} more"
    return text
