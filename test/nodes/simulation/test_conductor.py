"""Whom the lockstep's conductor waits for."""

import contextlib
import math
import time

import pytest

pytest.importorskip("rclpy")

from sim2real_ros.nodes.bringup.sandbox import PATIENCE, private_domain
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.lockstep_host import EARLY, ROBOT, LockstepHost
from sim2real_ros.nodes.simulation import conductor


def spin_until(condition, *graphs):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        for graph in graphs:
            graph.executor.spin_once(0.002)


def test_it_waits_for_a_silent_process_but_not_for_one_that_left_without_a_word(monkeypatch):
    monkeypatch.setattr(conductor, "TURN_TIMEOUT", math.inf)
    monkeypatch.setattr(conductor, "_DEPARTURE_DELAY", 0.0)
    with private_domain() as domain, contextlib.closing(Graph("robot", domain=domain, waits=True)) as robot:
        leader = conductor.Conductor(LockstepHost(robot, ROBOT), lambda: 0.0, 0.01, lambda: True)
        periods = []
        robot.repeat(0.01, lambda: periods.append(None))
        with contextlib.closing(Graph("guest", domain=domain, waits=True)) as guest:
            host = LockstepHost(guest, EARLY)
            spin_until(lambda: not host.problem(), robot, guest)
            periods.clear()
            spin_until(lambda: len(periods) > 20, robot)
            assert leader.members == {"robot", "guest"}
        spin_until(lambda: leader.members == {"robot"}, robot)
