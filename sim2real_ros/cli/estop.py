"""Latch the e-stop: the safe state at once, until `reset`.

A new process takes a second or so to find the graph. For a stop that is ready, keep `--heartbeat` or
`sim2real watch` open. Neither replaces a hardware e-stop.
"""

from __future__ import annotations

import argparse
import contextlib
import select
import sys

from sim2real_ros.cli._operator import add_graph_arguments, answer, operator_from
from sim2real_ros.cli._output import progress
from sim2real_ros.nodes import names
from sim2real_ros.nodes.operator import Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--heartbeat", action="store_true", help="be the e-stop: send its heartbeat until Enter presses it"
    )
    group.add_argument(
        "--release", action="store_true", help="take back a `true` that was left on the e-stop topic"
    )
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with operator_from(args) as operator:
        if args.release:
            operator.heartbeat = True
            operator.join()
            operator.wait_for(_released, "every source to release the e-stop", args.timeout)
            print("Released. A latched stop still needs `sim2real reset`.")
            return 0
        if args.heartbeat:
            operator.heartbeat = True
            operator.join()
            progress("Sending the heartbeat. Enter presses the e-stop. Ctrl-C ends the heartbeat.")
            with contextlib.suppress(KeyboardInterrupt):
                while not sys.stdin.readline():  # with no terminal there is no button, only the heartbeat
                    select.select([], [], [])
                answer(operator.call(names.ESTOP))
                progress("Still sending the heartbeat, so that you can reset.")
                while sys.stdin.readline():
                    answer(operator.call(names.ESTOP))
            return 0
        return answer(operator.call(names.ESTOP))


def _released(status: Status) -> bool:
    return not any(fault[0] == "estop" for fault in status["supervisor"].get("faults", []))
