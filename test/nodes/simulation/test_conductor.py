"""Whom the lockstep's conductor waits for, and what a turn waits for."""

import contextlib
import math
import time

import pytest

pytest.importorskip("rclpy")

from sim2real_ros.nodes.bringup.sandbox import PATIENCE, private_domain
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph, best_effort, reliable
from sim2real_ros.nodes.process.lockstep_host import EARLY, ROBOT, LockstepHost, checksum
from sim2real_ros.nodes.simulation import conductor
from sim2real_ros.wire.plain import decode_json, encode_json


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


def test_an_idle_stack_goes_on_without_its_timer_for_as_long_as_a_process_hurries():
    with private_domain() as domain, contextlib.closing(Graph("robot", domain=domain, waits=True)) as robot:
        leader = conductor.Conductor(LockstepHost(robot, ROBOT), lambda: 0.0, 1e6, lambda: True)
        with contextlib.closing(Graph("guest", domain=domain, waits=True)) as guest:
            host = LockstepHost(guest, EARLY)
            turns = []

            def count_turn():
                turns.append(None)
                host.hurries = len(turns) < 20

            host.every(0, count_turn)
            spin_until(lambda: "guest" in leader.members, robot, guest)
            leader._keep_going()  # as its timer would, once
            spin_until(lambda: leader._stage == conductor._BETWEEN_TICKS, robot, guest)
            assert len(turns) == 20


def test_a_turn_waits_for_a_listed_message_that_comes_after_it_and_delivers_none_before():
    first = encode_json({"number": 1})
    second = encode_json({"number": 2})
    with private_domain() as domain, contextlib.closing(Graph("robot", domain=domain, waits=True)) as robot:
        host = LockstepHost(robot, ROBOT)
        answers = []
        host.report = answers.append
        heard = []
        host.subscribe("news", names.STRING, lambda data: heard.append(decode_json(data)["number"]))
        news = robot.advertise("news", names.STRING, reliable())
        spin_until(news.get_subscription_count, robot)
        news.publish(first)
        spin_until(lambda: host._inboxes[0].waiting, robot)

        sent = [("/news", checksum(second), math.inf)]
        host.give_turn({"tick": 7, "time": 0.0, "stamp": 0.0, "nodes": [], "sent": sent})
        assert (heard, answers) == ([], [])
        news.publish(second)
        spin_until(lambda: answers, robot)
        assert (heard, answers[0]["tick"]) == ([1, 2], 7)


def test_a_publisher_that_cannot_match_is_named_in_a_warning(capfd):
    printed = []
    with private_domain() as domain, contextlib.closing(Graph("policy", domain=domain)) as policy:
        LockstepHost(policy, EARLY).subscribe_sensor("goal", names.STRING, printed.append)
        policy.advertise("goal", names.STRING, best_effort())

        def is_named():
            printed.append(capfd.readouterr().err)
            return "offering incompatible QoS" in "".join(printed)

        spin_until(is_named, policy)
