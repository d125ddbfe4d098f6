"""Which controllers bar a run, and when the robot is taken and given back."""

import dataclasses

import numpy as np
import pytest
from support.two_link_robot import deployment_of

from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.drivers.controller_checks import Controller, ControllerChecks, ControllerFacts
from sim2real_ros.drivers.handover import Handover
from sim2real_ros.drivers.memory_bus import MemoryBus

FORWARD = "forward_command_controller/ForwardCommandController"
TRAJECTORY = "joint_trajectory_controller/JointTrajectoryController"
TOPIC = "ours/commands"


def controller(name, state, interface="position", kind=FORWARD, joints=("hip", "knee"), chained=False):
    return Controller(name, state, kind, tuple(f"{joint}/{interface}" for joint in joints), chained)


OURS = controller("ours", "inactive")
PLANNER = controller("planner", "active", kind=TRAJECTORY)


class Cell:
    """A robot, and a manager that makes every switch that it is asked for."""

    def __init__(self, *listed, interface="position", **driver):
        commands = {"topic": TOPIC, "interface": interface, "joints": ["hip", "knee"]}
        deployment = deployment_of(driver={"type": "ros2_control", "commands": commands, **driver})
        self.facts = ControllerFacts()
        self.list(listed)
        self.checks = ControllerChecks(deployment, self.facts)
        self.bridge = Bridge(deployment, MemoryBus())
        self.handover = Handover(self.checks, self.bridge.driver, self._switch)
        self.switches = []
        self.obeys = True
        self.position = 0.0

    def list(self, listed):
        self.facts.listed = {each.name: each for each in listed}
        self.facts.ours = {
            output: each for each in listed for output in [f"{each.name}/commands"] if output == TOPIC
        }

    def wait(self, seconds=0.3, speed=0.0, reports=True):
        for _ in range(round(seconds / 0.05)):
            self.bridge.port.bus.time += 0.05
            self.position += 0.05 * speed
            if reports:
                self.bridge.port.report_joints([0, self.position], np.zeros(2))
            self.handover.observe()
        return self.handover

    def _switch(self, activate, deactivate):
        self.switches.append((activate, deactivate))
        states = (
            {**dict.fromkeys(activate, "active"), **dict.fromkeys(deactivate, "inactive")}
            if self.obeys
            else {}
        )
        listed = self.facts.listed.values()
        self.list([dataclasses.replace(each, state=states.get(each.name, each.state)) for each in listed])


@pytest.mark.parametrize(
    ("listed", "check", "text"),
    [
        ([PLANNER], "missing controller", "has no controller ours. It has planner."),
        ([controller("ours", "active", "effort")], "controller interface", "has the interface effort"),
        ([controller("ours", "unconfigured", joints=())], "inactive controller", "ours is unconfigured"),
        ([controller("ours", "active", chained=True)], "competing controller", "is chained"),
        ([controller("ours", "active"), controller("jog", "active", "velocity")], "competing controller", "jog moves"),
    ],
)  # fmt: skip
def test_a_controller_that_no_switch_would_mend_is_named_and_not_switched(listed, check, text):
    cell = Cell(*listed, activate=True)
    (mismatch,) = cell.checks.mismatches()
    assert mismatch.check == check
    assert text in mismatch.problem
    cell.wait().take(1)
    assert cell.switches == []


def test_controllers_of_other_joints_and_of_gains_are_no_rivals():
    others = [controller("head", "active", joints=["neck"]), controller("gains", "active", "stiffness")]
    cell = Cell(OURS, PLANNER, *others)
    assert cell.checks.mismatches() == []
    cell.wait().take(1)
    assert cell.switches == [(["ours"], ["planner"])]


@pytest.mark.parametrize(
    ("driver", "refuses"),
    [
        ({}, True),
        ({"type": "forward_controller"}, False),
        ({"type": "forward_controller", "activate": True}, True),
    ],
)
def test_a_manager_that_cannot_be_asked_bars_a_run_unless_the_listener_need_not_be_ros2_control(
    driver, refuses
):
    cell = Cell(**driver)
    cell.facts.listed = None
    cell.facts.unasked = "It is not there."
    assert [mismatch.problem for mismatch in cell.checks.mismatches()] == ["It is not there."] * refuses
    assert len(cell.checks.doubts()) == (not refuses)


def test_the_robot_is_switched_only_at_rest_both_ways():
    cell = Cell(OURS, PLANNER)
    cell.wait(speed=0.02).take(1)
    assert (cell.switches, "not at rest" in cell.handover.obstacle) == ([], True)
    cell.wait().take(1)
    cell.wait(speed=0.02).give_back(False)
    assert (len(cell.switches), cell.handover.owes) == (1, True)
    cell.wait().give_back(False)
    cell.wait().give_back(False)
    assert cell.switches == [(["ours"], ["planner"]), (["planner"], ["ours"])]
    assert (cell.handover.owes, cell.handover.kept) == (False, "")


def test_a_rival_that_also_has_another_joint_is_not_switched_out():
    cell = Cell(OURS, controller("planner", "active", joints=("hip", "knee", "rail")))
    cell.wait().take(1)
    assert cell.switches == []
    assert cell.handover.obstacle == "Deactivating planner would leave rail with no controller."


def test_a_controller_that_replaced_none_stays_active():
    cell = Cell(OURS)
    cell.wait().take(1)
    cell.wait().give_back(False)
    assert (cell.switches, cell.handover.owes) == ([(["ours"], [])], False)


@pytest.mark.parametrize(
    ("ours", "rival", "gives_back"),
    [
        ("position", controller("rival", "active"), True),
        ("position", controller("rival", "active", "effort", TRAJECTORY), True),
        ("position", controller("rival", "active", "velocity"), True),
        (
            "position",
            controller("rival", "active", "effort"),
            False,
        ),  # zero effort, until someone commands it
        (
            "position",
            controller("rival", "active", joints=["hip"]),
            False,
        ),  # the knee would have no controller
        ("velocity", controller("rival", "active", "velocity"), False),  # our last velocity would stand
        ("velocity", controller("rival", "active", kind=TRAJECTORY), False),  # its old target may still stand
    ],
)
def test_the_robot_goes_back_only_to_a_controller_that_will_hold_it(ours, rival, gives_back):
    cell = Cell(controller("ours", "inactive", ours), rival, interface=ours)
    cell.wait().take(1)
    cell.wait().give_back(False)
    assert len(cell.switches) == 1 + gives_back
    assert ("--activate rival --deactivate ours" in cell.handover.kept) != gives_back


def test_the_robot_is_kept_while_the_estop_is_latched_or_its_state_is_unknown():
    cell = Cell(OURS, PLANNER)
    cell.wait().take(1)
    cell.wait().give_back(True)
    assert "the e-stop is latched" in cell.handover.kept
    cell.wait(1, reports=False).give_back(False)
    assert "joint states are stale" in cell.handover.kept
    assert (len(cell.switches), cell.handover.owes) == (1, False)
    cell.wait().give_back(False)
    assert len(cell.switches) == 2


def test_a_refused_switch_is_not_repeated_in_either_direction():
    cell = Cell(OURS, PLANNER)
    cell.obeys = False
    cell.wait().take(1)
    cell.wait().take(1)
    cell.obeys = True
    cell.wait().take(2)
    cell.obeys = False
    cell.wait().give_back(False)
    cell.wait().give_back(False)
    assert len(cell.switches) == 3
    assert "refused the switch" in cell.handover.kept


def test_a_robot_that_someone_else_has_switched_is_left_to_them():
    cell = Cell(OURS, PLANNER)
    cell.wait().take(1)
    cell.list([OURS, dataclasses.replace(PLANNER, state="inactive"), controller("freedrive", "active")])
    cell.wait().give_back(False)
    assert (len(cell.switches), cell.handover.owes) == (1, False)
