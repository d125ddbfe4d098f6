"""Drills on the graph that are shared among several stacks."""

import functools
import multiprocessing
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from support.graph_drills import die, lose_the_graph, name_the_stack, never_end

from sim2real_ros.examples import ARM
from sim2real_ros.lab.drill.lanes import Lanes, share_cores
from sim2real_ros.nodes.bringup.processes import Bringup

GOAL = (0.4, 0.2, 0.4)
SPAWN = multiprocessing.get_context("spawn")
BROKEN = "the drills on the graph run to their end"


def is_alive(pid):
    return Path(f"/proc/{pid}").exists()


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
    second_is_over = SPAWN.Event()
    drills = [
        functools.partial(name_the_stack, "first", after=second_is_over),
        functools.partial(name_the_stack, "second", then=second_is_over),
        functools.partial(name_the_stack, "third"),
    ]
    with Lanes(Bringup(ARM), GOAL, drills, count=2) as lanes:
        first, second, third = lanes.results()
    assert [first.name, second.name, third.name] == ["first", "second", "third"]
    assert first.expected != second.expected
    assert not any(is_alive(result.actual) for result in (first, second))


def test_a_broken_graph_is_a_failure_that_keeps_the_results_so_far_and_ends_the_other_stack():
    begun = SPAWN.Event()
    supervisor = SPAWN.Value("i")
    drills = [
        functools.partial(never_end, supervisor=supervisor, begun=begun),
        functools.partial(lose_the_graph, after=begun),
    ]
    with Lanes(Bringup(ARM), GOAL, drills, count=2) as lanes:
        kept, failure = lanes.results()
        assert is_alive(supervisor.value)
    assert kept.name == "before the loss"
    assert (failure.name, failure.status, failure.actual) == (BROKEN, "FAIL", "The lockstep has stalled.")
    assert not is_alive(supervisor.value)


def test_a_lane_that_dies_is_a_failure_and_never_a_shorter_list_of_passes():
    with Lanes(Bringup(ARM), GOAL, [die], count=1) as lanes:
        [failure] = lanes.results()
    assert (failure.name, failure.status) == (BROKEN, "FAIL")
    assert "ended with the code 3" in failure.actual
