"""Take the robot from the controllers that have it for a run, and give it back afterwards."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from sim2real_ros.deployment.driver_settings import Output
from sim2real_ros.drivers.controller_checks import Controller, ControllerChecks
from sim2real_ros.drivers.ros2_control import ControllerDriver
from sim2real_ros.robot.command import POSITION

# The robot is at rest once no joint has moved by REST_TRAVEL, in rad or m, for REST_TIME seconds.
REST_TRAVEL = 0.002
REST_TIME = 0.2
Switch = Callable[[list[str], list[str]], object]  # takes the controllers to activate, and to deactivate


class Handover:
    """Decides each switch of controllers. Every switch finds the robot at rest, and leaves no joint uncontrolled.

    `switch` must set the facts' `listed` to None until the manager has been asked again after it.
    """

    def __init__(self, checks: ControllerChecks, driver: ControllerDriver, switch: Switch) -> None:
        self._checks = checks
        self._driver = driver
        self._switch = switch
        self._taken_for: int | None = None  # the last run for which a switch was asked
        self._taken: list[Output] = []  # whose controllers replaced others
        self._displaced: list[Controller] = []  # those others
        self._giving_back = False  # the switch back has been asked for
        self._rest_pose = np.full(len(driver.port.joints), math.nan)
        self._rest_began = math.inf
        self.obstacle = ""  # why the robot is not being taken
        self.kept = ""  # why it is not being given back

    @property
    def owes(self) -> bool:
        """Return whether the robot is still to be given back, and only time is needed for that."""
        return bool(self._displaced) and not self.kept

    def observe(self) -> None:
        """Note whether the robot moves. Call it several times in each REST_TIME."""
        port = self._driver.port
        pose = port.calibration.to_joints(port.readings)[POSITION]
        if not (port.fresh and (np.abs(pose - self._rest_pose) <= REST_TRAVEL).all()):
            self._rest_pose = pose
            self._rest_began = port.bus.now()

    def take(self, run: int) -> None:
        """Activate our controllers for `run`, if that is safe now. It asks for one switch at most."""
        checks = self._checks
        wanted = checks.inactive()
        self.obstacle = ""
        if not wanted or run == self._taken_for or checks.mismatches():
            return
        rivals = list(dict.fromkeys(rival for output in wanted for rival in checks.rivals(output)))
        self.obstacle = self._why_not_take(wanted, rivals)
        if self.obstacle:
            return
        self._taken_for = run
        if rivals:
            self._taken = [output for output in wanted if checks.rivals(output)]
            self._displaced = rivals
            self._giving_back = False
        for output in wanted:
            self._driver.withhold(output.topic)
            if output.interface == "position" and not self._is_held_by_position(output):
                self._driver.pin(output)
        self._switch(self._names(wanted), [rival.name for rival in rivals])

    def give_back(self, estop_is_latched: bool) -> None:
        """Return the robot to the controllers that had it, if that is safe now. Call it only between runs."""
        listed = self._checks.facts.listed
        if not self._displaced or listed is None:
            return
        theirs = [controller.name for controller in self._displaced]
        if not self._is_as_we_left_it(listed):  # given back, never taken, or rearranged by someone else
            self._displaced = []
            self.kept = ""
            return
        ours = self._names(self._taken)
        self.kept = ""
        if reason := self._why_keep(estop_is_latched):
            command = self._checks.switch_command(theirs, ours)
            self.kept = f"{' and '.join(ours)} keeps the robot, since {reason}. To give it back: `{command}`."
        elif self._rests():
            self._giving_back = True
            self._switch(theirs, ours)

    def _is_held_by_position(self, output: Output) -> bool:
        """Return whether the position interfaces of an output's joints are in use, and so hold no old target."""
        moves = [rival.moves for rival in self._checks.rivals(output)]
        held = {joint for each in moves for joint, interfaces in each.items() if "position" in interfaces}
        return held >= set(self._checks.joints(output))

    def _rests(self) -> bool:
        port = self._driver.port
        return port.fresh and port.bus.now() - self._rest_began >= REST_TIME

    def _names(self, outputs: list[Output]) -> list[str]:
        return [self._checks.facts.ours[output.topic].name for output in outputs]

    def _is_as_we_left_it(self, listed: dict[str, Controller]) -> bool:
        ours = [self._checks.facts.ours.get(output.topic) for output in self._taken]
        theirs = [listed.get(controller.name) for controller in self._displaced]
        ours_are_active = all(controller is not None and controller.active for controller in ours)
        return ours_are_active and all(other is not None and other.state == "inactive" for other in theirs)

    def _why_not_take(self, wanted: list[Output], rivals: list[Controller]) -> str:
        ours = {joint for output in wanted for joint in self._checks.joints(output)}
        for rival in rivals:
            if others := sorted(rival.moves.keys() - ours):
                return f"Deactivating {rival.name} would leave {', '.join(others)} with no controller."
        if not self._rests():
            return "The robot is not at rest, so its controllers are not switched."
        return ""

    def _why_keep(self, estop_is_latched: bool) -> str:
        if self._giving_back:
            return "the controller manager refused the switch"
        if estop_is_latched:
            return "the e-stop is latched"
        if not self._driver.port.fresh:
            return "its joint states are stale"
        for output in self._taken:
            gripper = self._driver.grippers.get(output.topic)
            if gripper is not None and gripper.squeezes:
                return "the gripper holds something"
            ours = self._checks.facts.ours[output.topic].moves
            for joint in self._checks.joints(output):
                heirs = [controller for controller in self._displaced if joint in controller.moves]
                if not heirs or not all(_would_hold(heir, joint, ours.get(joint, set())) for heir in heirs):
                    return f"nothing is known to hold {joint} in place after it"
        return ""


def _would_hold(controller: Controller, joint: str, our_interfaces: set[str]) -> bool:
    """Return whether a controller keeps a joint where it is, from its activation until its first command."""
    interfaces = controller.moves[joint]
    if (
        "position" in interfaces
    ):  # unless we wrote it too, that interface may have the target from before the run
        return "position" in our_interfaces
    if controller.type.endswith("JointTrajectoryController"):
        return True
    return (
        interfaces == {"velocity"} and "velocity" not in our_interfaces
    )  # our last velocity would stay in force
