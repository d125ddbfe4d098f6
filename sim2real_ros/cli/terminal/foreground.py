"""`sim2real up`: keep a stack running in the foreground of a terminal."""

from __future__ import annotations

import signal
import threading

from sim2real_ros.cli.terminal.output import progress
from sim2real_ros.nodes.bringup.occupancy import Claim
from sim2real_ros.nodes.bringup.stack import Stack

START_TIMEOUT = 120.0  # s
_POLL_PERIOD = 0.2  # s between checks for a process that has died


def keep_up(stack: Stack, claim: Claim) -> int:
    """Start the stack, and stop it at a signal. Return 1 if a process died meanwhile, or else 0.

    `claim` keeps other stacks from starting, and is released once this one is ready.
    """
    from sim2real_ros.nodes.clients.operator import Operator, Unreachable  # needs ROS, which `up` has checked

    signalled = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signalled.set())

    def give_up_early() -> None:
        if signalled.is_set() or stack.ended():
            raise Unreachable(f"The {' and '.join(stack.ended())} process could not start.")

    try:
        stack.start()
        with Operator(stack.bringup.namespace, START_TIMEOUT) as operator:
            operator.watchdog = give_up_early
            status = operator.wait_until_ready()
        give_up_early()
        claim.close()
        progress(
            f"{status['name']} is up on {status['backend']}, cleared for {status['clearance']}, motors off."
        )
        progress(f"Its ledger and logs are in {status['folder']}. Next: sim2real start")
        lost: set[str] = set()
        # The others stay, since they are what keeps the robot in its safe state.
        while not signalled.wait(_POLL_PERIOD) and stack.running():
            for role in stack.ended().keys() - lost:
                progress(f"The {role} process has died. No run can start until you restart the stack.")
                lost.add(role)
        return 1 if lost else 0
    except Unreachable:
        if signalled.is_set():
            return 0
        raise
    finally:
        stack.stop()
