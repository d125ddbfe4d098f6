"""Latch the e-stop: the safe state at once, until `reset`.

A new process takes a second or so to find the graph. For a stop that is ready, keep `--heartbeat` or
`sim2real watch` open. Neither replaces a hardware e-stop.
"""

from __future__ import annotations

import argparse
import time

from sim2real_ros.cli.flags.operator import add_graph_arguments, answer, operator_from
from sim2real_ros.cli.terminal.estop_keys import be_the_button
from sim2real_ros.cli.terminal.output import printable, progress
from sim2real_ros.control.status import GateStatus
from sim2real_ros.nodes.clients.operator import Operator
from sim2real_ros.nodes.process import names

_RETRY_PERIOD = 0.2  # s between requests for a release


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real estop`."""
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--heartbeat",
        action="store_true",
        help="Stay open as the e-stop. Enter or space presses it, and its heartbeat goes out while they can.",
    )
    group.add_argument(
        "--release",
        action="store_true",
        help="Take back a press whose publisher has left the e-stop topic.",
    )
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Press the e-stop, be its button, or release it. Return 1 if that fails."""
    with operator_from(args) as operator:
        if args.release:
            return _release(operator)
        if args.heartbeat:
            return be_the_button(operator)
        return answer(operator.call(names.ESTOP))


def _release(operator: Operator) -> int:
    """Ask for the release until the timeout, since a publisher takes a while to leave the graph."""
    reply = operator.call(names.RELEASE_ESTOP)
    deadline = time.monotonic() + operator.timeout
    if not reply.ok:
        progress(f"{printable(reply.text)}\nWaiting up to {operator.timeout:g} s.")
    while not reply.ok and time.monotonic() < deadline:
        time.sleep(_RETRY_PERIOD)
        reply = operator.call(names.RELEASE_ESTOP)
    if not reply.ok:
        print(f"Not released. {printable(reply.text)}")
        print("A process that was killed stays on the graph for some 20 s.")
        return 1
    operator.wait_for(_released, "every source to release the e-stop", operator.timeout)
    print("Released. A latched stop still needs `sim2real reset`.")
    return 0


def _released(status: GateStatus) -> bool:
    faults = status["supervisor"].get("faults", [])
    return all(label != "estop" for label, _, _ in faults)
