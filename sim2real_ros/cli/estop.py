"""Latch the e-stop: the safe state at once, until `reset`.

A new process takes a second or so to find the graph. For a stop that is ready, keep `--heartbeat` or
`sim2real watch` open. Neither replaces a hardware e-stop.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import time

from sim2real_ros.cli.flags.operator import add_graph_arguments, answer, operator_from
from sim2real_ros.cli.terminal.button import BEATING, PASS_PERIOD, Button
from sim2real_ros.cli.terminal.keyboard import STDERR, STDOUT, Console
from sim2real_ros.cli.terminal.output import printable, progress
from sim2real_ros.nodes.clients.operator import Operator, Status
from sim2real_ros.nodes.process import names

_PRESSING_KEYS = {"\n", "\r", " "}
_CTRL_D = "\x04"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--heartbeat",
        action="store_true",
        help="be the e-stop: Enter or space presses it, and its heartbeat goes out while they can",
    )
    group.add_argument(
        "--release",
        action="store_true",
        help="take back a `true` whose publisher has left the e-stop topic",
    )
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with operator_from(args) as operator:
        if args.release:
            return _release(operator)
        if args.heartbeat:
            return _be_the_button(operator)
        return answer(operator.call(names.ESTOP))


def _release(operator: Operator) -> int:
    """Keeps asking for the operator's timeout, since a publisher takes a while to leave the graph."""
    reply = operator.call(names.RELEASE_ESTOP)
    deadline = time.monotonic() + operator.timeout
    if not reply.ok:
        progress(f"{printable(reply.text)}\nWaiting up to {operator.timeout:g} s.")
    while not reply.ok and time.monotonic() < deadline:
        time.sleep(0.2)
        reply = operator.call(names.RELEASE_ESTOP)
    if not reply.ok:
        print(f"Not released. {printable(reply.text)}")
        print("A process that was killed stays on the graph for some 20 s.")
        return 1
    operator.wait_for(_released, "every source to release the e-stop", operator.timeout)
    print("Released. A latched stop still needs `sim2real reset`.")
    return 0


def _released(status: Status) -> bool:
    return not any(fault[0] == "estop" for fault in status["supervisor"].get("faults", []))


def _be_the_button(operator: Operator) -> int:
    operator.join()
    with Console(proves=True) as console:
        button = Button(operator, console)
        interrupted = True
        with button, contextlib.suppress(KeyboardInterrupt):
            _read_keys(console, button)
            interrupted = False
        _show_answers(console, button)
        if button.unanswered is not None:
            raise button.unanswered
        if interrupted or button.pressed_at > -math.inf:
            return 0
        reason = console.obstacle() if console.ended else "Ctrl-D ended the input"
        console.screen.write(STDERR, f"NO HEARTBEAT: {reason}.\n")
        return 1


def _read_keys(console: Console, button: Button) -> None:
    """Returns at the end of the input. A simulator's script that has pressed nothing goes on without."""
    said = ""
    while True:
        keys = console.read(PASS_PERIOD)
        if keys and (not console.is_terminal or _PRESSING_KEYS & set(keys)):
            button.ask(names.ESTOP)
        if console.is_terminal and _CTRL_D in keys:
            return
        if console.ended and (button.pressed_at > -math.inf or not button.needs_no_key()):
            return
        state = button.renew()
        if state == BEATING:
            state = f"{state} Enter presses the e-stop. Ctrl-C ends the heartbeat. {console.caveat()}".strip()
        if state != said:
            console.screen.write(STDERR, f"{state}\n")
            said = state
        _show_answers(console, button)


def _show_answers(console: Console, button: Button) -> None:
    while not button.answers.empty():
        _, text = button.answers.get()
        console.screen.write(STDOUT, f"{printable(text)}\n")
