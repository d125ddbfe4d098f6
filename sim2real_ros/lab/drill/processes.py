"""Drills on the real process graph: dead and frozen processes, a full disk, bad links, and e-stops."""

from __future__ import annotations

import dataclasses
import functools
import resource
import signal
from collections.abc import Iterator

import numpy as np

from sim2real_ros.control.buttons import ABSENCE
from sim2real_ros.gates.peers import SILENCE
from sim2real_ros.lab.drill import links
from sim2real_ros.lab.drill.result import DrillResult, judge_condition, stop_bound
from sim2real_ros.lab.drill.scene import DEADMAN, ORDINARY, SIGNALS, GraphDrill, Scene
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import latching, reliable
from sim2real_ros.nodes.process.member import STATUS_PERIOD
from sim2real_ros.record.recorder import FLUSH_PERIOD
from sim2real_ros.safety.faults import Fault, Response
from sim2real_ros.wire.plain import encode_bool

ROLES = ("policy", "supervisor", "gates", "logger", "robot")


def stop_by_supervisor(scene: Scene, fault: Fault, detection: float) -> tuple[str, float]:
    """Return the expected response to `fault`, and its time bound in s."""
    return fault.label, stop_bound(scene.limits, detection, fault.response)


def stop_by_gates(scene: Scene, detection: float) -> tuple[str, float]:
    """Return the expected response and time bound of a stop that the gate manager orders.

    It checks once per status period, and its lease then takes a tick.
    """
    extra = STATUS_PERIOD + 2 * scene.limits.command_period
    return ORDINARY, stop_bound(scene.limits, detection + extra, Response.CONTROLLED_STOP)


def _fail_if(result: DrillResult, wrong: object, what: str) -> DrillResult:
    """Return the result, failed with the remark `what` if `wrong` is true."""
    if not wrong:
        return result
    return dataclasses.replace(result, actual=f"{result.actual}; {what}", status="FAIL")


def lost_processes(
    scene: Scene, signals: tuple[signal.Signals, ...] = SIGNALS, roles: tuple[str, ...] = ROLES
) -> Iterator[DrillResult]:
    """Check that freezing or killing each process stops the robot, and that motion does not return with it."""
    limits = scene.limits
    timeouts = scene.limits.settings.timeouts
    responses = {
        "policy": stop_by_supervisor(
            scene, Fault.STALE_COMMAND, limits.command_timeout + limits.policy_period
        ),
        "supervisor": (DEADMAN, limits.deadman_timeout + STATUS_PERIOD),
        "gates": stop_by_supervisor(scene, Fault.STALE_LEASE, timeouts.lease + limits.command_period),
        "logger": stop_by_gates(scene, SILENCE),
        "robot": stop_by_supervisor(scene, Fault.STALE_STATE, timeouts.state + limits.command_period),
    }
    for role in roles:
        expected, bound = responses[role]
        for number in signals:
            scene.begin()
            fault = functools.partial(scene.down, role, number)
            result = scene.expect_stop(f"{number.name} of the {role} process", expected, bound, fault)
            scene.revive()
            result = _fail_if(result, scene.moves(), "motion came back with the process")
            scene.recover()
            yield _fail_if(result, scene.last_run_passed(), "the run passed")


def full_disk(scene: Scene) -> Iterator[DrillResult]:
    """Check that a full disk stops the run and bars the next.

    A file size limit of zero makes every write fail, as a full disk does, and needs no privilege.
    """
    relay = scene.relay
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)

    def set_limit(limit: tuple[int, int]) -> None:
        for role in ("logger", "gates"):
            resource.prlimit(scene.stack.children[role].pid, resource.RLIMIT_FSIZE, limit)

    scene.begin()
    _, hard_limit = unlimited
    fill = functools.partial(set_limit, (0, hard_limit))
    result = scene.expect_stop("the disk fills", *stop_by_gates(scene, FLUSH_PERIOD + STATUS_PERIOD), fill)
    relay.call(names.STOP)
    result = _fail_if(result, relay.start("tethered", support_confirmed=True).ok, "another run started")
    set_limit(unlimited)
    scene.recover()
    yield _fail_if(result, scene.last_run_passed(), "the run passed")


def bad_links(scene: Scene) -> Iterator[DrillResult]:
    """Check that the run survives some lost, doubled or reordered messages, and stops on a dead, late or stuck link."""
    limits = scene.limits
    relay = scene.relay
    scene.begin()
    for name, make in (
        ("one message in ten is dropped", lambda: links.dropping(10)),
        ("every message is duplicated", links.duplicating),
        ("one message in ten is overtaken", lambda: links.reordering(10)),
    ):
        scene.inject(functools.partial(relay.links.update, {names.REQUEST: make(), names.LEASE: make()}))
        relay.pass_time(12 * limits.policy_period)
        in_order = np.all(np.diff([tag.cycle for tag, _ in list(relay.commands)]) >= 0)
        yield judge_condition(
            name, "runs on, never on an older request", scene.moves() and in_order, "stopped, or went back"
        )
    scene.recover()
    silent = stop_by_supervisor(scene, Fault.STALE_COMMAND, limits.command_timeout + limits.policy_period)
    lapsed = stop_by_supervisor(scene, Fault.STALE_LEASE, limits.settings.timeouts.lease + STATUS_PERIOD)
    late = limits.max_latency + limits.policy_period
    for name, topic, link, response in (
        ("every request is dropped", names.REQUEST, links.dropping(1), silent),
        (f"every request is delayed by {late * 1e3:g} ms", names.REQUEST, links.delaying(late), silent),
        ("one request is repeated for ever", names.REQUEST, links.stuck(), silent),
        ("one lease is repeated for ever", names.LEASE, links.stuck(), lapsed),
    ):
        scene.begin()
        yield scene.expect_stop(name, *response, functools.partial(relay.links.update, {topic: link}))
        scene.recover()


def estops(scene: Scene) -> Iterator[DrillResult]:
    """Check that one pressed e-stop outweighs a released one, and that a late supervisor sees a stored press."""
    relay = scene.relay
    topic = scene.stack.deployment.settings.topics.estops[0]
    scene.begin()
    press = functools.partial(setattr, relay, "second_button", True)
    name = "two e-stop sources disagree, and the pressed one is best effort"
    result = scene.expect_stop(
        name, *stop_by_supervisor(scene, Fault.ESTOP, scene.limits.command_period), press
    )
    relay.call(names.STOP)
    yield _fail_if(result, relay.call(names.RESET).ok, "a reset was accepted")

    relay.second_button = False
    relay.pass_time(0.1)
    relay.second_button = None
    button = relay.in_thread(lambda: relay.graph.advertise(topic, names.BOOL, latching()))
    relay.heartbeat = False
    relay.pass_time(0.1)
    button.publish(encode_bool(True))
    scene.down("supervisor", signal.SIGKILL)
    scene.revive()
    started = relay.start("tethered", support_confirmed=True).ok
    yield judge_condition(
        "a supervisor joins late, and missed the e-stop", "refuse to arm", not started, "armed"
    )
    relay.until(lambda: "estop" in relay.statuses["supervisor"]["latched_faults"], 10.0)
    yield judge_condition(
        "the same, with the press still stored on the topic",
        "reset refused",
        not relay.call(names.RESET).ok,
        "reset accepted",
    )
    button.publish(encode_bool(False))
    relay.until(lambda: not relay.statuses["supervisor"]["estop_holders"], 10.0)
    relay.in_thread(lambda: relay.graph.node.destroy_publisher(button))
    relay.heartbeat = True
    scene.recover()


def held_button(scene: Scene) -> Iterator[DrillResult]:
    """Check that a button that is pressed once holds the e-stop, even after it leaves the graph.

    The relay's own heartbeat goes on all the while, on the button's topic.
    """
    relay = scene.relay
    host = relay.host
    assert host is not None
    topic = scene.stack.deployment.settings.topics.estops[0]
    publish, button = relay.in_thread(lambda: host.publisher(topic, names.BOOL))
    long_enough = scene.limits.settings.timeouts.estop + ABSENCE + 2 * STATUS_PERIOD
    scene.begin()
    press = functools.partial(publish, encode_bool(True))
    name = "a button speaks once and stays pressed, beside another's heartbeat"
    result = scene.expect_stop(
        name, *stop_by_supervisor(scene, Fault.ESTOP, scene.limits.command_period), press
    )
    with relay.hurrying():
        relay.call(names.STOP)
        relay.pass_time(long_enough)
    result = _fail_if(result, relay.call(names.RELEASE_ESTOP).ok, "an operator released it")
    yield _fail_if(result, relay.call(names.RESET).ok, "a reset was accepted")

    relay.in_thread(lambda: relay.graph.node.destroy_publisher(button))
    relay.pass_time(long_enough)
    refused = not relay.call(names.RESET).ok
    yield judge_condition(
        "the same, and the button leaves the graph", "reset refused", refused, "reset accepted"
    )
    relay.until(lambda: "has left" in " ".join(relay.statuses["supervisor"]["estop_holders"]), 30.0)
    relay.call(names.RELEASE_ESTOP)
    scene.recover()


def competitor(scene: Scene) -> Iterator[DrillResult]:
    """Check that another publisher on the motor topic bars arming."""
    relay = scene.relay
    topic = scene.stack.deployment.settings.topics.commands
    rival = relay.in_thread(lambda: relay.graph.advertise(topic, names.COMMAND, reliable()))
    relay.until(scene.sees_a_competitor, 10.0)
    reply = relay.start("tethered", support_confirmed=True)
    yield judge_condition(
        "another node publishes on the motor topic",
        "refuse to arm",
        "other publisher" in reply.text,
        reply.text,
    )
    relay.in_thread(lambda: relay.graph.node.destroy_publisher(rival))


# A drill for each role, so that several stacks can share them.
_LOST_PROCESSES = (functools.partial(lost_processes, roles=(role,)) for role in ROLES)
DRILLS: tuple[GraphDrill, ...] = (bad_links, full_disk, *_LOST_PROCESSES, estops, held_button, competitor)
