"""Start a deployment's processes, without `ros2 launch`.

Nothing moves until `sim2real start`. Ctrl-C ends any run with an ordinary stop and a whole log.
"""

from __future__ import annotations

import argparse
import signal
import threading

from sim2real_ros.cli._bringup import add_bringup_arguments, bringup_from
from sim2real_ros.cli._output import progress
from sim2real_ros.nodes.operator import Operator, Unreachable
from sim2real_ros.nodes.stack import Stack

START_PATIENCE = 120.0  # s


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_bringup_arguments(parser)


def run(args: argparse.Namespace) -> int:
    stack, told = Stack(bringup_from(args)), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: told.set())

    def give_up_early() -> None:
        if told.is_set() or stack.ended():
            raise Unreachable(f"The {' and '.join(stack.ended())} process could not start.")

    try:
        stack.start()
        with Operator(args.namespace, START_PATIENCE) as operator:
            operator.watchdog = give_up_early
            status = operator.wait_until_ready()
        give_up_early()
        progress(
            f"{status['name']} is up on {status['backend']}, cleared for {status['clearance']}, motors off."
        )
        progress(f"Its ledger and logs are in {status['folder']}. Next: sim2real start")
        lost: set[str] = set()
        # The others stay, since they are what keeps the robot in its safe state.
        while not told.wait(0.2) and stack.running():
            for role in stack.ended().keys() - lost:
                progress(f"The {role} process has died. No run can start until you restart the stack.")
                lost.add(role)
        return 1 if lost else 0
    except Unreachable:
        if told.is_set():
            return 0
        raise
    finally:
        stack.stop()
