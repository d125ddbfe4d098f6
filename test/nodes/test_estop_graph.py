"""Other people's buttons on the e-stop topics, beside a heartbeat."""

import contextlib
import json

import pytest

pytest.importorskip("rclpy")

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool
from support.command_line import sim2real
from support.short_course import arm_course

from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import PATIENCE, sandbox
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph

TIMEOUT = 0.2  # s for which any press stands


def qos(reliable, stored):
    return QoSProfile(
        depth=10,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if stored else DurabilityPolicy.VOLATILE,
    )


def two_topics(folder, lockstep):
    path = arm_course(folder)
    settings = json.loads(path.read_text())
    settings["topics"] = {"estop": ["estop", "wall_estop"]}
    settings["safety"]["timeouts"] = {"estop": TIMEOUT}
    path.write_text(json.dumps(settings))
    return Bringup(path, home=folder, lockstep=lockstep)


@pytest.fixture(scope="module", params=["real time", "lockstep"])
def box(request, tmp_path_factory):
    with sandbox(two_topics(tmp_path_factory.mktemp("estop"), request.param == "lockstep")) as made:
        made.operator.heartbeat = True
        yield made


@contextlib.contextmanager
def third_party(box, name="wall_button"):
    with contextlib.closing(Graph(name, domain=box.domain)) as graph:
        yield graph.node


def is_pressed(status):
    return any(fault[0] == "estop" for fault in status["supervisor"].get("faults", []))


def outlast_a_press(operator):
    start = operator.status()["time"]
    return operator.wait_for(lambda status: status["time"] > start + 2 * TIMEOUT)


def connect(operator, node, topic, profile):
    """A publisher that the supervisor is known to hear: its press latched, and it has released it."""
    publisher = node.create_publisher(Bool, topic, profile)
    operator.wait_for(lambda status: publisher.publish(Bool(data=True)) or is_pressed(status), limit=PATIENCE)
    operator.wait_for(lambda s: publisher.publish(Bool(data=False)) or not is_pressed(s), limit=PATIENCE)
    return publisher


@pytest.mark.xdist_group("estop topics")
@pytest.mark.parametrize(
    ("topic", "reliable", "stored"),
    [
        ("estop", True, True),
        ("estop", False, False),
        ("wall_estop", True, False),
        ("wall_estop", False, True),
    ],
)
def test_a_single_press_stands_until_its_own_publisher_releases_it(box, topic, reliable, stored):
    operator = box.operator
    with third_party(box) as node:
        button = connect(operator, node, topic, qos(reliable, stored))
        other = node.create_publisher(Bool, topic, qos(True, True))
        button.publish(Bool(data=True))
        operator.wait_for(is_pressed)
        other.publish(Bool(data=False))
        assert is_pressed(outlast_a_press(operator))
        for service in (names.RELEASE_ESTOP, names.RESET):
            reply = operator.call(service)
            assert not reply.ok
            assert f"/wall_button holds the e-stop on {topic}" in reply.text
        button.publish(Bool(data=False))
        operator.wait_for(lambda status: not is_pressed(status), limit=PATIENCE)
        assert operator.call(names.RESET).ok


@pytest.mark.xdist_group("estop topics")
def test_a_press_that_was_left_behind_needs_the_release_command(box):
    operator = box.operator
    with third_party(box) as node:
        connect(operator, node, "estop", qos(True, False)).publish(Bool(data=True))
        operator.wait_for(is_pressed)
    operator.wait_for(lambda s: "has left" in " ".join(s["supervisor"]["estop_holders"]), limit=PATIENCE)
    reply = operator.call(names.RESET)
    assert (reply.ok, "sim2real estop --release" in reply.text) == (False, True)
    assert sim2real("estop", "--release", "--timeout", PATIENCE, domain=box.domain)[0] == 0
    assert operator.call(names.RESET).ok


def test_presses_from_before_the_supervisor_started_stand_whether_stored_or_heard_by_the_last(tmp_path):
    with sandbox(two_topics(tmp_path, lockstep=False)) as box:
        operator = box.operator
        operator.heartbeat = True
        with third_party(box, "volatile") as first, third_party(box, "latched") as second:
            volatile = connect(operator, first, "estop", qos(True, False))
            volatile.publish(Bool(data=True))
            old = operator.wait_for(is_pressed)["supervisor"]["instance"]
            box.stack.stop(["supervisor"])
            stored = second.create_publisher(Bool, "estop", qos(True, True))
            stored.publish(Bool(data=True))
            released = second.create_publisher(Bool, "estop", qos(True, True))
            released.publish(Bool(data=True))
            released.publish(Bool(data=False))
            box.stack.start()
            operator.wait_for(lambda status: status["supervisor"].get("instance") not in (None, old))
            operator.wait_for(
                lambda s: sum("holds the e-stop" in text for text in s["supervisor"]["estop_holders"]) == 2,
                limit=PATIENCE,
            )
            outlast_a_press(operator)
            refusal = operator.call(names.RESET).text
            assert (refusal.count("/volatile holds"), refusal.count("/latched holds")) == (1, 1)
            code, text = sim2real("estop", "--release", "--timeout", 3, domain=box.domain)
            assert (code != 0, "Released" in text) == (True, False)

            stored.publish(Bool(data=False))
            volatile.publish(Bool(data=False))
            operator.wait_for(lambda status: not is_pressed(status), limit=PATIENCE)
            assert operator.call(names.RESET).ok
