"""Start a deployment's processes, without `ros2 launch`.

Nothing moves until `sim2real start`. Ctrl-C ends any run with an ordinary stop and a whole log.
It is refused while another stack has the same ROS domain and namespace.
"""

from __future__ import annotations

import argparse
import contextlib
import signal
import sys
import threading

from sim2real_ros.cli.flags.bringup import add_bringup_arguments, bringup_from
from sim2real_ros.cli.terminal.output import print_json, progress
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.bringup.occupancy import STARTER, Claim, Occupied, check_vacant
from sim2real_ros.nodes.bringup.processes import ENVIRONMENT, check_installation
from sim2real_ros.nodes.bringup.stack import Stack
from sim2real_ros.sim.gazebo.installation import has_display
from sim2real_ros.sim.physics import GUI_VARIABLE

START_PATIENCE = 120.0  # s


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_bringup_arguments(parser)
    parser.add_argument("--gui", action="store_true", help="open Gazebo's window")
    parser.add_argument(
        "--dry-run", action="store_true", help="start nothing: check, and print the commands as JSON"
    )


def run(args: argparse.Namespace) -> int:
    if args.gui and args.backend != "gazebo":
        raise InputError("--gui needs --backend gazebo.")
    if args.gui and not has_display():
        raise InputError("Gazebo's window needs a display, and DISPLAY is not set.")
    check_installation(args.backend)
    environment = {**ENVIRONMENT, GUI_VARIABLE: "1" if args.gui else "0"}
    with contextlib.redirect_stdout(sys.stderr):  # a plugin may print
        stack = Stack(bringup_from(args), environment)
    try:
        if args.dry_run:  # a launch file starts what this prints
            check_vacant(args.namespace)
            print_json(
                {"processes": stack.commands, "environment": environment, "stop_timeout": stack.stop_timeout}
            )
            return 0
        with Claim(args.namespace, STARTER) as claim:
            check_vacant(args.namespace)
            return _keep_up(stack, claim)
    except Occupied as refusal:
        progress(str(refusal))
        return 1


def _keep_up(stack: Stack, claim: Claim) -> int:
    from sim2real_ros.nodes.clients.operator import Operator, Unreachable  # only now is it known to import

    told = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: told.set())

    def give_up_early() -> None:
        if told.is_set() or stack.ended():
            raise Unreachable(f"The {' and '.join(stack.ended())} process could not start.")

    try:
        stack.start()
        with Operator(stack.bringup.namespace, START_PATIENCE) as operator:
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
