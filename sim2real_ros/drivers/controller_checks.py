"""Judge what ros2_control says of its controllers. The driver refuses a run by it, and the doctor reports it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sim2real_ros.deployment.driver_settings import ROS2_CONTROL, Output
from sim2real_ros.deployment.loading import Deployment

_MOVING_INTERFACES = ("position", "velocity", "acceleration", "effort")


@dataclass(frozen=True)
class Controller:
    """One entry of the controller manager's list."""

    name: str
    state: str  # unconfigured, inactive, active or finalized
    type: str
    interfaces: tuple[str, ...]  # the command interfaces that it needs, each as joint/interface
    chained: bool = False  # it follows another controller, and not its topic

    @property
    def active(self) -> bool:
        """Return whether the manager runs it."""
        return self.state == "active"

    @property
    def moves(self) -> dict[str, set[str]]:
        """Return, for each joint that it moves, the interfaces by which it does."""
        found: dict[str, set[str]] = {}
        for name in self.interfaces:
            joint, _, interface = name.rpartition("/")
            if interface in _MOVING_INTERFACES:
                found.setdefault(joint, set()).add(interface)
        return found


@dataclass
class ControllerFacts:
    """What the manager and the controllers have answered. All but `listed` are by the output's topic."""

    unasked: str = ""  # why the manager cannot be asked
    listed: dict[str, Controller] | None = None  # by name; None until the manager answers
    ours: dict[str, Controller] = field(default_factory=dict)  # those of `listed` behind our outputs
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)  # None for one that it lacks
    unreachable: dict[str, str] = field(default_factory=dict)  # why a gripper's action cannot be called


class Mismatch(NamedTuple):
    """Why a controller would not do as it is told."""

    check: str
    problem: str
    fix: str

    def __str__(self) -> str:
        return f"{self.problem} {self.fix}"


class ControllerChecks:
    """Holds a deployment's outputs against `facts`, as they are at each call."""

    def __init__(self, deployment: Deployment, facts: ControllerFacts) -> None:
        assert deployment.settings.robot.driver is not None
        self.settings = deployment.settings.robot.driver
        self.facts = facts
        self._joints = deployment.joints
        self._sends_courses = deployment.limits.smoothing is not None
        # Otherwise, whatever listens on a forward controller's topic need not be ros2_control at all.
        self.needs_manager = self.settings.type == ROS2_CONTROL or self.settings.activate

    def joints(self, output: Output) -> tuple[str, ...]:
        """Return the hardware's names of an output's joints."""
        return tuple(
            self.settings.names.get(name, name) for name in self.settings.joints_of(output, self._joints)
        )

    def parameter_names(self, output: Output) -> list[str]:
        """Return the parameters to ask an output's controller for."""
        if output.kind == "forward":
            return ["joints", "interface_name"]
        if output.kind == "gripper":
            return []
        tolerances = [f"constraints.{joint}.trajectory" for joint in self.joints(output)]
        interpolation = ["interpolation_method", "open_loop_control", "interpolate_from_desired_state"]
        return ["joints", "cmd_timeout", "allow_trajectory_replacement", *interpolation, *tolerances]

    def rivals(self, output: Output) -> list[Controller]:
        """Return the active controllers, other than ours, that move any of an output's joints."""
        joints = set(self.joints(output))
        others = [
            other for other in (self.facts.listed or {}).values() if other not in self.facts.ours.values()
        ]
        return [other for other in others if other.active and joints & other.moves.keys()]

    def inactive(self) -> list[Output]:
        """Return the outputs whose controller is loaded and not active."""
        ours = self.facts.ours
        return [
            output
            for output in self.settings.outputs
            if output.topic in ours and not ours[output.topic].active
        ]

    def mismatches(self) -> list[Mismatch]:
        """Return all that is wrong and that a switch of controllers would not mend."""
        found = []
        if self.facts.unasked and self.needs_manager:
            fix = "Start it, or name its node in robot.driver.controller_manager."
            if "not installed" in self.facts.unasked:
                fix = "Source a ROS installation that has ros2_control."
            found.append(Mismatch("controller manager", self.facts.unasked, fix))
        for output in self.settings.outputs:
            checks = (
                self._wrong_joints,
                self._wrong_interface,
                self._wrong_sampling,
                self._wrong_state,
                self._unreachable,
            )
            found += [mismatch for check in checks if (mismatch := check(output))]
        return found

    def inactivity(self, output: Output) -> Mismatch:
        """Return the finding for one of `inactive`, with the ways to mend it."""
        name = self.facts.ours[output.topic].name
        rivals = [rival.name for rival in self.rivals(output)]
        problem = f"The controller {name} is inactive, and ignores {output.topic}."
        if rivals:
            problem += f" {' and '.join(rivals)} has its joints."
        command = self.switch_command([name], rivals)
        if self.settings.activate or output.interface == "effort":
            return Mismatch("inactive controller", problem, f"Run `{command}`.")
        return Mismatch(
            "inactive controller", problem, f"Set `robot.driver.activate: true`, or run `{command}`."
        )

    def switch_command(self, activate: list[str], deactivate: list[str]) -> str:
        """Return the command line that makes a switch."""
        words = ["ros2 control switch_controllers --strict -c", self.settings.controller_manager]
        words += ["--activate", *activate]
        if deactivate:
            words += ["--deactivate", *deactivate]
        return " ".join(words)

    def doubts(self) -> list[str]:
        """Return what could not be checked, or may surprise, though it bars no run."""
        facts = self.facts
        found = []
        if facts.unasked and not self.needs_manager:
            found.append(f"Cannot tell whether the controllers are active. {facts.unasked}")
        for output in self.settings.outputs:
            is_unlisted = facts.listed is not None and output.topic not in facts.ours
            if is_unlisted and not self.needs_manager:
                found.append(
                    f"Cannot tell whether the controller behind {output.topic} is active: "
                    f"{self.settings.controller_manager} does not list it."
                )
            if timeout := facts.parameters.get(output.topic, {}).get("cmd_timeout"):
                found.append(
                    f"The controller behind {output.topic} has a cmd_timeout. {timeout:g} s after a run it holds "
                    "the measured position, so a soft arm sags."
                )
        return found

    def travel_time(self, output: Output) -> float:
        """Return the time in which a trajectory controller should reach each target, in s.

        By default it starts each trajectory from the measured position. Its command would then fall back at
        every message, so it gets no time, and takes each target at once.
        """
        parameters = self.facts.parameters.get(output.topic, {})
        continues = parameters.get("open_loop_control") or parameters.get("interpolate_from_desired_state")
        return self.settings.period if continues and parameters.get("interpolation_method") != "none" else 0.0

    def tolerances(self, output: Output) -> list[float]:
        """Return how far each joint may lag before a trajectory controller gives up. Zero is no limit."""
        parameters = self.facts.parameters.get(output.topic, {})
        return [parameters.get(f"constraints.{joint}.trajectory") or 0.0 for joint in self.joints(output)]

    def _wrong_joints(self, output: Output) -> Mismatch | None:
        ours = self.joints(output)
        theirs = tuple(self.facts.parameters.get(output.topic, {}).get("joints") or ())
        if not theirs and output.topic in self.facts.ours and output.kind != "forward":
            theirs = tuple(self.facts.ours[output.topic].moves)
        fix = "Put the same in robot.driver.commands.joints."
        behind = f"The controller behind {output.topic}"
        if theirs and set(theirs) != set(ours):
            return Mismatch("joint order", f"{behind} takes other joints: {', '.join(theirs)}.", fix)
        if theirs and theirs != ours and output.kind == "forward":
            return Mismatch(
                "joint order", f"{behind} takes its joints in another order: {', '.join(theirs)}.", fix
            )
        return None

    def _wrong_interface(self, output: Output) -> Mismatch | None:
        if output.kind != "forward":  # the others take positions, whatever they give the hardware
            return None
        theirs = {self.facts.parameters.get(output.topic, {}).get("interface_name")}
        if output.topic in self.facts.ours:
            theirs.update(name.rpartition("/")[2] for name in self.facts.ours[output.topic].interfaces)
        wrong = sorted(str(name) for name in theirs if name and name != output.interface)
        if not wrong:
            return None
        problem = (
            f"The controller behind {output.topic} has the interface {' and '.join(wrong)}, "
            f"and would be sent each joint's {output.interface}."
        )
        return Mismatch("controller interface", problem, "Make robot.driver.commands.interface and it agree.")

    def _wrong_sampling(self, output: Output) -> Mismatch | None:
        """Return why a trajectory controller would not follow a course as it is timed, if it would not."""
        parameters = self.facts.parameters.get(output.topic, {})
        behind = f"The controller behind {output.topic}"
        if self._sends_courses and parameters.get("interpolation_method") == "none":
            problem = f"{behind} does not interpolate, so the robot would get steps."
            return Mismatch("trajectory sampling", problem, "Set its interpolation_method to splines.")
        if self._sends_courses and parameters.get("allow_trajectory_replacement"):
            problem = f"{behind} would move each trajectory's start to the present, so the robot would jerk."
            return Mismatch("trajectory sampling", problem, "Set its allow_trajectory_replacement to false.")
        return None

    def _wrong_state(self, output: Output) -> Mismatch | None:
        listed = self.facts.listed
        controller = self.facts.ours.get(output.topic)
        manager = self.settings.controller_manager
        if controller is None:
            # A gripper's action may be a node's own, as Franka's is.
            if listed is None or not self.needs_manager or output.kind == "gripper":
                return None
            problem = f"{manager} has no controller {output.node}. It has {', '.join(listed) or 'none'}."
            return Mismatch("missing controller", problem, "Load it, or correct robot.driver.commands.")
        if controller.state not in ("active", "inactive"):
            fix = f"Run `ros2 control set_controller_state -c {manager} {controller.name} inactive`."
            return Mismatch(
                "inactive controller", f"The controller {controller.name} is {controller.state}.", fix
            )
        if controller.chained:
            problem = f"The controller {controller.name} is chained to another, and ignores {output.topic}."
            return Mismatch("competing controller", problem, "Deactivate the one that precedes it.")
        rivals = self.rivals(output)
        if rivals and controller.active and self.needs_manager:
            problem = f"{rivals[0].name} moves the joints of {controller.name} too, by another interface."
            return Mismatch("competing controller", problem, "Deactivate it.")
        return None

    def _unreachable(self, output: Output) -> Mismatch | None:
        if output.topic not in self.facts.unreachable:
            return None
        fix = "Start the gripper's controller, or correct robot.driver.commands.topic."
        return Mismatch("gripper action", self.facts.unreachable[output.topic], fix)
