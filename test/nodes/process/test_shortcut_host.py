"""Hosts with shortcuts on a real graph: whichever ways a message goes, each subscriber gets it once."""

import contextlib
import math
import queue
import secrets
import threading
import time

import pytest

pytest.importorskip("rclpy")

from support.protocol_robots import arm_settings, hardware

from sim2real_ros.nodes.bringup.sandbox import private_domain
from sim2real_ros.nodes.process import names, shortcut_host
from sim2real_ros.nodes.process.graph import Graph, reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.routes import Routes, routes_of
from sim2real_ros.nodes.process.shortcut_host import ShortcutHost
from sim2real_ros.wire.plain import decode_json, encode_json

TOPIC = "readings"
PATIENCE = 60  # s


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Process:
    """A host with its own node, whose executor has a thread."""

    def __init__(self, domain, routes, publishes):
        self.graph = Graph(f"n{secrets.token_hex(4)}", domain=domain, waits=True)
        self.host = Host(self.graph) if routes is None else ShortcutHost(self.graph, routes)
        self.heard = queue.SimpleQueue()
        self.note = self.heard.put
        self.error = None
        if publishes:
            self._publish, self.publisher = self.host.publisher(TOPIC, names.STRING, reliable(100))
        else:
            self.host.subscribe(TOPIC, names.STRING, self._hear, reliable(100))
        self._closed = False
        self._thread = threading.Thread(target=self._spin)
        self.host.start()
        self._thread.start()

    def do(self, work):
        return self.graph.submit(work).result(PATIENCE)

    def send(self, *numbers):
        self.do(lambda: [self._publish(encode_json({"n": number})) for number in numbers])

    def next(self, count):
        return [self.heard.get(timeout=PATIENCE) for _ in range(count)]

    def await_subscribers(self, on_graph, by_shortcut=0):
        until(lambda: self.publisher.get_subscription_count() == on_graph)
        if by_shortcut:
            channel = self.host._channel(TOPIC, names.STRING)
            until(lambda: self.do(lambda: self.host._outlet.subscriptions(channel)) == by_shortcut)
        counted_at = time.monotonic()
        until(lambda: time.monotonic() > counted_at + 0.02)  # for so long, a count is trusted

    def close(self):
        if not self._closed:
            self._closed = True
            self._thread.join()
            self.host.stop()
            self.host.leave()
            self.graph.close()

    def _hear(self, data):
        number = decode_json(data)["n"]
        if number == "fail":
            raise RuntimeError("a receiver's own error")
        self.note(number)

    def _spin(self):
        try:
            while not self._closed:
                self.graph.executor.spin_once(0.02)
        except RuntimeError as error:
            self.error = error


@pytest.fixture
def start():
    """`start("driver")` publishes by a shortcut that `start("policy")` takes. Any other role keeps to the graph."""
    prefix = f"\0shortcut test {secrets.token_hex(8)} "
    with private_domain() as domain, contextlib.ExitStack() as undo:

        def start_process(role):
            routes = None
            if role in ("driver", "policy"):
                sensors = prefix + "driver" if role == "policy" else None
                routes = Routes(prefix + role, sensors, (), frozenset({TOPIC}), hears_alarms=True)
            process = Process(domain, routes, publishes=role in ("driver", "other publisher"))
            return undo.enter_context(contextlib.closing(process))

        yield start_process


def on_the_graph(driver):
    """The numbers that it publishes on the graph from now on."""
    published = []
    publish = driver.publisher.publish
    driver.publisher.publish = lambda data: (published.append(decode_json(data)["n"]), publish(data))
    return published


def test_the_topic_carries_only_what_another_node_needs_and_nobody_hears_twice(start):
    driver = start("driver")
    policy = start("policy")
    driver.await_subscribers(1, by_shortcut=1)
    published = on_the_graph(driver)
    driver.send(1, 2, 3)
    assert policy.next(3) == [1, 2, 3]
    assert published == []

    onlooker = start("onlooker")
    driver.await_subscribers(2)
    while onlooker.heard.empty():  # until its own end has found the publisher too
        driver.send(0)
        assert policy.next(1) == [0]
    driver.send(*range(4, 50))
    heard = []
    while heard[-1:] != [49]:
        heard += onlooker.next(1)
    assert [number for number in heard if number] == policy.next(46) == list(range(4, 50))

    other = start("other publisher")
    other.await_subscribers(2)
    while policy.heard.empty():
        other.send("other")
    assert policy.next(1) == ["other"]  # and no copy came before it


def test_a_dozing_subscriber_gets_all_that_waited_before_any_callback_with_the_times_of_sending(start):
    driver = start("driver")
    policy = start("policy")
    driver.await_subscribers(1, by_shortcut=1)
    seen = []
    policy.note = lambda number: seen.append((number, policy.host.arrival(), policy.host.is_behind))
    policy.do(lambda: policy.host.doze(until=math.inf))
    with policy.host._thread.lock:  # as a long callback would
        before = time.monotonic()
        driver.send(1, 2, 3)
        after = time.monotonic()
    numbers, arrivals, behind = zip(*policy.do(lambda: list(seen)), strict=True)
    assert (numbers, behind) == ((1, 2, 3), (True, True, False))
    assert before <= arrivals[0] <= arrivals[2] <= after


def test_an_urgent_message_wakes_a_dozing_subscriber_and_brings_those_before_it(start):
    driver = start("driver")
    policy = start("policy")
    driver.await_subscribers(1, by_shortcut=1)
    until(lambda: driver.do(lambda: driver.host._outlet.subscriptions(shortcut_host._ALARM)))
    urgent = iter([False, True])
    driver.host.hurry_when(TOPIC, lambda: next(urgent))
    policy.do(lambda: policy.host.doze(until=math.inf))  # and it has no timer
    driver.send(1, 2)
    assert policy.next(2) == [1, 2]


def test_a_publisher_that_is_restarted_is_found_again_and_may_repeat_itself(start):
    policy = start("policy")
    for _ in range(2):
        driver = start("driver")
        driver.await_subscribers(1, by_shortcut=1)
        driver.send(1, 1)
        assert policy.next(2) == [1, 1]
        driver.close()
    other = start("other publisher")
    while policy.heard.empty():
        other.send(1)
    assert policy.next(1) == [1]


def test_an_error_on_the_control_thread_ends_the_executors_spin(start):
    driver = start("driver")
    policy = start("policy")
    driver.await_subscribers(1, by_shortcut=1)
    driver.send("fail")
    until(lambda: policy.host._thread.error is not None)
    policy.graph.submit(lambda: policy.heard.put("ran"))
    until(lambda: policy.error is not None)
    assert (str(policy.error), policy.heard.empty()) == ("a receiver's own error", True)


def routes(role, driver="unitree_hg", **runtime):
    settings = arm_settings("joint_state")
    if driver != "joint_state":
        settings["robot"]["driver"] = {"type": driver}
    settings["runtime"] = runtime
    return routes_of(role, hardware(settings), str)


def test_only_a_unitree_driver_has_shortcuts_and_the_lease_and_the_estop_never_take_one():
    assert routes("driver").topics == {
        *("calibrated_joint_states", "imu", "foot_forces", "joint_temperatures", "battery_state"),
        *("policy/request", "joint_commands", "policy/cycle", "supervisor/step"),
    }
    assert routes("supervisor").sensors == routes("driver").address
    assert [role for role in ("policy", "supervisor", "logger") if routes(role).hears_alarms] == [
        "supervisor"
    ]
    assert routes("gates") is routes("driver", "joint_state") is None
    others = routes("supervisor", "joint_state")
    assert (others.sensors, others.topics) == (None, {"policy/request", "policy/cycle", "supervisor/step"})


def test_there_are_none_under_sros_2_on_a_simulators_clock_or_if_the_deployment_says_so(monkeypatch):
    assert routes("supervisor", shortcuts=False) is routes("supervisor", use_sim_time=True) is None
    monkeypatch.setenv("ROS_SECURITY_ENABLE", "true")
    assert routes("supervisor") is None
