"""How long `qualify` looks for a stack before it makes the checks without one."""

import pytest

pytest.importorskip("rclpy")

from sim2real_ros.examples import ARM
from sim2real_ros.lab.qualify.gathering import gather
from sim2real_ros.lab.qualify.rehearsal import CannotQualify
from sim2real_ros.lab.qualify.runs import Dialogue
from sim2real_ros.lab.qualify.subject import Subject
from sim2real_ros.nodes.bringup.occupancy import Claim
from sim2real_ros.nodes.bringup.sandbox import private_domain
from sim2real_ros.nodes.clients.operator import Operator

SILENT = Dialogue(lambda _: None, lambda _: None)
GLANCE = 0.01  # s


class Watched(Operator):
    """An operator that notes the limit of each wait, where None is its whole timeout."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.limits = []

    def wait_for(self, condition, what="a status", limit=None):
        self.limits.append(limit)
        return super().wait_for(condition, what, limit)


@pytest.fixture
def operator(monkeypatch):
    with private_domain() as domain, Watched("", 0.1, domain) as watched:
        monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
        yield watched


def gather_checks(operator, home, run_command):
    return gather(operator, Subject(ARM, None, None, "mujoco", home), None, SILENT, run_command, GLANCE)


def test_it_waits_its_whole_timeout_only_if_this_computer_runs_a_process_of_the_stack(operator, tmp_path):
    commands = []
    assert gather_checks(operator, tmp_path, commands.append)
    assert [name for name, *_ in commands] == ["check", "drill", "stress"]
    assert operator.limits == [GLANCE]
    with Claim("", "supervisor"):
        gather_checks(operator, tmp_path, commands.append)
    assert operator.limits == [GLANCE, GLANCE, None]


def test_a_robot_that_is_found_running_after_one_check_bars_the_next(operator, tmp_path, monkeypatch):
    commands = []

    def run_and_find_a_stack(command):
        commands.append(command[0])
        running = {"phase": "run", "supervisor": {"activity": "armed"}}
        monkeypatch.setattr(operator, "latest", lambda: (running, 0.0))
        monkeypatch.setattr(operator, "status", lambda: running)

    with pytest.raises(CannotQualify, match="`sim2real drill` is needed, and would slow this computer"):
        gather_checks(operator, tmp_path, run_and_find_a_stack)
    assert commands == ["check"]
