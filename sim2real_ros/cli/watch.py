"""Watch the mode, the gates, faults and each joint, live. Space or E is the e-stop.

S asks for an ordinary stop, and Q leaves. The key does not replace a hardware e-stop.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import select
import shutil
import sys
import termios
import threading
import tty
from collections.abc import Iterator

from sim2real_ros.cli._dashboard import frame
from sim2real_ros.cli._operator import add_graph_arguments, operator_from
from sim2real_ros.cli._output import printable
from sim2real_ros.nodes import names
from sim2real_ros.nodes.operator import Operator, Unreachable

REFRESH = 0.1  # s
_SERVICES = {" ": names.ESTOP, "e": names.ESTOP, "s": names.STOP}
_ALARMS = ("LATCHED", "SILENT", "FAILED", "problem", "emergency stop", "controlled stop")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--heartbeat", action="store_true", help="also send the e-stop's heartbeat, while this stays open"
    )
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with operator_from(args) as operator, contextlib.suppress(KeyboardInterrupt):
        operator.status()
        for service in _SERVICES.values():  # so that a key never waits for discovery
            operator.client(service)
        if args.heartbeat:
            operator.heartbeat = True
            operator.join()
        if sys.stdin.isatty() and sys.stdout.isatty():
            with _whole_terminal():
                _live(operator)
        else:
            while True:
                print(
                    *frame(*operator.latest()),
                    "There is no terminal, so no e-stop key.\n",
                    sep="\n",
                    flush=True,
                )
                select.select([], [], [], 1.0)
    return 0


def _live(operator: Operator) -> None:
    answers = dict.fromkeys(_SERVICES.values(), "")
    calls: dict[str, threading.Thread] = {}

    def ask(service: str) -> None:
        try:
            answers[service] = operator.call(service).text
        except Unreachable as error:
            answers[service] = f"FAILED: {error}"

    try:
        while True:
            said = [printable(line) for text in answers.values() for line in text.splitlines()[:2]]
            _draw(["[space] E-STOP   [s] stop   [q] leave", *said, "", *frame(*operator.latest())])
            if not select.select([sys.stdin], [], [], REFRESH)[0]:
                continue
            keys = os.read(sys.stdin.fileno(), 64).decode(errors="ignore").lower()
            for service in {_SERVICES[key] for key in keys if key in _SERVICES}:
                if service not in calls or not calls[service].is_alive():  # a stop never holds up the e-stop
                    answers.update(dict.fromkeys(answers, "") | {service: f"Asking {service}."})
                    calls[service] = threading.Thread(target=ask, args=(service,))
                    calls[service].start()
            if not keys or "q" in keys:
                return
    finally:
        for call in calls.values():
            call.join()


def _draw(lines: list[str]) -> None:
    width, height = shutil.get_terminal_size()
    if len(lines) > height:
        lines[height - 1 :] = [f"{len(lines) - height + 1} more lines need a taller terminal."]
    shown = [f"\x1b[1;31m{x[:width]}\x1b[0m" if x.startswith(_ALARMS) else x[:width] for x in lines]
    print("\x1b[H" + "\x1b[K\n".join(shown) + "\x1b[K\x1b[J", end="", flush=True)


@contextlib.contextmanager
def _whole_terminal() -> Iterator[None]:
    """Keys arrive at once. Ctrl-S cannot freeze the view, and with it the e-stop key."""
    before = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)
        modes = termios.tcgetattr(sys.stdin)
        modes[tty.IFLAG] &= ~termios.IXON
        termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)
        print("\x1b[?1049h\x1b[?25l", end="")
        yield
    finally:
        print("\x1b[?25h\x1b[?1049l", end="", flush=True)
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)
