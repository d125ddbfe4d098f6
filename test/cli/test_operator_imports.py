"""The commands that an operator runs on the robot need nothing from the lab."""

import subprocess
import sys

import grimp
import pytest

ON_THE_ROBOT = (
    *("doctor", "up", "node", "start", "stop", "estop", "reset", "watch", "status"),
    *("review", "approve", "demote", "audit", "keygen", "joystick", "teleop"),
)


@pytest.fixture(scope="module")
def graph():
    """Every import statement in the package, including those inside functions."""
    return grimp.build_graph("sim2real_ros", cache_dir=None)


def from_the_lab(modules):
    return sorted(name for name in modules if name.split(".")[:2] == ["sim2real_ros", "lab"])


@pytest.mark.parametrize("name", ON_THE_ROBOT)
def test_no_chain_of_imports_leads_from_an_operators_command_to_the_lab(name, graph):
    assert from_the_lab(graph.find_upstream_modules(f"sim2real_ros.cli.{name}")) == []


def test_the_chain_from_a_lab_command_is_found(graph):
    assert "sim2real_ros.lab.tours.demo" in from_the_lab(graph.find_upstream_modules("sim2real_ros.cli.demo"))


def test_loading_every_operators_command_loads_nothing_from_the_lab():
    script = (
        "import sys\n"
        "from sim2real_ros.cli import _commands\n"
        "for name in sys.argv[1:]:\n"
        "    _commands.parser_of(name)\n"
        "print(*sys.modules)\n"
    )
    command = [sys.executable, "-c", script, *ON_THE_ROBOT]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "sim2real_ros.cli.estop" in modules
    assert from_the_lab(modules) == []
