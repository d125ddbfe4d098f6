"""A stack under `--ros-args`: its namespace, its remapped topics, and the rules that it refuses."""

import contextlib
import json
import subprocess

import pytest

pytest.importorskip("rclpy")

from support.command_line import SIM2REAL, on_domain, sim2real
from support.protocol_robots import arm_settings
from support.short_course import arm_course

from sim2real_ros.cli import main
from sim2real_ros.nodes.bringup.sandbox import PATIENCE, private_domain
from sim2real_ros.nodes.clients.operator import Operator
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable

GOAL = "0.45,-0.15,0.3"
IN_CELL = ["--ros-args", "-r", "__ns:=/cell"]
REMAPS = {
    "/cell/joint_states": "/arm/states",
    "/cell/joint_commands": "/arm/commands",
    "/cell/goal": "/planner/goal",
    "/cell/estop": "/hall/estop",
}
RULES = [word for source, target in REMAPS.items() for word in ("-r", f"{source[6:]}:={target}")]


@pytest.fixture
def domain(monkeypatch):
    with private_domain() as claimed:
        monkeypatch.setenv("ROS_DOMAIN_ID", str(claimed))
        yield claimed


@contextlib.contextmanager
def up(deployment, domain, *ros_args):
    words = [*SIM2REAL, "up", deployment, "--home", deployment.parent, "--lockstep", *ros_args]
    with subprocess.Popen(words, env=on_domain(domain), stderr=subprocess.PIPE, text=True) as stack:
        try:
            assert any("motors off" in line for line in stack.stderr)
            with Operator("cell", PATIENCE, domain) as operator:
                yield operator
        finally:
            stack.terminate()


def test_a_remapped_stack_passes_its_gate_is_guarded_and_keeps_no_clearance_for_other_topics(
    tmp_path, domain, capsys
):
    deployment = arm_course(tmp_path)
    folder = tmp_path / "arm/mujoco@cell"
    with up(deployment, domain, *IN_CELL, *RULES, "-p", "unknown:=1") as operator:
        # The operator gives no rule, and its goal still reaches the policy.
        assert main(["start", "--seconds", "0.3", "--goal", GOAL, "--timeout", "60", *IN_CELL]) == 0
        assert operator.approve("tethered", "a tester", operator.review()["evidence"]).ok
        assert operator.status()["estop_topics"] == ["/hall/estop"]
        listed = {topic for topic, _ in operator.graph.node.get_topic_names_and_types()}
        assert listed >= set(REMAPS.values())
        assert listed & set(REMAPS) == set()

        operator.join()
        operator.goal = json.loads(f"[{GOAL}]")
        assert operator.start("tethered", support_confirmed=True).ok
        operator.wait_for(lambda status: status["supervisor"]["activity"] == "armed")
        operator.in_thread(lambda: operator.graph.advertise("/arm/commands", names.COMMAND, reliable()))
        assert "1 other publisher" in operator.wait_for_verdict(2)["failures"][0]
        assert operator.status()["clearance"] == "tethered"

    assert main(["replay", str(folder / "logs/run-000001-shadow.mcap")]) == 0
    assert main(["audit", str(folder)]) == 0
    entries = [json.loads(line) for line in (folder / "ledger.jsonl").read_text().splitlines()]
    assert [entry["remaps"] for entry in entries if entry["kind"] == "deployment"] == [REMAPS]

    with up(deployment, domain, *IN_CELL, "-r", "joint_commands:=/other_arm/commands", *RULES) as operator:
        status = operator.status()
    assert status["clearance"] == "shadow"
    assert status["reason"] == "the remapping changed: /cell/joint_commands"


def test_every_process_gets_the_arguments_and_the_namespace_that_they_name(domain, capsys):
    given = ["-r", "__ns:=/cell", "-r", "camera:image:=raw", "-p", "use_sim_time:=false"]
    assert main(["up", "--namespace", "left", "--ros-args", *given, "--", "example:arm", "--dry-run"]) == 0
    commands = json.loads(capsys.readouterr().out)["processes"].values()
    assert [command[-8:] for command in commands] == [["--namespace=/cell", "--ros-args", *given]] * 5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("up example:arm --ros-args -r gates/lease:=/left/gates/lease", "gates/lease cannot be remapped"),
        (
            "up example:arm --ros-args -r __ns:=/b -r /b/policy/request:=/a",
            "policy/request cannot be remapped",
        ),
        ("up example:arm --ros-args -r driver:joint_commands:=/left/commands", "must reach every process"),
        ("up example:arm --ros-args -r gates:__ns:=/left", "must reach every process"),
        ("up example:arm --ros-args -r ~/request:=/left/policy/request", "Write the name out"),
        ("up example:arm --ros-args -r __node:=arm", "cannot be renamed"),
        ("up example:arm --ros-args -r joint_states:=a -r a:=b", "may not be remapped too"),
        ("up example:arm --ros-args -r joint_states=a", "joint_states=a"),
        ("up example:arm --ros-args --params-file gone.yaml", "gone.yaml"),
        ("up example:arm --ros-args --lockstep", "--lockstep"),
        ("node supervisor example:arm --ros-args -r __name:=guard", "cannot be renamed"),
        ("status --ros-args -r __ns:=left", "__ns:=left"),
        ("drill example:arm --ros-args -r __ns:=/left", "takes no --ros-args"),
    ],
)
def test_arguments_that_a_stack_cannot_follow_are_refused_before_anything_starts(
    line, message, domain, capsys
):
    assert main(line.split()) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("command", [["up"], ["node", "driver"]])
def test_a_controller_that_is_checked_by_name_cannot_be_remapped_away(command, tmp_path, domain):
    (tmp_path / "robot.yaml").write_text(json.dumps(arm_settings("ros2_control", "position")))
    words = [*command, tmp_path / "robot.yaml", "--backend", "hardware", "--home", tmp_path]
    code, text = sim2real(*words, "--ros-args", "-r", "controller/commands:=/right/commands", domain=domain)
    assert (code, "check one controller and command another" in text) == (2, True)
