"""A bare rclpy hop, as a hand-written deploy script would have it. It is the benchmark's baseline."""

from __future__ import annotations

import ctypes
import gc
import signal
from collections.abc import Callable
from typing import NoReturn

from rclpy.task import Future

from sim2real_ros.nodes.bringup.lifetime import PR_SET_PDEATHSIG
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
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    graph = Graph(role)
    kind = message_class(names.JOINT_STATE)
    if role == ROLES[0]:
        request = graph.advertise(REQUEST, names.JOINT_STATE, reliable()).publish
        graph.node.create_subscription(kind, STATE, lambda state: (infer(), request(state)), reliable())
    else:
        command = graph.advertise(COMMAND, names.JOINT_STATE, reliable()).publish
        safe = [kind()]

        def relay(request: object) -> None:
            command(request)
            safe[0] = request

        graph.node.create_subscription(kind, REQUEST, relay, reliable())
        graph.node.create_subscription(
            message_class(names.BOOL), ESTOP, lambda _: command(safe[0]), reliable()
        )
    gc.freeze()
    while True:
        graph.executor.spin_until_future_complete(Future(), timeout_sec=3600.0)
