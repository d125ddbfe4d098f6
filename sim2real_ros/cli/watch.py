"""Watch the mode, the gates, faults and each joint, live. Space or E is the e-stop.

S asks for an ordinary stop, and Q leaves. The key does not replace a hardware e-stop.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import os
import shutil
import time

from sim2real_ros.cli.flags.operator import add_graph_arguments, operator_from
from sim2real_ros.cli.terminal.button import PASS_PERIOD, Button
from sim2real_ros.cli.terminal.dashboard import frame
from sim2real_ros.cli.terminal.keyboard import STDIN, STDOUT, Console
from sim2real_ros.cli.terminal.output import printable
from sim2real_ros.nodes.clients.operator import Operator
from sim2real_ros.nodes.process import names

REFRESH = 0.1  # s
PLAIN_REFRESH = 1.0  # s, where the frames go to a file or a pipe
_SERVICES = {" ": names.ESTOP, "e": names.ESTOP, "s": names.STOP}
_ALARMS = (
    "ALARM",
    "LATCHED",
    "SILENT",
    "FAILED",
    "NO HEARTBEAT",
    "problem",
    "emergency stop",
    "controlled stop",
)
_KEYS = "[space] E-STOP   [s] stop   [q] leave"
_NO_KEYS = "There is no terminal, so no e-stop key."
_ENTER_SCREEN = "\x1b[?1049h\x1b[?25l"
_LEAVE_SCREEN = "\x1b[?25h\x1b[?1049l"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--heartbeat", action="store_true", help="also send the e-stop's heartbeat, while its key works"
    )
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with operator_from(args) as operator, contextlib.suppress(KeyboardInterrupt):
        operator.status()
        live = os.isatty(STDIN) and os.isatty(STDOUT)
        if not live and not args.heartbeat:
            _print_frames(operator)
        operator.client(names.STOP)  # so that the key never waits for discovery
        if args.heartbeat:
            operator.join()
        with Console(proves=args.heartbeat) as console, Button(operator, console) as button:
            view = _View(console, live)
            try:
                _watch(operator, console, button, view, args.heartbeat)
            finally:
                view.close()
    return 0


def _print_frames(operator: Operator) -> None:
    """For ever, and with no key: the input may be meant for another command of a script."""
    while True:
        print(*frame(*operator.latest()), f"{_NO_KEYS}\n", sep="\n", flush=True)
        time.sleep(PLAIN_REFRESH)


def _watch(operator: Operator, console: Console, button: Button, view: _View, beats: bool) -> None:
    answers: dict[str, str] = {}
    while True:
        keys = console.read(PASS_PERIOD).lower()
        if not console.is_terminal:  # on a pipe, any line is a press
            keys = keys.replace("\n", " ")
        for service in {_SERVICES[key] for key in keys if key in _SERVICES}:
            button.ask(service)
            answers = {service: f"Asking {service}."}
        if "q" in keys or (console.is_terminal and console.ended):
            return
        if console.screen.error is not None:
            raise console.screen.error
        heartbeat = [button.renew(), console.caveat()] if beats else []
        while not button.answers.empty():
            service, text = button.answers.get()
            answers[service] = text
        if view.is_due():
            said = [printable(line) for text in answers.values() for line in text.splitlines()[:2]]
            head = [_NO_KEYS if console.ended else _KEYS, *filter(None, heartbeat), *said]
            view.show(head, frame(*operator.latest()))


class _View:
    """Frames that fill a terminal if it is `live`, and else follow each other."""

    def __init__(self, console: Console, live: bool) -> None:
        self._console = console
        self._live = live
        self._shown_at = -math.inf

    def is_due(self) -> bool:
        """A screen that is behind gets no more frames, so it never shows old ones as it catches up."""
        if self._console.screen.delay() > REFRESH or (self._live and not self._console.in_foreground()):
            return False
        return time.monotonic() - self._shown_at >= (REFRESH if self._live else PLAIN_REFRESH)

    def show(self, head: list[str], body: list[str]) -> None:
        if not self._live:
            text = "\n".join([*body, *head, "\n"])
        elif self._shown_at == -math.inf:
            text = _ENTER_SCREEN + _fill_terminal([*head, "", *body])
        else:
            text = _fill_terminal([*head, "", *body])
        self._console.screen.write(STDOUT, text)
        self._shown_at = time.monotonic()

    def close(self) -> None:
        if self._live and self._shown_at > -math.inf:
            self._console.screen.write(STDOUT, _LEAVE_SCREEN)


def _fill_terminal(lines: list[str]) -> str:
    width, height = shutil.get_terminal_size()
    if len(lines) > height:
        lines[height - 1 :] = [f"{len(lines) - height + 1} more lines need a taller terminal."]
    shown = [f"\x1b[1;31m{x[:width]}\x1b[0m" if x.startswith(_ALARMS) else x[:width] for x in lines]
    return "\x1b[H" + "\x1b[K\n".join(shown) + "\x1b[K\x1b[J"
