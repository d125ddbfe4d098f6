"""The deployment file, as typed values."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from sim2real_ros.deployment.arm_defaults import with_arm_defaults
from sim2real_ros.deployment.gate_settings import GateSettings
from sim2real_ros.deployment.joystick_settings import JoystickSettings
from sim2real_ros.deployment.policy_entries import PolicyEntry, check_entries
from sim2real_ros.deployment.robot_settings import RobotSettings
from sim2real_ros.deployment.simulation_settings import SimulationSettings
from sim2real_ros.deployment.teleop_settings import TeleopSettings
from sim2real_ros.deployment.topics import Topics
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range, parse
from sim2real_ros.inputs.yaml_file import parse_yaml
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.network import InferenceSettings
from sim2real_ros.robot.quantities import NonNegative
from sim2real_ros.safety.posture_settings import PostureSettings
from sim2real_ros.safety.settings import SafetySettings

VERSION = 2  # the newest. Each earlier one is still read, with its own defaults.


@dataclass(frozen=True)
class Scheduling:
    """The cores that one process may run on, and its real-time priority."""

    cpus: tuple[Annotated[int, Range(0, 4095)], ...] = ()
    priority: Annotated[int, Range(1, 99)] | None = None  # SCHED_FIFO


@dataclass(frozen=True)
class RuntimeSettings:
    """How inference is run, how each process is scheduled, and whose clock they follow."""

    inference: InferenceSettings = InferenceSettings()
    scheduling: dict[
        Literal["policy", "supervisor", "gates", "logger", "robot", "driver", "backstop"], Scheduling
    ] = field(default_factory=dict)
    use_sim_time: bool = False  # on the hardware back end, follow an outside simulator's /clock
    shortcuts: bool = True  # our processes on one computer pass their busiest messages over Unix sockets
    preview_budget: NonNegative = 120.0  # MB a minute of log, for each camera's frames that no network read


@dataclass(frozen=True)
class DeploymentSettings:
    """Every section of a deployment file."""

    version: int
    name: str
    robot: RobotSettings
    policy: PolicySettings
    safety: SafetySettings
    gates: GateSettings = GateSettings()
    topics: Topics = field(default_factory=Topics)
    simulation: SimulationSettings = SimulationSettings()
    runtime: RuntimeSettings = field(default_factory=RuntimeSettings)
    joystick: JoystickSettings | None = None
    teleop: TeleopSettings | None = None
    postures: PostureSettings | None = None
    policies: dict[str, PolicyEntry] = field(default_factory=dict)  # besides `policy`

    def validate(self, where: Where) -> None:
        """Refuse a name that cannot be a folder's, teleoperation that does not fit, and bad `policies`."""
        if not re.fullmatch(r"\w[\w.-]{0,63}", self.name):
            raise (where / "name").error(
                "names a folder, so it takes up to 64 letters, digits, '_', '.' and '-'"
            )
        if self.teleop is not None:
            self.teleop.check(self.policy, self.topics, where / "teleop")
        if self.gates.evidence is not None:
            self.gates.evidence.check_goal(self.policy.goal, where / "gates.evidence")
        check_entries(self.policies, where / "policies")


def parse_settings(text: str, path: Path) -> DeploymentSettings:
    """Parse a deployment file's text. `path` places errors and relative paths, and is not opened."""
    data = parse_yaml(text, path)
    where = Where(path)
    if not isinstance(data, dict):
        raise where.error(f"is not a deployment file: it must be a map that starts with `version: {VERSION}`")
    if "version" not in data:
        raise (where / "version").error(f"is required. A deployment file starts with `version: {VERSION}`.")
    version = parse(int, data["version"], where / "version")
    if not 1 <= version <= VERSION:
        raise (where / "version").error(f"is {version}, and this release reads versions 1 to {VERSION}")
    data = _with_optional_gains(with_arm_defaults(data, where), where)
    return parse(DeploymentSettings, _with_evidence_default(data, version), where)


def _with_evidence_default(data: dict[str, Any], version: int) -> dict[str, Any]:
    """Turn `gates.evidence` on from version 2, and read `true` and `false` there as its defaults and as off."""
    gates = data.get("gates")
    if gates is None:
        gates = {}
    if not isinstance(gates, dict):
        return data
    evidence = gates.get("evidence")
    if evidence is None:
        evidence = version > 1
    if isinstance(evidence, bool):
        evidence = {} if evidence else None
    return {**data, "gates": {**gates, "evidence": evidence}}


def _with_optional_gains(data: dict[str, Any], where: Where) -> dict[str, Any]:
    """Let a file with a driver leave the gains out, since position servos need none.

    Any other joint is refused when its gains are resolved.
    """
    robot = data.get("robot")
    policy = data.get("policy")
    if isinstance(robot, dict) and robot.get("driver") and isinstance(policy, dict):
        return {**data, "policy": {"kp": {}, "kd": {}, **policy}}
    if isinstance(policy, dict) and "kp" not in policy and "kd" not in policy and "observations" in policy:
        raise (where / "policy.kp").error(
            "is required, unless robot.driver has position servos or names a profile"
        )
    return data
