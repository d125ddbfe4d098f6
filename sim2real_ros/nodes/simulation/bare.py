"""A bare rclpy hop, as a hand-written deploy script would have it. It is the benchmark's baseline."""

from __future__ import annotations

import gc
import signal
from collections.abc import Callable
from typing import NoReturn

from rclpy.task import Future

from sim2real_ros.nodes.bringup.lifetime import signal_when_parent_dies
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph, message_class, reliable

STATE = "bare/state"
REQUEST = "bare/request"
ESTOP = "bare/estop"
COMMAND = "bare/command"
ROLES = ("bare_policy", "bare_supervisor")


def run_bare(role: str, infer: Callable[[], object]) -> NoReturn:
    """Pass each message on unread, on the executor that our own nodes use, until a signal ends it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal_when_parent_dies(signal.SIGKILL)
    graph = Graph(role)
    if role == "bare_policy":
        _connect_policy(graph, infer)
    else:
        _connect_supervisor(graph)
    gc.freeze()
    while True:
        graph.executor.spin_until_future_complete(Future(), timeout_sec=3600.0)


def _connect_policy(graph: Graph, infer: Callable[[], object]) -> None:
    """On each state, run inference, and pass the state on as the request."""
    publish_request = graph.advertise(REQUEST, names.JOINT_STATE, reliable()).publish

    def on_state(state: object) -> None:
        infer()
        publish_request(state)

    graph.node.create_subscription(message_class(names.JOINT_STATE), STATE, on_state, reliable())


def _connect_supervisor(graph: Graph) -> None:
    """Pass each request on as the command, and answer an e-stop with the last one."""
    joint_state = message_class(names.JOINT_STATE)
    publish_command = graph.advertise(COMMAND, names.JOINT_STATE, reliable()).publish
    last_request = joint_state()

    def on_request(request: object) -> None:
        nonlocal last_request
        publish_command(request)
        last_request = request

    def on_estop(_: object) -> None:
        publish_command(last_request)

    graph.node.create_subscription(joint_state, REQUEST, on_request, reliable())
    graph.node.create_subscription(message_class(names.BOOL), ESTOP, on_estop, reliable())
