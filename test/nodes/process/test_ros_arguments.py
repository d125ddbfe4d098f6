"""The split of a command line, held against what rcl makes of the same words."""

import contextlib

import pytest

rclpy = pytest.importorskip("rclpy")

from rclpy.utilities import remove_ros_args  # noqa: E402

from sim2real_ros.inputs.errors import InputError  # noqa: E402
from sim2real_ros.nodes.bringup.sandbox import private_domain  # noqa: E402
from sim2real_ros.nodes.process import ros_arguments  # noqa: E402
from sim2real_ros.nodes.process.graph import Graph  # noqa: E402


@contextlib.contextmanager
def node_given(line):
    _, ros_args = ros_arguments.split(line.split())
    with (
        private_domain() as domain,
        contextlib.closing(Graph("policy", "flag", ros_args, domain, True)) as graph,
    ):
        yield graph, ros_args


@pytest.mark.parametrize(
    "line",
    [
        "up arm.yaml",
        "up arm.yaml --ros-args",
        "up --ros-args -r a:=b -- arm.yaml --lockstep",
        "up --ros-args -r a:=b --ros-args -p x:=1 -- -- arm.yaml",
        "up -- arm.yaml --ros-args -r a:=b",
    ],
)
def test_a_command_keeps_the_words_that_rcl_would_leave_it(line):
    own, _ = ros_arguments.split(line.split())
    assert own == remove_ros_args(line.split())


@pytest.mark.parametrize(
    ("line", "namespace"),
    [
        ("--ros-args -p ns:=/a", "flag"),
        ("--ros-args --remap __ns:=/a/b", "a/b"),
        ("--ros-args -r __ns:=/a -- --ros-args -r __ns:=/b", "a"),
        ("--ros-args -r logger:__ns:=/a -r policy:__ns:=/b", "b"),
        ("--ros-args -r __ns:=/", ""),
    ],
)
def test_the_namespace_is_the_one_that_the_node_gets(line, namespace):
    with node_given(line) as (graph, ros_args):
        assert graph.namespace == namespace
        assert ros_arguments.namespace(ros_args, "flag", "policy").strip("/") == namespace


def test_the_remaps_are_the_topics_that_this_node_knows_by_another_name():
    rules = "-r a:=/x -r a:=/y -r logger:b:=/x -r policy:rostopic://c:=z -r rosservice://d:=/x -r e:=/flag/e"
    with node_given(f"--ros-args {rules}") as (graph, _):
        assert graph.remaps == {"/flag/a": "/x", "/flag/c": "/flag/z"}
        assert [graph.remapped(topic) for topic in ("a", "/flag/a", "b")] == ["/x", "/x", "b"]


def test_a_rule_whose_target_is_remapped_too_is_refused():
    message = "/flag/a is remapped to /b, and that to /c"
    with pytest.raises(InputError, match=message), node_given("--ros-args -r a:=/b -r /b:=/c"):
        pass
