"""Drills on the graph that are shared among several stacks."""

import functools
import multiprocessing
import os

import psutil
import pytest

pytest.importorskip("rclpy")

from sim2real_ros.examples import ARM
from sim2real_ros.lab.drill.lanes import Lanes, share_cores
from sim2real_ros.lab.drill.result import judge_response
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import PATIENCE
from sim2real_ros.nodes.clients.operator import Unreachable

GOAL = (0.4, 0.2, 0.4)
BROKEN = "the drills on the graph run to their end"


def name_the_stack(name, scene, after=None, then=None):
    """A drill that reports its stack's ROS domain and supervisor, after one event and before it sets another."""
    assert after is None or after.wait(PATIENCE)
    yield judge_response(name, str(scene.box.domain), str(scene.stack.children["supervisor"].pid))
    if then is not None:
        then.set()


def lose_the_graph(scene):
    yield from name_the_stack("before the loss", scene)
    raise Unreachable("The lockstep has stalled.")


def never_end(scene):
    scene.relay.until(lambda: False)
    yield judge_response("never", "", "")


def die(scene):
    scene.stack.stop()
    os._exit(3)


@pytest.mark.parametrize(
    ("cores", "count", "shares"),
    [
        ([0, 1], 2, [[0], [1]]),
        ([0, 1], 1, [[0, 1]]),
        ([2, 3, 5, 7, 8], 2, [[2, 5, 8], [3, 7]]),
        ([4, 6], 3, [[4], [6], [4]]),
    ],
)
def test_lanes_share_a_core_only_when_there_are_too_few(cores, count, shares):
    assert share_cores(cores, count) == shares


def test_results_keep_the_catalogues_order_when_a_later_drill_ends_first_on_another_stack():
    second_is_over = multiprocessing.get_context("spawn").Event()
    drills = [
        functools.partial(name_the_stack, "first", after=second_is_over),
        functools.partial(name_the_stack, "second", then=second_is_over),
        functools.partial(name_the_stack, "third"),
    ]
    with Lanes(Bringup(ARM), GOAL, drills, count=2) as lanes:
        first, second, third = lanes.results()
    assert [first.name, second.name, third.name] == ["first", "second", "third"]
    assert first.expected != second.expected
    assert not any(psutil.pid_exists(int(result.actual)) for result in (first, second))


def test_a_broken_graph_is_a_failure_that_keeps_the_results_so_far_and_ends_the_other_stack():
    with Lanes(Bringup(ARM), GOAL, [never_end, lose_the_graph], count=2) as lanes:
        kept, failure = lanes.results()
        started = psutil.Process().children(recursive=True)
    assert kept.name == "before the loss"
    assert (failure.name, failure.status, failure.actual) == (BROKEN, "FAIL", "The lockstep has stalled.")
    assert [child for child in started if child.is_running() and "Rehearsal" in child.cmdline()] == []


def test_a_lane_that_dies_is_a_failure_and_never_a_shorter_list_of_passes():
    with Lanes(Bringup(ARM), GOAL, [die], count=1) as lanes:
        [failure] = lanes.results()
    assert (failure.name, failure.status) == (BROKEN, "FAIL")
    assert "ended with the code 3" in failure.actual
